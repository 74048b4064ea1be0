"""The finished parts of a scan. Each is a range of its points, and any set of them that covers it will do.

A saved part is a folder that holds part.json and, if the scan keeps samples, ensemble.h5. Parts are never
changed, and stay until the whole result is in place, so a run may be killed at any moment.
"""

import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import pandas as pd
from pydantic import BaseModel, ConfigDict

from latticebench.checks import Check
from latticebench.errors import InputError
from latticebench.experiment import Outcome
from latticebench.results import folder
from latticebench.results.ensemble import Ensemble
from latticebench.statistics.metric import Metric

PART_FILE = "part.json"


class Part(NamedTuple):
    """The outcome of some consecutive points of a scan, and the time that they took."""

    numbers: range
    outcome: Outcome
    seconds: float


class SavedPart(BaseModel):
    """The contents of part.json."""

    model_config = ConfigDict(defer_build=True)

    start: int
    stop: int
    seconds: float
    tables: dict[str, dict[str, list[Any]]]
    column_types: dict[str, dict[str, str]]
    checks: list[Check]
    metrics: dict[str, Metric]
    notes: list[str]
    has_ensemble: bool


def name_of(numbers: range) -> str:
    """Return the name of the folder for the part with these points."""
    return f"{numbers.start}-{numbers.stop}"


def write_part(part: Part, place: Path) -> None:
    """Save a part's tables and checks in the folder that already holds its ensemble."""
    outcome = part.outcome
    saved = SavedPart(
        start=part.numbers.start,
        stop=part.numbers.stop,
        seconds=part.seconds,
        tables={name: table.to_dict("list") for name, table in outcome.tables.items()},
        column_types={name: table.dtypes.astype(str).to_dict() for name, table in outcome.tables.items()},
        checks=outcome.checks,
        metrics=outcome.metrics,
        notes=outcome.notes,
        has_ensemble=outcome.ensemble is not None,
    )
    # Pydantic's own encoder refuses the surrogates that stand for odd bytes in a file's name.
    (place / PART_FILE).write_text(json.dumps(saved.model_dump()), encoding="utf-8")


def read_part(place: Path) -> Part | None:
    """Return the part in a folder, or None if it is absent or damaged, and so has to be run."""
    try:
        saved = SavedPart.model_validate(json.loads((place / PART_FILE).read_bytes()))
        tables = {
            name: pd.DataFrame(columns).astype(saved.column_types[name])
            for name, columns in saved.tables.items()
        }
        ensemble = Ensemble.open(place / Ensemble.FILE) if saved.has_ensemble else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    outcome = Outcome(tables, saved.checks, saved.metrics, ensemble, notes=saved.notes)
    return Part(range(saved.start, saved.stop), outcome, saved.seconds)


def without_overlaps(parts: Iterable[Part]) -> list[Part]:
    """Put parts in order, leaving out any that overlaps an earlier one, so that no point counts twice."""
    chosen: list[Part] = []
    for part in sorted(parts, key=lambda part: (part.numbers.start, -part.numbers.stop)):
        if not chosen or part.numbers.start >= chosen[-1].numbers.stop:
            chosen.append(part)
    return chosen


def missing(parts: Sequence[Part], count: int) -> list[int]:
    """Return those of a scan's `count` points that are in none of these parts."""
    return sorted(set(range(count)).difference(*(part.numbers for part in parts)))


def join(parts: Sequence[Part]) -> Outcome:
    """Join the outcomes of parts that are in order, with those of their ensembles that are in memory."""
    outcomes = [part.outcome for part in parts]
    pieces: dict[str, list[pd.DataFrame]] = {}
    attributes, arrays = [], []
    for outcome in outcomes:
        for name, table in outcome.tables.items():
            pieces.setdefault(name, []).append(table)
        if outcome.ensemble is not None and not isinstance(outcome.ensemble.source, Path):
            attributes += outcome.ensemble.attributes
            arrays += outcome.ensemble.source
    return Outcome(
        tables={name: pd.concat(tables, ignore_index=True) for name, tables in pieces.items()},
        checks=[check for outcome in outcomes for check in outcome.checks],
        metrics={name: metric for outcome in outcomes for name, metric in outcome.metrics.items()},
        ensemble=Ensemble(attributes, arrays) if attributes else None,
        notes=list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)),
    )


def join_ensemble_files(paths: Sequence[Path], whole: Path) -> None:
    """Copy the points of several ensemble files, in order, into a new one."""
    try:
        with h5py.File(whole, "w") as target:
            points = target.create_group("points")
            for path in paths:
                with h5py.File(path) as source:
                    target.attrs.update(source.attrs)
                    for number in range(len(source["points"])):
                        source.copy(f"points/{number}", points, name=str(len(points)))
    except RuntimeError as error:  # HDF5's way to say that a write failed.
        raise InputError(f"cannot finish writing {whole.name}: is the disk full?") from error


class PartStore:
    """The saved parts of one request, in its workspace."""

    def __init__(self, workspace: Path) -> None:
        self.place = workspace / folder.PARTS

    def parts(self) -> list[Part]:
        """Return the parts that are whole, in order and without overlaps."""
        found = map(read_part, self.place.glob("*-*"))
        return without_overlaps(part for part in found if part is not None)

    def keep(self, draft: Path) -> None:
        """Take over a folder that `write_part` has completed, unless the same part is here already."""
        self.place.mkdir(parents=True, exist_ok=True)
        target = self.place / draft.name
        if read_part(target) is None:
            shutil.rmtree(target, ignore_errors=True)
            draft.rename(target)

    def join(self, parts: Sequence[Part], whole: Path) -> Outcome:
        """Join saved parts. Their ensembles, if they have any, are copied into the file `whole`."""
        sampled = [part for part in parts if part.outcome.ensemble is not None]
        if not sampled:
            return join(parts)
        join_ensemble_files([self.place / name_of(part.numbers) / Ensemble.FILE for part in sampled], whole)
        return replace(join(parts), ensemble=Ensemble.open(whole))
