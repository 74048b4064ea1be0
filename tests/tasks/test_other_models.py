"""`pca` and `reweight` on the other models, from fresh samples, ensembles and users' arrays."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import latticebench
from latticebench.models.xy import mean_alignment
from latticebench.sampling.observables import NAMES
from tests.points import point


def status(result, name):
    (found,) = {check.status for check in result.checks if check.name.startswith(name)}
    return found


def noise(shape, values=(-1, 0, 1)):
    return np.random.default_rng(0).choice(values, shape)


@pytest.mark.parametrize("size", [5, 66], ids=["Gram matrix", "matrix-free"])
@pytest.mark.parametrize(
    ("model", "squared"), [("blume-capel", False), ("biquadratic", True), ("xy", False), (None, True)]
)
def test_components_are_scikit_learns(run, size, model, squared):
    data = noise((30, size, size)) * (noise((30, 1, 1), [0, 1, 1]) | noise((30, size, size), [0, 0, 1]))
    rows = np.hstack([np.cos(data), np.sin(data)]) if model == "xy" else data ** (1 + squared)
    expected = PCA(3, svd_solver="full").fit(rows.reshape(30, -1))
    result = run("pca", data=data, model=model, squared=squared, components=3)
    assert result.tables["spectrum"].explained_variance_ratio.tolist() == pytest.approx(
        expected.explained_variance_ratio_, rel=1e-5
    )
    assert np.allclose(result.arrays["components"][f"mean_{size}"].ravel(), expected.mean_, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "findings"),
    [
        ({"model": "blume-capel", "crystal_field": "1.64:1.76:0.03"}, ["crossing", "the known"]),
        (
            {"model": "blume-capel", "size": 16, "temperature": 0.4, "crystal_field": "1.985:2.01:0.005"},
            ["jump", "the known"],
        ),
        ({"model": "triangular", "size": 12}, ["three-sublattice", "two equal"]),
        ({"model": "biquadratic", "size": 12}, ["no order"]),
        ({"model": "biquadratic", "size": 12, "squared": True}, ["checkerboard"]),
        ({"model": "xy", "size": 8}, ["uniform cosine and sine", "two equal"]),
        ({"model": "xy", "size": 6, "coupling": -1}, ["staggered cosine and sine", "two equal"]),
    ],
    ids=str,
)
def test_the_findings_of_hu_singh_and_scalettar(run, options, findings):
    result = run("pca", samples=2000, **options)
    assert [result.status, *(status(result, name) for name in findings)] == ["pass"] * (1 + len(findings))
    assert set(result.figures()) == {"spectrum", "weights", "transition"}


def test_each_finding_fails_on_data_that_lack_it(run):
    def spins(model, **options):
        ensemble = run("sample", model=model, samples=1000, **options).ensemble
        return np.concatenate(
            [
                ensemble.configurations(**point)
                for point in ensemble.points[["seed", *options.keys() & {"crystal_field"}]].to_dict("records")
            ]
        )

    ferromagnet = spins("triangular", size=12, temperature=3, coupling=1)
    assert status(run("pca", data=ferromagnet, model="triangular"), "three-sublattice") == "fail"
    assert status(run("pca", data=ferromagnet, model="biquadratic", temperature=0.3), "no order") == "fail"
    assert (
        status(run("pca", data=ferromagnet > 0, model="biquadratic", squared=True), "checkerboard") == "fail"
    )
    angles = spins("xy", size=6, temperature=0.5)
    assert status(run("pca", data=angles + 0.2 * np.sin(2 * angles), model="xy"), "two equal") == "fail"
    # The transition is at D = 1.988 at this temperature, and the data claim another.
    warmer = spins("blume-capel", size=12, temperature=0.5, crystal_field=(fields := "1.96:2.02:0.005"))
    claimed = run("pca", data=warmer, model="blume-capel", temperature=0.4, crystal_field=fields)
    assert status(claimed, "the known") == "fail"


def test_a_scan_that_misses_the_transition_is_inconclusive(run):
    for temperature in 0.4, 1:
        result = run(
            "pca",
            model="blume-capel",
            size=[4, 8],
            temperature=temperature,
            crystal_field="0:1:0.5",
            samples=500,
        )
        assert (result.status, result.metrics) == ("inconclusive", {})


@pytest.mark.parametrize(
    ("options", "targets"),
    [
        ({"model": "triangular", "temperature": [0.5, 1, 2]}, [0.6, 1.5]),
        ({"model": "biquadratic", "temperature": [0.15, 0.3, 0.6]}, [0.2, 0.45]),
        ({"model": "blume-capel", "temperature": [1, 1.3], "crystal_field": 1.5}, [1.1, 1.2]),
        ({"model": "blume-capel", "temperature": 0.4, "crystal_field": [1.95, 2, 2.05]}, [1.97, 2.03]),
        (
            {"model": "blume-capel", "temperature": [1.5, 2], "crystal_field": 0, "vary": "crystal-field"},
            [-0.2, 0.2],
        ),
    ],
    ids=str,
)
def test_reweighting_matches_enumeration(run, options, targets):
    result = run("reweight", size=4, targets=targets, **options)
    table = result.tables["reweighted"]
    assert table.trusted.all()
    for row in table.to_dict("records"):
        values = {
            name: row[name]
            for name in ("temperature", "coupling", "crystal_field", "biquadratic")
            if name in row
        }
        exact = point(row["model"], 4, 4, **values).exact_values()
        assert all(abs(row[name] - exact[name]) < 4 * row[f"{name}_err"] for name in NAMES)
        assert row["energy_err"] < 0.01
    assert set(result.figures()) == {"reweighted"}


def test_reweighted_xy_matches_the_dual_sum(run):
    table = run("reweight", model="xy", size=3, temperature=[0.8, 1.2], targets=[0.9, 1.1]).tables[
        "reweighted"
    ]
    exact = [-mean_alignment(3, 1 / temperature) for temperature in table.temperature]
    assert (abs(table.energy - exact) < 4 * table.energy_err).all()


def test_reweighting_into_a_phase_that_was_never_seen_is_not_trusted(run):
    options = {"model": "blume-capel", "size": 24, "temperature": 0.4, "crystal_field": 1.98, "samples": 4000}
    table = run("reweight", vary="crystal-field", targets=[1.97, 2.0], **options).tables["reweighted"]
    assert table.trusted.tolist() == [True, False]
    assert table.ess[1] > 1000


def test_an_ensemble_that_did_not_equilibrate_stays_inconclusive_as_data(run, tmp_path):
    stuck = {"size": 12, "temperature": 0.4, "crystal_field": 1.99, "burn_in": 10, "thin": 5, "samples": 2000}
    run("sample", model="blume-capel", algorithm="metropolis", out=tmp_path, **stuck)
    assert status(run("pca", data=tmp_path), "equilibrium") == "inconclusive"
    assert not run("reweight", data=tmp_path).tables["reweighted"].trusted.any()


@pytest.mark.parametrize(
    "options",
    [
        {"model": "triangular", "temperature": [0.8, 1]},
        {"model": "blume-capel", "temperature": 1, "crystal_field": [1.6, 1.7]},
        {"model": "biquadratic", "temperature": [0.3, 0.35], "biquadratic": 0.8},
        {"model": "xy", "temperature": [0.9, 1]},
    ],
    ids=str,
)
def test_an_ensemble_and_its_bare_array_give_the_same_answers(run, options, tmp_path):
    ensemble = run("sample", size=6, samples=2000, out=tmp_path / "run", **options).ensemble
    axis = "crystal_field" if "crystal_field" in options else "temperature"
    np.save(
        tmp_path / "bare.npy", np.concatenate([ensemble.configurations(**{axis: x}) for x in options[axis]])
    )
    for task, table, column in (
        ("pca", "spectrum", "explained_variance"),
        ("reweight", "reweighted", "energy"),
    ):
        ours, bare = run(task, data=tmp_path / "run"), run(task, data=tmp_path / "bare.npy", **options)
        assert ours.status == bare.status == "pass"
        pd.testing.assert_series_equal(ours.tables[table][column], bare.tables[table][column], rtol=1e-5)
    assert len(run("pca", data=ensemble, **{axis: options[axis][0]}).tables["projections"]) == 1


def test_shuffled_copies_add_no_effective_samples(run):
    options = {"model": "blume-capel", "temperature": 1.5, "crystal_field": 1}
    spins = run("sample", size=8, samples=2000, **options).ensemble.configurations()
    copied = np.random.default_rng(0).permutation(spins.repeat(4, axis=0))
    once, often = (
        run("reweight", data=rows, targets=1.5, **options).tables["reweighted"].ess[0]
        for rows in (spins, copied)
    )
    assert often == pytest.approx(once, rel=0.3)


def test_xy_data_may_be_angles_or_vectors_in_any_usual_layout(run):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (20, 5, 5))
    first, last = (np.stack([np.cos(angles), np.sin(angles)], axis) for axis in (1, -1))
    forms = angles, first, last, first.reshape(20, -1), last.reshape(20, -1), last.reshape(20, -1, 2)
    spectra = [run("pca", data=form, model="xy").tables["spectrum"].explained_variance for form in forms]
    assert np.allclose(spectra, spectra[0], rtol=1e-4)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        (
            "pca",
            {"model": "blume-capel", "data": noise((9, 4, 4)) + 1},
            "are -1, 0 and .1, and sample 1 has 2",
        ),
        ("pca", {"model": "triangular", "data": noise((9, 4, 4))}, "has other values"),
        ("pca", {"model": "xy", "data": noise((9, 4, 4)) * 90}, "in radians"),
        ("pca", {"model": "xy", "data": noise((9, 4, 4)) * np.nan}, "has nan"),
        ("pca", {"model": "xy", "data": noise((9, 2), [7]), "packed": True, "size": 4}, "--packed is for"),
        ("pca", {"model": "xy", "squared": True}, "--squared needs"),
        ("pca", {"data": noise((9, 4, 4), [-1, 1]), "squared": True}, "--squared needs"),
        ("pca", {"data": noise((9, 4, 4)), "crystal_field": 1}, "is --model missing"),
        (
            "pca",
            {
                "model": "blume-capel",
                "data": noise((8, 4, 4)),
                "temperature": [1, 2],
                "crystal_field": [1, 2],
            },
            "for each row",
        ),
        (
            "reweight",
            {"model": "blume-capel", "data": noise((9, 4, 4)), "temperature": 1},
            "give --crystal-field",
        ),
        (
            "reweight",
            {"model": "xy", "vary": "crystal-field"},
            "the model xy can be reweighted in temperature",
        ),
        ("reweight", {"model": "xy", "targets": -1}, "greater than 0"),
        ("audit", {"model": "xy"}, "knows only ising"),
        ("audit", {"crystal_field": 1}, "unknown option 'crystal_field'"),
    ],
)
def test_bad_input_is_refused(run, task, options, message):
    with pytest.raises(latticebench.InputError, match=message):
        run(task, **options)


def test_an_ensemble_is_never_taken_for_another_model(run, cli):
    ours, ising = (
        run("sample", model=name, size=4, temperature=2, samples=50).ensemble
        for name in ("triangular", "ising")
    )
    for task, options in ("audit", {}), ("audit", {"model": "phi4"}), ("pca", {"model": "ising"}):
        with pytest.raises(latticebench.InputError, match="the ensemble is of the triangular model"):
            run(task, data=ours, **options)
    with pytest.raises(latticebench.InputError, match="different models"):
        run("reweight", data=[ours, ising])
    shown = cli("run", "audit", "--help").stdout
    assert not any(word in shown for word in ("crystal", "biquadratic", "triangular", "tempering"))


def test_three_points_cannot_show_a_jump():
    options = {"size": 12, "temperature": 0.4, "crystal_field": "1.8,1.9,2.1", "samples": 500}
    result = latticebench.run("pca", model="blume-capel", **options)
    assert (result.status, result.metrics) == ("inconclusive", {})
