"""What the command does with and without CuPy, a driver and a device, all stood in for by doubles."""

import ctypes.util
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import latticebench_cupy
from benchmarks import gpu_check
from latticebench.checks import Check, Status
from latticebench.ising.workloads import updates
from latticebench.timing import stopwatch
from tests.emulation import cupy
from tests.emulation.loading import emulated_backend

ROOT = Path(__file__).parents[2]
EMULATION = ROOT / "tests" / "emulation"
TINY = ["run", "sample", "--size", 6, "--temperature", 2, "--samples", 100, "--json"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the driver's double is a Linux library")
without_cupy = pytest.mark.skipif(find_spec("cupy") is not None, reason="CuPy is installed")
without_driver = pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="there is a driver")


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """The environment of a machine that has everything."""
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", EMULATION / "libcuda.c", "-o", folder / "libcuda.so.1"], check=True
    )
    return {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": str(EMULATION)}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        pytest.param({"LD_LIBRARY_PATH": ""}, "no NVIDIA driver", marks=without_driver),
        pytest.param({"PYTHONPATH": ""}, 'pip install ".[cuda13]"', marks=without_cupy),
        pytest.param(
            {"PYTHONPATH": "", "EMULATED_DRIVER": 12040}, 'pip install ".[cuda12]"', marks=without_cupy
        ),
        ({"EMULATED_DRIVER": 11080}, "update it"),
        ({"EMULATED_INIT": 100}, "no CUDA device"),
        ({"EMULATED_DEVICES": 0}, "no CUDA device"),
        ({"EMULATED_INIT": 803}, "CUDA error 803"),
    ],
)
def test_what_is_missing_is_named_and_the_default_is_unaffected(cli, machine, change, reason):
    listed = cli("list", PYTHONPROFILEIMPORTTIME=1, **machine | change)
    assert reason in listed.stdout
    assert not any(line.endswith(" cupy") for line in listed.stderr.splitlines())
    named = cli(*TINY, "--backend", "cupy", **machine | change)
    assert named.returncode == 3
    assert reason in named.stderr
    assert re.search(r"numba +default", listed.stdout)


@pytest.mark.parametrize("old", [{"EMULATED_DRIVER": 12080}, {"EMULATED_CAPABILITY": 70}])
def test_a_cupy_built_for_newer_hardware_is_named(cli, machine, tmp_path, old):
    (tmp_path / "cupy_cuda13x-14.0.dist-info").mkdir()
    listed = cli("list", **machine, **old)
    assert "cupy-cuda13x is too new for this driver or GPU" in listed.stdout


def test_a_gpu_that_passes_its_self_check_is_the_default(cli, machine):
    summary = json.loads(cli(*TINY, **machine).stdout)
    assert (summary["backend"], summary["status"]) == ("cupy", "pass")
    assert summary["environment"]["backends"]["cupy"]["device"] == "host emulation"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("ising_clusters.cu", "if (wrapped >> lane & 1)", "if (wrapped >> lane & 0)"),
        ("ising.cu", "step_start(plan, record, step) + sweep", "step_start(plan, record, step)"),
        ("philox.cu", "return", "does not compile"),
    ],
)
def test_the_default_passes_over_a_gpu_that_gives_wrong_answers(cli, machine, tmp_path, name, old, new):
    package = Path(shutil.copytree(Path(latticebench_cupy.__file__).parent, tmp_path / "latticebench_cupy"))
    (package / name).write_text((package / name).read_text().replace(old, new))
    done = cli(*TINY, **machine)
    assert (done.returncode, json.loads(done.stdout)["backend"]) == (0, "numba")
    assert "Passing over backend 'cupy', which failed its self-check" in done.stderr


def test_gpu_check_finds_the_plugins_of_a_checkout_that_is_not_installed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from latticebench.plugins.registry import registry; print(*registry().backends, *registry().tasks)"
    )
    (tmp_path / "pluggy").symlink_to(Path(find_spec("pluggy").origin).parent)
    command = [sys.executable, "-S", ROOT / "benchmarks" / "from_checkout.py", script]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.stdout.split()[:4] == ["cupy", "numba", "numpy", "sample"]


def test_gpu_checks_report_names_the_card_and_synchronises_round_each_timing(monkeypatch):
    backend, events, kernel = emulated_backend(), [], gpu_check.kernel
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(gpu_check.selection, "why_unavailable", lambda _: None)
    monkeypatch.setattr(
        gpu_check, "kernel", lambda name, *_: backend.ising.SAMPLER if name == "cupy" else kernel(name)
    )
    monkeypatch.setattr(cupy.Device, "synchronize", lambda _: events.append("synchronise"))
    # The emulation is never timed: this clock only counts its own readings.
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: events.append("clock") or len(events))
    checks, small = list(gpu_check.huge_checks(side=67)), [("ising-sample", updates("hybrid", 2, 32, 8))]
    text = "\n".join(gpu_check.report(checks, small))
    assert all(
        part in text for part in ["on host emulation", "CUDA 13.0", "Validation: pass", "32 chains, L = 8"]
    )
    assert events[-8:] == ["synchronise", "clock"] * 4
    assert "Nothing was timed" in "".join(gpu_check.report([Check("a case", Status.FAIL)], small))
