"""One size: train on some of its samples, encode them all, and average at each temperature."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from latticebench.checks import Check, Status
from latticebench.data.blocks import Block
from latticebench.experiment import Context
from latticebench.matrix import MATRIX
from latticebench.sampling import stream
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.autoencoder.network import Network, Spins, train

SITES_AT_ONCE = 2**25
TRACKS = 0.95
ORDERED = 0.1  # The least <m^2> at which the magnetisation clearly explains more than any other pattern.


@dataclass(frozen=True)
class Study:
    blocks: list[Block]
    network: Network
    losses: list[float]
    converged: bool
    latent: Floats
    """[unit, sample], block by block."""
    order: Floats
    """The amplitude of the first unit's pattern in each reconstruction."""
    magnetization: Floats
    """Staggered, for an antiferromagnet. It plays no part in the training."""


def training_rows(blocks: list[Block], count: int, generator: np.random.Generator) -> Any:
    total = sum(block.samples for block in blocks)
    chosen, rows, first = np.sort(generator.choice(total, min(count, total), replace=False)), [], 0
    for chunk in (chunk for block in blocks for chunk in block.chunks(SITES_AT_ONCE)):
        rows.append(chunk[chosen[slice(*np.searchsorted(chosen, [first, first + len(chunk)]))] - first])
        first += len(chunk)
    return np.concatenate(rows)


def study(blocks: list[Block], latent: int, samples: int, epochs: int, context: Context) -> Study:
    size = blocks[0].size

    def opened(rows: Any) -> Spins:
        return Spins(context.kernels[MATRIX].open(rows, size**2, context.threads), len(rows), size**2)

    generator = np.random.default_rng(stream.derive_key(context.seed, "autoencoder", size))
    context.progress.begin(f"Training on {size}x{size}", epochs)
    spins = opened(training_rows(blocks, samples, generator))
    network, losses, converged = train(
        Network.random(size**2, latent, generator), spins, epochs, context.progress.advance
    )
    network = network.aligned(spins)
    (pattern,) = spins.combine(network.encode(spins)[:1])

    context.progress.begin(f"Encoding {size}x{size}", sum(block.samples for block in blocks))
    signs = (-1.0 if blocks[0].coupling < 0 else 1.0) ** np.indices((size, size)).sum(axis=0)
    pieces = []
    for rows in (rows for block in blocks for rows in block.chunks(SITES_AT_ONCE)):
        spins = opened(rows)
        pieces.append(np.vstack([network.encode(spins), spins.project(signs.reshape(1, -1) / size)]))
        context.progress.advance(len(rows))
    encoded = np.hstack(pieces)
    order = network.order(encoded[:-1], pattern / np.linalg.norm(pattern))
    return Study(blocks, network, losses, converged, encoded[:-1], order, encoded[-1])


def averages(found: Study) -> Iterator[dict[str, Any]]:
    first = 0
    for block in found.blocks:
        own, split = slice(first, first := first + block.samples), block.split
        temperature, order = block.temperature or math.nan, np.abs(found.order[own])
        series = {f"z{n + 1}": np.abs(values[own]) for n, values in enumerate(found.latent)} | {
            "order": order,
            "abs_magnetization": np.abs(found.magnetization[own]),
            "susceptibility": block.size**2 * (order - order.mean()) ** 2 / temperature,
        }
        row = {"size": block.size, "temperature": temperature, "samples": block.samples}
        window = split.memory(split.table(order)).window
        for name, values in series.items():
            row[name], row[f"{name}_err"], *_ = split.mean(split.table(values), window)
        yield row


def correlation(found: Study) -> float:
    """About zero, which is the mean of both over the data and their mirror images."""
    z, m = found.latent[0], found.magnetization
    return float(abs(z @ m) / (np.linalg.norm(z) * np.linalg.norm(m) + 1e-300))


def check_tracking(found: Study) -> Check:
    size, value = found.blocks[0].size, correlation(found)
    name, detail = (
        f"the latent variable tracks the magnetisation, {size}x{size}",
        f"|correlation| = {value:.4f}",
    )
    if value > TRACKS:
        return Check(name, Status.PASS, detail)
    if np.mean(found.magnetization**2) < ORDERED or (found.blocks[0].coupling < 0 and size % 2):
        return Check(
            name, Status.INCONCLUSIVE, f"{detail}, but the data have too little order for it to stand out"
        )
    return Check(name, Status.FAIL, detail)
