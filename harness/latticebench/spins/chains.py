"""What the chains of the two spin kernels have in common. Each runs one point at a time."""

from typing import Any

from latticebench.sampling import stream
from latticebench.sampling.chains import Chains, Records, Steps
from latticebench.sampling.model import LatticeModel
from latticebench.spins.moves import Moves
from latticebench.statistics.autocorrelation import MANY_CHAINS

VALUES_PER_CALL = 2**22
UPDATES_PER_CALL = 2**28
TUNING_UPDATES = 2**30  # Of one chain.
LEAST_SITES = 64  # A sweep of fewer sites costs no less.
LANES = 16  # A thread takes at least this many chains.


def working_memory(model: LatticeModel, chains: int, threads: int, bytes_a_spin: int) -> int:
    tables = model.sites * (200 + 100 * min(threads, 1 + chains // LANES))
    return model.sites * (chains + LANES) * bytes_a_spin + tables + 24 * VALUES_PER_CALL


class SpinChains(Chains[Records]):
    def __init__(self, model: LatticeModel, key: stream.Key, step: Moves, count: int, rungs: int) -> None:
        super().__init__([model], count)
        self.key, self.step, self.rungs = key, step, rungs
        self.cost = step.cost * rungs * max(model.sites, LEAST_SITES)
        """The site updates in one step of one chain."""

    def method(self, point: int) -> dict[str, Any]:
        return {"algorithm": self.step.algorithm, "rungs": self.rungs}

    def moves(self, point: int) -> int:
        return self.step.count * self.rungs

    def affordable_steps(self, point: int) -> int:
        return min(TUNING_UPDATES // self.cost, 2**20)

    def thinning(self, point: int, wanted: int, limit: int) -> int:
        """Past a small share of the tuning limit, correlated samples are the lesser evil."""
        return super().thinning(point, min(wanted, max(limit // 256, MANY_CHAINS)), limit)

    def load(self, steps: Steps) -> float:
        return int(steps[0]) / max(1, UPDATES_PER_CALL // (self.count * self.cost))

    def records_per_call(self, keep: bool) -> int:
        return VALUES_PER_CALL // (self.count * self.models[0].sites)
