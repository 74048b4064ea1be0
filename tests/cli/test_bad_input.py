import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench.analysis import SampleParameters
from latticebench.parameters import parse


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run sample --temperature 0", "temperature '0'"),
        ("run sample --temperature 2,nan", "finite"),
        ("run sample --size 0", "size '0'"),
        ("run sampel", "Did you mean 'sample'?"),
        ("run sample --sizee 4", "--size"),
        ("run sample --backend numab", "Did you mean 'numba'?"),
        ("run sample --size 200000 --samples 1000000", "of disk space"),
        ("run sample --size 262144 --samples 100 --chains 100 --no-configurations", "of memory"),
        ("run", "name a task"),
        ("validate --level thorough", "'quick' or 'full'"),
        ("validate --backend nunpy", "Did you mean 'numpy'?"),
    ],
)
def test_the_command_gives_one_message_and_code_2_before_any_work(cli, tmp_path, arguments, cause):
    done = cli(*arguments.split(), CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout, done.stderr.count("Error:")) == (2, "", 1)
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 2}, "greater than or equal to 3"),
        ({"size": 4.5}, "size"),
        ({"size": []}, "from 1 to"),
        ({"temperature": -1}, "greater than 0"),
        ({"temperature": float("inf")}, "finite"),
        ({"temperature": 1e-300}, "between"),
        ({"temperature": "3:2:0.1"}, "start:stop:step"),
        ({"temperature": "1:2:0"}, "start:stop:step"),
        ({"temperature": "1:nan:1"}, "start:stop:step"),
        ({"temperature": "1:2:1e-15"}, "at most"),
        ({"temperature": range(1, 10**12)}, "from 1 to"),
        ({"temperatures": 2}, "Did you mean 'temperature'?"),
        ({"samples": 0}, "samples"),
        ({"thin": 0}, "thin"),
        ({"thin": 10**15}, "2\\^53"),
        ({"threads": 0}, "threads"),
        ({"backend": ["numba"]}, "by its name"),
        ({"seed": -1}, "seed"),
        ({"size": 4096, "samples": 10**8}, "of memory"),
    ],
)
def test_python_raises(options, cause):
    with pytest.raises(latticebench.InputError, match=cause):
        latticebench.run("sample", **{"backend": "numba"} | options)


@pytest.mark.parametrize(
    "given",
    ["2,2.5,3", "2:3:0.5", "2:2.5:0.5, 3", [2, 2.5, 2, 3], np.array([2, 2.5, 3]), (2.0, "2.5", np.int64(3))],
)
def test_every_spelling_of_a_scan_gives_the_same_values(given):
    parsed = parse(SampleParameters, {"temperature": given, "samples": np.int64(5), "size": np.int32(4)})
    assert (parsed.temperature, parsed.samples, parsed.size) == ([2, 2.5, 3], 5, [4])


@given(st.integers(1, 500), st.integers(1, 50), st.integers(0, 60))
def test_a_range_has_both_ends_and_the_values_that_a_user_would_type(start, step, count):
    typed = [f"{(start + n * step) / 100:.2f}" for n in range(count + 1)]
    parsed = parse(SampleParameters, {"temperature": f"{typed[0]}:{typed[-1]}:{step / 100}"})
    assert parsed.temperature == [float(text) for text in typed]
