"""No test here judges a speed. The clock is the real one only where the order of things is tested."""

import csv
import io
import json
import os
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import latticebench
from latticebench import Backend, InputError
from latticebench.checks import Status
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.timing import remote, stopwatch
from latticebench.timing.bench import BenchOptions, time_workloads, why_unranked
from latticebench.timing.stopwatch import Lap, Stopwatch, peak_memory
from latticebench.timing.turns import TurnTaker
from latticebench.validation.running import Finding
from latticebench.workloads import Workload, stepped, version_of

PLUGIN = """
import os
import numpy as np
import latticebench
from latticebench_numpy.matrix import NumpyAlgebra, NumpyMatrix

class OffByOne(NumpyMatrix):
    def gram(self):
        return super().gram() + np.int32(1)

class Algebra(NumpyAlgebra):
    def __init__(self, kind):
        self.kind = kind
    def open(self, packed, sites, threads):
        if self.kind is None and len(packed) == 20_000:
            os.abort()
        return (self.kind or NumpyMatrix)(packed, sites)

@latticebench.hookimpl
def latticebench_backends():
    kinds = {"=right<b>": NumpyMatrix, "wrong": OffByOne, "crash": None}
    return [latticebench.Backend(name, {"spin-matrix": Algebra(kind)}) for name, kind in kinds.items()]
"""


def test_only_valid_backends_are_ranked_and_a_crash_stops_no_other(cli, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    options = ["--plugin", "mine.py", "--workload", "samples, L = 12", "--repeats", 3, "--threads", 1]
    done = cli("bench", *options, "--json", "--out", "timed")
    rows = {row["backend"]: row for row in json.loads(done.stdout)["speed"]}
    assert done.returncode == 1
    assert {name: row["rank"] for name, row in rows.items()} == {
        "numpy": None,
        "=right<b>": 1,
        "wrong": None,
        "crash": None,
    }
    assert rows["=right<b>"]["speed_up"] == pytest.approx(
        rows["=right<b>"]["per_second"] / rows["numpy"]["per_second"]
    )
    assert (rows["=right<b>"]["runs"], rows["wrong"]["speed_up"], rows["wrong"]["note"]) == (
        3,
        None,
        "failed validation",
    )
    assert rows["numpy"]["peak_bytes"] > 20_000 * 144 * 8
    assert "crashed" in rows["crash"]["note"]
    page = (tmp_path / "timed" / "report.html").read_text()
    assert ("data:image/png" in page, "=right&lt;b&gt;" in page, "right<b>" in page) == (True, True, False)
    assert "'=right<b>" in [
        row["backend"] for row in csv.DictReader(io.StringIO((tmp_path / "timed" / "speed.csv").read_text()))
    ]
    assert "different run" in cli("bench", *options, "--out", "timed").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rmb"}, "Did you mean 'rbm'"),
        ({"workload": "nothing"}, "unknown workload"),
        ({"repeats": 1}, "repeats"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        latticebench.bench("numba", **options)


class Scripted:
    def __init__(self, name, log, seconds, rounds=1):
        self.name, self.log, self.seconds, self.rounds = name, log, seconds, rounds

    def prepare(self, kernel, workload):
        return 9.0, {}

    def lap(self):
        self.log.append(self.name)
        return Lap(self.seconds, 100, self.rounds)

    def finish(self):
        return 5


def test_backends_take_turns_and_a_slow_one_gets_fewer_runs_and_no_larger_size():
    log = []
    turns = TurnTaker(
        {name: Scripted(name, log, seconds) for name, seconds in [("a", 0.1), ("b", 2)]}, 5, 3.0
    )
    fast, slow = turns.time("kernel", Workload("family", 8, None), ["a", "b"])
    assert "".join(log) == "abbaabaa"
    assert [fast.columns()[name] for name in ("per_second", "runs", "warm_up_seconds")] == [1000, 5, 9]
    fast, slow = turns.time("kernel", Workload("family", 16, None), ["a", "b"])
    assert (fast.not_timed, slow.not_timed.status) == (None, "unsupported")


def test_a_short_run_of_few_rounds_foretells_that_a_far_larger_size_is_too_slow():
    turns = TurnTaker({"a": Scripted("a", [], 0.1, 1000), "b": Scripted("b", [], 0.1, 4)}, 3, 3.0)
    turns.time("kernel", Workload("family", 64, None), ["a", "b"])
    fast, slow = turns.time("kernel", Workload("family", 1024, None), ["a", "b"])
    assert (fast.not_timed, slow.not_timed.status) == (None, "unsupported")


def test_a_kernel_that_could_not_be_judged_has_no_rank():
    findings = [Finding("", Status(status), kernel="lazy") for status in ("pass", "inconclusive")]
    findings.append(Finding("", Status.PASS, kernel="other"))
    assert [why_unranked(findings, kernel) for kernel in ("lazy", "other")] == ["inconclusive", ""]


def test_a_stopwatch_keeps_the_first_call_apart_and_waits_for_the_device(monkeypatch):
    clock, queued, compiled = [0.0], [], []

    def advance(steps):
        queued.append(0.001 * steps + 60 * (not compiled))
        compiled.append(True)

    def synchronize():
        while queued:
            clock[0] += queued.pop()

    monkeypatch.setattr(stopwatch, "perf_counter", lambda: clock[0])
    backend = Backend("device", registry().backends["numpy"].kernels, synchronize=synchronize)
    watch = Stopwatch(backend, "rbm", Workload("any", 1, lambda *_: stepped(advance, 7)), 1, 0.1)
    seconds, amount, _ = watch.lap()
    assert (watch.warm_up, amount / seconds) == pytest.approx((60.001, 7000))
    assert 0.05 <= seconds <= 0.11


def test_peak_memory_sees_what_was_freed_again():
    assert 8e6 <= peak_memory(lambda: np.ones(10**6).sum()) < 2e7


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux holds a process to its cores")
def test_a_backends_process_is_held_to_its_cores():
    counting_cores = Workload(
        "cores", 1, lambda *_: lambda rounds: time.sleep(0.1) or len(os.sched_getaffinity(0))
    )
    with closing(remote.RemoteStopwatch(registry().backends["numpy"], 1, 60)) as process:
        process.prepare("rbm", counting_cores)
        assert process.lap().amount == 1


def test_workloads_that_no_kernel_lists_can_be_timed():
    lock = threading.Lock()
    workloads = [
        ("rbm", Workload("mine", 3, lambda *_: stepped(lambda rounds: time.sleep(0.01 * rounds), 1))),
        ("rbm", Workload("locked", 3, lambda *_: lock)),
    ]
    settings = {"chosen_by": {}, "validated": False, "out": None, "overwrite": False, "progress": False}
    result = time_workloads([registry().backends["numpy"]], workloads, BenchOptions(repeats=3), **settings)
    assert result.tables["speed"].runs.tolist() == [3, 0]
    assert "cannot be sent" in result.checks[1].detail


def test_every_kernel_has_small_and_large_workloads_and_every_sampler_independent_samples():
    for name, kernel in registry().kernels.items():
        workloads = resolve(kernel.workloads)()
        assert len({w.name for w in workloads}) == len({w.version for w in workloads}) == len(workloads)
        assert len({w.size for w in workloads if w.use == "tracked"}) > 1
        assert any(w.unit == "independent samples" for w in workloads) == name.endswith("-sample")


def test_a_version_follows_code_and_arguments_but_not_comments():
    def prepare(size):
        return size  # One remark.

    first = prepare

    def prepare(size):
        return size

    second = prepare

    def prepare(size):
        return 2 * size

    assert version_of(partial(first, 8)) == version_of(partial(second, 8)) != version_of(partial(second, 9))
    assert version_of(second) != version_of(prepare)


def test_a_users_own_model_size_and_couplings_are_timed(cli):
    example = Path(__file__).parents[2] / "examples" / "j1j2.py"
    point = ["--model", "j1-j2", "--size", 4, "--j2", -0.1, "--temperature=4", "--samples", 64]
    done = cli(
        "bench",
        "--plugin",
        example,
        "--backend",
        "numba",
        *point,
        "--no-validation",
        "--repeats",
        3,
        "--json",
    )
    result = json.loads(done.stdout)
    timed = {(row["workload"], row["backend"]) for row in result["speed"] if row["per_second"] > 0}
    names = [f"j1-j2 T=4 J1=1 J2=-0.1, {work}, L = 4" for work in ("steps", "samples")]
    assert timed == {(name, backend) for name in names for backend in ("numpy", "numba")}
    assert "--j2 -0.1" in result["command"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--model", "xy", "--j2", "1"], "unknown option 'j2'"),
        (["--model", "xy", "--temperature"], "unexpected argument '--temperature'"),
        (["--model", "xy", "--kernel", "rbm"], "either --kernel"),
        (["--temperature", "1:200:1"], "at most 100 points"),
    ],
)
def test_a_point_that_cannot_be_timed_is_refused(cli, words, cause):
    done = cli("bench", *words)
    assert (done.returncode, cause in done.stderr) == (2, True)
