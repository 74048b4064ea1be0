"""The finished parts of a scan. Each is a range of its points, and any set of them that covers it will do."""

import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from latticebench.checks import Check, Status
from latticebench.errors import InputError
from latticebench.execution import joining
from latticebench.experiment import Outcome
from latticebench.results import folder
from latticebench.results.ensemble import Ensemble
from latticebench.statistics.metric import Metric

FINDINGS = "part.json"


class Part(NamedTuple):
    numbers: range
    outcome: Outcome
    seconds: float


def name_of(numbers: range) -> str:
    return f"{numbers.start}-{numbers.stop}"


def write_part(part: Part, place: Path) -> None:
    """Beside the ensemble that sampling left there."""
    outcome = part.outcome
    findings = {
        "numbers": [part.numbers.start, part.numbers.stop],
        "seconds": part.seconds,
        "tables": {
            name: {"columns": table.to_dict("list"), "types": table.dtypes.astype(str).to_dict()}
            for name, table in outcome.tables.items()
        },
        "checks": [asdict(check) for check in outcome.checks],
        "metrics": outcome.metrics,
        "notes": outcome.notes,
        "ensemble": outcome.ensemble is not None,
    }
    (place / FINDINGS).write_text(json.dumps(findings), encoding="utf-8")


def read_part(place: Path, poured: bool = False) -> Part | None:
    """None for one that is absent or damaged, and so has to be run."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        findings = json.loads((place / FINDINGS).read_bytes())
        outcome = Outcome(
            {name: pd.DataFrame(t["columns"]).astype(t["types"]) for name, t in findings["tables"].items()},
            [Check(**check | {"status": Status(check["status"])}) for check in findings["checks"]],
            {name: Metric(*metric) for name, metric in findings["metrics"].items()},
            Ensemble.open(place / Ensemble.FILE) if findings["ensemble"] and not poured else None,
            notes=findings["notes"],
        )
        return Part(range(*findings["numbers"]), outcome, findings["seconds"])
    return None


def tiling(parts: Iterable[Part]) -> list[Part]:
    """In order, leaving out any that overlaps an earlier one, so that no point counts twice."""
    chosen: list[Part] = []
    for part in sorted(parts, key=lambda part: (part.numbers.start, -part.numbers.stop)):
        if not chosen or part.numbers.start >= chosen[-1].numbers.stop:
            chosen.append(part)
    return chosen


def missing(parts: Sequence[Part], count: int) -> list[int]:
    return sorted(set(range(count)).difference(*(part.numbers for part in parts)))


def join(parts: Sequence[Part]) -> Outcome:
    """Of parts in order, with their ensembles if those are in memory."""
    outcomes = [part.outcome for part in parts]
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.tables)
    held = [o.ensemble for o in outcomes if o.ensemble and not isinstance(o.ensemble.source, Path)]
    arrays = [point for e in held if not isinstance(e.source, Path) for point in e.source]
    return Outcome(
        {n: pd.concat([o.tables[n] for o in outcomes if n in o.tables], ignore_index=True) for n in names},
        [check for outcome in outcomes for check in outcome.checks],
        {name: metric for outcome in outcomes for name, metric in outcome.metrics.items()},
        Ensemble([point for e in held for point in e.attributes], arrays) if held else None,
        notes=list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)),
    )


class Store:
    """The parts of one request, in its output folder."""

    def __init__(self, work: Path) -> None:
        self.place = work / folder.PARTS
        self.plan = self.place / folder.JOINED
        self.whole = work / folder.STAGING / Ensemble.FILE

    def discard_if_spent(self) -> None:
        """Parts that were poured into an ensemble are worthless once it is gone."""
        if self.plan.exists() and not self.whole.exists():
            folder.clear(self.place, keep=self.plan.name)
            self.plan.unlink()

    def parts(self) -> list[Part]:
        if self.plan.exists():
            found = [read_part(self.place / name, poured=True) for name in json.loads(self.plan.read_bytes())]
            if None in found:
                raise InputError(f"the unfinished work in {self.place.parent} is damaged: delete that folder")
        else:
            found = [read_part(place) for place in self.place.glob("*-*")]
        return tiling(part for part in found if part)

    def keep(self, draft: Path) -> None:
        """Take a folder that `write_part` has completed."""
        self.place.mkdir(parents=True, exist_ok=True)
        target = self.place / draft.name
        if not self.plan.exists() and read_part(target) is None:
            shutil.rmtree(target, ignore_errors=True)
            draft.rename(target)

    def join(self, parts: Sequence[Part]) -> Outcome:
        if not self.plan.exists():
            if not any(part.outcome.ensemble for part in parts):
                return join(parts)
            names = [name_of(part.numbers) for part in parts]
            moves = joining.lay_out([self.place / name / Ensemble.FILE for name in names], self.whole)
            folder.write(self.plan, json.dumps(dict(zip(names, moves, strict=True))).encode())
        for name, own in json.loads(self.plan.read_bytes()).items():
            joining.pour(self.place / name / Ensemble.FILE, self.whole, own)
        return replace(join(parts), ensemble=Ensemble.open(self.whole))
