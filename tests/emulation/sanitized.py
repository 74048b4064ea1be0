"""Cases for the sanitizers: python -m tests.emulation.sanitized KERNEL LEVEL [OLD NEW]"""

import sys

import numpy as np

from latticebench.conformance import Trial, judge
from latticebench.plugins import selection
from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench_cupy import ising_launches
from tests.emulation.cupy import device
from tests.emulation.loading import emulated_backend

name, level, *fault = sys.argv[1:]
backend = emulated_backend(fault)
cases = resolve(registry().kernels[name].cases)
reference = selection.implementation(registry().backends["numpy"], name)


def report(case):
    check = judge(case, lambda: Trial(backend.kernels[name], reference, 0, 1, 1e-5))
    print(check.status, check.name, check.detail, flush=True)


# An overrun needs no statistics to show itself.
getattr(sys.modules[cases.__module__], "SAMPLES", {})["quick"] = 256
device.multiprocessors = 2
for case in cases(level):
    report(case)

# The first case runs again, with many blocks to a group and with wide labels.
ising_launches.WORDS_IN_A_LAUNCH_TIME = 0
device.multiprocessors = 16
backend.ising.label_type = lambda layout: np.dtype(np.uint64)
report(cases("brief")[0])
