"""How values are spelt as text: lists with commas, ranges with colons, and JSON for anything nested."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import is_dataclass
from decimal import Decimal
from enum import Enum
from itertools import islice
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

MAX_VALUES = 100_000


def expand_range(text: str) -> list[Decimal]:
    """Expand start:stop:step, with both ends. It counts in decimal, so its 2.3 is the 2.3 that one types."""
    try:
        start, stop, step = map(Decimal, text.split(":"))
        steps = (stop - start) / step
        if steps < 0 or not step.is_finite():
            raise ValueError
    except (ValueError, ArithmeticError):
        raise ValueError("a range is start:stop:step, with a step that leads from start to stop") from None
    if steps >= MAX_VALUES:
        raise ValueError(f"a range may hold at most {MAX_VALUES:,} values")
    return [start + n * step for n in range(int(steps) + 1)]


def as_list(value: Any) -> list[Any]:
    """Turn one value, several, or text with commas and ranges into a list. It stops just past MAX_VALUES."""

    def expand(items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            if not isinstance(item, str):
                yield item
                continue
            for part in item.split(","):
                yield from expand_range(part) if ":" in part else [part]

    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str) or not isinstance(value, Iterable):
        value = [value]
    return list(islice(expand(value), MAX_VALUES + 1))


def is_subclass(candidate: Any, *kinds: type) -> bool:
    return isinstance(candidate, type) and issubclass(candidate, kinds)


def number_or_text(text: str) -> int | float | str:
    """Return the number that the text spells, or else the text."""
    if not any(character.isdigit() for character in text):
        return text  # Python would take the words "nan" and "infinity" for numbers.
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    return text


def as_plain(value: Any) -> Any:
    """Convert a value to the types that JSON has. What has no such form is named, as in "<function>"."""

    def convert(odd: Any) -> Any:
        if hasattr(odd, "tolist"):
            return odd.tolist()
        return list(odd) if isinstance(odd, range) else f"<{type(odd).__name__}>"

    if isinstance(value, str):
        return value.value if isinstance(value, Enum) else value
    return to_jsonable_python(value, by_alias=True, round_trip=True, fallback=convert)


def as_word(value: Any) -> str:
    """Write a value as one word: text as it is, and anything else as JSON."""
    plain = as_plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain)


def fits_between_commas(item: Any) -> bool:
    """Whether an item can stand between commas, and not be mistaken for anything else."""
    if isinstance(item, str):
        return re.fullmatch(r"[A-Za-z_/][\w./-]*", item) is not None
    return isinstance(item, int | float) and not isinstance(item, bool)


class FieldType:
    """An annotation taken apart, to tell how its values are written as text."""

    def __init__(self, annotation: Any, metadata: Iterable[Any] = ()) -> None:
        self.classes: list[Any] = []
        """The members of the union, without None and without their arguments."""
        self.choices: list[Any] = []
        """The values of its literals and enumerations."""
        self.item_annotations: tuple[Any, ...] | None = None
        """If it may be a list, a tuple or a set, the arguments of that."""
        self.allows_none = False
        self.metadata = list(metadata)
        self._add(annotation)

    def _add(self, annotation: Any) -> None:
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Annotated:
            self.metadata += arguments[1:]
            self._add(arguments[0])
        elif origin in (Union, UnionType):
            for member in arguments:
                self._add(member)
        elif hasattr(origin, "__value__"):  # An alias made by a `type` statement.
            self._add(origin.__value__)
        elif hasattr(origin, "__supertype__"):  # A NewType.
            self._add(origin.__supertype__)
        elif origin is NoneType:
            self.allows_none = True
        elif origin is Literal:
            self.allows_none |= None in arguments
            self.choices += [choice for choice in arguments if choice is not None]
        elif is_subclass(origin, Enum):
            self.choices += list(origin)
        else:
            self.classes.append(origin)
            if is_subclass(origin, Sequence, Set) and not is_subclass(origin, str, bytes):
                self.item_annotations = tuple(item for item in arguments if item is not ...) or (Any,)

    def may_be(self, *kinds: type) -> bool:
        return any(is_subclass(member, *kinds) for member in self.classes)

    @property
    def may_be_object(self) -> bool:
        """Whether it may be what JSON calls an object: a mapping, a model or a dataclass."""
        return self.may_be(Mapping, BaseModel) or any(map(is_dataclass, self.classes))

    @property
    def is_union(self) -> bool:
        return len(self.classes) + bool(self.choices) > 1

    @property
    def items(self) -> list["FieldType"]:
        """The type of each place in a tuple, or the one type of all of a list's items."""
        return [FieldType(annotation) for annotation in self.item_annotations or ()]

    def read(self, text: str) -> Any:
        """Read the text as far as pydantic would not. What is left as text, pydantic converts."""
        for choice in self.choices:
            value = choice.value if isinstance(choice, Enum) else choice
            if text == as_word(value) or number_or_text(text) == value:
                return choice
        for choice in self.choices:
            if isinstance(choice, Enum) and text == choice.name:
                return choice
        if (self.items or self.may_be_object) and text.lstrip().startswith(("[", "{")):
            try:
                return json.loads(text)
            except (ValueError, RecursionError) as error:
                if not self.may_be(str, PurePath):
                    raise ValueError(f"it is not valid JSON: {error}") from None
        looks_like_several = "," in text or ":" in text
        if self.items and not self.may_be(str, PurePath) and (looks_like_several or not self.is_union):
            return self._read_items(text)
        if Any in self.classes or (self.is_union and self.may_be(int, float)):
            return number_or_text(text)
        return text

    def _read_items(self, text: str) -> list[Any]:
        types = self.items
        if all(item.may_be(int, float) and not item.may_be(str) for item in types):
            parts = [f"{part:f}" if isinstance(part, Decimal) else part for part in as_list(text)]
            if len(parts) > MAX_VALUES:
                raise ValueError(f"give at most {MAX_VALUES:,} values")
        else:
            parts = text.split(",")
        # The last type serves all the remaining items. If they are too many, pydantic says so.
        return [types[min(place, len(types) - 1)].read(part) for place, part in enumerate(parts)]
