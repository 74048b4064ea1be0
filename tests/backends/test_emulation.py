"""The emulation finds the faults that it is there to find, and finds none in the backend."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from latticebench.ising.cases import difference, mixed_batch, trajectory
from latticebench_numpy.ising import SAMPLER as REFERENCE
from tests.emulation import cupy
from tests.emulation.loading import RECORD, emulated_backend

CODE = """
extern "C" __global__ __launch_bounds__(64) void fill(unsigned* out, unsigned value) {
    if (value == 13 && threadIdx.x == 0) __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
"""


def launch(grid=(2,), block=(32,), out=None, value=None, extra=()):
    out = cupy.zeros(64, np.uint32) if out is None else out
    cupy.RawModule(code=CODE).get_function("fill")(grid, block, (out, value or np.uint32(7), *extra))
    return out


@pytest.mark.parametrize(
    "mistake",
    [
        {"out": np.zeros(64, np.uint32)},
        {"out": np.zeros(1, np.uint64)},
        {"out": cupy.zeros(64, np.uint64)},
        {"out": cupy.zeros(64, np.float32)},
        {"out": cupy.asarray(np.zeros((8, 8), np.uint32, order="F"))},
        {"value": 7},
        {"value": np.float32(7)},
        {"value": cupy.zeros(1, np.uint32)},
        {"extra": (np.uint32(1),)},
        {"grid": 2},
        {"grid": (0,)},
        {"grid": (2**31,)},
        {"block": (96,)},
        {"value": np.uint32(13)},
    ],
)
def test_the_double_refuses_a_bad_launch(mistake):
    with pytest.raises((TypeError, ValueError, RuntimeError)):
        launch(**mistake)
    assert (launch().get() == 7).all()


@pytest.mark.parametrize(
    "mix", [np.asarray, lambda array: np.ones(3) + array, lambda array: np.ones(3)[array]]
)
def test_device_and_host_arrays_do_not_mix(mix):
    with pytest.raises((TypeError, IndexError)):
        mix(cupy.zeros(3, np.int64))


@pytest.mark.parametrize(
    "fault",
    [
        ("phases[phase]);\n                    __syncthreads();", "phases[phase]);"),
        (
            "seed_clusters(job, group, move, labels);\n                __syncthreads();",
            "seed_clusters(job, group, move, labels);",
        ),
        (
            "if (atomicCAS(later, expected, min(site, other)) == expected)",
            "atomicCAS(later, expected, min(site, other));",
        ),
    ],
    ids=["no barrier between phases", "no barrier after seeding", "a lost race is not retried"],
)
def test_shuffled_threads_expose_a_race(fault, monkeypatch):
    monkeypatch.setattr(cupy.device, "order", "shuffled")
    batch = mixed_batch((16, 16, 32), 0, "hybrid")
    found = trajectory(emulated_backend(fault).ising.SAMPLER, batch, 1)
    assert list(difference(batch, found, trajectory(REFERENCE, batch, 1)))


def sanitized(*arguments):
    runtimes = [
        subprocess.run(["g++", f"-print-file-name={name}"], capture_output=True, text=True).stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = {
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",
        "EMULATED_SANITIZE": "1",
    }
    command = [sys.executable, "-m", "tests.emulation.sanitized", *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="the sanitizer is preloaded in Linux's way")
class TestUnderSanitizers:
    @pytest.mark.parametrize("kernel", RECORD.kernels)
    @pytest.mark.parametrize("level", ["brief", pytest.param("quick", marks=pytest.mark.slow)])
    def test_the_conformance_suite_passes(self, kernel, level):
        done = sanitized(kernel, level)
        assert done.returncode == 0, done.stderr
        assert {line.split()[0] for line in done.stdout.splitlines()} == {"pass"}, done.stdout

    def test_a_read_past_the_lattice_is_caught(self):
        done = sanitized(
            "ising-sample",
            "brief",
            "y < job.rows ? group.spins[row * job.columns + x]",
            "y < job.rows ? group.spins[row * job.columns + x + 1]",
        )
        assert "heap-buffer-overflow" in done.stderr
