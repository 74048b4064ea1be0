import json
import re
from pathlib import Path

import pytest

import latticebench
from tests.samplers import heat_bath

HOOK = "import latticebench as lb\n@lb.hookimpl\ndef latticebench_{}():\n    {}\n"
FAULTY = {
    "raises": ("raise RuntimeError('[bold]no library')", "[bold]no library"),
    "exits": ("raise SystemExit(5)", "SystemExit"),
    "misspelt": (HOOK.format("backend", "return []"), "unknown hook 'latticebench_backend'"),
    "hookraises": (HOOK.format("backends", "return 1 / 0"), "ZeroDivisionError"),
    "wrongtype": (HOOK.format("tasks", "return ['x']"), "list of Task"),
    "aclash": (HOOK.format("backends", "return [lb.Backend('numpy', {})]"), "exists already"),
    "unmarked": ("def latticebench_backends(): ...", "offers nothing"),
}
TINY = ["--size", 4, "--temperature", 2, "--samples", 500]


@pytest.fixture
def install(tmp_path_factory):
    def write(**modules):
        site = tmp_path_factory.mktemp("site")
        (metadata := site / "stranger-1.0.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: stranger\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(
            "[latticebench]\n" + "".join(f"{n} = {n}\n" for n in modules)
        )
        for name, text in modules.items():
            (site / f"{name}.py").write_text(text)
        return site

    return write


def test_faulty_plugins_are_reported_and_stop_nothing_else(cli, install):
    site = install(**{name: text for name, (text, _) in FAULTY.items()})
    listing = json.loads(cli("list", "--json", PYTHONPATH=site).stdout)
    reasons = {failure["name"]: failure["reason"] for failure in listing["failed_plugins"]}
    assert all(cause in reasons[name] for name, (_, cause) in FAULTY.items())
    assert {backend["name"] for backend in listing["backends"]} == {"cupy", "numba", "numpy"}
    done = cli("run", "sample", *TINY, PYTHONPATH=site)
    assert done.returncode == 0
    assert "Plugin 'raises' failed to load: RuntimeError: [bold]no library" in done.stderr
    assert cli("run", "sample", "--backend", "raises", PYTHONPATH=site).returncode == 3


def test_the_backend_in_the_docs_validates_and_runs_only_when_named(cli, install):
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text(encoding="utf-8")
    site = install(heat_bath=re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert cli("validate", "--backend", "heat-bath", PYTHONPATH=site).returncode == 0
    for named, chosen in ([], "numba"), (["--backend", "heat-bath"], "heat-bath"):
        done = cli("run", "sample", *TINY, *named, "--json", PYTHONPATH=site, CUDA_VISIBLE_DEVICES="")
        assert json.loads(done.stdout)["kernels"] == {"ising-sample": chosen}


def test_a_strangers_task_gets_options_from_its_parameters(cli, install):
    task = """
import pandas, latticebench as lb
from latticebench.checks import Check, Status
from latticebench.experiment import Experiment, Outcome
from latticebench.parameters import Parameters

class Options(Parameters):
    half_width: float = 1.0

class Double(Experiment):
    parameters = Options
    def run(self, params, context):
        table = pandas.DataFrame({"width": [2 * params.half_width]})
        status = Status.PASS if params.half_width > 0 else Status.FAIL
        return Outcome({"widths": table}, [Check("positive", status)])

@lb.hookimpl
def latticebench_tasks():
    return [lb.Task("double", "Doubles.", Double)]
"""
    done = cli("run", "double", "--half-width", "-1.25e1", PYTHONPATH=install(double=task))
    assert (done.returncode, done.stdout.split()[:2]) == (1, ["width", "-25"])


def test_a_partial_backend_borrows_from_the_reference_and_gets_no_credit(register, caplog):
    backend = register(None)
    result = latticebench.run("sample", size=4, temperature=2, samples=100, backend=backend)
    assert (result.backend, result.kernels) == (backend, {"ising-sample": "numpy"})
    assert "borrows" in caplog.text
    assert latticebench.validate(backend).exit_code == 4


def test_auto_chooses_among_the_algorithms_that_a_backend_declares(register):
    options = {
        "size": 12,
        "temperature": 2.8,
        "samples": 64,
        "backend": register(latticebench.PlainSampler(heat_bath)),
    }
    assert latticebench.run("sample", **options).tables["observables"].algorithm.tolist() == ["metropolis"]
    with pytest.raises(latticebench.InputError, match="no wolff algorithm"):
        latticebench.run("sample", algorithm="wolff", **options)


def test_a_named_backend_is_never_replaced(register):
    with pytest.raises(latticebench.BackendError, match="unavailable: no licence"):
        latticebench.run("sample", backend=register(None, unavailable=lambda: "no licence"))


def test_a_backend_that_crashes_is_named(register):
    with pytest.raises(latticebench.BackendError, match="backend 'trial' failed: ZeroDivisionError"):
        latticebench.run("sample", backend=register(latticebench.PlainSampler(lambda *_: 1 / 0)))
