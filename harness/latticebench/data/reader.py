"""Everything that `--data` and its companions name, as blocks."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.data.blocks import Block, Part, blocks_of
from latticebench.data.files import Source, read_array, read_column, reading
from latticebench.data.lattices import Lattices, interpret
from latticebench.ensemble import Ensemble
from latticebench.errors import InputError

MAX_TEMPERATURES = 2000
SAME_STREAM = ("model", "size", "temperature", "coupling", "action", "seed")


def open_one(item: Any, sizes: Sequence[int], packed: bool) -> Ensemble | Lattices:
    if isinstance(item, Ensemble):
        return item
    if not isinstance(item, str | os.PathLike):
        with reading("the array"):
            return interpret(np.asarray(item), sizes, packed)
    source = Source.of(item)
    if source.is_ensemble():
        return Ensemble.open(source.path)
    array = read_array(source)
    with reading(source.path):
        return interpret(array, sizes, packed)


def row_temperatures(files: list[Lattices], given: Any) -> list[NDArray[np.float64]]:
    """For each file, the temperature of each row."""
    counts = [len(file.rows) for file in files]
    values, total = read_column(given, "temperatures"), sum(counts)
    hint = " first: is it a header?" * bool(len(values) > 1 and values[0] == 0)
    if not ((values >= 1e-30) & (values <= 1e30)).all():
        raise InputError(f"temperatures should be above 0, and {values.min():g} is given{hint}")
    if len(values) == len(files):
        return [np.full(count, value) for count, value in zip(counts, values, strict=True)]
    one_scan = len({file.size for file in files}) == len(files) and len(set(values)) == len(values) != total
    if (one_scan or len(values) == 1) and all(count % len(values) == 0 for count in counts):
        return [values.repeat(count // len(values)) for count in counts]
    if one_scan or total % len(values) or any(count % (total // len(values)) for count in counts):
        rows = " + ".join(map(str, counts))
        raise InputError(f"{len(values)} temperatures do not divide the data's {rows} rows into equal blocks")
    return np.split(values.repeat(total // len(values)), np.cumsum(counts)[:-1])


def take(rows: NDArray[Any], chosen: NDArray[np.int64], part: slice) -> NDArray[Any]:
    wanted = chosen[part]
    return rows[wanted[0] : wanted[-1] + 1] if wanted[-1] - wanted[0] < len(wanted) else rows[wanted]


def from_lattices(files: list[Lattices], temperature: Any) -> Iterator[Block]:
    known = [None] * len(files) if temperature is None else row_temperatures(files, temperature)
    first = 0
    for file, temperatures in zip(files, known, strict=True):
        distinct = [None] if temperatures is None else list(dict.fromkeys(temperatures.tolist()))
        if len(distinct) > MAX_TEMPERATURES:
            raise InputError(
                f"the rows have {len(distinct):,} temperatures, and the limit is {MAX_TEMPERATURES:,}"
            )
        for value in distinct:
            chosen = np.arange(len(file.rows)) if value is None else np.flatnonzero(temperatures == value)
            yield Block(
                file.size, value, 1.0, file.spins, (Part(first + chosen, partial(take, file.rows, chosen)),)
            )
        first += len(file.rows)


def from_ensembles(
    ensembles: list[Ensemble], sizes: Sequence[int], temperature: Any, claims: bool
) -> list[Block]:
    """The points with these sizes and temperatures. As a claim, a lone point may be given another."""
    points = [
        (e, p)
        for e in ensembles
        for p, facts in enumerate(e.attributes)
        if not sizes or facts["size"] in sizes
    ]
    if missing := set(sizes) - {e.attributes[p]["size"] for e, p in points}:
        raise InputError(f"the ensemble has no size {min(missing)}")
    wanted = [] if temperature is None else read_column(temperature, "temperatures").tolist()
    relabel = claims and len(points) == len(wanted) == 1
    if wanted and not relabel:
        near = np.array(
            [
                [math.isclose(e.attributes[p].get("temperature", math.nan), t) for t in wanted]
                for e, p in points
            ]
        )
        if not near.any(axis=0).all():
            raise InputError(f"the ensemble has no temperature {wanted[near.any(axis=0).argmin()]:g}")
        points = [point for point, matches in zip(points, near, strict=True) if matches.any()]
    # Runs of one point with one seed share their random numbers, so only the longest counts.
    longest: dict[tuple[Any, ...], tuple[Ensemble, int]] = {}
    for ensemble, point in points:
        facts = ensemble.attributes[point]
        kept, number = longest.setdefault(key := tuple(map(facts.get, SAME_STREAM)), (ensemble, point))
        if facts["samples"] > kept.attributes[number]["samples"]:
            longest[key] = ensemble, point
    blocks, first = [], 0
    for ensemble, point in longest.values():
        (block,) = blocks_of(ensemble, [point], first)
        blocks.append(replace(block, temperature=wanted[0]) if relabel else block)
        first += block.samples
    return blocks


def read_blocks(
    data: Sequence[Any],
    sizes: Sequence[int] = (),
    temperature: Any = None,
    coupling: float | None = None,
    packed: bool = False,
    claims: bool = False,
) -> list[Block]:
    """Samples of one size, temperature and coupling come together, in the order given.

    With `claims`, the temperature and coupling are to be tested, and may contradict an ensemble's own.
    """
    if packed and len(sizes) != 1:
        raise InputError("--packed needs one --size")
    places = [Source.of(item) for item in data if isinstance(item, str | os.PathLike)]
    if len({(place.path.resolve(), place.member) for place in places}) < len(places):
        raise InputError("the same file is given twice, and would be counted twice")
    opened = [open_one(item, sizes, packed) for item in data]
    ensembles = [item for item in opened if isinstance(item, Ensemble)]
    files = [item for item in opened if isinstance(item, Lattices)]
    if ensembles and files:
        raise InputError("latticebench's own ensembles and other data cannot be given together")
    merged: dict[tuple[Any, ...], Block] = {}
    for block in (
        from_ensembles(ensembles, sizes, temperature, claims)
        if ensembles
        else from_lattices(files, temperature)
    ):
        if ensembles and not claims and coupling not in (None, block.coupling):
            raise InputError(f"the ensemble was sampled with the coupling {block.coupling:g}")
        block = block if coupling is None else replace(block, coupling=coupling)
        key = block.size, block.temperature, block.coupling, block.spins
        merged[key] = replace(block, parts=merged[key].parts + block.parts) if key in merged else block
    return list(merged.values())
