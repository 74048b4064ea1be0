import json
import re
import shlex
from pathlib import Path

ECHO = Path(__file__).with_name("echo.py")


def test_every_field_of_a_plain_model_is_an_option(cli):
    line = (
        "--rate -1e-3 --dimensions 3 --context 2 --widths 4 --no-shuffle --start cold --unset-limit "
        """--lambda -2 --weights '{"a": 1}' --source a/b --label=--plugin"""
    )
    done = cli("run", "echo", "--plugin", ECHO, "--backend", "numpy", "--json", *shlex.split(line))
    assert json.loads(done.stdout)["params"] == {
        "rate": -0.001,
        "dimensions": 3,
        "context": 2,
        "widths": [4],
        "shuffle": False,
        "start": "cold",
        "limit": None,
        "lambda_": -2,
        "weights": {"a": 1},
        "source": "a/b",
        "label": "--plugin",
    }


def test_the_help_shows_each_form_and_default(cli):
    text = " ".join(cli("run", "echo", "--plugin", ECHO, "--help").stdout.split())
    for expected in [
        "--rate VALUE The learning rate. [required]",
        "--dimensions 2|3 [default: 2]",
        "--widths LIST [default: 8,16]",
        "--shuffle / --no-shuffle [default: --shuffle]",
        "--start hot|cold [default: hot]",
        "--unset-limit",
        "--weights JSON",
        "--source PATH",
    ]:
        assert expected in text


def test_a_task_needs_no_parameters(cli):
    assert cli("run", "bare", "--plugin", ECHO, "--backend", "numpy").returncode == 0


def test_a_field_that_clashes_with_the_command_is_named(cli):
    done = cli("run", "clash", "--plugin", ECHO)
    assert done.returncode == 2
    assert "task 'clash' cannot have the field 'seed'" in done.stderr


def test_a_suite_gives_the_same_options_and_finds_a_path_beside_its_file(cli, suite_file, tmp_path):
    (tmp_path / "spins.npy").touch()
    path = suite_file(
        '[[jobs]]\ntask = "echo"\nparams = { rate = 1, widths = 4, lambda = 2, source = "spins.npy" }'
    )
    done = cli("suite", path, "--plugin", ECHO, "--backend", "numpy", "--json")
    assert done.returncode == 0
    (summary,) = tmp_path.glob("results/trial-*/jobs/*/result.json")
    params = json.loads(summary.read_text())["params"]
    assert (params["widths"], params["lambda_"], params["source"]) == ([4], 2, str(tmp_path / "spins.npy"))


def test_list_shows_the_models_without_importing_them(cli):
    shown = cli("list", "--plugin", ECHO).stdout
    assert re.search(r"^Model\n(.+\n)*clock +Spins that point at the hours\.$", shown, re.MULTILINE)
    models = json.loads(cli("list", "--plugin", ECHO, "--json").stdout)["models"]
    assert {"name": "clock", "summary": "Spins that point at the hours."} in models
