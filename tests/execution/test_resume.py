import errno
import itertools
import math
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench import InputError
from latticebench.checks import Check, Status
from latticebench.execution import parts, resources, scans
from latticebench.execution.job import Job
from latticebench.experiment import Needs, Outcome
from latticebench.plugins.registry import registry
from latticebench.statistics.metric import Metric
from tests.suites.tools import (
    TOY,
    diary_lines,
    findings,
    has_ended,
    sprung,
    started,
    suite_findings,
    wait_for,
)

SCAN = {"size": [4, 7], "temperature": [2.0, 2.6, 3.2], "samples": 300, "backend": "numba", "threads": 1}
CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir"}


def disturbed_at(step, disturb, run):
    """Runs in a fork, which is disturbed just before its change to the disk with this number.

    Returns whether it got that far.
    """
    if not (child := os.fork()):
        steps = itertools.count()

        def watch(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in CHANGES) and next(steps) == step:
                disturb()

        try:
            sys.addaudithook(watch)
            run()
        finally:
            os._exit(int(next(steps) > step))
    return os.waitpid(child, 0)[1] != 0


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("disturb", "stride"), [(kill, 1), (fill_disk, 3)])
def test_a_scan_survives_a_blow_at_any_step(toy, tmp_path, disturb, stride):
    diary, out = tmp_path / "diary", tmp_path / "out"

    def run():
        return latticebench.run("toy", points=2, diary=str(diary), out=out, backend="numpy").folder

    expected, steps = findings(run()), itertools.count(0, stride)
    while True:
        shutil.rmtree(out)
        diary.unlink()
        if not disturbed_at(next(steps), disturb, run):
            break
        assert findings(run()) | {"listing": None} == expected | {"listing": None}
        assert len(diary_lines(diary)) <= 3  # At most the point in hand is run again.
    assert next(steps) > 30


@pytest.mark.parametrize("task", ["sample", "pca", "reweight"])
def test_an_interrupted_scan_resumes_to_the_same_result(task, tmp_path, monkeypatch):
    monkeypatch.setattr(latticebench.Result, "figures", lambda _: {})
    whole = findings(latticebench.run(task, out=tmp_path / "whole", **SCAN).folder)
    monkeypatch.setattr(scans, "FIRST_WORK", 1)
    run_part, ran = scans.run_part, []

    def counted(culprit, points, context, numbers):
        ran.append(numbers)
        if len(ran) == 5:
            raise KeyboardInterrupt
        return run_part(culprit, points, context, numbers)

    monkeypatch.setattr(scans, "run_part", counted)
    with pytest.raises(KeyboardInterrupt):
        latticebench.run(task, out=tmp_path / "cut", **SCAN)
    with pytest.raises(InputError, match="a different run, unfinished"):
        latticebench.run(task, out=tmp_path / "cut", seed=1, **SCAN)
    with pytest.raises(InputError, match="has not finished"):
        latticebench.report(tmp_path / "cut")
    assert findings(latticebench.run(task, out=tmp_path / "cut", **SCAN).folder) == whole
    assert [number for numbers in ran for number in numbers] == [0, 1, 2, 3, 4, 4, 5]


def test_a_short_scan_is_not_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(latticebench.Result, "figures", lambda _: {})
    monkeypatch.setattr(scans, "draft_part", None)
    assert latticebench.run("sample", out=tmp_path, **SCAN).status == "pass"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_in_the_middle_of_joining_loses_no_part(toy, tmp_path):
    diary, out = tmp_path / "diary", tmp_path / "out"
    options = {"diary": str(diary), "backend": "numpy"}
    if not (child := os.fork()):
        try:
            copy = h5py.Group.copy
            h5py.Group.copy = lambda *given, name: kill() if name == "1" else copy(*given, name=name)
            latticebench.run("toy", out=out, **options)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    resumed = findings(latticebench.run("toy", out=out, **options).folder)
    assert len(diary_lines(diary)) == 3
    assert resumed == findings(latticebench.run("toy", out=tmp_path / "calm", **options).folder)


def test_a_scan_that_fits_the_disk_only_once_runs_in_one_piece(toy, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(registry().tasks["toy"].experiment, "needs", lambda *_: Needs(disk=1000))
    monkeypatch.setattr(resources, "disk_free", lambda _: 1500)
    monkeypatch.setattr(scans, "draft_part", None)
    assert latticebench.run("toy", out=tmp_path / "one").status == "pass"
    assert "cannot be resumed" in caplog.text
    for options in {"workers": 2}, {"shard": "1/2"}:
        with pytest.raises(InputError, match=r"2\.0 kB of disk space"):
            latticebench.run("toy", out=tmp_path / "shared", **options)


def test_a_saved_part_keeps_every_number_and_type(tmp_path):
    table = pd.DataFrame(
        {
            "real": [0.1 + 0.2, math.nan, -math.inf],
            "whole": np.array([1, 2, 3], np.int16),
            "flag": [True, False, True],
            "text": ["NaN", "\x00", "\udcff"],
        }
    )
    checks = [Check("\udcff", Status.FAIL, "why", 5e-324)]
    outcome = Outcome({"rows": table}, checks, {"gap": Metric(math.inf, 1 / 3)}, notes=["\udcff"])
    parts.write_part(parts.Part(range(2, 5), outcome, 1.5), tmp_path)
    numbers, read, seconds = parts.read_part(tmp_path)
    pd.testing.assert_frame_equal(read.tables["rows"], table, check_exact=True)
    assert (numbers, seconds, read.checks) == (range(2, 5), 1.5, checks)
    assert (read.metrics, read.notes) == (outcome.metrics, outcome.notes)


def test_a_run_loads_its_data_once(toy, tmp_path, monkeypatch):
    loads = []
    monkeypatch.setattr(registry().tasks["toy"].experiment, "load", lambda *_: loads.append(1))
    assert latticebench.run("toy", out=tmp_path, shard="1/1").status == "pass"
    assert len(loads) == 1
    Job("toy", {}, "numpy", 0, 1).spec().run_part(1, range(1), None)
    assert len(loads) == 1


def test_a_damaged_part_is_run_again(toy, tmp_path):
    options = {"points": 4, "out": tmp_path / "out"}
    latticebench.run("toy", shard="1/2", **options)
    for path, size in zip(["0-1/part.json", "2-3/ensemble.h5"], [40, 3000], strict=True):
        os.truncate(next(tmp_path.glob(f"out/.unfinished/*/parts/{path}")), size)
    expected = findings(latticebench.run("toy", points=4, out=tmp_path / "whole").folder)
    assert findings(latticebench.run("toy", **options).folder) == expected


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=60), st.integers(1, 12))
def test_shards_share_out_every_point_once(work, count):
    shares = [scans.share(work, (index, count)) for index in range(1, count + 1)]
    assert sorted(itertools.chain(*shares)) == list(range(len(work)))


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_suite_resumes_after_a_signal(toy, tmp_path, suite_file, blow):
    (trap := tmp_path / "trap").touch()
    diary, out = tmp_path / "diary", tmp_path / "out"
    path = suite_file(f"""
        backends = "numpy"
        [[jobs]]
        task = "toy"
        params = {{ diary = "{diary}" }}
        [[jobs]]
        task = "toy"
        seed = 1
        params = {{ diary = "{diary}", mishap = "stall", trap = "{trap}" }}
    """)
    command = ["-m", "latticebench", "suite", path, "--plugin", TOY, "--out", out]
    listening = {
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        "stderr": subprocess.PIPE,
    }
    with started(*command, **listening) as run:
        worker, _ = sprung(trap)
        run.send_signal(blow)
        complaint = run.communicate()[1]
    assert "Traceback" not in complaint
    assert run.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[blow]
    wait_for(lambda: has_ended(worker))
    assert "has not finished" in latticebench.report(out).read_text()
    trap.unlink()
    assert latticebench.suite(path, out=out).status == "pass"
    assert [seed + point for seed, point, *_ in diary_lines(diary)] == [
        "00",
        "01",
        "02",
        "10",
        "11",
        "12",
        "12",
    ]
    assert suite_findings(out) == suite_findings(latticebench.suite(path, out=tmp_path / "calm").folder)


def test_a_suite_resumes_after_a_full_disk(toy, tmp_path, suite_file):
    path = suite_file('backends = "numpy"\n[[jobs]]\ntask = "toy"\ngrid.points = [1, 12]')
    out = tmp_path / "out"
    command = f"ulimit -f 60; {sys.executable} -m latticebench suite {path} --plugin {TOY} --out {out}"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    assert [row.status for row in latticebench.load_suite(out).jobs] == ["pass", "error"]
    assert latticebench.suite(path, out=out).status == "pass"
    assert suite_findings(out) == suite_findings(latticebench.suite(path, out=tmp_path / "calm").folder)


def test_two_runs_of_a_suite_on_one_folder_do_each_job_once(toy, tmp_path, suite_file):
    diary = tmp_path / "diary"
    path = suite_file(f'[[jobs]]\ntask = "toy"\nparams.diary = "{diary}"\ngrid.seed = [1, 2, 3]')
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(latticebench.suite, path, backend="numpy", out=tmp_path / "out") for _ in "ab"]
    assert [run.result().status for run in runs] == ["pass", "pass"]
    assert len(diary_lines(diary)) == 9


def test_the_folder_of_format_1_loads(tmp_path):
    folder = Path(__file__).parents[1] / "reference" / "format-1"
    suite = latticebench.load_suite(folder)
    assert (suite.finished, suite.status, suite.agreements[0].kind) == (True, "pass", "identical")
    assert (suite.claims[0].exact, suite.tables["jobs"].backend.tolist()) == ("-1.75538", ["numpy", "numba"])
    result = suite.result("pca", "numba")
    assert (result.task, result.seed, result.params["size"]) == ("pca", 7, [4])
    spins, series = result.ensemble.configurations(temperature=2), result.ensemble.series(temperature=2)
    assert spins.shape == (64, 4, 4)
    assert spins.mean(axis=(1, 2)).tolist() == series.magnetization.tolist()
    assert result.tables["observables"].energy[0] == pytest.approx(series.energy.mean())
    assert result.arrays["components"]["weights_4"].shape == (2, 4, 4)
    assert "Ours" in latticebench.report(folder, out=tmp_path / "page.html").read_text()
