"""Independent draws from the Boltzmann distribution itself, with no burn-in to get wrong."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from latticebench.ising.model import SquareIsing

WIDEST_STRIP = 9


@lru_cache(maxsize=32)
def draw(model: SquareIsing, count: int, seed: int) -> NDArray[np.int8]:
    """Draw read-only spins[count, rows, columns]."""
    entropy = [seed, count, *model.key(seed)]
    if min(model.rows, model.columns) <= WIDEST_STRIP:
        spins = by_transfer_matrix(model, count, np.random.default_rng(entropy))
    else:
        spins = from_the_past(model, count, entropy)
    spins.flags.writeable = False
    return spins


def by_transfer_matrix(model: SquareIsing, count: int, generator: np.random.Generator) -> NDArray[np.int8]:
    """Draw the first line from its marginal, and each later one given the one before it and the first."""
    width, length = sorted([model.rows, model.columns])
    lines = 2 * (np.arange(2**width)[:, None] >> np.arange(width) & 1) - 1
    bonds = lines @ lines.T + (lines * np.roll(lines, 1, axis=1)).sum(axis=1)
    transfer = np.exp(model.reduced_coupling * bonds)
    powers = [transfer]
    for _ in range(length - 1):
        powers.append(powers[-1] @ transfer / powers[-1].max())

    def choose(weights: NDArray[np.float64]) -> NDArray[np.int64]:
        totals = weights.cumsum(axis=-1)
        return (totals < generator.random((count, 1)) * totals[..., -1:]).sum(axis=-1)

    chosen = [choose(powers.pop().diagonal())]
    while powers:
        chosen.append(choose(transfer[chosen[-1]] * powers.pop().T[chosen[0]]))
    spins = lines[np.transpose(chosen)].astype(np.int8)
    return spins if model.rows == length else spins.transpose(0, 2, 1)


def from_the_past(model: SquareIsing, count: int, entropy: list[int]) -> NDArray[np.int8]:
    """Draw an even ferromagnet by coupling from the past.

    This is the method of J. Propp and D. Wilson, Random Struct. Algorithms 9, 223 (1996).
    Heat-bath sweeps keep the order of two lattices. So once the all-down and the all-up lattice, started
    far enough in the past, have met by the present, every other start would have ended there too.
    """
    if model.coupling < 0 or model.rows % 2 or model.columns % 2:
        raise ValueError(f"no exact draws of {model}")
    chances = (1 + np.tanh(model.reduced_coupling * np.arange(-4, 5, 2))).astype(np.float32) / 2
    shape, horizon = (model.rows, model.columns, count), 64
    black = (np.indices(shape)[:2].sum(axis=0) % 2).astype(np.uint8)
    while True:
        up = np.zeros((2, *shape), np.uint8)
        up[1] = 1
        for ago in range(horizon, 0, -1):
            uniform = np.random.default_rng([*entropy, ago]).random(shape, np.float32)
            needed = sum((uniform >= chance).view(np.uint8) for chance in chances)  # Up neighbours.
            for active in black, 1 - black:
                around = sum(np.roll(up, shift, axis) for shift in (1, -1) for axis in (1, 2))
                up ^= (up ^ (around >= needed)) & active
        if np.array_equal(*up):
            return 2 * np.moveaxis(up[0], 2, 0).astype(np.int8) - 1
        horizon *= 2
