"""The gate and the history, on a small repository whose benchmarks read a scripted clock."""

import json
import shutil
import subprocess
from contextlib import nullcontext
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import pytest

from latticebench import InputError
from latticebench.cli.scaffold import write_package
from latticebench.tracking import gate, history
from latticebench.tracking.checkouts import Reading
from latticebench.tracking.suite import kernel_benchmarks
from tests.samplers import local_sampler

ROOT = Path(__file__).parents[2]
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "toy"
version = "1"
"""
SUITE = """
import os, random
import toy

now, luck = [0.0], random.Random(os.getpid())

def add(name, cost):
    def run():
        if cost == "crash":
            os.abort()
        now[0] += cost * luck.uniform(1, 1.1)
    def setup():
        if cost == "skip":
            raise NotImplementedError
    run.__name__, run.version = f"time_{name}", toy.VERSIONS.get(name, 1)
    run.setup, run.timer = setup, lambda: now[0]
    globals()[run.__name__] = run

for item in toy.COSTS.items():
    add(*item)
"""
BASE = dict.fromkeys(
    ["same", "slower", "faster", "crashes", "raises", "skipped", "vanished", "removed", "changed"], 1
)
HEAD = {
    "same": 1,
    "slower": 1.5,
    "faster": 0.5,
    "crashes": "crash",
    "raises": None,
    "skipped": "skip",
    "changed": 9,
    "new": 1,
}


@pytest.fixture
def repository(tmp_path, cli):
    def git(*words):
        subprocess.run(
            ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words], cwd=tmp_path, check=True
        )

    def edit(costs, **versions):
        (tmp_path / "toy" / "__init__.py").write_text(f"COSTS = {costs}\nVERSIONS = {versions}\n")

    def track(*words):
        # pip reads this variable's 0 as "no isolation", so nothing is downloaded.
        return cli("track", *words, PIP_NO_BUILD_ISOLATION=0, HOME=tmp_path / ".asv", ASV_PYTHONPATH=tmp_path)

    for folder in "toy", "benchmarks/suite", ".asv":
        (tmp_path / folder).mkdir(parents=True)
    configuration = json.loads((ROOT / "asv.conf.json").read_text()) | {"project": "toy"}
    (tmp_path / "asv.conf.json").write_text(json.dumps(configuration))
    files = {
        "pyproject.toml": PROJECT,
        "benchmarks/suite/__init__.py": "",
        "benchmarks/suite/toy_suite.py": SUITE,
    }
    for name, text in (files | {".gitignore": ".asv\n__pycache__\n"}).items():
        (tmp_path / name).write_text(text)
    edit(BASE)
    for words in ["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "First"]:
        git(*words)
    return edit, track


def test_the_gate_is_green_on_equal_code_and_red_on_each_kind_of_loss(repository, tmp_path):
    edit, track = repository
    done = track("compare", "HEAD")
    assert (done.returncode, "9 of 9 compared" in done.stdout) == (0, True), done.stderr
    edit(HEAD, changed=2)
    (tmp_path / "benchmarks/suite/removed.txt").write_text("*.time_removed  # On purpose.\n")
    done = track("compare", "HEAD")
    lines = [line.split() for line in done.stdout.splitlines() if "toy_suite" in line]
    verdicts = {
        next(word for word in words if "time_" in word).partition("time_")[2]: words[0] for words in lines
    }
    expected = {
        "pass": "same faster",
        "fail": "slower crashes raises skipped vanished",
        "unsupported": "removed changed new",
    }
    assert verdicts == {name: status for status, names in expected.items() for name in names.split()}
    assert (done.returncode, "uncommitted" in done.stdout) == (1, True)
    assert "no commit 'nowhere'" in track("compare", "nowhere").stderr


@pytest.mark.parametrize(("noise", "status"), [((1, 1.4, 2, 9), "fail"), ((1, 9, 9, 9), "inconclusive")])
def test_noise_never_turns_a_slowdown_green(noise, status):
    def runner(cost):
        """Only a quiet call shows its cost. The others wait for the machine."""
        values = cycle(cost * wait if wait < 9 else wait for wait in noise)
        return SimpleNamespace(benchmarks={"b": {"type": "time"}}, run=lambda _: Reading(next(values)))

    verdict = gate.judge("b", (runner(1), runner(1.5)), lambda: nullcontext((runner(1), runner(1.5))), 1.2)
    assert (verdict.status, verdict.ratio) == (status, 1.5)


def test_history_is_kept_by_cpu_model_and_only_for_a_clean_commit(repository, tmp_path):
    edit, track = repository
    done = track("record", "--bench", "same")
    assert done.returncode == 0, done.stdout + done.stderr
    (machine,) = (tmp_path / ".asv/results").glob("*/machine.json")
    assert json.loads(machine.read_text())["cpu"].lower()[:3] == machine.parent.name[:3]
    assert track("site").returncode == 0
    assert list((tmp_path / ".asv/html/graphs").rglob("*time_same.json"))
    edit(HEAD)
    assert "differs from the commit" in track("record").stderr
    assert track("check", "--bench", "raises").returncode == 1


@pytest.mark.parametrize(("folder", "editable"), [(".", True), (".", False), ("elsewhere", True)])
def test_only_the_code_in_this_folder_is_timed(folder, editable, tmp_path, monkeypatch):
    write_package("mine", top := tmp_path / "my plugin", "ising")
    (installed := tmp_path / "latticebench_mine-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: latticebench-mine\nVersion: 1\n")
    origin = {"url": (top / folder).as_uri(), "dir_info": {"editable": editable}}
    (installed / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(top)
    right = editable and folder == "."
    with nullcontext() if right else pytest.raises(InputError, match="pip install --editable"):
        history.require_editable()


def test_an_installed_backend_joins_the_suite(register):
    before = set(kernel_benchmarks())
    register(local_sampler(None), name="mine")
    assert "time_mine_ising_sample_metropolis_256_chains_l_8" in set(kernel_benchmarks()) - before


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_our_workflows_and_a_new_backends_pass_actionlint(tmp_path):
    write_package("mine", tmp_path / "mine", "ising")
    workflows = [path for top in (ROOT, tmp_path / "mine") for path in top.glob(".github/workflows/*.yml")]
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (len(workflows), done.returncode) == (6, 0), done.stdout
