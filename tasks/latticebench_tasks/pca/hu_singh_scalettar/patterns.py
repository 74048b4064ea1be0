"""The patterns that the leading components of three models show. Each is checked where the paper found it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.checks import Check, Status
from latticebench.sampling.lattice import spelled
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import with_error
from latticebench_tasks.pca.tables import Decomposed, averages

OVERLAP = 0.9  # The share of a component's squared weight that makes it a pattern.
BULK = 10  # The component that stands for the noise. Later ones fall towards zero.
LEAST_SIDE = 12  # Below it, chance alone looks like order, and a jump is rounded off.


def verdict(name: str, passed: bool, detail: str, p_value: float | None = None) -> Check:
    return Check(name, Status.PASS if passed else Status.FAIL, detail, p_value)


def diagonals(decomposed: Decomposed) -> Floats:
    """Return each site's row plus its column."""
    return np.indices(decomposed.shape).sum(axis=0).ravel()


def spans(name: str, decomposed: Decomposed, patterns: NDArray[Any]) -> Check:
    """Check that the leading components are these orthogonal patterns. It fails if they are others."""
    found, name = decomposed.components, f"{name}, {spelled(decomposed.shape)}"
    samples, sites = found.projections.shape[1], len(found.mean)
    unit = patterns / np.linalg.norm(patterns, axis=1, keepdims=True)
    overlap = float(((found.weights[: len(patterns)] @ unit.T) ** 2).sum(axis=1).min())
    detail = f"{overlap:.1%} of the squared weight is in that pattern"
    # The Marchenko-Pastur edge: how far noise alone can lift a variance above the rest.
    edge = (1 + math.sqrt(sites / samples)) ** 2 * found.variances[:BULK][-1]
    if overlap < OVERLAP and (samples < 2 * BULK or found.variances[0] < 2 * edge):
        return Check(name, Status.INCONCLUSIVE, f"no component stands out: {detail}. Sample colder, or more")
    return verdict(name, overlap >= OVERLAP, detail)


def equal_pair(decomposed: Decomposed, alarm: float) -> Check:
    """Check that the first two variances are equal. Chance has two ways to split them."""
    found, blocks = decomposed.components, decomposed.blocks
    name = f"two equal components, {spelled(decomposed.shape)}"
    centred = found.projections[:2] - (found.weights[:2] @ found.mean)[:, None]
    means = []
    for block, values in zip(blocks, decomposed.by_block(centred[0] ** 2 - centred[1] ** 2), strict=True):
        table = block.split.table(values)
        means.append(block.split.mean(table, block.split.memory(table).window))
    shares = np.array([block.samples for block in blocks]) / centred.shape[1]
    values, errors, _, freedoms = np.array(means).T
    gap = shares @ values
    variances = (shares * errors) ** 2
    if not (variances.sum() > 0 and freedoms.min() > 0):
        return Check(name, Status.INCONCLUSIVE, "there are too few samples for an error")
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()  # Welch and Satterthwaite's.
    p_value = float((1 + gap**2 / variances.sum() / freedom) ** (-freedom / 2))
    ratio = with_error(1 - gap / found.variances[0], math.sqrt(variances.sum()) / found.variances[0])
    return verdict(name, p_value >= alarm, f"the second variance is {ratio} of the first", p_value)


def three_sublattices(decomposed: Decomposed, alarm: float) -> Iterator[Check]:
    """The triangular antiferromagnet has two equal components, which are waves of period three."""
    if decomposed.values("coupling").max() < 0 and not any(side % 3 for side in decomposed.shape):
        waves = np.array([part(2 * np.pi / 3 * diagonals(decomposed)) for part in (np.cos, np.sin)])
        yield spans("three-sublattice components", decomposed, waves)
        yield equal_pair(decomposed, alarm)


def cosine_and_sine(decomposed: Decomposed, alarm: float) -> Iterator[Check]:
    """The XY model has two equal components, which are the two directions of its order."""
    couplings = decomposed.values("coupling")
    if couplings.min() > 0:
        order, sign = "uniform", 1.0
    elif couplings.max() < 0 and not any(side % 2 for side in decomposed.shape):
        order, sign = "staggered", -1.0
    else:
        return
    yield spans(f"{order} cosine and sine", decomposed, np.kron(np.eye(2), sign ** diagonals(decomposed)))
    yield equal_pair(decomposed, alarm)


def hidden_checkerboard(decomposed: Decomposed, alarm: float) -> Iterator[Check]:
    """Where K is ten times |J|, the biquadratic model's spins show no order, and their squares do."""
    strengths = np.abs(decomposed.values("coupling"))
    if not (strengths.all() and (decomposed.values("biquadratic") >= 9.99 * strengths).all()):
        return
    if decomposed.squared:
        if not any(side % 2 for side in decomposed.shape):
            yield spans("checkerboard", decomposed, (-1.0) ** diagonals(decomposed)[None])
    elif (
        min(decomposed.shape) >= LEAST_SIDE and (decomposed.values("temperature") >= 1.999 * strengths).all()
    ):
        most = max(row["p1"] for row in averages(decomposed, 1, paired=False))
        detail = f"<|p1|> / L is at most {most:.3f}, where order on one sublattice gives 0.5"
        yield verdict(f"no order in the spins, {spelled(decomposed.shape)}", most < 0.25, detail)
