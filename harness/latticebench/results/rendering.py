"""Filling HTML templates, for reports and for notebooks. Everything that goes in is escaped."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from latticebench.checks import gravest_first, problems, tally
from latticebench.errors import printable
from latticebench.results.summary import Summary
from latticebench.results.tables import Excerpt
from latticebench.statistics.metric import with_error

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).with_name("templates")


class Picture(NamedTuple):
    """A figure, ready to embed in a page."""

    name: str
    caption: str
    png: str
    """The image, in base 64."""


@dataclass(frozen=True)
class Section:
    """What a page shows of one result. It holds none of the result's arrays, so a page can have hundreds."""

    name: str
    result: Summary
    figures: list[Picture]
    tables: list[Excerpt]


def in_words(value: Any) -> str:
    """Write nested lists and dicts on one line, without brackets or quotes."""
    if isinstance(value, list):
        return ", ".join(map(in_words, value))
    if not isinstance(value, dict):
        return str(value)
    parts = []
    for name, item in value.items():
        if not isinstance(item, dict):
            parts.append(f"{name}: {in_words(item)}")
        elif item:
            parts.append(f"{name} ({in_words(item)})")
        else:
            parts.append(name)
    return "; ".join(parts)


@cache
def environment(folder: Path) -> "jinja2.Environment":
    import jinja2  # Most runs show no HTML, and need not wait for this.

    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup, which macros return, is a subclass of str, and must stay Markup.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    made.filters |= {
        "tally": tally,
        "problems": problems,
        "gravest_first": gravest_first,
        "with_error": lambda metric: with_error(*metric),
        "in_words": in_words,
    }
    return made


def render(template: Path, **facts: Any) -> str:
    """Fill a template. It may use the templates beside it, and those in `TEMPLATES`."""
    return environment(template.parent).get_template(template.name).render(**facts)
