"""Right kernels, over many seeds: p-values are what they claim to be, and slow kernels never fail."""

import re
from collections import defaultdict

import numpy as np
import pytest
from scipy.stats import binomtest, kstest

from latticebench.checks import FALSE_ALARM_RATE
from latticebench.conformance import Trial
from latticebench.plugins import selection
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from tests.wrong.catalogue import listed, modules, put_to_test

SEEDS = 200
ALARM = 0.05  # Large enough for this many seeds to measure.
NUMBA = registry().backends["numba"]
SUBJECTS = [
    *listed("RIGHT"),
    *(pytest.param(kernel, ("numba", None), id=f"{kernel}: numba") for kernel in NUMBA.kernels),
]


def leaves(check):
    parts = getattr(check, "parts", ())
    return [leaf for part in parts for leaf in leaves(part)] if parts else [check]


@pytest.mark.parametrize(("kernel", "right"), SUBJECTS)
def test_p_values_are_uniform_or_conservative(kernel, right, monkeypatch):
    module, implementation = modules()[kernel], right[1] or selection.implementation(NUMBA, kernel)
    if samples := getattr(module, "SAMPLES", None):
        monkeypatch.setitem(samples, "quick", samples["quick"] // 4)
    cases = resolve(registry().kernels[kernel].cases)("quick")
    series, alarms = defaultdict(list), defaultdict(int)
    for seed in range(SEEDS):
        for case in cases:
            checks = leaves(case.run(Trial(implementation, None, seed, 1, ALARM)))
            assert not [check for check in checks if check.status == "fail" and check.p_value is None]
            alarms[case.name] += any(check.status == "fail" for check in checks)
            for check in checks:
                if check.p_value is not None and check.status != "inconclusive":
                    series[case.name, check.name].append(check.p_value)
    continuous = re.compile(getattr(module, "CONTINUOUS", "(?!)"))
    # "greater" objects only to too many small p-values.
    tests = {
        name: kstest(values, "uniform", alternative="two-sided" if continuous.search(name[1]) else "greater")
        for name, values in series.items()
    }
    tests |= {name: binomtest(count, SEEDS, ALARM, "greater") for name, count in alarms.items()}
    pooled = np.array([p for values in series.values() for p in values])
    tails = ", ".join(f"{(pooled < level).sum()} below {level:g}" for level in (1e-2, 1e-3, 1e-4, 1e-5))
    print(f"\n{kernel}, {right[0]}: {len(pooled)} p-values in {len(series)} series; {tails}")
    limit = FALSE_ALARM_RATE / len(tests)
    assert {name: test.pvalue for name, test in tests.items() if test.pvalue < limit} == {}


@pytest.mark.parametrize(("kernel", "slow"), [*listed("SLOW"), *listed("SLUGGISH")])
def test_a_slow_kernel_never_fails(kernel, slow):
    assert {put_to_test(kernel, slow[1], seed=seed).status for seed in range(10)} <= {"pass", "inconclusive"}
