"""One request has one result, and a changed plugin makes another request."""

import functools
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import latticebench
from latticebench import InputError, PlainSampler
from latticebench.execution import revisions
from latticebench.execution.job import Job
from latticebench.plugins.registry import registry
from latticebench.suites.plan import choose_backends

NOTEBOOK = """
import functools
import numpy as np

SCALE, TABLE = 1.0, np.array([1.0, 2.0])

class Rule:
    floor = 3.0

    def __init__(self):
        self.weight = 4.0

    @staticmethod
    def shift():
        return 5.0

@functools.cache
def helper():
    return 6.0

def make(rule):
    def advance(spins, model, algorithm, steps, seed, damping=7.0):
        if algorithm in {"metropolis", "wolff", "other"}:
            return [np.tanh(SCALE * TABLE[0] * helper() * rule.weight + 8.0) for _ in spins]
    return advance

advance = make(Rule())
"""


def request_of(kernel):
    backend = latticebench.Backend("draft", {"ising-sample": kernel})
    return Job("sample", {"size": 4, "temperature": 2}, backend, 0, 1).request


def notebook_sampler(source):
    exec(source, cells := {"__name__": "__main__"})
    return PlainSampler(cells["advance"])


@pytest.mark.parametrize(
    ("old", "new"),
    [*((f"{n}.0", f"{n}.5") for n in range(2, 9)), ("= 1.0", "= 0.9"), ("tanh", "sinh"), (" + ", " - ")],
)
def test_an_edit_in_a_notebook_changes_the_request(old, new):
    before = request_of(notebook_sampler(NOTEBOOK))
    assert request_of(notebook_sampler("\n" + NOTEBOOK)) == before
    assert request_of(notebook_sampler(NOTEBOOK.replace(old, new))) != before


def test_a_scripts_backend_is_the_same_in_every_process():
    """Shards and resuming need that."""
    report = "from latticebench import revisions; print(revisions.in_memory({'kernel': advance}))"
    command = [sys.executable, "-c", NOTEBOOK + report]
    assert len({subprocess.check_output(command, env={"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def constant(sign, spins, *_):
    return np.full_like(spins, sign)


def test_a_changed_backend_does_not_get_the_old_ones_result(tmp_path, monkeypatch):
    monkeypatch.setattr(latticebench.Result, "figures", lambda _: {})

    def run(sign):
        backend = latticebench.Backend(
            "draft", {"ising-sample": PlainSampler(functools.partial(constant, sign))}
        )
        options = {"size": 4, "temperature": 2, "samples": 64, "thin": 1, "burn_in": 1}
        return latticebench.run("sample", backend=backend, out=tmp_path, **options)

    assert run(1).timing == run(1).timing
    with pytest.raises(InputError, match="holds a different run"):
        run(-1)


def test_an_edit_to_an_installed_plugin_changes_the_request(tmp_path, monkeypatch):
    (package := tmp_path / "editable_plugin").mkdir()
    (package / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    requests = []
    for text in "one", "one", "other":
        (package / "helper.py").write_text(text)
        requests.append(request_of("editable_plugin.sampler:SAMPLER"))
    assert requests[0] == requests[1] != requests[2]


def test_an_installed_plugin_counts_though_its_kernel_is_our_adapter(monkeypatch):
    marks = []
    for version in "1", "2":
        known = revisions.distributions() | {"json": SimpleNamespace(name="json", version=version)}
        monkeypatch.setattr(revisions, "distributions", lambda known=known: known)
        marks.append(revisions.on_disk([PlainSampler(sys.modules["json"].loads)]))
    assert marks[0] != marks[1]


def test_an_edit_beside_a_plugin_file_changes_the_request(toy, tmp_path):
    registry().files[:] = [tmp_path / "plugin.py"]
    (tmp_path / "plugin.py").write_text("def advance():\n    from middle import step")
    (tmp_path / "middle.py").write_text("import inner")
    requests = []
    for name, text in ("inner", "a = 1"), ("unrelated", "a = 1"), ("inner", "a = 22"):
        (tmp_path / f"{name}.py").write_text(text)
        requests.append(Job("toy", {}, "numpy", 0, 1).request)
    assert requests[0] == requests[1] != requests[2]


def test_threads_do_not_reach_a_tasks_sums_unless_it_asks(toy, monkeypatch):
    assert latticebench.run("toy", backend="numpy", threads=2).arrays["extra"]["blas"] == 1
    monkeypatch.setattr(registry().tasks["toy"].experiment, "threaded_algebra", True)
    result = latticebench.run("toy", backend="numpy", threads=2)
    assert result.arrays["extra"]["blas"] == result.environment["threads"]


def test_all_says_which_backends_it_leaves_out(register, caplog):
    register(None, name="theirs")
    assert "theirs" not in [backend.name for backend in choose_backends(["all"])[0]]
    assert "--backend theirs" in caplog.text
    assert choose_backends(["all", "theirs"])[0][-1].name == "theirs"
