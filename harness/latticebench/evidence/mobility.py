"""Whether a sampler moves every site of a lattice."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.checks import Check, Status
from latticebench.sampling.model import LatticeModel

RECORDS = 64
MANY_CHANGES = 100  # If the sites that change at all do so this often, one that never does is stuck.


def check_mobility(model: LatticeModel, record: Callable[[int, int], NDArray[Any]]) -> Check:
    """`record(thin, count)` gives values[chain, record, site] of chains that go on from call to call."""
    steps, changes = 0, np.zeros(model.sites, np.int64)
    for thin in 1, 8:
        changes += (np.abs(np.diff(record(thin, RECORDS), axis=1)) > 1e-3).sum(axis=(0, 1))
        steps += thin * RECORDS
        if changes.all():
            return Check("", Status.PASS, f"every spin of {model} changes")
    usual = changes.sum() / max(1, np.count_nonzero(changes))
    place = divmod(int(changes.argmin()), model.columns)
    detail = (
        f"{model}: the spin at site {place} never changed in {steps} steps, "
        f"and others did about {usual:.0f} times"
    )
    return Check("", Status.FAIL if usual > MANY_CHANGES else Status.INCONCLUSIVE, detail)
