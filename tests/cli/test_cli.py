import json
import os
import pty
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from latticebench.analysis import SampleParameters
from latticebench_cupy.source import FILES

ROOT = Path(__file__).parents[2]
SCAN = [
    "run",
    "sample",
    "--size",
    "4,6",
    "--temperature",
    "2:3:0.5",
    "--samples",
    "400",
    "--backend",
    "numba",
]


def test_a_run_prints_its_table_and_leaves_its_files_in_the_default_folder(cli, tmp_path):
    done = cli(*SCAN, "--coupling", "-1")
    (folder,) = tmp_path.glob("results/sample-*")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Checks: 27 pass." in done.stdout
    assert (folder / "observables.png").read_bytes().startswith(b"\x89PNG")
    again = cli(*SCAN, "--coupling", "-1", "--json")
    assert "Reusing" in again.stderr
    summary = json.loads(again.stdout)
    assert summary == json.loads((folder / "result.json").read_text())
    assert {"format", "task", "params", "seed", "backend", "kernels", "metrics", "checks"} < set(summary)
    assert summary["environment"]["backends"]["numba"]["numba"]
    assert summary["timing"]["seconds"] > 0


@pytest.mark.parametrize(
    ("task", "options", "code"),
    [
        ("audit", "--thin 8 --burn-in 0", 1),
        ("sample", "--thin 1 --burn-in 0", 4),
        ("sample", "--tuning-limit 200", 4),
    ],
)
def test_the_exit_code_tells_a_failure_from_no_verdict(cli, task, options, code):
    slow = "--backend numba --size 64 --temperature 2.27 --algorithm metropolis --samples 640"
    assert cli("run", task, *slow.split(), *options.split()).returncode == code


def test_help_and_the_docs_name_every_option(cli):
    texts = cli("run", "sample", "--help").stdout, (ROOT / "docs" / "sample.md").read_text(encoding="utf-8")
    assert all(f"--{name.replace('_', '-')}" in text for name in SampleParameters.options() for text in texts)


@pytest.mark.parametrize(
    "arguments",
    ["--help", "list", "run sample --help", "run pca --help", "run audit --help", "run phi4-reweight --help"],
)
def test_quick_commands_import_nothing_heavy(cli, arguments):
    done = cli(*arguments.split(), PYTHONPROFILEIMPORTTIME=1)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "cupy", "pandas", "matplotlib", "scipy", "h5py"}


def test_progress_goes_to_a_terminal_on_stderr(tmp_path):
    reader, terminal = pty.openpty()
    command, environment = (
        [sys.executable, "-m", "latticebench", *SCAN, "--json"],
        os.environ | {"TERM": "xterm"},
    )
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=terminal
    ) as run:
        os.close(terminal)
        shown = subprocess.run(["cat"], stdin=reader, capture_output=True).stdout
        assert json.load(run.stdout)["status"] == "pass"
    os.close(reader)
    assert b"Sampling 6x6" in shown


def test_a_built_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert all(name.startswith("latticebench") for name in names)
    assert {f"latticebench_cupy/{name}" for name in FILES} < set(names)
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", site, wheel], check=True
    )
    command = [site / "bin" / "latticebench", *SCAN[:-1], "numpy"]
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONVERBOSE": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0
    assert str(site / "latticebench_numpy") in done.stderr
    assert f"{ROOT / 'harness' / 'latticebench'}/" not in done.stderr


@pytest.mark.parametrize("page", ["README.md", "docs/results.md", "docs/data.md"])
def test_the_python_in_the_docs_runs(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    assert subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=tmp_path).returncode == 0
