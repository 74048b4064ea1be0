"""The targets that are figures, with no peer to run: start-up time, and the GPU."""

import math
import statistics
from functools import partial

from comparison import REPEATS, Row, report, timed

from latticebench.ising import SAMPLE
from latticebench.ising.workloads import updates
from latticebench.plugins import selection
from latticebench.plugins.registry import registry
from latticebench.timing.stopwatch import Stopwatch
from latticebench.tracking.suite import run_command

LIMITS = {"--help": 0.5, "list": 0.5, "run sample --size 16 --temperature 2.3 --backend numba": 3.0}
PUBLISHED = 900


def on_the_gpu() -> float:
    if selection.why_unavailable(cupy := registry().backends["cupy"]):
        return math.nan
    watch = Stopwatch(cupy, SAMPLE, updates("metropolis", 1, 1, 65536), 1, 1.0)
    return statistics.median(lap.amount / lap.seconds for lap in (watch.lap() for _ in range(REPEATS))) / 1e9


if __name__ == "__main__":
    for command, limit in LIMITS.items():
        taken = statistics.median(timed(partial(run_command, command.split()))[1] for _ in range(REPEATS))
        report(Row(f"`{command.partition(' --')[0]}`: seconds", taken, "the limit", limit, limit / taken, 1))
    rate, peer = on_the_gpu(), "NVIDIA ising-gpu on an H100, as published"
    report(Row("GPU Metropolis, L = 65,536: updates/ns", rate, peer, PUBLISHED, rate / PUBLISHED, 2))
