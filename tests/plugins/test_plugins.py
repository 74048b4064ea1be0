import json
import re
import sys

import pytest

import latticebench
from latticebench.plugins.registry import Registry, registry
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
    "newer": ("latticebench_api = 99", "version 99 of the plugin API, and this latticebench has version 1"),
    "broken": ("def f(:", "SyntaxError"),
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


@pytest.mark.parametrize(
    ("name", "cause"), [*((name, cause) for name, (_, cause) in FAULTY.items()), ("absent", "No such file")]
)
def test_a_faulty_plugin_file_is_refused_with_its_name_and_the_cause(name, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    if name in FAULTY:
        (tmp_path / f"{name}.py").write_text(FAULTY[name][0])
    found = Registry(backends=dict(registry().backends))
    with pytest.raises(latticebench.InputError, match=f"plugin .*{name}.py.*{re.escape(cause)}"):
        found.add_file(tmp_path / f"{name}.py")
    assert (found.files, found.backends) == ([], registry().backends)


def test_editing_a_plugin_file_changes_its_backends_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    versions = set()
    for edit in "", "# A change.":
        (path := tmp_path / "mine.py").write_text(
            HOOK.format("backends", "return [lb.Backend('a', {})]") + edit
        )
        (found := Registry()).add_file(path)
        found.add_file(path)
        versions.add(found.backends["a"].version)
    assert len(versions) == 2


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        (latticebench.Backend("numpy", {}), "belongs to a built-in backend"),
        (latticebench.Backend("mine", {"ising_sample": None}), "Did you mean 'ising-sample'"),
        (latticebench.PlainSampler(heat_bath), "as a latticebench.Backend"),
    ],
)
def test_a_mistaken_backend_object_is_explained(backend, message):
    for call in latticebench.validate, lambda backend: latticebench.run("sample", backend=backend):
        with pytest.raises(latticebench.InputError, match=message):
            call(backend)


def test_a_partial_backend_borrows_from_the_reference_and_gets_no_credit(register, caplog):
    backend = register(None)
    result = latticebench.run("sample", size=4, temperature=2, samples=100, backend=backend)
    assert (result.backend, result.kernels) == (backend, {"ising-sample": "numpy"})
    assert "borrows" in caplog.text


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
