"""The conformance cases of the `spin-matrix` kernel. Each compares with arithmetic on unpacked spins."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.checks import Check
from latticebench.conformance import Case, Trial, first_fault
from latticebench.plugins.guards import checked, unchanged

# Samples and sites on both sides of every size of word, vector and tile.
SHAPES = {"brief": [(67, 75)], "quick": [(1, 9), (13, 25), (32, 64), (33, 529), (515, 100), (70_001, 17)]}
SHAPES["full"] = [*SHAPES["quick"], (4099, 1600), (40, 4096)]


def rounding(terms: NDArray[np.float64]) -> float:
    """Bound the error in a sum of n terms. In any order it is under n eps times the sum of their sizes."""
    return 4 * terms.shape[-1] * np.finfo(float).eps * np.abs(terms).sum(axis=-1).max()


def faults_of_shape(samples: int, sites: int, generator: np.random.Generator, trial: Trial) -> Iterator[str]:
    """Describe each wrong product of one random matrix."""
    up = generator.random((samples, sites)) < generator.random(sites)
    spins = 2.0 * up - 1
    vectors = generator.normal(size=(3, sites))
    weights = generator.normal(size=samples)
    originals: dict[str, Any] = {"packed": np.packbits(up, axis=1), "vectors": vectors, "weights": weights}
    given = {name: array.copy() for name, array in originals.items()}
    matrix = trial.kernel.open(given["packed"], sites, trial.threads)
    for name, found, dtype, expected, bound in [
        ("gram", matrix.gram(), np.int32, spins.T @ spins, 0.0),
        ("project", matrix.project(given["vectors"]), np.float64, vectors @ spins.T, rounding(vectors)),
        ("combine", matrix.combine(given["weights"]), np.float64, weights @ spins, rounding(weights)),
    ]:
        wrong = ~(np.abs(checked(found, name, expected.shape, dtype) - expected) <= bound)
        if wrong.any():
            yield (
                f"on {samples} samples of {sites} sites, {name}{np.argwhere(wrong)[0].tolist()} is "
                f"{found[wrong][0]:.17g}, not {expected[wrong][0]:.17g}"
            )
    for name, original in originals.items():
        unchanged(given[name], original, name)


def products(level: str, trial: Trial) -> Check:
    """Check the Gram matrix and both products, on every shape of this level."""
    generator = np.random.default_rng(trial.seed)
    faults = (fault for shape in SHAPES[level] for fault in faults_of_shape(*shape, generator, trial))
    return first_fault(faults, f"exact on {len(SHAPES[level])} shapes")


def cases(level: str) -> list[Case]:
    return [Case("spin matrix: Gram matrix and products", partial(products, level))]
