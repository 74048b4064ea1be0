"""The conformance suite, as a test in a plugin's own pytest."""

from collections.abc import Callable

import pytest

from latticebench.checks import Status
from latticebench.parameters import parse
from latticebench.plugins import selection
from latticebench.plugins.records import Backend
from latticebench.validation.running import ValidateOptions, case_names, validate


def conformance_tests(backend: str | Backend, level: str = "quick", seed: int = 0) -> Callable[..., None]:
    """`test_conformance = conformance_tests("name")` makes a test of each case of the backend's kernels.

    The verdicts are those of `validate`. The cases run in pytest's process, so `--pdb` and coverage work.
    """
    parse(ValidateOptions, {"level": level, "seed": seed})
    supplied = selection.find_backend(backend).kernels
    cases = [
        pytest.param(kernel, case, id=case)
        for kernel, names in case_names(level).items()
        if kernel in supplied
        for case in names
    ]

    @pytest.mark.parametrize(("kernel", "case"), cases or [pytest.param(None, None, id="any case")])
    def test_conformance(kernel: str | None, case: str | None) -> None:
        report = validate(backend, level=level, kernel=kernel, case=case, seed=seed, isolate=False)
        if case is None:
            pytest.fail("the backend has no kernel, so nothing was checked", pytrace=False)
        (findings,) = report.checks.values()
        (check,) = findings
        if check.status == Status.UNSUPPORTED:
            pytest.skip(check.detail)
        if check.status != Status.PASS:
            pytest.fail(f"{check.status}: {check}", pytrace=False)

    return test_conformance
