import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latticebench
from latticebench import InputError, PlainSampler
from latticebench.checks import Check, Status
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.statistics.metric import Metric
from latticebench.suites import built_in, claims
from latticebench.suites.comparison import compare
from latticebench.suites.definition import Claim
from latticebench.suites.plan import make_plan
from tests.samplers import heat_bath, local_sampler
from tests.suites.tools import TOY, diary_lines

JOB = '[[jobs]]\ntask = "sample"\n'
CLAIM = JOB + '[[jobs.claims]]\ntext = "x"\n'


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(latticebench.Result, "figures", lambda _: {})


def result_of(metrics=(), arrays=(), checks=(), **tables):
    empty = {"params": {}, "kernels": {}, "timing": {}, "environment": {}, "notes": [], "ensemble": None}
    return latticebench.Result(
        task="t",
        seed=0,
        backend="b",
        request="",
        metrics={name: Metric(*pair) for name, pair in dict(metrics).items()},
        checks=list(checks) or [Check("c", Status.PASS)],
        tables={name: pd.DataFrame(columns) for name, columns in tables.items()},
        arrays=dict(arrays),
        **empty,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", r"jobs: it is missing"),
        ('[[job]]\ntask = "sample"', r"job: unknown key 'job'. Did you mean 'jobs'\?"),
        ('[jobs]\ntask = "sample"', r"write \[\[jobs\]\]"),
        ("[[jobs]\n", "line 1"),
        ('backend = "numba"\n' + JOB, r"Did you mean 'backends'\?"),
        ('backends = ["numab"]\n' + JOB, r"backends: unknown backend 'numab'. Did you mean 'numba'\?"),
        (JOB + '[[jobs]]\ntask = "pcaa"', r"jobs\[2\].task: unknown task 'pcaa'. Did you mean 'pca'\?"),
        (JOB + "size = 4", r"jobs\[1\].size: .* go in params"),
        (JOB + "params.sizes = 4", r"jobs\[1\].params.sizes: .* Did you mean 'size'\?"),
        (JOB + "grid.sample = [4]", r"jobs\[1\].grid.sample: .* Did you mean 'samples'\?"),
        (JOB + "grid.size = 4", r"jobs\[1\].grid.size: it should be a valid list"),
        (JOB + "grid.size = []", r"jobs\[1\].grid.size: .* at least 1"),
        (JOB + "grid.size = [4, 2]", r"jobs\[1\] \(sample \(size = 2\)\): invalid size '2'"),
        (JOB + "params.burn_in = 4\ngrid.burn-in = [4]", "given twice"),
        (JOB + 'grid.backend = ["numba"]', "`backends` at the top"),
        (
            JOB + "".join(f"grid.{key} = {list(range(3, 33))}\n" for key in ("seed", "size", "thin")),
            "at most",
        ),
        ('[[jobs]]\ntask = "pca"\nparams.data = "absent.npy"', r"jobs\[1\] \(pca\): there is no file absent"),
        ('[[jobs]]\ntask = "phi4-sample"\nparams.quartic = -1', r"jobs\[1\] \(phi4-sample\): .*normalis"),
        (CLAIM + 'metric = "m"\nexakt = 1', r"jobs\[1\].claims\[1\].exakt: .* Did you mean 'exact'\?"),
        (CLAIM + 'metric = "m"\nexact = "1"', r"claims\[1\].exact: it should be a valid number"),
        (CLAIM + 'metric = "m"\npaper = "large"', "nothing is tested"),
        (CLAIM + 'table = "t"\nexact = 1', "table and column go together"),
        (CLAIM + "exact = 1", "exactly one of"),
    ],
)
def test_a_mistake_is_reported_with_its_key_before_anything_runs(suite_file, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        latticebench.suite(suite_file(text), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_misspelt_suite_gets_a_suggestion():
    with pytest.raises(InputError, match=r"Did you mean 'papers'\?"):
        latticebench.suite("paper")


def test_the_built_in_suites_are_sound():
    quick, papers = (make_plan(name, [], None, 1) for name in ("quick", "papers"))
    assert set(built_in()) == {"quick", "papers"}
    assert {job.backend.name for job in quick.groups[0].jobs} >= {"numpy", "numba"}
    assert [group.name for group in quick.groups] == ["sample", "pca", "rbm-rg", "phi4-fit", "phi4-reweight"]
    assert all(group.claims for group in papers.groups)


def test_every_built_in_task_has_captions():
    assert all(resolve(task.experiment).captions for task in registry().tasks.values())


def test_a_dry_run_lists_the_grid_and_writes_nothing(cli, suite_file, tmp_path):
    path = suite_file(
        "\ufeff" + JOB + "params.no-configurations = true\ngrid = { size = [4, [5, 6]], seed = [1, 2] }"
    )
    jobs = json.loads(cli("suite", path, "--backend", "numpy", "--dry-run", "--json").stdout)["jobs"]
    assert len(jobs) == 4
    assert jobs[3]["job"] == "sample (size = [5, 6], seed = 2)"
    assert (
        jobs[3]["command"]
        == "latticebench run sample --no-configurations --size 5,6 --backend numpy --seed 2"
    )
    assert list(tmp_path.iterdir()) == [path]


def test_jobs_that_raise_or_crash_do_not_stop_the_others(cli, suite_file, tmp_path):
    path = suite_file('[[jobs]]\ntask = "toy"\ngrid.mishap = ["raise", "crash", ""]')
    done = cli("suite", path, "--plugin", TOY, "--backend", "numpy", "--json")
    jobs = json.loads(done.stdout)["jobs"]
    assert (done.returncode, [job["status"] for job in jobs]) == (3, ["error", "error", "pass"])
    assert "died (Killed)" in jobs[1]["detail"]
    assert "RuntimeError: plain" in next(tmp_path.glob("results/trial-*/report.html")).read_text()


def test_only_unchanged_jobs_are_reused(toy, tmp_path, suite_file, register):
    diary, out = tmp_path / "diary", tmp_path / "out"

    def points_run(seeds, **options):
        diary.write_text("")
        path = suite_file(
            f'[[jobs]]\ntask = "toy"\nparams = {{ points = 1, diary = "{diary}" }}\ngrid.seed = {seeds}'
        )
        assert latticebench.suite(path, out=out, backend="trial", **options).status == "pass"
        return [int(seed) for seed, *_ in diary_lines(diary)]

    register(None, version="1")
    registry().loaded.append(registry().backends["trial"])  # As a plugin's, whose results may be reused.
    assert points_run([1, 2, 2]) == [1, 2]
    assert points_run([2, 1]) == []
    with pytest.raises(InputError, match="holds a different suite"):
        points_run([2, 3])
    assert points_run([2, 3], overwrite=True) == [3]
    assert len(list((out / "jobs").iterdir())) == 2
    next(out.glob("jobs/*/rows.csv")).write_text("edited")
    assert len(points_run([2, 3], overwrite=True)) == 1
    registry().backends["trial"] = replace(registry().backends["trial"], version="2")
    registry().loaded.append(registry().backends["trial"])
    assert points_run([2, 3], overwrite=True) == [2, 3]


def test_data_lie_beside_the_suite_file_and_decide_reuse(tmp_path, suite_file):
    path = suite_file('[[jobs]]\ntask = "pca"\nparams.data = "spins.npy"')
    requests = set()
    for seed in 0, 0, 1:
        np.save(tmp_path / "spins.npy", np.random.default_rng(seed).integers(0, 2, (50, 16)))
        requests.add(make_plan(path, ["numpy"], None, 1).request)
    assert len(requests) == 2


def test_an_edited_plugin_file_changes_the_request(toy, tmp_path, suite_file):
    path, requests = suite_file('[[jobs]]\ntask = "toy"'), set()
    registry().files[:] = [tmp_path / "plugin.py"]
    for text in "one", "one", "two":
        registry().files[0].write_text(text)
        requests.add(make_plan(path, ["numpy"], None, 1).request)
    assert len(requests) == 2


def test_a_folder_of_other_files_is_refused(toy, tmp_path, suite_file):
    path = suite_file('[[jobs]]\ntask = "toy"')
    with pytest.raises(InputError, match="already holds other files"):
        latticebench.suite(path, out=tmp_path)
    assert list(tmp_path.iterdir()) == [path]


def test_backends_are_held_to_the_bits_or_to_the_errors(register, suite_file):
    hot = local_sampler(lambda change: 1 / (1 + np.exp(0.9 * change)))
    names = [
        "numba",
        register(
            resolve(registry().backends["numba"].kernels["ising-sample"]), name="twin", follows_stream=True
        ),
        register(PlainSampler(heat_bath), name="right"),
        register(PlainSampler(heat_bath), name="pretender", follows_stream=True),
        register(PlainSampler(hot), name="hot"),
    ]
    path = suite_file(
        JOB + "params = { size = 4, temperature = [2.5, 3], samples = 2000, thin = 8, burn_in = 60 }"
    )
    found = latticebench.suite(path, backend=names)
    kinds = {row.backend: row.kind for row in found.agreements}
    assert kinds == {"twin": "identical", "right": "within errors", "pretender": "differs", "hot": "differs"}
    assert "point 0 of the ensemble" in found.agreements[2].detail
    assert found.exit_code == 1


def test_a_backend_gets_no_credit_for_borrowed_kernels(register, suite_file):
    path = suite_file(JOB + "params = { size = 4, temperature = 3, samples = 64, thin = 1, burn_in = 9 }")
    (row,) = latticebench.suite(path, backend=[register(None), "numpy"]).agreements
    assert (row.backend, row.status) == ("trial", "unsupported")


def test_a_jobs_time_leaves_out_compiling(toy, register, suite_file):
    register(None, compile_seconds=iter([5.0, 5.0001]).__next__)
    found = latticebench.suite(suite_file('[[jobs]]\ntask = "toy"'), backend="trial")
    assert found.jobs[0].seconds == pytest.approx(found.result("toy").timing["seconds"] - 0.0001)


def test_numbas_clock_runs_while_it_compiles():
    import numba

    clock, double = registry().backends["numba"].compile_seconds, numba.njit(lambda x: 2 * x)
    before, _, after, _, later = clock(), double(1), clock(), double(2), clock()
    assert before < after == later


def table(values, x=(1.0, 2.0)):
    return result_of(t={"x": x, "y": values, "y_err": 0.1})


@pytest.mark.parametrize(
    ("ours", "theirs", "rules", "kind"),
    [
        (table([1, np.nan]), table([1, np.nan]), {}, "identical"),
        (table([1, 2]), table([1.3, np.nan]), {}, "within errors"),
        (table([1, 2]), table([1, 3]), {}, "differs"),
        (table([1, 2]), table([1, 3]), {"t.y": 0.8}, "within tolerance"),
        (table([1, 2]), table([np.nan] * 2), {}, "not compared"),
        (table([1, 2]), table([1, 3], x=(1.0, 5.0)), {}, "not compared"),
        (table([1, 2]), table([1], x=(1.0,)), {}, "not compared"),
        (table([1, 2]), table([1, 3]), {"t.*": "rounding", "t.y": "ignored"}, "to rounding"),
        (table([1, 2]), table([1, 2 + 1e-9]), {"t.*": "rounding"}, "to rounding"),
        (table([1, 2]), table([1, 2 + 1e-9]), {"t.*": "identical"}, "differs"),
        (table([1, 2]), table([1, np.nan]), {"t.*": "rounding"}, "differs"),
        (table([1, 2]), result_of(), {"t.*": "rounding"}, "differs"),
        (result_of({"m": (1, 0)}), result_of({"m": (2, 0)}), {}, "not compared"),
        (result_of({"m": (1, 0)}), result_of({"m": (2, 0.1)}), {}, "differs"),
        (result_of({"m": (1, 0)}), result_of({"m": (1.1, 0)}), {"m": 0.2}, "within tolerance"),
        (result_of({"m": (1, 0)}), result_of({"m": (1.3, 0)}), {"m": 0.2}, "differs"),
        (
            result_of(t={"x": [1], "y": [1]}),
            result_of(t={"x": [1], "y": [2]}),
            {"t.x": "identical"},
            "in part",
        ),
        (result_of(), result_of(), {}, "not compared"),
    ],
)
def test_outputs_compare_by_their_rules(ours, theirs, rules, kind):
    status, found, _ = compare(ours, theirs, rules).verdict(1e-3)
    assert (found, status) == (kind, {"differs": "fail", "not compared": "inconclusive"}.get(kind, "pass"))


def test_values_that_differ_only_by_rounding_are_not_quoted():
    ours = result_of({"kl": (1e-15, 1e-13), "epochs": (3, 0)})
    theirs = result_of({"kl": (-1e-15, 1e-13), "epochs": (4, 0)})
    detail = compare(ours, theirs, {}).verdict(1e-3)[2]
    assert detail == "1 value within errors; 1 differing output left out, for want of an error"


RESULT = result_of(
    {"tc": (2.27, 0.002), "bare": (0.5, 0)},
    {"file": {"w": np.array([[1, 1 + 1e-7]])}},
    [Check("rule 1", Status.PASS), Check("rule 2", Status.PASS), Check("law", Status.FAIL)],
    t={"g": [0.1 + 0.2, 1, 2], "y": [1, 2, np.nan], "y_err": 0.1, "trusted": [True, True, False]},
)
Y, TRUSTED = {"table": "t", "column": "y"}, {"table": "t", "column": "trusted"}


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ({"metric": "tc", "exact": 2.269, "paper": 2.278, "paper_error": 0.015}, "pass"),
        ({"metric": "tc", "exact": 2.25, "paper": 2.278, "paper_error": 0.015}, "fail"),
        ({"metric": "tc", "exact": 2.269, "paper": 2.4, "paper_error": 0.015}, "fail"),
        ({"metric": "tc", "exact": 2.25, "tolerance": 0.03}, "pass"),
        ({"metric": "tc", "exact": 2.269, "tolerance": 0.0001}, "fail"),
        ({"metric": "bare", "exact": 0.6}, "fail"),
        ({"metric": "bare", "at_least": 0, "at_most": 1}, "pass"),
        ({"metric": "bare", "at_least": 0.6}, "fail"),
        ({"metric": "tcc", "exact": 1}, "error"),
        ({"array": "file.w", "exact": 1, "tolerance": 1e-6}, "pass"),
        ({"array": "file.w", "exact": 1, "tolerance": 1e-8}, "fail"),
        (Y | {"where": {"g": 0.3}, "reference": 1.1, "reference_error": 0.1}, "pass"),
        (Y | {"where": {"trusted": True}, "rising": True}, "pass"),
        (Y | {"where": {"g": 1}, "rising": True}, "fail"),
        (Y | {"at_least": 0}, "inconclusive"),
        (Y | {"where": {"g": [1, 7]}, "at_least": 0}, "error"),
        (TRUSTED | {"where": {"g": 2}, "equals": False}, "pass"),
        (TRUSTED | {"equals": True}, "fail"),
        (TRUSTED | {"at_least": 1}, "error"),
        ({"check": "rule *"}, "pass"),
        ({"check": "*"}, "fail"),
        ({"check": "absent"}, "error"),
    ],
)
def test_a_claim_passes_only_if_it_holds(claim, status):
    assert claims.examine(Claim(text="x", **claim), RESULT).verdict(1e-3)[0] == status


def test_the_example_in_the_docs_runs(suite_file, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "suites.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(toml|python)\n(.*?)```", page, re.DOTALL))
    # Fixed steps spare the reference its tuning.
    suite_file(
        blocks["toml"].replace("samples = 2000", "samples = 2000, thin = 4, burn_in = 50"), "mine.toml"
    )
    monkeypatch.chdir(tmp_path)
    exec(blocks["python"], names := {})
    assert (names["found"].status, len(names["found"].claims)) == ("pass", 8)
