"""A stranger's model runs everywhere, with no edit to latticebench."""

import json
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import Field

import latticebench
from latticebench import SpinModel, Spins, Term
from latticebench.plugins.registry import registry
from latticebench.sampling.lattice import NEAREST
from latticebench.sampling.observables import NAMES

EXAMPLE = Path(__file__).parents[2] / "examples" / "j1j2.py"
J1J2 = ["--plugin", EXAMPLE, "--model", "j1-j2", "--backend", "numba"]


def by_brute_force(temperature, j2):
    """The observables of the J1-J2 model on 4 x 4 with J1 = 1, by no code of the package."""
    s = np.array(list(product([-1, 1], repeat=16))).reshape(-1, 4, 4)
    nearest, diagonal = (
        sum(s * np.roll(s, shift, (1, 2)) for shift in shifts).sum(axis=(1, 2))
        for shifts in ([(0, 1), (1, 0)], [(1, 1), (1, -1)])
    )
    energy = (-nearest - j2 * diagonal) / 16
    stripes = [np.abs(np.fft.fft2(s)[:, k, q]) / 16 for k, q in [(2, 0), (0, 2)]]
    order = np.hypot(*stripes) if j2 < -0.5 else np.abs(s.mean(axis=(1, 2)))
    weights = np.exp(-16 * energy / temperature)
    e, e2, m, m2, m4 = np.average([energy, energy**2, order, order**2, order**4], axis=1, weights=weights)
    heat, susceptibility = 16 * (e2 - e**2) / temperature**2, 16 * (m2 - m**2) / temperature
    return dict(zip(NAMES, [e, m, heat, susceptibility, 1 - m4 / (3 * m2**2)], strict=True))


def test_the_example_gets_its_own_options(cli):
    shown = cli("run", "sample", "--plugin", EXAMPLE, "--help").stdout
    assert all(word in shown for word in ("--j1", "--j2", "j1-j2", "diagonal neighbours"))
    assert "j1-j2" in cli("list", "--plugin", EXAMPLE).stdout
    for options, cause in (["--j1", -1], "invalid j1"), (["--coupling", 1], "no meaning for --model j1-j2"):
        refused = cli("run", "sample", *J1J2, *options)
        assert (refused.returncode, cause in refused.stderr) == (2, True)


def test_the_example_is_sampled_analysed_and_reweighted_from_the_command_line(cli, tmp_path):
    scan = ["--size", 4, "--temperature", "1.5,2,2.6", "--j2", "-0.9,-0.25", "--workers", 2]
    done = cli("run", "sample", *J1J2, *scan, "--out", "sampled", "--json")
    assert [check["status"] for check in json.loads(done.stdout)["checks"]] == ["pass"] * 36
    for row in pd.read_csv(tmp_path / "sampled" / "observables.csv").to_dict("records"):
        exact = by_brute_force(row["temperature"], row["j2"])
        assert {name: row[f"{name}_exact"] for name in NAMES} == pytest.approx(exact, rel=1e-9)

    assert (
        cli(
            "run", "reweight", *J1J2, "--data", "sampled", "--targets", "1.7,2.3", "--out", "moved"
        ).returncode
        == 0
    )
    moved = pd.read_csv(tmp_path / "moved" / "reweighted.csv")
    assert moved.trusted.tolist() == [True] * 4
    for row in moved.to_dict("records"):
        exact = by_brute_force(row["temperature"], row["j2"])
        assert all(abs(row[name] - exact[name]) < 4 * row[f"{name}_err"] for name in NAMES)

    striped = ["--size", 8, "--temperature", "1,1.5", "--j2", -1, "--samples", 1000]
    assert cli("run", "pca", *J1J2, *striped, "--out", "components").returncode == 0
    weights = np.load(tmp_path / "components" / "components.npz")["weights_8"][:2]
    power = np.abs(np.fft.fft2(weights)) ** 2 / 64
    assert (power[:, 4, 0] + power[:, 0, 4] > 0.99).all()

    without = cli("run", "pca", "--data", "sampled")
    assert (without.returncode, "install its plugin" in without.stderr) == (2, True)
    assert latticebench.load(tmp_path / "sampled").ensemble.configurations(temperature=2, j2=-0.9).shape == (
        10_000,
        4,
        4,
    )


class Potts(SpinModel):
    name = "three-colours"
    title = "Three-state Potts model"
    scan = {"size": "3", "temperature": "1.1"}  # noqa: RUF012
    site = Spins((-1, 0, 1))
    terms = (Term("coupling", NEAREST, lambda s, t: -1 * (s == t)),)
    phases = ([[1]], [[0]], [[-1]])

    coupling: float = 1.0

    def order(self, spins):
        commonest = np.max([(spins == value).mean(axis=(1, 2)) for value in self.site.values], axis=0)
        return (3 * commonest - 1) / 2


class Gas(SpinModel):
    name = "gas"
    title = "Lattice gas"
    scan = {"size": "4", "temperature": "0.7", "potential": "-2.2,-1.8"}  # noqa: RUF012
    site = Spins((0, 1))
    terms = (Term("attraction", NEAREST, lambda s, t: -s * t), Term("potential", (), lambda s: -s))
    phases = ([[1]], [[0]])

    attraction: int = 1
    potential: float

    def order(self, spins):
        return 2 * spins.mean(axis=(1, 2)) - 1


@pytest.fixture
def offer(toy):
    """Registers a model for one test. `toy` has made the registry a copy."""

    def add(definition, name=None):
        record = latticebench.Model(name or definition.name, "", definition)
        registry().add(SimpleNamespace(latticebench_models=latticebench.hookimpl(lambda: [record])), "trial")
        return record.name

    return add


@pytest.mark.parametrize("definition", [Potts, Gas])
def test_other_spins_match_enumeration_and_the_reference_backend(definition, offer, run):
    result = run("sample", model=offer(definition))
    assert {check.status for check in result.checks} == {"pass"}
    assert result.tables["observables"].binder_exact.notna().all()
    assert result.figures()
    ours, theirs = (
        run("sample", model=definition.name, samples=64, backend=backend).ensemble
        for backend in ("numba", "numpy")
    )
    assert np.array_equal(ours.read(0, "configurations"), theirs.read(0, "configurations"))
    assert set(np.unique(ours.configurations(**ours.attributes[0]))) == set(definition.site.values)


def test_a_cold_potts_lattice_is_fully_ordered_unless_its_chains_are_seen_to_be_stuck(offer, run):
    options = {"model": offer(Potts), "size": 8, "samples": 2000}
    cold = run("sample", temperature=0.4, **options)
    assert (cold.status, cold.metrics["abs_magnetization"].value) == ("pass", pytest.approx(1, abs=1e-3))
    assert run("sample", temperature=0.1, tuning_limit=2000, **options).status == "inconclusive"


class InAField(SpinModel):
    name = "in-a-field"
    title = "Ising model in a field"
    scan = {"size": "4", "temperature": "0.5"}  # noqa: RUF012
    terms = (Term("coupling", NEAREST, lambda s, t: -s * t), Term("field", (), lambda s: -s))

    coupling: float = 1.0
    field: float = -0.1

    def order(self, spins):
        return spins.mean(axis=(1, 2))


def test_a_cold_model_in_a_field_leaves_the_phase_that_the_field_opposes(offer, run):
    result = run("sample", model=offer(InAField), samples=2000)
    assert result.tables["observables"].algorithm.tolist() == ["tempering"]
    assert {check.status for check in result.checks} == {"pass"}


def test_validate_tries_a_new_model_on_a_backend_that_cannot_sample_it(offer):
    def heat_bath_that_forgets_the_potential(spins, model, algorithm, steps, seed):
        generator, values = np.random.default_rng(seed), np.array(model.site.values)
        felt = model.replace(potential=0) if model.name == "gas" else model
        for colour in model.lattice.colours * steps:
            logs = -felt.local_energies(spins)[:, :, colour] / model.temperature
            spins[:, colour] = values[(logs + generator.gumbel(size=logs.shape)).argmax(axis=0)]
        return spins

    sampler = latticebench.PlainSampler(heat_bath_that_forgets_the_potential)
    backend = latticebench.Backend("forgetful", {"discrete-sample": sampler})
    options = {"case": "discrete: enumeration, hybrid", "isolate": False}
    assert latticebench.validate(backend, **options).status == "pass"
    offer(Gas)
    assert latticebench.validate(backend, **options).status == "fail"
    assert latticebench.validate("numba", **options).status == "pass"


def variant(annotations=(), **changes):
    namespace = {"__annotations__": dict(annotations), "__module__": __name__} | changes
    return type("Variant", (Potts,), namespace)


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        (dict, "subclass of LatticeModel"),
        (SpinModel, "must define name, title, scan, order"),
        (variant(name="other"), "another name"),
        (variant({"seed": float}, seed=1.0), "seed is an option"),
        (variant({"kind": str}, kind="a"), "must be a float or an int"),
        (variant({"field": float}, field=Field()), "needs a default"),
        (variant(scan={"temperature": "1"}), "must have a size"),
        (variant(terms=(Term("coupling", ((0, 2),), lambda s, t: s * t),)), "nearest or diagonal"),
        (variant(terms=Potts.terms * 3), "from 1 to 4 links"),
        (variant(terms=(Term("j", NEAREST, lambda s, t: s * t),)), "'j', which is no parameter"),
        (variant(terms=(Term("coupling", NEAREST, lambda s, t: s * t / 2),)), "array of integers"),
        (variant(terms=(Term("coupling", NEAREST, lambda s, t: s - t),)), "order of two spins"),
        (variant(phases=([[2]],)), "table of the spins"),
        (variant(terms=(Term("coupling", (0, 1), lambda s, t: s * t),)), "term of coupling needs a tuple"),
        (variant(terms=(Term("coupling", (), lambda s, t: s * t),)), "term of coupling fails .* one array"),
        (variant(terms=Potts.terms[0]), "must be a Term"),
        (variant(site=(-1, 0, 1)), "made as Spins"),
    ],
)
def test_a_faulty_model_is_refused_with_its_cause_and_stops_no_other(definition, cause, offer, run):
    offer(definition, Potts.name)
    with pytest.raises(latticebench.BackendError, match=cause):
        run("sample", model=Potts.name)
    assert run("sample", size=4, temperature=2, samples=500).status == "pass"
