"""Reading everything that `--data` and its companions name, as blocks."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.data.blocks import Block, Piece, blocks_of
from latticebench.data.files import ArrayFile, read_array, read_column, reading
from latticebench.data.values import Lattices, interpret
from latticebench.errors import InputError
from latticebench.results.ensemble import RUN_FACTS, Ensemble
from latticebench.sampling.catalogue import DEFAULT_MODEL, find_model, stored_model
from latticebench.sampling.model import LatticeModel

MOST_POINTS = 2000  # In one file.

Values = dict[str, NDArray[np.float64]]
"""The numbers that the user gave for each parameter."""


@dataclass(frozen=True)
class Description:
    """What the user has said about some data."""

    model: str | None = None
    sizes: Sequence[int] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """For each parameter that was given, some numbers or a file of them."""
    packed: bool = False
    claims: bool = False
    """Whether the parameters are claims to be tested, and so may contradict an ensemble's own."""


def plural(parameter: str) -> str:
    return parameter.replace("_", " ") + "s"


def open_one(item: Any, said: Description) -> Ensemble | Lattices:
    if isinstance(item, Ensemble):
        return item
    name: object = "the array"
    if isinstance(item, str | os.PathLike):
        file = ArrayFile.of(item)
        if file.is_ensemble():
            return Ensemble.open(file.path)
        item, name = read_array(file), file.path
    definition = find_model(said.model or DEFAULT_MODEL)
    with reading(name):
        return interpret(np.asarray(item), definition, said.model is not None, said.sizes, said.packed)


def row_values(files: list[Lattices], name: str, values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Return, for each file, a parameter's value in each row. docs/data.md lists the rules."""
    counts = [len(file.rows) for file in files]
    total = sum(counts)
    if name == "temperature" and not ((values >= 1e-30) & (values <= 1e30)).all():
        hint = " first: is it a header?" if len(values) > 1 and values[0] == 0 else ""
        raise InputError(f"temperatures should be above 0, and {values.min():g} is given{hint}")
    if len(values) == len(files):
        return [np.full(count, value) for count, value in zip(counts, values, strict=True)]
    one_scan = len({file.shape for file in files}) == len(files) and len(set(values)) == len(values) != total
    if (one_scan or len(values) == 1) and all(count % len(values) == 0 for count in counts):
        return [values.repeat(count // len(values)) for count in counts]
    if one_scan or total % len(values) or any(count % (total // len(values)) for count in counts):
        rows = " + ".join(map(str, counts))
        raise InputError(
            f"{len(values)} {plural(name)} do not divide the data's {rows} rows into equal blocks"
        )
    return np.split(values.repeat(total // len(values)), np.cumsum(counts)[:-1])


def take(rows: NDArray[Any], chosen: NDArray[np.int64], part: slice) -> NDArray[Any]:
    """Read some of the chosen rows, without a copy if they are consecutive."""
    wanted = chosen[part]
    return rows[wanted[0] : wanted[-1] + 1] if wanted[-1] - wanted[0] < len(wanted) else rows[wanted]


def from_lattices(files: list[Lattices], definition: type[LatticeModel], given: Values) -> Iterator[Block]:
    """A parameter that was not given has its default, unless the model usually scans it."""
    several = [name for name, values in given.items() if len(values) > 1]
    unambiguous = len(files), sum(len(file.rows) for file in files)
    if len(several) > 1 and any(len(given[name]) not in unambiguous for name in several):
        what = " and ".join(map(plural, several))
        raise InputError(f"with several {what}, give each of them for each file or for each row")
    fields = definition.parameter_fields()
    defaults = {name: fields[name].default for name in fields if name not in definition.scan}
    columns = [row_values(files, name, values) for name, values in given.items()]
    first = 0
    for file, *own in zip(files, *columns, strict=True):
        points = list(dict.fromkeys(zip(*(column.tolist() for column in own), strict=True))) or [()]
        if len(points) > MOST_POINTS:
            what = " and ".join(map(plural, several))
            raise InputError(f"the rows have {len(points):,} {what}, and the limit is {MOST_POINTS:,}")
        for point in points:
            matches = np.ones(len(file.rows), bool)
            for column, value in zip(own, point, strict=True):
                matches &= column == value
            chosen = np.flatnonzero(matches)
            known = defaults | dict(zip(given, point, strict=True))
            parameters = {name: known[name] for name in fields if name in known}
            piece = Piece(first + chosen, partial(take, file.rows, chosen))
            yield Block(file.definition, file.shape, parameters, (piece,))
        first += len(file.rows)


def longest_runs(points: list[tuple[Ensemble, int]]) -> list[tuple[Ensemble, int]]:
    """Runs of one point with one seed share their random numbers, so only the longest of them counts."""
    longest: dict[frozenset[Any], tuple[Ensemble, int]] = {}
    for ensemble, number in points:
        facts = ensemble.attributes[number]
        stream = frozenset(pair for pair in facts.items() if pair[0] not in RUN_FACTS)
        kept, kept_number = longest.setdefault(stream, (ensemble, number))
        if facts["samples"] > kept.attributes[kept_number]["samples"]:
            longest[stream] = ensemble, number
    return list(longest.values())


def from_ensembles(ensembles: list[Ensemble], given: Values, said: Description) -> list[Block]:
    """Choose the points with these sizes and values. A claim may instead replace a value that all share."""
    points = [(ensemble, number) for ensemble in ensembles for number in range(len(ensemble.attributes))]

    def stored(name: str) -> list[Any]:
        return [ensemble.attributes[number].get(name) for ensemble, number in points]

    claimed = {}
    for name, wanted in ({"size": np.array(said.sizes)} | given).items():
        if not len(wanted):
            continue
        near = np.array(
            [[have is not None and math.isclose(have, x) for x in wanted] for have in stored(name)]
        )
        if near.any(axis=0).all():
            points = [point for point, matches in zip(points, near, strict=True) if matches.any()]
        elif said.claims and name in given and len(wanted) == len(set(stored(name))) == 1:
            claimed[name] = float(wanted[0])
        else:
            absent = wanted[near.any(axis=0).argmin()]
            raise InputError(f"the ensemble has no {name.replace('_', ' ')} {absent:g}")
    blocks = blocks_of(longest_runs(points))
    return [with_claims(block, claimed) for block in blocks] if claimed else blocks


def with_claims(block: Block, claimed: dict[str, float]) -> Block:
    """The stored energies are of the true parameters, so the samples must be measured again."""
    pieces = tuple(replace(piece, series=None) for piece in block.pieces)
    return replace(block, parameters=block.parameters | claimed, pieces=pieces)


def model_of(ensembles: list[Ensemble], stated: str | None) -> type[LatticeModel]:
    names = sorted({str(facts["model"]) for ensemble in ensembles for facts in ensemble.attributes})
    if len(names) > 1:
        raise InputError(f"the ensembles are of different models: {' and '.join(names)}")
    if not names:
        return find_model(stated or DEFAULT_MODEL)
    (own,) = names
    if stated not in (None, own):
        raise InputError(f"the ensemble is of the {own} model, and this run is for {stated}")
    return stored_model(own)


def read_blocks(data: Sequence[Any], said: Description) -> list[Block]:
    """Read files, arrays or ensembles. The samples of one point come together, in the order given."""
    if said.packed and len(said.sizes) != 1:
        raise InputError("--packed needs one --size")
    places = [ArrayFile.of(item) for item in data if isinstance(item, str | os.PathLike)]
    if len({(place.path.resolve(), place.member) for place in places}) < len(places):
        raise InputError("the same file is given twice, and would be counted twice")
    opened = [open_one(item, said) for item in data]
    ensembles = [item for item in opened if isinstance(item, Ensemble)]
    files = [item for item in opened if isinstance(item, Lattices)]
    if ensembles and files:
        raise InputError("latticebench's own ensembles and other data cannot be given together")
    definition = model_of(ensembles, said.model)
    for name in said.parameters:
        if name not in definition.parameter_fields():
            hint = "" if ensembles or said.model else ": is --model missing?"
            raise InputError(f"--{name.replace('_', '-')} has no meaning for these data{hint}")
    given = {name: read_column(values, plural(name)) for name, values in said.parameters.items()}
    merged: dict[tuple[Any, ...], Block] = {}
    for block in (
        from_ensembles(ensembles, given, said) if ensembles else from_lattices(files, definition, given)
    ):
        point = block.definition, block.shape, *block.parameters.items()
        earlier = merged[point].pieces if point in merged else ()
        merged[point] = replace(block, pieces=earlier + block.pieces)
    return list(merged.values())
