"""Cases for the sanitizers: python -m tests.emulation.sanitized KERNEL LEVEL [OLD NEW]"""

import sys

import numpy as np

from latticebench.conformance import Trial, judge
from latticebench.plugins import selection
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench_cupy import launches
from tests.emulation.cupy import device
from tests.emulation.loading import emulated_backend

name, level, *fault = sys.argv[1:]
backend, cases = emulated_backend(fault), resolve(registry().kernels[name].cases)
reference = selection.implementation(registry().backends["numpy"], name)


def report(case):
    check = judge(case, lambda: Trial(backend.kernels[name], reference, 0, 1, 1e-5))
    print(check.status, check.name, check.detail, flush=True)


# An overrun needs no statistics to show itself.
getattr(sys.modules[cases.__module__], "SAMPLES", {})["quick"] = 256
device.multiprocessors = 2
for case in cases(level):
    report(case)

launches.WORDS_IN_A_LAUNCH_TIME, device.multiprocessors = 0, 16
backend.sampler.label_type = lambda layout: np.dtype(np.uint64)
report(cases("brief")[0])
