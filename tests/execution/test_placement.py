import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

import latticebench
from latticebench import BackendError, InputError
from latticebench.execution import cluster
from latticebench.execution.job import Job
from tests.samplers import heat_bath
from tests.suites.tools import diary_lines, findings, has_ended, sprung, started, suite_findings, wait_for

SCAN = {"size": [4, 7], "temperature": [2.0, 2.6, 3.2], "samples": 300, "backend": "numba", "seed": 5}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(latticebench.Result, "figures", lambda _: {})


def test_a_scan_is_the_same_on_workers_and_in_shards(tmp_path):
    whole = findings(latticebench.run("pca", out=tmp_path / "whole", **SCAN).folder)
    assert findings(latticebench.run("pca", out=tmp_path / "workers", workers=2, **SCAN).folder) == whole
    # A shard is repeated, and the array is then resubmitted with another count.
    shards = ["1/3", "1/3", "2/2", "1/2"]
    *early, last = (latticebench.run("pca", out=tmp_path / "shards", shard=shard, **SCAN) for shard in shards)
    assert early == [None] * 3
    assert findings(last.folder) == whole
    late = latticebench.run("pca", out=last.folder, shard="3/3", overwrite=True, **SCAN)
    assert late.timing == last.timing


def test_workers_write_nothing_without_a_folder(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    here, there = (latticebench.run("toy", workers=workers) for workers in (None, 1))
    assert not list(tmp_path.iterdir())
    assert here.tables["rows"].equals(there.tables["rows"])
    assert (here.ensemble.packed(point=2) == there.ensemble.packed(point=2)).all()


def test_a_backend_added_in_this_process_reaches_a_worker(register):
    options = SCAN | {
        "size": 4,
        "thin": 2,
        "burn_in": 20,
        "backend": register(latticebench.PlainSampler(heat_bath)),
    }
    here, there = (latticebench.run("sample", workers=workers, **options) for workers in (None, 1))
    assert here.tables["observables"].equals(there.tables["observables"])


def test_a_suite_is_the_same_on_workers_and_in_shards(toy, tmp_path, suite_file):
    diary = tmp_path / "diary"
    path = suite_file(f"""
        backends = "numpy"
        [[jobs]]
        task = "toy"
        params.diary = "{diary}"
        grid.seed = [1, 2, 3]
        claims = [{{ text = "zero", metric = "mean", exact = 0 }}]
    """)
    pooled = latticebench.suite(path, out=tmp_path / "workers", workers=2, threads=5)
    assert {threads for _, _, threads, *_ in diary_lines(diary)} == {"2"}
    assert len({process for *_, process, _ in diary_lines(diary)} - {str(os.getpid())}) == 2
    assert pooled.result_of(pooled.jobs[0]).arrays["extra"]["blas"] == 1
    shards = [latticebench.suite(path, out=tmp_path / "shards", shard=(n, 2)) for n in (2, 2, 1)]
    assert [(shard.finished, len(shard.jobs)) for shard in shards] == [(False, 1), (False, 1), (True, 3)]
    assert len(diary_lines(diary)) == 18
    alone = suite_findings(latticebench.suite(path, out=tmp_path / "alone").folder)
    assert suite_findings(pooled.folder) == suite_findings(tmp_path / "shards") == alone


def test_the_last_shard_reports_another_shards_failure(toy, tmp_path, suite_file):
    path = suite_file('[[jobs]]\ntask = "toy"\ngrid.mishap = ["raise", ""]')
    first, last = (latticebench.suite(path, out=tmp_path / "out", shard=(n, 2)) for n in (1, 2))
    assert (first.exit_code, last.exit_code, last.finished) == (3, 3, True)
    assert "RuntimeError: plain" in last.jobs[0].detail


def test_a_worker_with_other_versions_refuses_the_job():
    spec = Job("sample", {}, "numpy", 0, 1).spec()
    assert spec.rebuild(1).request == spec.request
    with pytest.raises(BackendError, match="other versions"):
        spec._replace(request="0" * 64).rebuild(1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shard": "0/4"}, "from 1 to N"),
        ({"shard": "5/4"}, "from 1 to N"),
        ({"shard": "1"}, "I/N"),
        ({"shard": "1/2"}, "give out="),
        ({"workers": 0}, "workers"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
    ],
)
def test_bad_options_are_refused(options, cause):
    for call, name in (latticebench.run, "sample"), (latticebench.suite, "quick"):
        with pytest.raises(InputError, match=cause):
            call(name, **options)


def test_an_address_without_a_port_is_refused(toy):
    with pytest.raises(InputError, match="missing port"):
        latticebench.run("toy", scheduler="127.0.0.1")


def test_a_scheduler_that_does_not_answer_is_named(toy, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            latticebench.run("toy", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


@pytest.fixture
def dask(tmp_path):
    """A scheduler's address, and its two workers, which live in a folder of their own."""
    from distributed import Client

    (home := tmp_path / "cluster").mkdir()
    card = home / "scheduler.json"
    options = {"cwd": home, "env": os.environ | {"TMPDIR": str(home)}, "stderr": subprocess.DEVNULL}

    def read_address():
        with suppress(OSError, ValueError):
            return json.loads(card.read_text())["address"]

    with ExitStack() as stack:
        stack.enter_context(
            started("-m", "dask", "scheduler", "--port", 0, "--scheduler-file", card, *LOOPBACK, **options)
        )
        address = wait_for(read_address)
        command = ["-m", "dask", "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK]
        workers = [stack.enter_context(started(*command, **options)) for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_dask_gives_the_same_results_though_a_worker_is_killed(toy, dask, tmp_path, suite_file, monkeypatch):
    (address, workers), diary = dask, tmp_path / "diary"
    monkeypatch.chdir(tmp_path)  # So that "out" names nothing that a worker can see.
    (trap := tmp_path / "trap").touch()
    path = suite_file(f"""
        backends = "numpy"
        [[jobs]]
        task = "toy"
        params = {{ diary = "{diary}", trap = "{trap}" }}
        grid.mishap = ["", "stall", "none"]
    """)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(latticebench.suite, path, out="out", scheduler=address)
        try:
            stalled, parent = sprung(trap)
            next(worker for worker in workers if worker.pid == parent.pid).kill()
            wait_for(lambda: has_ended(stalled))
        finally:
            trap.unlink()
    assert run.result().status == "pass"
    assert len(diary_lines(diary)) > 9
    assert all(threads == "1" for _, _, threads, *_ in diary_lines(diary))
    assert all(folder.startswith(str(tmp_path / "cluster")) for *_, folder in diary_lines(diary))
    assert not (tmp_path / "cluster" / "out").exists()
    assert suite_findings(tmp_path / "out") == suite_findings(latticebench.suite(path, out="alone").folder)

    there = latticebench.run("sample", out="scan", scheduler=address, **SCAN)
    assert findings(there.folder) == findings(latticebench.run("sample", out="whole", **SCAN).folder)
