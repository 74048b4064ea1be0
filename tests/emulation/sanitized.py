"""The conformance suite, to be run under the sanitizers: python -m tests.emulation.sanitized [OLD NEW]"""

import sys

import numpy as np

from latticebench.conformance import Trial, judge
from latticebench.ising import cases
from latticebench.matrix.cases import cases as matrix_cases
from latticebench.phi4 import cases as field_cases
from latticebench_cupy import launches
from latticebench_numpy.fields import SAMPLER as FIELD_REFERENCE
from latticebench_numpy.sampler import SAMPLER as REFERENCE
from tests.emulation.cupy import device
from tests.emulation.loading import emulated_backend


def report(case, kernel, reference=REFERENCE):
    check = judge(case, lambda: Trial(kernel, reference, 0, 1, 1e-5))
    print(check.status, check.name, check.detail, flush=True)


cases.SAMPLES["quick"] = 512
device.multiprocessors = 2
backend = emulated_backend(sys.argv[1:])
for case in cases.cases("quick"):
    report(case, backend.sampler.SAMPLER)
report(*matrix_cases("quick"), backend.matrix.ALGEBRA)
field_cases.SAMPLES["quick"] = 256
for case in field_cases.cases("quick"):
    report(case, backend.fields.SAMPLER, FIELD_REFERENCE)

launches.WORDS_IN_A_LAUNCH_TIME, device.multiprocessors = 0, 16
backend.sampler.label_type = lambda layout: np.dtype(np.uint64)
report(cases.cases("brief")[0], backend.sampler.SAMPLER)
