"""Study one size: train on some of its samples, encode them all, and average at each temperature."""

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
from latticebench_tasks.autoencoder.network import Network, ScaledSpins, train

SITES_AT_ONCE = 2**25
LEAST_CORRELATION = 0.95
ORDERED = 0.1  # The least <m^2> at which the magnetisation clearly explains more than any other pattern.


@dataclass(frozen=True)
class Study:
    """A trained network, and what it makes of every sample of one size."""

    blocks: list[Block]
    network: Network
    losses: list[float]
    converged: bool
    latent: Floats
    """The latent variables as [unit, sample], with the samples block by block."""
    order: Floats
    """The amplitude of the first unit's pattern in each reconstruction."""
    magnetization: Floats
    """Each sample's magnetisation, staggered for an antiferromagnet. It plays no part in the training."""


def training_rows(blocks: list[Block], count: int, generator: np.random.Generator) -> Any:
    """Choose `count` packed samples at random from all the blocks, reading them a chunk at a time."""
    total = sum(block.samples for block in blocks)
    chosen = np.sort(generator.choice(total, min(count, total), replace=False))
    rows = []
    first = 0
    for block in blocks:
        for chunk in block.chunks(SITES_AT_ONCE):
            start, stop = np.searchsorted(chosen, [first, first + len(chunk)])
            rows.append(chunk[chosen[start:stop] - first])
            first += len(chunk)
    return np.concatenate(rows)


def study_size(blocks: list[Block], latent: int, samples: int, epochs: int, context: Context) -> Study:
    """Train a network on some samples of these blocks, which are of one size, and encode them all."""
    size = blocks[0].size

    def open_spins(rows: Any) -> ScaledSpins:
        return ScaledSpins(context.kernels[MATRIX].open(rows, size**2, context.threads), len(rows), size**2)

    generator = np.random.default_rng(stream.derive_key(context.seed, "autoencoder", size))
    context.progress.begin(f"Training on {size}x{size}", epochs)
    spins = open_spins(training_rows(blocks, samples, generator))
    network, losses, converged = train(
        Network.random(size**2, latent, generator), spins, epochs, context.progress.advance
    )
    network = network.aligned(spins)
    (pattern,) = spins.combine(network.encode(spins)[:1])

    context.progress.begin(f"Encoding {size}x{size}", sum(block.samples for block in blocks))
    signs = (-1.0 if blocks[0].parameters["coupling"] < 0 else 1.0) ** np.indices((size, size)).sum(axis=0)
    latent_chunks, magnetization_chunks = [], []
    for block in blocks:
        for rows in block.chunks(SITES_AT_ONCE):
            spins = open_spins(rows)
            latent_chunks.append(network.encode(spins))
            magnetization_chunks.append(spins.project(signs.reshape(1, -1) / size)[0])
            context.progress.advance(len(rows))
    encoded = np.hstack(latent_chunks)
    order = network.order(encoded, pattern / np.linalg.norm(pattern))
    return Study(blocks, network, losses, converged, encoded, order, np.concatenate(magnetization_chunks))


def averages(found: Study) -> Iterator[dict[str, Any]]:
    """Yield a row of the table `latent` for each block."""
    first = 0
    for block in found.blocks:
        own = slice(first, first + block.samples)
        first += block.samples
        split = block.split
        temperature = block.parameters.get("temperature", math.nan)
        order = np.abs(found.order[own])
        series = {f"z{n + 1}": np.abs(values[own]) for n, values in enumerate(found.latent)} | {
            "order": order,
            "abs_magnetization": np.abs(found.magnetization[own]),
            "susceptibility": block.size**2 * (order - order.mean()) ** 2 / temperature,
        }
        row = {"size": block.size, "temperature": temperature, "samples": block.samples}
        window = split.memory(split.table(order)).window
        for name, values in series.items():
            mean = split.mean(split.table(values), window)
            row |= {name: mean.value, f"{name}_err": mean.error}
        yield row


def correlation(found: Study) -> float:
    """Return the size of the correlation of the first latent variable with the magnetisation.

    It is taken about zero, which is the mean of both over the data and their mirror images.
    """
    z, m = found.latent[0], found.magnetization
    return float(abs(z @ m) / (np.linalg.norm(z) * np.linalg.norm(m) + 1e-300))


def check_tracking(found: Study) -> Check:
    """Check that the network has learned the magnetisation, if the data are ordered enough to show it."""
    size = found.blocks[0].size
    value = correlation(found)
    name = f"the latent variable tracks the magnetisation, {size}x{size}"
    detail = f"|correlation| = {value:.4f}"
    if value > LEAST_CORRELATION:
        return Check(name, Status.PASS, detail)
    frustrated = found.blocks[0].parameters["coupling"] < 0 and size % 2 == 1
    if frustrated or np.mean(found.magnetization**2) < ORDERED:
        return Check(
            name, Status.INCONCLUSIVE, f"{detail}, but the data have too little order for it to stand out"
        )
    return Check(name, Status.FAIL, detail)


def per_sample(found: Study) -> dict[str, Any]:
    """Return each sample's latent variables, magnetisation and temperature, in the order of the data."""
    blocks = found.blocks
    temperatures = [block.parameters.get("temperature", math.nan) for block in blocks]
    arrays = {
        "latent": found.latent.T,
        "magnetization": found.magnetization,
        "temperature": np.repeat(temperatures, [block.samples for block in blocks]),
    }
    given_order = np.argsort(np.concatenate([block.positions for block in blocks]))
    return {name: values[given_order] for name, values in arrays.items()}
