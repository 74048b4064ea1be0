"""The conformance cases of the `ising-sample` kernel (docs/validation.md)."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from latticebench import bits
from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, first_fault, gravest
from latticebench.errors import ContractError
from latticebench.ising.contract import ALGORITHMS, Batch, Point, Records, Sampler, Update
from latticebench.ising.driver import Driver
from latticebench.ising.exact import check_sample
from latticebench.ising.layout import Layout
from latticebench.ising.model import CRITICAL_TEMPERATURE, Ising, count_unlike
from latticebench.ising.sampling import Sampling
from latticebench.ising.start import random_start

# Rows, columns and chains that between them reach every seam, uneven strips, and spare lanes.
SHAPES = {
    "brief": [(5, 7, 33), (66, 258, 1)],
    "brief hybrid": [(44, 45, 32)],  # On a GPU: many warps to a block, each going down several rows.
    "quick": [
        (3, 3, 33),
        (4, 4, 64),
        (5, 8, 1),
        (16, 16, 3),
        (21, 35, 5),
        (44, 45, 32),
        (9, 80, 40),
        (131, 70, 1),
        (256, 258, 1),
    ],
}
SHAPES["full"] = [*SHAPES["quick"], (64, 64, 96), (127, 129, 24), (300, 300, 9), (1000, 1025, 1)]
SAMPLES = {"quick": 2**14, "full": 2**19}

SMALL = [
    Ising(3, 3, CRITICAL_TEMPERATURE),
    Ising(3, 3, CRITICAL_TEMPERATURE, -1),
    Ising(4, 4, 1.5),
    Ising(4, 4, CRITICAL_TEMPERATURE, -1),
    Ising(4, 4, 1000),
    Ising(3, 4, 2.0, -1),
    Ising(5, 5, CRITICAL_TEMPERATURE, -1),
]
LARGER = [Ising(10, 9, 2.6), Ising(8, 8, 1.0, 0.4)]


def trajectory(
    sampler: Sampler, batch: Batch, threads: int, done: int = 0, count: int = 2, start_seed: int | None = None
) -> Records:
    """Short records from a random start. Point p is thinned by p + 1, and there are two calls."""
    keys = [point.key if start_seed is None else point.model.key(start_seed) for point in batch.points]
    start = np.stack([random_start(batch.layout, key) for key in keys])
    driver = Driver(sampler, batch, given := start.copy(), threads)
    driver.done += done
    thin = 1 + np.arange(len(batch.points))
    blocks = [*driver.record(thin, 1, True), *driver.record(thin, count - 1, True)]
    if not np.array_equal(start, given):
        raise ContractError("the kernel changed the start array that it was given")
    return Records(*(np.concatenate(arrays, axis=2) for arrays in zip(*blocks, strict=True)))


def mixed_batch(shape: tuple[int, int, int], seed: int, *algorithms: str) -> Batch:
    """A ferromagnet and an antiferromagnet, or one point for each of several algorithms."""
    models = [Ising(*shape[:2], 2.3 + 0.1 * p, (-1) ** p) for p in range(max(2, len(algorithms)))]
    updates = [Update.named(algorithms[p % len(algorithms)]) for p in range(len(models))]
    points = tuple(
        Point(model, model.key(seed), update) for model, update in zip(models, updates, strict=True)
    )
    return Batch(Layout.choose(*shape), points)


def measurements(trial: Trial) -> Check:
    def faults() -> Iterator[str]:
        for rows, columns, chains in SHAPES["quick"][:7]:
            batch = mixed_batch((rows, columns, chains), trial.seed, *trial.kernel.algorithms)
            records = trajectory(trial.kernel, batch, trial.threads)
            spins = bits.unpack(records.configurations, rows, columns)
            if not np.array_equal(records.unlike, count_unlike(spins)):
                yield f"on {rows}x{columns}, the unlike bonds are not those of the configurations"
            if not np.array_equal(records.up, (spins > 0).sum(axis=(-2, -1))):
                yield f"on {rows}x{columns}, the up spins are not those of the configurations"

    return first_fault(faults(), "the counts are those of the configurations")


def seeding(trial: Trial) -> Check:
    def run(algorithm: str, seed: int, threads: int) -> NDArray[np.uint8]:
        batch = mixed_batch((16, 16, 64), seed, algorithm)
        return trajectory(trial.kernel, batch, threads, count=4, start_seed=trial.seed).configurations

    def faults() -> Iterator[str]:
        for algorithm in trial.kernel.algorithms:
            first, other = run(algorithm, trial.seed, 1), run(algorithm, trial.seed + 1, 1)
            if np.array_equal(first, other):
                yield f"{algorithm} gives the same configurations for two seeds"
            if not np.array_equal(first, run(algorithm, trial.seed, 1)):
                yield f"{algorithm} gives other configurations when a seed is repeated"
            # Chains with one start stay equal only if they share their random numbers.
            batch = mixed_batch((16, 16, 64), trial.seed, algorithm)
            same = batch.layout.pack(np.broadcast_to(bits.unpack(first[0, 0, 0], 16, 16), (64, 16, 16)))
            driver = Driver(trial.kernel, batch, np.stack([same, same]), trial.threads)
            *_, last = driver.record(np.array([64, 64]), 1, True)
            if len(np.unique(last.configurations[0, :, 0], axis=0)) < 64:
                yield f"{algorithm} keeps some chains identical: they share random numbers"

    return first_fault(faults(), "a seed repeats, two seeds differ, and chains part")


def difference(batch: Batch, found: Records, expected: Records) -> Iterator[str]:
    layout = batch.layout
    for name in reversed(Records._fields):
        ours, theirs = getattr(found, name), getattr(expected, name)
        if not np.array_equal(ours, theirs):
            record, p, chain, *byte = np.argwhere(np.moveaxis(ours != theirs, 2, 0))[0]
            point = batch.points[p]
            place = (
                f"{point.update.algorithm}, {point.model}, chain {chain}, after step {(record + 1) * (p + 1)}"
            )
            if byte:
                changed = np.unpackbits(ours[p, chain, record] ^ theirs[p, chain, record])
                row, column = divmod(int(changed.argmax()), layout.columns)
                yield f"{place}: the first spin that differs is at row {row}, column {column}"
            else:
                yield f"{place}: {name} is {ours[p, chain, record]}, not {theirs[p, chain, record]}"


def identical(level: str, algorithms: tuple[str, ...], trial: Trial) -> Check:
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")

    def faults() -> Iterator[str]:
        for number, shape in enumerate(SHAPES[level]):
            batch = mixed_batch(shape, trial.seed, *algorithms)
            done = number % 2 * (2**32 - 1)  # Every other shape carries into the counter's high word.
            expected = trajectory(trial.reference, batch, 1, done)
            for threads in {1, trial.threads}:
                yield from difference(batch, trajectory(trial.kernel, batch, threads, done), expected)

    return first_fault(faults(), f"the same bits on {len(SHAPES[level])} lattices")


def agrees(models: list[Ising], sampling: Sampling, alarm: float) -> Check:
    checks = [check for sample in sampling.run(models) for check in check_sample(sample, alarm / len(models))]
    return gravest(checks)


def exact(models: list[Ising], samples: int, algorithm: str, trial: Trial) -> Check:
    sampling = Sampling(trial.kernel, samples, trial.seed, trial.threads, algorithm, 256, tuning_limit=2**13)
    return agrees(models, sampling, trial.alarm)


def zero_field_start(layout: Layout, point: Point) -> NDArray[np.uint32]:
    """Stripes one site wide, in which every flip is free."""
    stripes = 2 * (np.arange(layout.columns, dtype=np.int8) % 2) - 1
    return layout.pack(np.broadcast_to(stripes, (layout.chains, layout.rows, layout.columns)))


def escapes(algorithm: str, trial: Trial) -> Check:
    sampling = Sampling(
        trial.kernel, 256, trial.seed, trial.threads, algorithm, 256, 1, 500, start=zero_field_start
    )
    return agrees([Ising(4, 4, 1.5)], sampling, trial.alarm)


def if_supported(algorithm: str, run: Callable[[Trial], Check], trial: Trial) -> Check:
    if algorithm not in trial.kernel.algorithms:
        return Check("", Status.UNSUPPORTED, f"it has no {algorithm} algorithm")
    return run(trial)


def cases(level: str) -> list[Case]:
    if level == "brief":
        return [
            Case("identical to the reference", partial(identical, level, ALGORITHMS)),
            Case(
                "identical to the reference in a large block", partial(identical, "brief hybrid", ("hybrid",))
            ),
        ]
    listed = [Case("ising: measurements", measurements), Case("ising: seeds and chains", seeding)]
    for algorithm in ALGORITHMS:
        runs = {
            "identical to numpy": partial(identical, level, (algorithm,)),
            "enumeration": partial(exact, SMALL, SAMPLES[level], algorithm),
            "Kaufman's solution": partial(exact, LARGER, SAMPLES[level], algorithm),
        }
        if algorithm == "metropolis":
            runs["no trapped states"] = partial(escapes, algorithm)
        listed += [
            Case(f"ising {algorithm}: {name}", partial(if_supported, algorithm, run))
            for name, run in runs.items()
        ]
    return listed
