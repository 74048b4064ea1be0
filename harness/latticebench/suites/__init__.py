"""Suites: many jobs on one or more backends, compared with each other and with stated claims.

A suite passes through these modules in turn:

- `definition` reads its TOML file. The built-in suites are the TOML files in this folder.
- `plan` turns that into jobs, and checks each one before any runs.
- `running` runs the jobs.
- `verdicts` judges their results, with `claims` and `comparison`. Both name numbers as `outputs` does.
- `record` holds the verdicts and stores them, and `page` shows them as HTML.
"""

import tomllib
from pathlib import Path


def built_in() -> dict[str, Path]:
    """Return the files of the built-in suites, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def listing() -> list[dict[str, str]]:
    """Describe the built-in suites, for `latticebench list`."""
    return [
        {"name": name, "summary": tomllib.loads(path.read_text("utf-8"))["title"], "file": str(path)}
        for name, path in built_in().items()
    ]
