"""The conformance cases of the `discrete-sample` kernel (docs/validation.md)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, first_fault
from latticebench.evidence.mobility import check_mobility
from latticebench.evidence.points import accepted, check_exact_answers, offered
from latticebench.evidence.seeding import check_seeding
from latticebench.plugins.guards import unchanged
from latticebench.sampling.spin_model import SpinModel
from latticebench.spins import DISCRETE_SAMPLE
from latticebench.spins.contract import Records, Spins
from latticebench.spins.discrete_chains import DiscreteSpinChains, open_spins
from latticebench.spins.moves import Moves
from latticebench.spins.plans import discrete_plan

SAMPLES = {"quick": 2**13, "full": 2**18}
LARGE_SHAPE = (65, 48)
HOT = 2.5  # Times the temperature at which a model is warm enough for any update to mix.


def open_at(trial: Trial, model: SpinModel, start: Spins, sweeps: int = 1, seed: int = 0) -> Any:
    key, step = model.key(trial.seed + seed), Moves("metropolis", sweeps)
    return DiscreteSpinChains(trial.kernel, model, key, step, [model.temperature], start, trial.threads)


def record(chains: DiscreteSpinChains, thin: int, count: int) -> Spins:
    return np.hstack([records.spins for records in chains.record(thin, count)])


def hot_point(trial: Trial, *shapes: tuple[int, int]) -> SpinModel:
    """Return a hot point that the backend takes: of the model with the most spins, on the first shape."""
    models = dict.fromkeys(type(point) for point in offered(DISCRETE_SAMPLE, "identical"))
    points = accepted(trial, [model.warm_point(shape) for shape in shapes for model in models])
    point = max(points, key=lambda point: len(point.site.values))
    return point.replace(temperature=HOT * point.temperature)


def trajectory(kernel: Any, model: SpinModel, seed: int, threads: int) -> Records:
    """Make every move on three rungs, a step at a time and then two, across the step numbered 2^32."""
    key, step = model.key(seed), Moves("tempering", 2, clusters=True, jumps=model.jump_signs() is not None)
    ladder = [model.temperature * (1 + rung / model.rows) for rung in range(3)]
    chains = DiscreteSpinChains(kernel, model, key, step, ladder, model.start(key, 37), threads)
    chains.steps[0] = 2**32 - 2
    blocks = [*chains.record(1, 4), *chains.record(2, 2)]
    return Records(np.hstack([block.spins for block in blocks]), np.hstack([block.sums for block in blocks]))


def identical(level: str, trial: Trial) -> Check:
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")
    models = offered(DISCRETE_SAMPLE, "identical")
    if level == "full":
        models += [model.replace(shape=LARGE_SHAPE) for model in {type(m): m for m in models}.values()]

    def faults() -> Iterator[str]:
        for model in models:
            found = trajectory(trial.kernel, model, trial.seed, trial.threads)
            expected = trajectory(trial.reference, model, trial.seed, trial.threads)
            if not np.array_equal(found.spins, expected.spins):
                number, chain, site = np.argwhere((found.spins != expected.spins).swapaxes(0, 1))[0].tolist()
                place = divmod(site, model.columns)
                yield f"{model}: record {number} differs at site {place} of chain {chain}"
            if not np.array_equal(found.sums, expected.sums):
                yield f"{model}: the sums differ"

    return first_fault(faults(), f"the same bits on {len(models)} lattices")


def measurements(trial: Trial) -> Check:
    def faults() -> Iterator[str]:
        for model in accepted(trial, offered(DISCRETE_SAMPLE, "identical")):
            key = model.key(trial.seed)
            plan = discrete_plan(model, key, Moves("metropolis"), [model.temperature])
            start = model.start(key, 5)[:, None]
            given = start.copy()
            spins, sums = open_spins(trial.kernel, model, given, trial.threads).record(plan, 0, 1, 3)
            if not model.site.allows(spins).all():
                yield f"{model}: a spin is not one of {model.site}"
            if not np.array_equal(sums, model.sums(spins.reshape(5, 3, *model.shape))):
                yield f"{model}: the sums are not those of the spins"
            unchanged(given, start, "start")

    return first_fault(faults(), "the sums are those of the spins")


def seeding(trial: Trial) -> Check:
    model = hot_point(trial, (10, 10))

    def begin(start: Spins, seed: int) -> Callable[[int], Spins]:
        chains = open_at(trial, model, start, sweeps=4, seed=seed)
        return lambda steps: record(chains, steps, 1)[:, 0]

    return check_seeding(begin, np.full(model.sites, model.site.values[-1], np.int8), (4, 32, 256))


def mobility(trial: Trial) -> Check:
    model = hot_point(trial, (33, 35), (34, 34))
    return check_mobility(
        model, partial(record, open_at(trial, model, model.start(model.key(trial.seed), 4)))
    )


def cases(level: str) -> list[Case]:
    listed = [Case("discrete: identical to numpy", partial(identical, level))]
    if level == "brief":
        return listed
    listed += [
        Case("discrete: measurements", measurements),
        Case("discrete: seeds and chains", seeding),
        Case("discrete: every site moves", mobility),
    ]
    for algorithm in SpinModel.algorithms:
        run = partial(check_exact_answers, DISCRETE_SAMPLE, algorithm, SAMPLES[level])
        listed.append(Case(f"discrete: enumeration, {algorithm}", run))
    return listed
