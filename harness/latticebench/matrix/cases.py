"""The conformance cases of the `spin-matrix` kernel. Each compares with arithmetic on unpacked spins."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from latticebench.checks import Check
from latticebench.conformance import Case, Trial, first_fault
from latticebench.plugins.guards import checked, unchanged

# Samples and sites on both sides of every size of word, vector and tile.
SHAPES = {"brief": [(67, 75)], "quick": [(1, 9), (13, 25), (32, 64), (33, 529), (515, 100), (70_001, 17)]}
SHAPES["full"] = [*SHAPES["quick"], (4099, 1600), (40, 4096)]


def products(level: str, trial: Trial) -> Check:
    def faults() -> Iterator[str]:
        generator = np.random.default_rng(trial.seed)
        for samples, sites in SHAPES[level]:
            up = generator.random((samples, sites)) < generator.random(sites)
            spins, packed = 2.0 * up - 1, np.packbits(up, axis=1)
            vectors, weights = generator.normal(size=(3, sites)), generator.normal(size=samples)
            originals: list[Any] = [packed, vectors, weights]
            inputs = [array.copy() for array in originals]
            matrix = trial.kernel.open(inputs[0], sites, trial.threads)
            # A sum of n doubles is off by at most n eps times the sum of their sizes, in any order.
            for name, found, dtype, expected, terms in [
                ("gram", matrix.gram(), np.int32, spins.T @ spins, np.zeros(1)),
                ("project", matrix.project(inputs[1]), np.float64, vectors @ spins.T, vectors),
                ("combine", matrix.combine(inputs[2]), np.float64, weights @ spins, weights),
            ]:
                bound = 4 * terms.shape[-1] * np.finfo(float).eps * np.abs(terms).sum(axis=-1).max()
                wrong = ~(np.abs(checked(found, name, expected.shape, dtype) - expected) <= bound)
                if wrong.any():
                    yield (
                        f"on {samples} samples of {sites} sites, {name}{np.argwhere(wrong)[0].tolist()} is "
                        f"{found[wrong][0]:.17g}, not {expected[wrong][0]:.17g}"
                    )
            for name, given, original in zip(
                ("packed", "vectors", "weights"), inputs, originals, strict=True
            ):
                unchanged(given, original, name)

    return first_fault(faults(), f"exact on {len(SHAPES[level])} shapes")


def cases(level: str) -> list[Case]:
    return [Case("spin matrix: Gram matrix and products", partial(products, level))]
