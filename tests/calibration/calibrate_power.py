"""What each level detects: the table in docs/calibration.md."""

import pytest

import latticebench
from tests.wrong.catalogue import listed, put_to_test


def caught(kernel, implementation, seeds, **options):
    return sum(
        put_to_test(kernel, implementation, seed=seed, **options).status == "fail" for seed in range(seeds)
    )


@pytest.mark.parametrize(("kernel", "fault"), listed("FAULTS"))
def test_a_wrong_kernel_is_caught_on_every_seed(kernel, fault):
    seeds = 10 if fault.level == "quick" else 2
    options = {"follows_stream": fault.follows_stream, "case": fault.case, "level": fault.level}
    assert caught(kernel, fault.kernel, seeds, **options) == seeds


@pytest.mark.parametrize(("kernel", "dial"), listed("DIALS"))
def test_the_quick_level_detects_the_stated_error_and_can_miss_half_of_it(kernel, dial):
    whole, half = (caught(kernel, dial.kernel(dial.quick / n), 20, case=dial.case) for n in (1, 2))
    print(
        f"\n{kernel}, {dial.name}: {dial.quick:g} is caught on {whole} of 20 seeds, and half of it on {half}"
    )
    assert whole >= 19 > half


@pytest.mark.parametrize(("kernel", "dial"), listed("DIALS"))
def test_the_full_level_detects_the_stated_error(kernel, dial):
    assert caught(kernel, dial.kernel(dial.full), 3, case=dial.case, level="full") == 3


@pytest.mark.parametrize(("kernel", "right"), listed("RIGHT"))
def test_a_right_kernel_passes_the_full_level(kernel, right):
    assert put_to_test(kernel, right[1], level="full").status == "pass"


def test_numba_passes_the_full_level():
    assert latticebench.validate("numba", level="full").status == "pass"
