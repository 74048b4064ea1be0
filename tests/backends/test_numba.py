import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latticebench
import latticebench_numba
from latticebench.ising.cases import difference, mixed_batch, trajectory
from latticebench.ising.contract import Batch
from latticebench.phi4.action import Action
from latticebench.phi4.contract import Plan
from latticebench_numba import phi4
from latticebench_numba.ising import SAMPLER, NumbaChains
from latticebench_numpy import phi4 as reference_phi4
from latticebench_numpy.ising import SAMPLER as REFERENCE
from tests.samplers import batches, layouts, steps_done


@settings(max_examples=150)
@given(batches(), steps_done)
def test_any_batch_gives_the_references_bits(batch, done):
    found, expected = (trajectory(sampler, batch, 2, done) for sampler in (SAMPLER, REFERENCE))
    assert list(difference(batch, found, expected)) == []


@given(layouts(), st.integers(2, 5), st.booleans())
def test_any_division_among_threads_gives_the_same_bits(layout, threads, together):
    shape = layout.rows, layout.columns, layout.chains
    batch = Batch(layout, mixed_batch(shape, 0, "metropolis" if together else "hybrid").points)
    expected = trajectory(SAMPLER, batch, 1, count=6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NumbaChains, "_divide", lambda *_: (min(threads, layout.height), together))
        assert list(difference(batch, trajectory(SAMPLER, batch, threads, count=6), expected)) == []


@pytest.mark.parametrize("columns", [20, 21], ids=["spreading labels", "flooding"])
@pytest.mark.parametrize("directions", [2, 4])
@pytest.mark.parametrize("linear", [0, 0.2])
def test_both_ways_of_finding_phi4_clusters_flip_the_references_sites(columns, directions, linear):
    shape = phi4.SITES_FOR_SPREADING // 20, columns
    generator = np.random.default_rng(0)
    links = generator.uniform(-0.6, 1, (directions, *shape))
    action = Action(links, np.ones(shape), np.ones(shape), linear * generator.normal(size=shape))
    ones = np.ones(action.sites)
    plan = Plan.of(action, (1, 2), ones, ones, sweeps=0, clusters=1)
    start = generator.normal(size=(19, action.sites)).astype(np.float32)
    found = phi4.SAMPLER.open(start, 1).record(plan, 0, 1, 2)
    assert np.array_equal(found, reference_phi4.SAMPLER.open(start, 1).record(plan, 0, 1, 2))
    assert not np.array_equal(found[:, 0], start)


def large_lattice(threads):
    options = {"size": 1000, "temperature": 3, "chains": 1, "samples": 8, "thin": 10, "burn_in": 30}
    return latticebench.run("sample", backend="numba", threads=threads, **options).ensemble.packed()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_that_share_a_lattice_survive_concurrent_calls_and_a_fork():
    expected = large_lattice(1)
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(found, expected) for found in pool.map(large_lattice, [2, 3, 7]))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert np.array_equal(pool.submit(large_lattice, 2).result(), expected)


@pytest.mark.parametrize("some", [["--kernel", "rbm"], pytest.param([], marks=pytest.mark.slow)])
def test_code_for_a_cpu_without_wide_vectors_validates(cli, tmp_path, some):
    done = cli(
        "validate", "--backend", "numba", *some, "--json", NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=tmp_path
    )
    assert json.loads(done.stdout)["status"] == "pass"


def test_the_cache_follows_every_source_file_and_is_optional(tmp_path):
    package = Path(shutil.copytree(Path(latticebench_numba.__file__).parent, tmp_path / "latticebench_numba"))
    script = (
        "from latticebench_numba.ising import advance as run; print(run.__qualname__, run.stats.cache_path)"
    )

    def look(**variables):
        done = subprocess.run(
            [sys.executable, "-B", "-c", script],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
        )
        return done.stdout.decode().split()

    name, _ = look()
    (package / "philox.py").write_text((package / "philox.py").read_text() + "\n")
    assert look()[0] != name
    shutil.rmtree(package / "__pycache__")
    (package / "__pycache__").touch()  # A file, where Numba wants a folder.
    assert look(HOME=os.devnull, XDG_CACHE_HOME=os.devnull, NUMBA_CACHE_DIR="")[1] == "None"
