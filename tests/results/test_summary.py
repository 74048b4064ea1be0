import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

import latticebench
from latticebench import BackendError, InputError
from latticebench.checks import Check, Status
from latticebench.results.result import save
from latticebench.statistics.metric import Metric

STORED = Path(__file__).parents[1] / "reference" / "format-1"


@pytest.mark.parametrize("folder", sorted(STORED.glob("jobs/*")), ids=lambda folder: folder.name)
def test_a_stored_result_opens_whole_and_is_written_as_it_was(folder):
    result = latticebench.load(folder)
    assert json.dumps(result.summary(), indent=2) + "\n" == (folder / "result.json").read_text()
    assert result.ensemble.configurations(temperature=2).shape == (64, 4, 4)
    assert list(result.arrays) == ["components"]


def test_a_stored_suite_is_written_as_it_was(tmp_path):
    latticebench.load_suite(STORED).save(tmp_path)
    assert (tmp_path / "suite.json").read_text() == (STORED / "suite.json").read_text()


def test_missing_numbers_and_odd_text_return_from_a_folder(toy, tmp_path):
    odd = "caf\udce9"  # What Python makes of a file name that is not UTF-8.
    result = replace(
        latticebench.run("toy"),
        metrics={"tc": Metric(2.5, math.nan)},
        checks=[Check(odd, Status.PASS, odd, 0.5)],
        params={"data": odd},
        command=odd,
        ensemble=None,
    )
    save(result, tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["metrics"] == {
        "tc": {"value": 2.5, "error": None}
    }
    loaded = latticebench.load(tmp_path)
    assert (loaded.checks, loaded.params, loaded.command) == (result.checks, result.params, odd)
    assert loaded.metrics["tc"].value == 2.5
    assert math.isnan(loaded.metrics["tc"].error)


def test_a_result_that_could_not_be_read_back_is_not_written(toy, tmp_path):
    result = replace(latticebench.run("toy"), checks=[Check("law", "passed")])
    with pytest.raises(BackendError, match=r"cannot be recorded: checks\.0\.status"):
        save(result, tmp_path)
    assert not (tmp_path / "result.json").exists()


def test_a_damaged_key_is_named_in_one_line(tmp_path):
    summary = json.loads(next(STORED.glob("jobs/*/result.json")).read_text())
    (tmp_path / "result.json").write_text(json.dumps(summary | {"timing": {"seconds": "long"}}))
    with pytest.raises(InputError, match=r"^cannot read .*result\.json: timing\.seconds: [^\n]*$"):
        latticebench.load(tmp_path)
