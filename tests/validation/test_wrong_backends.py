"""Every wrong kernel in tests/wrong is caught, and no right one. tests/calibration has the full level."""

import pytest

from latticebench.plugins.registry import registry
from tests.wrong.catalogue import listed, modules, put_to_test


def test_every_kernel_has_wrong_backends():
    assert {kernel for kernel, module in modules().items() if module.FAULTS} >= set(registry().kernels)
    assert len(listed("FAULTS")) >= 25


def test_the_docs_list_each_fault_and_the_figures_that_calibration_checks(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "calibration.md").read_text(encoding="utf-8")
    for kernel, module in modules().items():
        table = page.partition(f"| Case of `{kernel}` |")[2].partition("\n\n")[0]
        assert [fault.name for fault in module.FAULTS if fault.name not in table] == []
        for dial in getattr(module, "DIALS", []):
            assert f"| `{kernel}` | {dial.name} | {100 * dial.quick:g}% | {100 * dial.full:g}% |" in page


@pytest.mark.parametrize(("kernel", "fault"), listed("FAULTS", lambda fault: fault.level == "quick"))
def test_a_wrong_kernel_fails_the_case_that_is_meant_for_it(kernel, fault):
    assert put_to_test(kernel, fault.kernel, fault.follows_stream, case=fault.case).status == "fail"


@pytest.mark.parametrize(("kernel", "right"), listed("RIGHT"))
def test_a_right_kernel_passes_whatever_its_generator(kernel, right):
    assert put_to_test(kernel, right[1]).status == "pass"


@pytest.mark.parametrize(("kernel", "slow"), listed("SLOW"))
def test_a_slow_kernel_is_inconclusive_and_never_fails(kernel, slow):
    assert put_to_test(kernel, slow[1]).status == "inconclusive"
