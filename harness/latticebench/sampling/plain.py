"""Samplers that are one function on plain arrays (docs/plugins.md)."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.errors import ContractError
from latticebench.plugins.watchdog import WATCHDOG
from latticebench.sampling import stream
from latticebench.sampling.model import LatticeModel


class PlainSampler:
    """Any sampling kernel, made from one function that knows nothing of tables, packing or the stream.

    `advance(configurations, model, algorithm, steps, seed)` returns the configurations, [chain, *shape],
    after that many steps. They are int8 for spins, and float64 for angles and fields, and may be updated in
    place. The seed is a fresh 32-bit integer for each call. The function raises `UnsupportedError` for a
    model that it does not cover.
    """

    def __init__(
        self,
        advance: Callable[[NDArray[Any], Any, str, int, int], Any],
        algorithms: Collection[str] = ("metropolis",),
    ) -> None:
        if isinstance(algorithms, str) or not algorithms:
            raise ContractError(f"algorithms must be a list of names, not {algorithms!r}")
        self.advance = advance
        self.algorithms = tuple(algorithms)

    def run(
        self, state: NDArray[Any], model: LatticeModel, algorithm: str, key: stream.Key, steps: range
    ) -> NDArray[Any]:
        """Take the steps with these numbers, and check what comes back."""
        seed = int(stream.words(key, stream.Purpose.PLAIN_SEED, steps.start, 0, 0)[0])
        returned = self.advance(state, model, algorithm, len(steps), seed)
        advanced = np.asarray(returned)
        WATCHDOG.wind()
        if advanced.shape != state.shape or advanced.dtype.kind not in "biuf":
            found = f"{type(returned).__name__} of shape {advanced.shape} and type {advanced.dtype}"
            raise ContractError(f"the sampler returned {found}, not {state.shape} of {state.dtype}")
        wrong = ~model.site.allows(advanced)
        if wrong.any():
            chain, *site = np.argwhere(wrong)[0].tolist()
            place = f"site {tuple(site)} of chain {chain}"
            raise ContractError(f"the sampler returned {advanced[wrong][0]} at {place}, not {model.site}")
        return advanced.astype(state.dtype)

    @property
    def only_algorithm(self) -> str:
        """The sampler's algorithm, for a kernel whose cases cannot try several."""
        if len(self.algorithms) > 1:
            raise ContractError(f"for this kernel, a plain sampler has one algorithm, not {self.algorithms}")
        return self.algorithms[0]


class PlainChains:
    """The chains of one point, in the hands of a plain sampler."""

    def __init__(self, sampler: PlainSampler, model: LatticeModel, start: NDArray[Any]) -> None:
        self.sampler, self.model = sampler, model
        self.state = start.astype(np.int8 if model.site.discrete else np.float64).reshape(-1, *model.shape)

    def trajectory(self, key: stream.Key, first: int, between: int, count: int) -> NDArray[Any]:
        """From the step numbered `first`, record after each `between` steps: [chain, record, site]."""
        records = []
        for start in range(first, first + count * between, between):
            steps = range(start, start + between)
            self.state = self.sampler.run(self.state, self.model, self.sampler.only_algorithm, key, steps)
            records.append(self.state.reshape(len(self.state), -1).copy())
        return np.stack(records, axis=1)
