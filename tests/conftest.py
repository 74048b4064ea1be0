import copy
import os
import subprocess
import sys
from dataclasses import fields
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import settings

import latticebench
from latticebench.plugins.registry import registry
from tests.suites.tools import TOY

# Each of pytest-xdist's workers keeps to its share of the cores, so that their threads do not fight.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[int(worker[2:]) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])] or cores)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path):
    """Runs the command in an empty folder. Keywords are environment variables."""

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "latticebench", *map(str, arguments)]
        variables = os.environ | {name: str(value) for name, value in environment.items()}
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def register(monkeypatch):
    """Adds a backend with these kernels, for one test."""
    monkeypatch.setattr(registry(), "backends", copy.copy(registry().backends))

    def add(sampler, algebra=None, field_sampler=None, name="trial", others=(), **fields):
        kernels = {
            "ising-sample": sampler,
            "spin-matrix": algebra,
            "phi4-sample": field_sampler,
            **dict(others),
        }
        backend = latticebench.Backend(name, {kernel: k for kernel, k in kernels.items() if k}, **fields)
        registry().add(SimpleNamespace(latticebench_backends=latticebench.hookimpl(lambda: [backend])), name)
        return name

    return add


@pytest.fixture
def toy(monkeypatch):
    """Adds the task `toy`, for one test."""
    for field in fields(registry()):
        monkeypatch.setattr(registry(), field.name, copy.copy(getattr(registry(), field.name)))
    registry().add_file(TOY)


@pytest.fixture
def suite_file(tmp_path):
    def write(text, name="trial.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def run():
    return partial(latticebench.run, backend="numba", threads=1)
