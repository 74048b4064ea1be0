import hashlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench.sampling import stream
from tests.points import ising

SPECIFICATION = (Path(__file__).parents[2] / "docs" / "stream.md").read_text(encoding="utf-8")


def numbers(text):
    return tuple(int(word, 16) for word in text.split())


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [  # Random123's known-answer vectors for Philox4x32-10.
        ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        ("243f6a88 85a308d3 13198a2e 03707344", "a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_philox_gives_the_published_vectors(counter, key, expected):
    assert tuple(stream.philox(numbers(counter), numbers(key))) == numbers(expected)


def test_every_bit_of_an_address_has_its_own_place_in_the_counter(monkeypatch):
    monkeypatch.setattr(
        stream, "philox", lambda counter, key: sum(int(w) << 32 * n for n, w in enumerate(counter))
    )
    widths = {"purpose": 5, "move": 56, "group": 32, "index": 32, "block": 3}
    zero = dict.fromkeys(widths, 0)
    counters = [
        stream.words((0, 0), **zero | {name: 1 << bit}) for name in widths for bit in range(widths[name])
    ]
    assert sorted(counters) == [1 << bit for bit in range(128)]


@given(st.integers(0, 2**128 - 2))
def test_neighbouring_seeds_and_points_have_different_keys(seed):
    models = [ising(8, 8, 2.0), ising(8, 9, 2.0), ising(9, 8, 2.0), ising(8, 8, 2.0, -1)]
    models.append(ising(8, 8, np.nextafter(2.0, 3)))
    assert len({model.key(s) for model in models for s in (seed, seed + 1, seed + 2**32, seed + 2**64)}) == 20


def test_equal_values_of_other_types_share_a_key():
    assert ising(8, 8, 2, 0).key(1) == ising(8, 8, np.float64(2.0), -0.0).key(1)


def test_the_specification_has_the_key_thresholds_and_words_that_the_code_gives():
    model = ising(5, 5, 2.25)
    words = stream.words(model.key(0), stream.Purpose.DOWN_BOND, 2**32 + 1, 2, 3, 4)
    for values in model.key(0), model.thresholds(), words:
        assert "`" + " ".join(f"{value:08x}" for value in values) + "`" in SPECIFICATION


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("algorithm", ["metropolis", "wolff", "swendsen-wang", "hybrid", "auto"])
def test_configurations_have_the_digests_in_the_specification(algorithm, backend):
    schedule = {} if algorithm == "auto" else {"thin": 2, "burn_in": 3}
    options = {"size": 21, "temperature": 2.25, "samples": 64, "algorithm": algorithm, **schedule}
    packed = latticebench.run("sample", backend=backend, **options).ensemble.packed()
    assert f"| `{algorithm}` | `{hashlib.sha256(packed.tobytes()).hexdigest()[:16]}` |" in SPECIFICATION
