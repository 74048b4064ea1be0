import copy
from dataclasses import fields

import pytest

from latticebench.plugins import registry
from tests.suites.tools import TOY


@pytest.fixture
def toy(monkeypatch):
    """Adds the task `toy`, for one test."""
    for field in fields(registry()):
        monkeypatch.setattr(registry(), field.name, copy.copy(getattr(registry(), field.name)))
    registry().add_file(TOY)


@pytest.fixture
def suite_file(tmp_path):
    def write(text, name="trial.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write
