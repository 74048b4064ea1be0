"""What Hu, Singh and Scalettar report of the other models, as checks. Each applies where they found it."""

import math
from collections.abc import Iterator

import numpy as np

from latticebench.checks import Check, Status
from latticebench.data.blocks import Block
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import with_error
from latticebench_tasks.pca import tables
from latticebench_tasks.pca.decomposition import Components

OVERLAP = 0.9  # The share of a component's squared weight that makes it a pattern.
BULK = 10  # The component that stands for the noise. Later ones fall towards zero.
LEAST_SIDE = 12  # Below it, chance alone looks like order, and a jump is rounded off.


def verdict(name: str, passed: bool, detail: str, p_value: float | None = None) -> Check:
    return Check(name, Status.PASS if passed else Status.FAIL, detail, p_value)


def spans(name: str, found: Components, patterns: Floats) -> Check:
    """Whether the leading components are these orthogonal patterns. It fails if they clearly are others."""
    count, (_, samples), sites = len(patterns), found.projections.shape, len(found.mean)
    unit = patterns / np.linalg.norm(patterns, axis=1, keepdims=True)
    overlap = float(((found.weights[:count] @ unit.T) ** 2).sum(axis=1).min())
    detail = f"{overlap:.1%} of the squared weight is in that pattern"
    # The Marchenko-Pastur edge: how far noise alone can lift a variance above the rest.
    edge = (1 + math.sqrt(sites / samples)) ** 2 * found.variances[:BULK][-1]
    if overlap < OVERLAP and (samples < 2 * BULK or found.variances[0] < 2 * edge):
        return Check(name, Status.INCONCLUSIVE, f"no component stands out: {detail}. Sample colder, or more")
    return verdict(name, overlap >= OVERLAP, detail)


def equal_pair(name: str, blocks: list[Block], found: Components, alarm: float) -> Check:
    """Chance can split two equal variances in two ways, so the split has two degrees of freedom."""
    centred = found.projections[:2] - (found.weights[:2] @ found.mean)[:, None]
    splits, means = (
        np.split(centred[0] ** 2 - centred[1] ** 2, np.cumsum([b.samples for b in blocks])[:-1]),
        [],
    )
    for block, values in zip(blocks, splits, strict=True):
        table = block.split.table(values)
        means.append(block.split.mean(table, block.split.memory(table).window))
    shares = np.array([block.samples for block in blocks]) / centred.shape[1]
    values, errors, _, freedoms = np.array(means).T
    gap, variances = shares @ values, (shares * errors) ** 2
    if not (variances.sum() > 0 and freedoms.min() > 0):
        return Check(name, Status.INCONCLUSIVE, "there are too few samples for an error")
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()  # Welch and Satterthwaite's.
    p_value = float((1 + gap**2 / variances.sum() / freedom) ** (-freedom / 2))
    ratio = with_error(1 - gap / found.variances[0], math.sqrt(variances.sum()) / found.variances[0])
    return verdict(name, p_value >= alarm, f"the second variance is {ratio} of the first", p_value)


def of_components(blocks: list[Block], found: Components, squared: bool, alarm: float) -> Iterator[Check]:
    """The findings that the components of one size show."""
    first, size = blocks[0], blocks[0].size
    where, diagonal = f"{size}x{size}", np.add.outer(np.arange(size), np.arange(size)).ravel()
    if len(found.variances) < 3:
        return
    if first.kind == "triangular" and first.coupling < 0 and size % 3 == 0:
        waves = np.array([part(2 * np.pi / 3 * diagonal) for part in (np.cos, np.sin)])
        yield spans(f"three-sublattice components, {where}", found, waves)
        yield equal_pair(f"two equal components, {where}", blocks, found, alarm)
    elif first.kind == "xy" and (first.coupling > 0 or (first.coupling < 0 and size % 2 == 0)):
        order = "uniform" if first.coupling > 0 else "staggered"
        yield spans(
            f"{order} cosine and sine, {where}",
            found,
            np.kron(np.eye(2), np.sign(first.coupling) ** diagonal),
        )
        yield equal_pair(f"two equal components, {where}", blocks, found, alarm)
    elif first.kind == "biquadratic" and (first.biquadratic or 0) >= 9.99 * abs(first.coupling) > 0:
        if squared and size % 2 == 0:
            yield spans(f"checkerboard, {where}", found, (-1.0) ** diagonal[None])
        elif not squared and size >= LEAST_SIDE and (first.temperature or 0) >= 1.999 * abs(first.coupling):
            most = max(row["p1"] for row in tables.averages(blocks, found, 1))
            detail = f"<|p1|> / L is at most {most:.3f}, where order on one sublattice gives 0.5"
            yield verdict(f"no order in the spins, {where}", most < 0.25, detail)
