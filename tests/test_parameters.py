import enum
import inspect
import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictInt, create_model, field_validator

from latticebench import InputError
from latticebench.cli.options import application
from latticebench.cli.run import given_values, typer_parameters
from latticebench.parameters import (
    Parameters,
    Scan,
    command_words,
    parse,
    recorded,
    scan_field,
    task_options,
)


class Colour(enum.Enum):
    RED = "red"
    DEEP_BLUE = "deep blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Optimizer(BaseModel):
    rate: float = 0.1
    decay: list[int] = Field(default_factory=list, alias="decay-steps")


@dataclass
class Window:
    first: int
    last: int


def from_words(model, words):
    """Parse words as the command line does, and return the parameters with what was given."""
    options = task_options("trial", model)
    parameters = typer_parameters(options)
    found = {}

    def command(**parsed):
        found.update(given_values(options, parsed, []))

    command.__signature__ = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = application()
    app.command()(command)
    typer.main.get_command(app).main(list(words), standalone_mode=False)
    return parse(model, found), found


def model_with(annotation, default=..., base=Parameters):
    return create_model("Trial", __base__=base, x=(annotation, default))


INTEGERS = st.integers(-(10**20), 10**20)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text("ab-_,:[]{}\"' =1.é", max_size=6) | st.sampled_from(["--help", "--", "none", "null", "true"])
PATHS = TEXTS.map(Path)
OPTIMIZERS = st.builds(
    lambda rate, decay: Optimizer(**{"rate": rate, "decay-steps": decay}), FLOATS, st.lists(INTEGERS)
)
ITEMS = [
    (int, INTEGERS),
    (StrictInt, INTEGERS),
    (float, FLOATS),
    (str, TEXTS),
    (bool, st.booleans()),
    (Path, PATHS),
    (Colour, st.sampled_from(Colour)),
    (Level, st.sampled_from(Level)),
    (Literal[2, 3], st.sampled_from([2, 3])),
    (Literal["a", 0.5, -1], st.sampled_from(["a", 0.5, -1])),
    (int | float, INTEGERS | FLOATS),
    (int | Literal["auto"], INTEGERS | st.just("auto")),
]
KINDS = [
    *ITEMS,
    *((list[kind], st.lists(values, max_size=3)) for kind, values in ITEMS),
    *((tuple[kind, ...], st.lists(values, max_size=3).map(tuple)) for kind, values in ITEMS),
    *((set[kind], st.sets(values, max_size=3)) for kind, values in ITEMS),
    *((dict[str, kind], st.dictionaries(TEXTS, values, max_size=2)) for kind, values in ITEMS),
    (tuple[str, int, Literal[2, 3]], st.tuples(TEXTS, INTEGERS, st.sampled_from([2, 3]))),
    (list[tuple[int, int]], st.lists(st.tuples(INTEGERS, INTEGERS), max_size=3)),
    (list[int | None], st.lists(st.none() | INTEGERS, max_size=3)),
    (int | list[int], INTEGERS | st.lists(INTEGERS, max_size=3)),
    (dict[int, float], st.dictionaries(INTEGERS, FLOATS, max_size=2)),
    (Optimizer, OPTIMIZERS),
    (list[Optimizer], st.lists(OPTIMIZERS, max_size=2)),
    (Window, st.builds(Window, INTEGERS, INTEGERS)),
    (Scan[float], st.lists(FLOATS, min_size=1, max_size=3, unique=True)),
]


@pytest.mark.parametrize(("kind", "values"), KINDS, ids=[str(kind)[:40] for kind, _ in KINDS])
@settings(max_examples=20)
@given(data=st.data())
def test_any_value_of_any_field_returns_from_its_command_line(kind, values, data):
    if data.draw(st.booleans(), label="optional"):
        kind = kind | None
        values = values | st.none()
    default = data.draw(values, label="default")
    keywords = data.draw(st.sampled_from([{}, {"default": default}, {"default_factory": lambda: default}]))
    name = data.draw(st.sampled_from(["x", "no_x", "context", "J", "lambda_", "value_0"]), label="name")
    alias = data.draw(st.sampled_from([None, "class", "two-words"]), label="alias")
    base = data.draw(st.sampled_from([Parameters, BaseModel]), label="base")
    model = create_model("Trial", __base__=base, **{name: (kind, Field(alias=alias, **keywords))})
    value = data.draw(values, label="value")

    params = parse(model, {name: value})
    assert getattr(params, name) == value
    words = command_words(params, {name: value})
    again, typed = from_words(model, words)
    assert again == params
    assert json.dumps(recorded(again)) == json.dumps(recorded(params))
    assert from_words(model, command_words(again, typed))[0] == params


@pytest.mark.parametrize(
    ("annotation", "default", "line", "value"),
    [
        (Literal[2, 3], 2, "--x 3", 3),
        (Literal[0.5, 1.0], 0.5, "--x 1", 1.0),
        (Colour, Colour.RED, "--x DEEP_BLUE", Colour.DEEP_BLUE),
        (Level, Level.LOW, "--x 2", Level.HIGH),
        (list[int], ..., "--x 4", [4]),
        (list[int], ..., "--x 4 --x 6,8 --x 10:30:10", [4, 6, 8, 10, 20, 30]),
        (list[float], ..., "--x -1:-0.8:0.1", [-1, -0.9, -0.8]),
        (list[str], ..., "--x a:b,c", ["a:b", "c"]),
        (list, ..., "--x 1,a", [1, "a"]),
        (list[Optimizer], ..., """--x '{"rate": 1}'""", [Optimizer(rate=1)]),
        (frozenset[Colour], ..., "--x red", {Colour.RED}),
        (int | str, ..., "--x 3", 3),
        (str | list[str], ..., "--x a,b", "a,b"),
        (float, 0, "--x -1e-3", -0.001),
        (str, "", "--x --x", "--x"),
        (bool, True, "--no-x", False),
        (bool, True, "", True),
        (bool | None, None, "--no-x", False),
        (bool | None, None, "", None),
        (int | None, 5, "--unset-x", None),
        (Annotated[int, Field(json_schema_extra={"unit": "sweeps"})], 1, "--x 2", 2),
    ],
)
def test_what_a_user_types_gives_the_value_that_they_mean(annotation, default, line, value):
    assert from_words(model_with(annotation, default), shlex.split(line))[0].x == value


@pytest.mark.parametrize(
    ("annotation", "default", "line", "cause"),
    [
        (Literal[2, 3], 2, "--x 4", "invalid x '4': it should be 2 or 3"),
        (int, ..., "", "the option 'x' is required"),
        (int, 1, "--x 1 --x 2", "invalid x"),
        (list[int], ..., "--x 1:0:1", "invalid x '1:0:1': a range"),
        (list[int], ..., "--x 1:60000:1,1:60000:1", "at most 100,000"),
        (tuple[int, int], ..., "--x 1", "too few values"),
        (tuple[int, int], ..., "--x 1,2,3", "at most 2 items"),
        (dict[str, int], ..., "--x {a:1}", "not valid JSON"),
        (Optimizer, ..., """--x '{"rate": "fast"}'""", "invalid x.rate 'fast'"),
        (Window, ..., """--x '{"first": 1}'""", "'x.last' is required"),
        (int | None, 5, "--x 1 --unset-x", "choose one of --x and --unset-x"),
    ],
)
def test_a_mistake_names_its_option(annotation, default, line, cause):
    with pytest.raises(InputError, match=cause):
        from_words(model_with(annotation, default), shlex.split(line))


@pytest.mark.parametrize(
    ("value", "parsed", "word"),
    [(4, [4], "4"), ("4,6", [4, 6], "4,6"), (range(2), [0, 1], "0,1"), (np.arange(2), [0, 1], "0,1")],
)
def test_python_may_give_a_list_in_any_form(value, parsed, word):
    params = parse(model_with(list[int]), {"x": value})
    assert params.x == parsed
    assert command_words(params, {"x": value}) == ["--x", word]


def test_python_text_stays_text_where_the_field_takes_text():
    assert parse(model_with(int | str), {"x": "3"}).x == "3"
    assert parse(model_with(list[str]), {"x": ["a,b"]}).x == ["a,b"]


def test_a_field_with_its_own_reader_gets_the_text():
    class Shaped(Parameters):
        shape: tuple[int, int]

        @field_validator("shape", mode="before")
        @classmethod
        def split(cls, text):
            return text.split("x")

    params, typed = from_words(Shaped, ["--shape", "8x32"])
    assert params.shape == (8, 32)
    assert command_words(params, typed) == ["--shape", "8x32"]


def test_a_switch_that_is_named_for_its_absence_has_the_plain_name_as_its_opposite():
    class Switches(Parameters):
        no_figures: bool = True
        no_configurations: bool = False
        configurations: int = 1

    asked = {"no_figures": False, "no_configurations": True}
    assert command_words(parse(Switches, asked), asked) == ["--figures", "--no-configurations"]


def test_a_field_may_be_given_by_any_of_its_names_but_only_once():
    model = model_with(int, Field(1, validation_alias=AliasChoices("width", "w")))
    assert [parse(model, {name: 2}).x for name in ("width", "w", "x")] == [2, 2, 2]
    with pytest.raises(InputError, match="'width' is given twice"):
        parse(model, {"w": 1, "x": 2})


@pytest.mark.parametrize("name", ["seed", "out", "backend", "help", "plugin", "threads_", "progress"])
def test_a_field_with_a_name_that_every_run_uses_is_refused_by_name(name):
    with pytest.raises(InputError, match=f"task 'trial' cannot have the field '{name}'"):
        task_options("trial", create_model("Trial", **{name: (int, 1)}))


def test_clashes_through_an_alias_or_an_opposite_are_refused():
    with pytest.raises(InputError, match=r"field 'x', because latticebench itself uses the name 'json'"):
        task_options("trial", model_with(int, Field(1, alias="json")))
    with pytest.raises(InputError, match="field 'no_x', because its field 'x' uses the name 'no-x'"):
        task_options("trial", create_model("Trial", x=(bool, True), no_x=(int, 1)))


def test_a_plain_model_keeps_its_own_rules_and_refuses_a_misspelling():
    model = model_with(float, None, base=BaseModel)
    assert parse(model, {}).x is None
    assert parse(model, {"x": "inf"}).x == float("inf")
    assert parse(model, {}).inputs() == []
    with pytest.raises(InputError, match=r"Did you mean 'x'\?"):
        parse(model, {"xx": 1})
    with pytest.raises(InputError, match="should be a pydantic model"):
        parse(dict, {})


def test_options_that_are_not_fields_are_parsed_suggested_and_repeated():
    class Couplings(Parameters):
        diagonal: Scan[float] = scan_field("0", "")
        states: int = 3

    class Extended(Parameters):
        model_config = ConfigDict(extra="allow")

        @classmethod
        def options(cls):
            return super().options() | Couplings.options()

    asked = {"diagonal": (-0.5, 0.5), "states": [3, 4]}
    words = command_words(parse(Extended, asked), asked)
    assert words == ["--diagonal", "-0.5,0.5", "--states", "3,4"]
    assert from_words(Extended, words)[0].model_extra == {"diagonal": "-0.5,0.5", "states": "3,4"}
    with pytest.raises(InputError, match=r"Did you mean 'diagonal'\?"):
        parse(Extended, {"diagonals": 1})


def test_sets_are_recorded_in_order():
    letters = set("qwertyuiopasdf")
    params = parse(model_with(dict[str, list[set[str]]]), {"x": {"a": [letters]}})
    assert recorded(params) == {"x": {"a": [sorted(letters)]}}
