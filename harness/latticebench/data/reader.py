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
from latticebench.data.files import ArrayFile, read_array, read_column, reading
from latticebench.data.lattices import Lattices, interpret
from latticebench.data.models import interpret_as
from latticebench.errors import InputError
from latticebench.results.ensemble import SERIES, Ensemble
from latticebench.spins.catalogue import MODELS

MAX_TEMPERATURES = 2000
SAME_STREAM = ("model", "size", "temperature", "coupling", "crystal_field", "biquadratic", "action", "seed")
PLURALS = {"temperature": "temperatures", "crystal_field": "crystal fields"}


def open_one(item: Any, sizes: Sequence[int], packed: bool, model: str | None) -> Ensemble | Lattices:
    read = partial(interpret_as, model) if model in MODELS else interpret
    if isinstance(item, Ensemble):
        return item
    if not isinstance(item, str | os.PathLike):
        with reading("the array"):
            return read(np.asarray(item), sizes, packed)
    source = ArrayFile.of(item)
    if source.is_ensemble():
        return Ensemble.open(source.path)
    array = read_array(source)
    with reading(source.path):
        return read(array, sizes, packed)


def row_values(files: list[Lattices], values: NDArray[np.float64], name: str) -> list[NDArray[np.float64]]:
    """For each file, the temperature or crystal field of each row."""
    counts = [len(file.rows) for file in files]
    total = sum(counts)
    hint = " first: is it a header?" * bool(len(values) > 1 and values[0] == 0)
    if name == "temperature" and not ((values >= 1e-30) & (values <= 1e30)).all():
        raise InputError(f"temperatures should be above 0, and {values.min():g} is given{hint}")
    if len(values) == len(files):
        return [np.full(count, value) for count, value in zip(counts, values, strict=True)]
    one_scan = len({file.size for file in files}) == len(files) and len(set(values)) == len(values) != total
    if (one_scan or len(values) == 1) and all(count % len(values) == 0 for count in counts):
        return [values.repeat(count // len(values)) for count in counts]
    if one_scan or total % len(values) or any(count % (total // len(values)) for count in counts):
        rows = " + ".join(map(str, counts))
        raise InputError(
            f"{len(values)} {PLURALS[name]} do not divide the data's {rows} rows into equal blocks"
        )
    return np.split(values.repeat(total // len(values)), np.cumsum(counts)[:-1])


def take(rows: NDArray[Any], chosen: NDArray[np.int64], part: slice) -> NDArray[Any]:
    wanted = chosen[part]
    return rows[wanted[0] : wanted[-1] + 1] if wanted[-1] - wanted[0] < len(wanted) else rows[wanted]


def from_lattices(files: list[Lattices], scanned: dict[str, Any]) -> Iterator[Block]:
    """`scanned` has what was given for the temperature and the crystal field."""
    columns = {
        name: read_column(given, PLURALS[name]) for name, given in scanned.items() if given is not None
    }
    lengths = {len(values) for values in columns.values() if len(values) > 1}
    whole = {len(files), sum(len(file.rows) for file in files)}
    if all(len(columns.get(name, ())) > 1 for name in PLURALS) and not lengths <= whole:
        raise InputError(
            "with several temperatures and crystal fields, give both for each file or for each row"
        )
    known, first = [row_values(files, values, name) for name, values in columns.items()], 0
    for file, *values in zip(files, *known, strict=True):
        distinct = list(dict.fromkeys(zip(*(column.tolist() for column in values), strict=True))) or [()]
        if len(distinct) > MAX_TEMPERATURES:
            what = " and ".join(PLURALS[name] for name in columns)
            raise InputError(f"the rows have {len(distinct):,} {what}, and the limit is {MAX_TEMPERATURES:,}")
        for point in distinct:
            matches = np.ones(len(file.rows), bool)
            for column, value in zip(values, point, strict=True):
                matches &= column == value
            chosen, facts = np.flatnonzero(matches), dict(zip(columns, point, strict=True))
            part = Part(first + chosen, partial(take, file.rows, chosen))
            yield Block(
                file.size,
                facts.get("temperature"),
                1.0,
                file.spins,
                (part,),
                crystal_field=facts.get("crystal_field"),
            )
        first += len(file.rows)


def from_ensembles(
    ensembles: list[Ensemble], sizes: Sequence[int], scanned: dict[str, Any], claims: bool
) -> list[Block]:
    """The points with these sizes and values. As a claim, a lone point may be given another temperature."""
    points = [
        (e, p)
        for e in ensembles
        for p, facts in enumerate(e.attributes)
        if not sizes or facts["size"] in sizes
    ]
    if missing := set(sizes) - {e.attributes[p]["size"] for e, p in points}:
        raise InputError(f"the ensemble has no size {min(missing)}")
    relabel = {}
    for name, given in scanned.items():
        wanted = [] if given is None else read_column(given, PLURALS[name]).tolist()
        if claims and len(points) == len(wanted) == 1:
            relabel[name] = wanted[0]
        elif wanted:
            near = np.array(
                [[math.isclose(e.attributes[p].get(name, math.nan), t) for t in wanted] for e, p in points]
            )
            if not near.any(axis=0).all():
                absent = wanted[near.any(axis=0).argmin()]
                raise InputError(f"the ensemble has no {name.replace('_', ' ')} {absent:g}")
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
        blocks.append(replace(block, **relabel))
        first += block.samples
    return blocks


def model_of(ensembles: list[Ensemble], wanted: str | None) -> str | None:
    """The model of the catalogue that the data are of, if they are."""
    found = {facts["model"] for ensemble in ensembles for facts in ensemble.attributes}
    if unknown := found - SERIES.keys():
        raise InputError(f"the ensemble is of the model {min(map(str, unknown))!r}, which this release lacks")
    if len(found) > 1 and found & MODELS.keys():
        raise InputError(f"the ensembles are of different models: {' and '.join(sorted(found))}")
    own = min(found, default=wanted)
    if wanted not in (None, own) and {own, wanted} & MODELS.keys():
        hint = " pca and reweight can read it, with no --model." * (own != "phi4")
        raise InputError(f"the ensemble is of the {own} model, and this run is for {wanted}.{hint}")
    return own if own in MODELS else None


def read_blocks(
    data: Sequence[Any],
    sizes: Sequence[int] = (),
    temperature: Any = None,
    coupling: float | None = None,
    packed: bool = False,
    claims: bool = False,
    model: str | None = "ising",
    crystal_field: Any = None,
    biquadratic: float | None = None,
) -> list[Block]:
    """Samples of one size and one set of parameters come together, in the order given.

    With `claims`, the temperature and coupling are to be tested, and may contradict an ensemble's own.
    With no `model`, an ensemble may be of any.
    """
    if packed and len(sizes) != 1:
        raise InputError("--packed needs one --size")
    places = [ArrayFile.of(item) for item in data if isinstance(item, str | os.PathLike)]
    if len({(place.path.resolve(), place.member) for place in places}) < len(places):
        raise InputError("the same file is given twice, and would be counted twice")
    opened = [open_one(item, sizes, packed, model) for item in data]
    ensembles = [item for item in opened if isinstance(item, Ensemble)]
    files = [item for item in opened if isinstance(item, Lattices)]
    if ensembles and files:
        raise InputError("latticebench's own ensembles and other data cannot be given together")
    kind, scanned = model_of(ensembles, model), {"temperature": temperature, "crystal_field": crystal_field}
    defaults = MODELS[kind].defaults if kind else {"coupling": 1.0}
    for name, given in ("crystal_field", crystal_field), ("biquadratic", biquadratic):
        if given is not None and name not in defaults:
            hint = "" if ensembles or kind else ": is --model missing?"
            raise InputError(f"--{name.replace('_', '-')} has no meaning for these data{hint}")
    fixed: dict[str, Any] = {
        n: v for n, v in [("coupling", coupling), ("biquadratic", biquadratic)] if v is not None
    }
    if files:
        fixed = {name: value for name, value in defaults.items() if name not in scanned} | fixed
    merged: dict[tuple[Any, ...], Block] = {}
    for block in (
        from_ensembles(ensembles, sizes, scanned, claims) if ensembles else from_lattices(files, scanned)
    ):
        for name, value in fixed.items():
            if ensembles and not claims and value != getattr(block, name):
                raise InputError(f"the ensemble was sampled with the {name} {getattr(block, name):g}")
        block = replace(block, kind=kind, **fixed)
        key = (
            block.size,
            block.temperature,
            block.coupling,
            block.spins,
            block.crystal_field,
            block.biquadratic,
        )
        merged[key] = replace(block, parts=merged[key].parts + block.parts) if key in merged else block
    return list(merged.values())
