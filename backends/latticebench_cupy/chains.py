"""What the discrete, XY and phi^4 samplers share: each gives a chain one block for a whole call."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from latticebench_cupy.device import device_memory, kernel
from latticebench_cupy.source import MAX_THREADS, ceiling

SITES_A_THREAD = 8


class ResidentChains:
    """Chains [chain, ..., site] that stay on the device, as do their plan's tables until it changes."""

    extra_labels = 0
    """How many nodes a chain's cluster move has besides the sites."""

    def __init__(self, start: NDArray[Any]) -> None:
        self.chains, self.sites = start.shape[0], start.shape[-1]
        self.plan: object = None
        self.uploaded: list[Any] = []
        with device_memory():
            self.values = cupy.asarray(start, order="C")
            self.labels = cupy.empty((self.chains, self.sites + self.extra_labels), np.uint32)

    def tables(self, plan: object, *names: str) -> list[Any]:
        """Return the device's copies of the plan's order, colours and neighbours, and of these tables."""
        if plan is not self.plan:
            names = ("order", "colours", "neighbours", *names)
            self.uploaded = [cupy.asarray(getattr(plan, name), order="C") for name in names]
            self.plan = plan
        return self.uploaded

    def threads_wanted(self) -> int:
        return ceiling(self.sites, SITES_A_THREAD)

    def launch(self, name: str, *arguments: Any) -> None:
        """Run a kernel whose first argument is the chains."""
        threads = min(self.threads_wanted(), MAX_THREADS)
        kernel(name)((self.chains,), (threads,), (self.values, *arguments))
