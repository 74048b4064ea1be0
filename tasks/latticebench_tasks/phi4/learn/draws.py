"""Sample the model being learned, and average its terms dS/dtheta along each chain."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from latticebench.phi4.chains import FieldChains
from latticebench.phi4.contract import Reals
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.phi4.learn.terms import Terms

BURN_IN_STAGES = 4
REVERSALS = 16  # How often in one draw each chain may reverse its whole field, to reach the other well.


class Draw(NamedTuple):
    means: Floats
    """Each chain's mean of the terms, as [chain, coupling]."""
    kept: Reals
    """The last few fields, as [chain, record, site]."""


def records(chains: FieldChains, thin: int, count: int) -> Iterator[Reals]:
    """Burn in briefly, and then yield `count` records of each chain, in blocks of [chain, record, site]."""
    stage_length = thin * max(1, min(count // 16, 4))
    for _ in range(BURN_IN_STAGES):
        fields = next(chains.record(stage_length, 1))
        chains.reverse(fields[:, -1])
    for part in np.array_split(range(count), min(count, REVERSALS)):
        for fields in chains.record(thin, len(part)):
            yield fields
        chains.reverse(fields[:, -1])


def draw(chains: FieldChains, terms: Terms, thin: int, samples: int, kept: int) -> Draw:
    """Average the terms over at least `samples` fields in all, and keep at least `kept` of those fields."""
    count = math.ceil(samples / chains.count)
    keep = math.ceil(kept / chains.count)
    total = np.zeros((chains.count, terms.index.size))
    last_blocks = []
    done = 0
    for fields in records(chains, thin, count):
        total += terms.sums(fields)
        done += fields.shape[1]
        if done > count - keep:
            last_blocks.append(fields)
    return Draw(total / count, np.concatenate(last_blocks, axis=1)[:, -keep:])
