"""The template, the examples and the tutorial, used as their readers would use them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latticebench
from latticebench.cli.scaffold import write_package
from latticebench.testing import conformance_tests
from tests.wrong.ising_sample import lazy

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
BLOCKS = dict(re.findall(r'```python title="(.*?)"\n(.*?)```', PAGE, re.DOTALL))


def python(folder, *arguments, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(package, site):
    python(
        site.parent,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
        package,
    )
    return site


def test_a_new_backend_installs_and_passes_its_own_test(cli, tmp_path):
    assert cli("new-backend", "My-sampler").returncode == 0
    site = install(tmp_path / "My-sampler", tmp_path / "site")
    assert re.search("^My-sampler +available", cli("list", PYTHONPATH=site).stdout, re.MULTILINE)
    assert "6 passed" in python(tmp_path / "My-sampler", "-m", "pytest", PYTHONPATH=site)
    tiny = ["run", "sample", "--size", 4, "--temperature", 2, "--samples", 500, "--json"]
    for named, chosen in ([], "numba"), (["--backend", "My-sampler"], "My-sampler"):
        done = cli(*tiny, *named, PYTHONPATH=site, CUDA_VISIBLE_DEVICES="")
        assert json.loads(done.stdout)["kernels"] == {"ising-sample": chosen}


@pytest.mark.parametrize(
    "name", ["", "2d", "../up", "a b", "a-", "a\n", "é", "x" * 65, "numba", "tasks", "full"]
)
def test_a_bad_or_taken_name_writes_nothing(name, tmp_path):
    (kept := tmp_path / "full" / "README.md").parent.mkdir()
    kept.write_text("mine")
    with pytest.raises(latticebench.InputError, match=r"invalid name|is taken|exists already"):
        write_package(name, tmp_path / name, "ising")
    assert (sorted(tmp_path.rglob("*")), kept.read_text()) == ([kept.parent, kept], "mine")


@pytest.mark.parametrize("name", ["mcising", "jax"])
def test_an_example_installs_and_validates(name, cli, tmp_path):
    site = install(ROOT / "examples" / name, tmp_path / "site")
    report = json.loads(cli("validate", "--backend", name, "--json", PYTHONPATH=site).stdout)
    assert report["backends"] == {name: "pass"}
    assert name in report["environment"]["backends"][name]


def test_the_tutorial_shows_the_examples_as_they_are():
    assert len(BLOCKS) == PAGE.count("```python")
    shown = {name: text for name, text in BLOCKS.items() if name.startswith("examples/")}
    assert len(shown) == 4
    assert shown == {name: (ROOT / name).read_text() for name in shown}


def test_the_tutorials_files_and_commands_run(cli, tmp_path):
    own = [name for name in BLOCKS if "/" not in name]
    assert own == ["heat_bath.py", "hmc.py", "notebook.py", "test_heat_bath.py", "onsager.py", "positive.py"]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in own:
        (tmp_path / name).write_text(BLOCKS[name])
    assert len(BLOCKS["heat_bath.py"].splitlines()) < 30
    commands = re.findall("^    latticebench (.*--plugin.*)", PAGE, re.MULTILINE)
    outputs = [cli(*shlex.split(command)) for command in commands]
    assert [done.returncode for done in outputs] == [0] * 9
    validated, ran, hmc, *_, task, analysis = outputs
    assert "hmc: pass" in hmc.stdout
    assert "share" in analysis.stdout
    np.save(tmp_path / "spins.npy", np.tile([1, 1, 1, -1], (8, 4)))
    assert (
        cli("run", "positive", "--plugin", "positive.py", "--data", "spins.npy", "--out", "own").returncode
        == 0
    )
    assert pd.read_csv(tmp_path / "own" / "shares.csv").share.tolist() == [0.75]
    assert "heat-bath: pass" in validated.stdout
    assert "on heat-bath" in ran.stdout
    assert "4.538371" in task.stdout
    assert python(tmp_path, "notebook.py") == "pass pass\n"
    assert "2 passed" in python(tmp_path, "-m", "pytest", "-k", "measurements or seeds")


@pytest.mark.parametrize(
    ("kernels", "case", "message"),
    [
        ({}, (None, None), "nothing was checked"),
        (
            {"ising-sample": latticebench.PlainSampler(lambda *_: None)},
            ("ising-sample", "measurements"),
            "fail: ",
        ),
        ({"ising-sample": lazy(1e-4)}, ("ising-sample", "metropolis: Kaufman"), "inconclusive: "),
    ],
)
def test_the_pytest_helper_fails_whatever_is_no_pass(kernels, case, message):
    with pytest.raises(pytest.fail.Exception, match=message):
        conformance_tests(latticebench.Backend("mine", kernels))(*case)
