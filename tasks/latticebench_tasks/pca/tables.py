"""From the components of each size to the tables and arrays of the result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latticebench.checks import Check, Status
from latticebench.data.blocks import Block
from latticebench.results.ensemble import shape_facts
from latticebench.sampling.catalogue import DEFAULT_MODEL, find_model
from latticebench.sampling.lattice import Shape
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.pca.decomposition import Components

SUBSPACE = slice(1, 5)
MEAN_COSINE = 4 / (3 * math.pi)  # Of the angle between a fixed and a random direction in four dimensions.
AVERAGED = 10

Curves = dict[str, tuple[str, str]]
"""For some columns of the table `projections`, the title and the label of a panel."""


@dataclass(frozen=True)
class Decomposed:
    """The blocks of one size, and the components of their values or of the squares of those."""

    blocks: list[Block]
    components: Components
    squared: bool

    @property
    def shape(self) -> Shape:
        return self.blocks[0].shape

    @property
    def parameters(self) -> list[str]:
        return list((self.blocks[0].definition or find_model(DEFAULT_MODEL)).parameter_fields())

    def values(self, parameter: str) -> Floats:
        """Return a parameter's value in each block, which is NaN where it is unknown."""
        return np.array([block.parameters.get(parameter, math.nan) for block in self.blocks])

    def by_block(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut values[..., sample] into those of each block."""
        return np.split(values, np.cumsum([block.samples for block in self.blocks])[:-1], axis=-1)


def spectrum(decomposed: Decomposed, count: int) -> pd.DataFrame:
    variances = decomposed.components.variances[:count]
    return pd.DataFrame(
        {
            "size": decomposed.shape[0],
            "component": 1 + np.arange(len(variances)),
            "explained_variance": variances,
            "explained_variance_ratio": variances / decomposed.components.total_variance,
        }
    )


def averages(decomposed: Decomposed, count: int, paired: bool) -> Iterator[dict[str, Any]]:
    """Yield each block's row of the table `projections`, with the mean of |p| / L for leading components."""
    names = decomposed.parameters
    for block, projections in zip(
        decomposed.blocks, decomposed.by_block(decomposed.components.projections), strict=True
    ):
        own = projections / math.sqrt(block.sites)
        series = {f"p{n + 1}": np.abs(own[n]) for n in range(min(count, len(own), AVERAGED))}
        if len(own) >= SUBSPACE.stop:
            # Components 2 to 5 are degenerate. This is |p2| averaged over every direction among them.
            series["p2_subspace"] = MEAN_COSINE * np.linalg.norm(own[SUBSPACE], axis=0)
        if paired and len(own) > 1:
            series["p_pair"] = np.hypot(own[0], own[1])
        row: dict[str, Any] = {"model": block.definition.name} if block.definition else {}
        row |= shape_facts(block.shape) | {name: block.parameters.get(name, math.nan) for name in names}
        row["samples"] = block.samples
        for name, values in series.items():
            table = block.split.table(values)
            mean = block.split.mean(table, block.split.memory(table).window)
            row |= {name: mean.value, f"{name}_err": mean.error}
        yield row


def arrays(decomposed: Decomposed, count: int, weight_shape: Shape, parameters: list[str]) -> dict[str, Any]:
    """Return one size's part of components.npz, with the samples in the order in which they were given."""
    found, blocks = decomposed.components, decomposed.blocks
    given_order = np.argsort(np.concatenate([block.positions for block in blocks]), kind="stable")
    named = {
        "mean": found.mean.reshape(weight_shape),
        "weights": found.weights[:count].reshape(-1, *weight_shape),
        "projections": found.projections[:count].T[given_order],
    }
    for name in parameters:
        named[name] = decomposed.values(name).repeat([block.samples for block in blocks])[given_order]
    return {f"{name}_{blocks[0].size}": array for name, array in named.items()}


def found_notes(checks: list[Check]) -> list[str]:
    """Tell the user of each finding that the data bear out."""
    return [f"Found: {check.name}: {check.detail}." for check in checks if check.status == Status.PASS]
