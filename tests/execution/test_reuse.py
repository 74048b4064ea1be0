"""One request has one result, and changed code makes another request."""

import functools
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import latticebench
import latticebench_cupy
import latticebench_numpy
from latticebench import InputError, PlainSampler
from latticebench.execution import sources
from latticebench.execution.job import Job
from latticebench.plugins.registry import registry
from latticebench.suites.plan import choose_backends

SMALL = {"size": 4, "temperature": 2, "samples": 64, "thin": 1, "burn_in": 1}
INSTALLED = """
import latticebench
import latticebench_numpy

@latticebench.hookimpl
def latticebench_backends():
    return [latticebench.Backend("theirs", latticebench_numpy.latticebench_backends()[0].kernels)]
"""
REQUESTS = """
import json
from latticebench.execution.job import Job
print(json.dumps({name: Job("sample", {}, name, 0, 1).request for name in ("numpy", "theirs")}))
"""


def copy_of(package, folder):
    source = Path(package.__file__).parent
    return shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))


def test_an_edit_to_a_built_in_kernel_is_not_answered_from_the_old_folder(cli, tmp_path):
    command = ["run", "sample", "--backend", "numpy", "--size", 4, "--temperature", 2.5, "--samples", 300]
    assert cli(*command).returncode == 0
    kernel = copy_of(latticebench_numpy, tmp_path / "elsewhere") / "ising.py"
    assert "Reusing the finished run" in cli(*command, PYTHONPATH=tmp_path / "elsewhere").stderr
    kernel.write_text(kernel.read_text() + "\nraise RuntimeError('a new fault')\n")
    done = cli(*command, PYTHONPATH=tmp_path / "elsewhere")
    assert (done.returncode, "a new fault" in done.stderr) == (3, True)


def test_cuda_sources_count_and_caches_do_not(tmp_path):
    package = copy_of(latticebench_cupy, tmp_path)

    def digest():
        return sources.digest_of(sources.sources_under(str(package), package.name))

    before = digest()
    (package / "__pycache__").mkdir()
    (package / "__pycache__" / "compiled.so").touch()
    (package / ".#sampler.py").symlink_to("an editor's lock")
    assert digest() == before
    (package / "sampler.cu").write_text("// Edited.")
    assert digest() != before


def test_an_edit_to_an_installed_plugin_changes_only_the_requests_that_use_it(tmp_path):
    (package := tmp_path / "their_plugin").mkdir()
    (package / "__init__.py").write_text(INSTALLED)
    (installed := tmp_path / "their_plugin-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: their-plugin\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[latticebench]\ntheirs = their_plugin\n")

    def requests(helper):
        (package / "helper.py").write_text(helper)
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return json.loads(subprocess.check_output([sys.executable, "-c", REQUESTS], env=environment))

    before, after = requests("one"), requests("other")
    assert before["numpy"] == after["numpy"] == Job("sample", {}, "numpy", 0, 1).request
    assert before["theirs"] != after["theirs"]


def test_an_edit_to_a_model_plugin_changes_every_request(toy, tmp_path, monkeypatch):
    model = latticebench.Model("theirs", "For tests.", "their_model:Definition")
    registry().models[model.name] = model
    registry().loaded.append(model)
    monkeypatch.syspath_prepend(tmp_path)
    requests = []
    for text in "one", "one", "other":
        (tmp_path / "their_model.py").write_text(text)
        importlib.invalidate_caches()
        requests.append(Job("toy", {}, "numpy", 0, 1).request)
    assert requests[0] == requests[1] != requests[2]


def constant(sign, spins, *_):
    return np.full_like(spins, sign)


def test_a_backend_made_in_memory_never_gets_an_earlier_result(tmp_path, monkeypatch):
    monkeypatch.setattr(latticebench.Result, "figures", lambda _: {})
    advance = functools.partial(constant, 1)
    backend = latticebench.Backend("draft", {"ising-sample": PlainSampler(advance)})
    run = functools.partial(latticebench.run, "sample", backend=backend, out=tmp_path, **SMALL)
    first = run()
    with pytest.raises(InputError, match=r"holds a different run.*made in memory"):
        run()
    assert latticebench.load(tmp_path).timing == first.timing
    assert run(overwrite=True).timing != first.timing
    with pytest.raises(InputError, match="Put it in a plugin"):
        run(shard="1/2")
    with pytest.raises(InputError, match="Put it in a plugin"):
        latticebench.suite("quick", backend=backend, out=tmp_path / "suite", shard="1/2")


def test_an_interrupted_scan_of_a_backend_made_in_memory_starts_again(toy, tmp_path):
    diary = tmp_path / "diary"
    options = {"backend": latticebench.Backend("draft", {}), "out": tmp_path / "out", "diary": str(diary)}
    for _ in range(2):
        with pytest.raises(latticebench.BackendError, match="plain"):
            latticebench.run("toy", mishap="raise", **options)
    assert len(diary.read_text().splitlines()) == 6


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
