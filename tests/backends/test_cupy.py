"""The same tests run on the host emulation and, under the marker `gpu`, on a real device."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import latticebench
from benchmarks import gpu_check
from latticebench.conformance import Trial, judge
from latticebench.ising.cases import cases, difference, mixed_batch, trajectory
from latticebench.ising.contract import ALGORITHMS
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.plugins.selection import implementation
from latticebench_cupy.ising_launches import Launches
from latticebench_cupy.probe import unavailable
from latticebench_numpy.ising import SAMPLER as REFERENCE
from tests.emulation.cupy import device
from tests.emulation.cupy.kernels import ORDERS
from tests.emulation.loading import RECORD, emulated_backend, load_backend
from tests.samplers import batches, steps_done

needs_gpu = [pytest.mark.gpu, pytest.mark.skipif(bool(unavailable()), reason=str(unavailable()))]


@pytest.fixture(params=[*ORDERS, pytest.param("device", marks=needs_gpu)])
def backend(request, monkeypatch):
    if request.param == "device":
        return load_backend()
    monkeypatch.setattr(device, "order", request.param)
    return emulated_backend()


@pytest.mark.parametrize("kernel", RECORD.kernels)
def test_the_whole_conformance_suite_passes(backend, kernel, request):
    level = "brief" if request.node.callspec.params["backend"] in ("forward", "backward") else "quick"
    trial = Trial(backend.kernels[kernel], implementation(registry().backends["numpy"], kernel), 0, 1, 1e-6)
    checks = [judge(case, lambda: trial) for case in resolve(registry().kernels[kernel].cases)(level)]
    assert checks
    assert [check for check in checks if check.status != "pass"] == []


def test_every_kernel_has_all_three_backends():
    for name in "numpy", "numba", "cupy":
        assert set(registry().backends[name].kernels) == set(registry().kernels)


@pytest.mark.parametrize("kernel", RECORD.kernels)
def test_a_kernel_has_the_same_module_name_in_every_backend(kernel):
    places = [registry().backends[name].kernels[kernel] for name in ("numpy", "numba", "cupy")]
    assert len({place.partition(".")[2] for place in places}) == 1


@st.composite
def launches(draw):
    resident, threads = draw(st.booleans()), draw(st.sampled_from([32, 96, 512]))
    blocks = st.just(1) if resident else st.integers(1, 5)
    return Launches(resident, threads, draw(st.integers(1, 20)), draw(blocks), draw(blocks))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(batches(), steps_done, launches(), st.sampled_from([np.uint32, np.uint64]))
def test_any_batch_launch_shape_and_label_width_gives_the_references_bits(backend, batch, done, shape, label):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Launches, "choose", lambda *_: shape)
        patch.setattr(backend.ising, "label_type", lambda _: np.dtype(label))
        found = trajectory(backend.ising.SAMPLER, batch, 1, done)
    assert list(difference(batch, found, trajectory(REFERENCE, batch, 1, done))) == []


def test_a_tuned_scan_equals_numbas(backend, register):
    options = {"size": [7, 24], "temperature": [1.5, 2.3, 4], "samples": 300}
    ours, numba = (
        latticebench.run("sample", backend=name, **options)
        for name in (register(backend.ising.SAMPLER), "numba")
    )
    pd.testing.assert_frame_equal(ours.tables["observables"], numba.tables["observables"], check_exact=True)
    assert np.array_equal(*(run.ensemble.packed(size=24, temperature=2.3) for run in (ours, numba)))


def test_a_job_too_large_for_the_device_is_refused_before_any_work(backend, register):
    with pytest.raises(latticebench.InputError, match=r"of GPU memory, and .* is free"):
        latticebench.run(
            "sample", backend=register(backend.ising.SAMPLER), size=2**18, temperature=2.3, samples=1
        )


@pytest.mark.gpu
@pytest.mark.skipif(bool(unavailable()), reason=str(unavailable()))
def test_a_lattice_of_over_2_to_the_32_sites_equals_numbas():
    metropolis, wolff = gpu_check.huge_checks()
    assert metropolis.status == "pass"
    assert wolff.status in ("pass", "unsupported")


@pytest.mark.parametrize(
    ("shape", "points"), [((32, 32, 4096), 41), ((64, 64, 256), 41), ((2**16, 2**16, 1), 1)]
)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_both_shapes_of_work_give_every_multiprocessor_a_full_load(shape, points, algorithm):
    batch = mixed_batch(shape, 0, algorithm)
    batch = replace(batch, points=batch.points[:1] * points)
    chosen = Launches.choose(batch, multiprocessors=132)
    blocks = points * batch.layout.groups * min(chosen.blocks, chosen.sweep_blocks)
    assert blocks * chosen.threads >= 2 * 132 * 512  # Registers let a multiprocessor hold 512 threads.
    assert points * batch.layout.groups * chosen.sweep_blocks < 2**31


def test_spins_stay_on_the_device_and_small_chains_take_one_launch_a_call(monkeypatch):
    batch = mixed_batch((32, 32, 64), 0, "hybrid")
    start = np.zeros((2, 2, 32, 32), np.uint32)
    chains = emulated_backend().ising.SAMPLER.open(batch, start, 1)
    monkeypatch.setattr(device, "uploaded", 0)
    monkeypatch.setattr(device, "launches", [])
    chains.record(np.array([0, 0]), np.array([2, 3]), 4, False)
    assert device.launches == ["run_groups"]
    assert device.uploaded < start.nbytes / 10


def test_running_out_of_device_memory_midway_gives_a_clear_message(register, monkeypatch):
    sampler = emulated_backend().ising.SAMPLER
    monkeypatch.setattr(sampler, "memory", lambda *_: 0)
    monkeypatch.setattr(device, "memory", 100_000)
    with pytest.raises(latticebench.InputError, match=r"the GPU ran out of memory\. .* --backend numba"):
        latticebench.run("sample", backend=register(sampler))


def test_the_self_check_reaches_both_launch_shapes_and_blocks_of_many_marching_warps(monkeypatch):
    chosen, choose = [], Launches.choose
    monkeypatch.setattr(Launches, "choose", lambda *given: chosen.append(choose(*given)) or chosen[-1])
    for case in cases("brief"):
        assert case.run(Trial(emulated_backend().ising.SAMPLER, REFERENCE, 0, 1, 0)).status == "pass"
    assert any(not shape.resident for shape in chosen)
    assert any(shape.resident and shape.threads > 256 and shape.march > 1 for shape in chosen)


@pytest.mark.parametrize("size", [12, 65], ids=["Gram matrix", "matrix-free"])
def test_pca_agrees_with_numbas(backend, register, size):
    data = np.random.default_rng(0).random((40, size**2)) < np.linspace(0.1, 0.9, 40)[:, None]
    names = register(None, backend.kernels["spin-matrix"]), "numba"
    ours, numba = (
        latticebench.run("pca", data=data, size=size, backend=name, components=3) for name in names
    )
    pd.testing.assert_frame_equal(ours.tables["spectrum"], numba.tables["spectrum"], rtol=1e-9)
