"""A plugin with a task that takes no time, and that misbehaves on request."""

import os
import signal
import time
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import threadpool_info

import latticebench
from latticebench.checks import Check, Status
from latticebench.experiment import Experiment, Outcome, Points
from latticebench.parameters import Parameters
from latticebench.results.ensemble import EnsembleWriter
from latticebench.statistics.metric import Metric


class ToyParameters(Parameters):
    points: int = Field(3, ge=1)
    text: str = "plain"
    mishap: str = ""
    """What happens at the last point: raise, crash, or, while the file `trap` exists, stall."""
    trap: str = ""
    diary: str = ""
    """A file that gets a line for each point that is run."""


def toy_points(params, context, numbers):
    rows = []
    with EnsembleWriter(context.folder and context.folder / "ensemble.h5", len(numbers), 300) as writer:
        for index, number in enumerate(numbers):
            if params.diary:
                with Path(params.diary).open("a") as diary:
                    print(context.seed, number, context.threads, os.getpid(), context.folder, file=diary)
            if number == params.points - 1:
                misbehave(params)
            values = np.random.default_rng([context.seed, number]).normal(size=(1, 300, 4))
            writer.add_configurations(index, 0, values.astype(np.float32))
            facts = {"point": number, "text": params.text}
            writer.add_series(index, facts, {"chain": np.arange(300, dtype=np.int16), "nothing": np.zeros(0)})
            rows.append(facts | {"mean": values.mean(), "mean_err": 1200**-0.5})
    checks = [Check(f"{params.text} {number}", Status.PASS, params.text) for number in numbers]
    return Outcome({"rows": pd.DataFrame(rows)}, checks, ensemble=writer.ensemble(), notes=[params.text])


def misbehave(params):
    if params.mishap == "raise":
        raise RuntimeError(params.text)
    if params.mishap == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if params.mishap == "stall" and (trap := Path(params.trap)).exists():
        trap.with_suffix(".draft").write_text(f"{os.getpid()} {os.getppid()}")
        trap.with_suffix(".draft").rename(trap.with_suffix(".sprung"))
        while trap.exists():
            time.sleep(0.02)


class Toy(Experiment):
    parameters = ToyParameters
    headline: ClassVar = {"rows": ["point", "text", "mean"]}

    def points(self, params):
        return Points(params, [2**50] * params.points, toy_points)  # So each point is a part.

    def run(self, params, context):
        print("chatter")
        scanned = context.scanned
        blas = max(library["num_threads"] for library in threadpool_info())
        metrics = {"mean": Metric(scanned.tables["rows"]["mean"].mean(), (1200 * params.points) ** -0.5)}
        return Outcome(
            scanned.tables,
            scanned.checks,
            metrics,
            scanned.ensemble,
            {"extra": {"blas": np.array([blas])}},
            scanned.notes,
        )


@latticebench.hookimpl
def latticebench_tasks():
    return [latticebench.Task("toy", "For tests.", Toy)]
