"""The two kernels: the built-in ones agree, a stranger's can pass, and a subtly wrong one cannot."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticebench.conformance import Trial, judge
from latticebench.sampling.catalogue import find_model
from latticebench.spins import discrete_cases, xy_cases
from latticebench.spins.contract import DiscreteSampler, Records, XYSampler
from latticebench.spins.moves import Moves
from latticebench.spins.plans import discrete_plan
from latticebench_numba import chains as numba_chains
from latticebench_numba import discrete, xy
from latticebench_numpy import discrete as reference
from latticebench_numpy import xy as xy_reference


def verdicts(cases, kernel, expected=None, only=""):
    chosen = [case for case in cases.cases("quick") if only in case.name]
    return {judge(case, lambda: Trial(kernel, expected, 0, 1, 1e-4)).status for case in chosen} - {
        "unsupported"
    }


def test_numba_passes_every_case():
    assert verdicts(discrete_cases, discrete.SAMPLER, reference.SAMPLER) == {"pass"}
    assert verdicts(xy_cases, xy.SAMPLER, xy_reference.SAMPLER) == {"pass"}


sides, couplings = st.integers(3, 9), st.floats(-2.5, 2.5).filter(lambda x: not 0 < abs(x) < 1e-30)
temperatures = st.sampled_from([1e-30, 0.05, 0.5, 1, 3, 1e30])
names = st.sampled_from(["triangular", "blume-capel", "biquadratic"])


@st.composite
def points(draw):
    model = find_model(draw(names))
    values = {name: draw(couplings) for name in model.parameter_fields()} | {
        "temperature": draw(temperatures)
    }
    return model(shape=(draw(sides), draw(sides)), **values)


@settings(max_examples=40)
@given(points(), st.integers(1, 40))
def test_any_point_gives_the_references_bits(model, chains):
    moves = Moves("tempering", 1, True, model.name == "blume-capel")
    plan = discrete_plan(model, model.key(0), moves, [model.temperature, 1.2 * model.temperature])
    start = np.random.default_rng(0).choice(plan.allowed, (chains, 2, model.sites))
    ours, theirs = (kernel.SAMPLER.open(start, 1).record(plan, 7, 2, 2) for kernel in (discrete, reference))
    assert np.array_equal(ours.spins, theirs.spins)
    assert np.array_equal(ours.sums, model.sums(theirs.spins.reshape(chains, 2, model.rows, model.columns)))


@pytest.mark.parametrize("model", ["triangular", "xy"])
def test_threads_change_no_bit(run, model, monkeypatch):
    monkeypatch.setattr(numba_chains, "UPDATES_WORTH_A_THREAD", 1)
    options = {"model": model, "size": 7, "temperature": 0.5, "samples": 200, "chains": 50}
    assert np.array_equal(*(run("sample", **options, threads=n).ensemble.packed() for n in (1, 3)))


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize(
    ("options", "digest"),
    [
        ({"model": "triangular", "size": 6, "temperature": 0.5}, "f61bde24a0624b8f"),
        ({"model": "blume-capel", "size": 5, "temperature": 0.5, "crystal_field": 1.99}, "4ac57be6dbff70db"),
    ],
)
def test_a_tuned_run_gives_the_documented_bits(run, backend, options, digest):
    packed = run("sample", backend=backend, samples=64, **options).ensemble.packed()
    assert hashlib.sha256(packed.tobytes()).hexdigest().startswith(digest)


@dataclass
class Stranger(DiscreteSampler):
    """Plain Metropolis on rung 0, with NumPy's generator. It reads only the physics of the plan."""

    heating: float = 1.0
    lazy_sign: float = 0.0
    spins: np.ndarray = None

    def open(self, start, threads):
        return replace(self, spins=start[:, 0].copy())

    def record(self, plan, step, thin, count):
        generator, spins, links = (
            np.random.default_rng([plan.key0, plan.key1, step]),
            self.spins,
            len(plan.pairs),
        )
        pairs = np.tile(plan.weights[0, :links, None, None] * plan.pairs, (2, 1, 1))
        kinds, records = np.arange(2 * links), []
        for sweep in range(1, count * thin * plan.sweeps + 1):
            offers, chances = (
                generator.choice(plan.allowed, spins.shape),
                generator.exponential(size=spins.shape),
            )
            offers = np.where(generator.random(spins.shape) < self.lazy_sign, 1, offers)
            for site, near in enumerate(plan.neighbours):
                both = np.array([spins[:, site], offers[:, site]]) + 1
                old, new = (
                    pairs[kinds, both[..., None], spins[:, near] + 1].sum(-1)
                    + plan.weights[0, -1] * plan.singles[both]
                )
                spins[:, site] = np.where(
                    new - old < self.heating * chances[:, site], offers[:, site], spins[:, site]
                )
            if sweep % (thin * plan.sweeps) == 0:
                records.append(spins.copy())
        return Records(found := np.stack(records, axis=1), reference.measure(found, plan))


@dataclass
class XYStranger(XYSampler):
    """The same on angles."""

    heating: float = 1.0
    angles: np.ndarray = None

    def open(self, start, threads):
        return replace(self, angles=np.arctan2(start[:, 1], start[:, 0], dtype=float))

    def record(self, plan, step, thin, count):
        generator, angles, records = np.random.default_rng([plan.key0, plan.key1, step]), self.angles, []
        for sweep in range(1, count * thin * plan.sweeps + 1):
            offers, chances = (
                angles + generator.uniform(-2, 2, angles.shape),
                generator.exponential(size=angles.shape),
            )
            for site, near in enumerate(plan.neighbours):
                old, new = (np.cos(own[:, [site]] - angles[:, near]).sum(axis=1) for own in (angles, offers))
                taken = plan.strength * (old - new) < self.heating * chances[:, site]
                angles[taken, site] = offers[taken, site]
            if sweep % (thin * plan.sweeps) == 0:
                records.append(np.stack([np.cos(angles), np.sin(angles)], axis=1))
        return np.stack(records, axis=1).astype(np.float32)


def test_a_stranger_with_its_own_moves_and_generator_passes_on_physics_alone():
    assert verdicts(discrete_cases, Stranger()) == {"pass"}
    assert verdicts(xy_cases, XYStranger()) == {"pass"}


@pytest.mark.parametrize(
    ("cases", "kernel"),
    [
        (discrete_cases, Stranger(heating=1.03)),
        (discrete_cases, Stranger(lazy_sign=0.05)),
        (xy_cases, XYStranger(heating=1.03)),
    ],
    ids=["3% too hot", "a lopsided proposal", "XY 3% too hot"],
)
def test_a_subtly_wrong_stranger_is_caught(cases, kernel):
    assert verdicts(cases, kernel, only="metropolis") == {"fail"}


def test_a_jump_that_forgets_the_clusters_signs_is_caught(monkeypatch):
    monkeypatch.setattr(reference, "LN_2", 0)
    assert verdicts(discrete_cases, reference.SAMPLER, only="hybrid") == {"fail"}


def test_swaps_that_are_accepted_too_often_are_caught(monkeypatch):
    weigh = reference.weigh
    monkeypatch.setattr(reference, "weigh", lambda weights, sums: 0.7 * weigh(weights, sums))
    assert verdicts(discrete_cases, reference.SAMPLER, only="tempering") == {"fail"}


def test_xy_clusters_that_miss_one_link_are_caught(monkeypatch):
    first_sites = xy_reference.first_sites

    def without_one(bonds, neighbours):
        bonds[:, 2, 0] = False
        return first_sites(bonds, neighbours)

    monkeypatch.setattr(xy_reference, "first_sites", without_one)
    assert verdicts(xy_cases, xy_reference.SAMPLER, only="hybrid") == {"fail"}
