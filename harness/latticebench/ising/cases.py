"""The conformance cases of the `ising-sample` kernel (docs/validation.md)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, combined, first_fault
from latticebench.errors import UnsupportedError
from latticebench.evidence.seeding import check_seeding
from latticebench.ising import invariance
from latticebench.ising.chains import IsingChains
from latticebench.ising.contract import ALGORITHMS, Batch, Point, Records, Sampler, Update
from latticebench.ising.invariance import CHAINS, Effort, Subject, ising
from latticebench.ising.layout import Layout
from latticebench.ising.model import CRITICAL_TEMPERATURE, SquareIsing, count_unlike
from latticebench.ising.plain import as_sampler
from latticebench.ising.start import random_start
from latticebench.plugins.guards import unchanged
from latticebench.sampling import bits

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
SAMPLES = {"quick": 2**13, "full": 2**18}
"""For each small lattice. The other cases take multiples of it."""

SMALL = [
    ising(3, 3, CRITICAL_TEMPERATURE),
    ising(3, 3, CRITICAL_TEMPERATURE, -1),
    ising(4, 4, 1.5),
    ising(4, 4, CRITICAL_TEMPERATURE, -1),
    ising(4, 4, 1000),
    ising(3, 4, 2.0, -1),
    ising(5, 5, 2.6),
    ising(5, 5, CRITICAL_TEMPERATURE, -1),
]
THERMOMETER = ising(8, 8, 1.0, 0.4)  # Near the peak of the specific heat, where E tells most about T.
LARGER = [ising(10, 9, 2.6), ising(6, 70, 2.0), ising(16, 16, 3.0), ising(34, 34, 3.2)]
# Where Ferrenberg, Landau and Wong, Phys. Rev. Lett. 69, 3382 (1992), saw R250 lead Wolff's algorithm astray.
CRITICAL = ising(16, 16, CRITICAL_TEMPERATURE)


def trajectory(
    sampler: Sampler, batch: Batch, threads: int, done: int = 0, count: int = 2, start_seed: int | None = None
) -> Records:
    """Make short records from a random start. Point p is thinned by p + 1, and there are two calls."""
    keys = [point.key if start_seed is None else point.model.key(start_seed) for point in batch.points]
    start = np.stack([random_start(batch.layout, key) for key in keys])
    given = start.copy()
    chains = IsingChains(sampler, batch, given, threads)
    chains.steps += done
    thin = 1 + np.arange(len(batch.points))
    blocks = [*chains.record(thin, 1, keep=True), *chains.record(thin, count - 1, keep=True)]
    unchanged(given, start, "start")
    return Records(*(np.concatenate(arrays, axis=2) for arrays in zip(*blocks, strict=True)))


def mixed_batch(shape: tuple[int, int, int], seed: int, *algorithms: str) -> Batch:
    """Make a batch of a ferromagnet and an antiferromagnet, or of a point for each algorithm."""
    models = [ising(*shape[:2], 2.3 + 0.1 * p, (-1) ** p) for p in range(max(2, len(algorithms)))]
    updates = [Update.named(algorithms[p % len(algorithms)]) for p in range(len(models))]
    points = tuple(
        Point(model, model.key(seed), update) for model, update in zip(models, updates, strict=True)
    )
    return Batch(Layout.choose(*shape), points)


def measurements(trial: Trial) -> Check:
    def accepted(point: Point, chains: int) -> bool:
        return not Subject(trial, point.update.algorithm).declines(point.model, chains)

    def faults() -> Iterator[str]:
        taken = False
        for shape in SHAPES["quick"][:7]:
            whole = mixed_batch(shape, trial.seed, *trial.kernel.algorithms)
            points = tuple(point for point in whole.points if accepted(point, shape[2]))
            if points:
                taken = True
                batch = Batch(whole.layout, points)
                records = trajectory(trial.kernel, batch, trial.threads)
                spins = bits.unpack(records.configurations, *shape[:2])
                counted = records._replace(unlike=count_unlike(spins), up=(spins > 0).sum(axis=(-2, -1)))
                for fault in difference(batch, records, counted):
                    yield f"{fault} as in its configuration"
        if not taken:
            raise UnsupportedError("any of its lattices")

    return first_fault(faults(), "the counts are those of the configurations")


def seeding(trial: Trial) -> Check:
    model, hot = ising(16, 16, 2.3), ising(4, 4, 5.0)
    lengths = (4, 32, 256, 2048)
    generator, values = np.random.default_rng(trial.seed), np.array([-1, 1], np.int8)
    one = generator.choice(values, model.shape)
    small = generator.choice(values, (1024, *hot.shape))

    def check(subject: Subject) -> Check:
        found = check_seeding(partial(subject.begin, model), one, lengths)
        if (
            found.status == Status.INCONCLUSIVE
            and (subject.after(hot, small, lengths[-1], "idle") == small).all()
        ):
            detail = f"no spin of {len(small)} chains of {hot} has changed after {lengths[-1]} steps"
            found = Check("", Status.FAIL, detail)
        return replace(found, name=subject.algorithm)

    return combined([check(Subject(trial, algorithm)) for algorithm in trial.kernel.algorithms])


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


def exact(models: Sequence[SquareIsing], effort: Effort, subject: Subject) -> Check:
    taken = [model for model in models if not subject.declines(model, effort.chains)]
    if not taken:
        raise UnsupportedError(", ".join(map(str, models)))
    check = combined(list(invariance.checks(subject, taken, effort, subject.trial.alarm)))
    declined = [str(model) for model in models if model not in taken]
    if declined:
        return replace(check, detail=f"{check.detail}. It declined {', '.join(declined)}")
    return check


def if_supported(algorithm: str, run: Callable[[Subject], Check], trial: Trial) -> Check:
    if algorithm not in as_sampler(trial.kernel).algorithms:
        return Check("", Status.UNSUPPORTED, f"it has no {algorithm} algorithm")
    return run(Subject(trial, algorithm))


def cases(level: str) -> list[Case]:
    if level == "brief":
        return [
            Case("identical to the reference", partial(identical, level, ALGORITHMS)),
            Case(
                "identical to the reference in a large block", partial(identical, "brief hybrid", ("hybrid",))
            ),
        ]
    records = max(2, SAMPLES[level] // CHAINS)
    listed = [Case("ising: measurements", measurements), Case("ising: seeds and chains", seeding)]
    for algorithm in ALGORITHMS:
        runs: dict[str, Callable[[Subject], Check]] = {
            "identical to numpy": lambda s: identical(level, (s.algorithm,), s.trial),
            "enumeration": partial(exact, SMALL, Effort(CHAINS, records)),
            "Kaufman's solution": partial(exact, [THERMOMETER], Effort(2 * CHAINS, 6 * records)),
            "larger lattices": partial(exact, LARGER, Effort(40, records, spacing=2)),
        }
        if algorithm == "metropolis":
            runs["no trapped states"] = invariance.trapped_states
        if level == "full" and algorithm == "wolff":
            runs["long critical run"] = partial(exact, [CRITICAL], Effort(128, 4 * records, spacing=8))
        listed += [
            Case(f"ising {algorithm}: {name}", partial(if_supported, algorithm, run))
            for name, run in runs.items()
        ]
    return listed
