"""The conformance cases of the `discrete-sample` kernel (docs/models.md)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, first_fault, gravest
from latticebench.errors import ContractError
from latticebench.evidence.seeding import CHAINS as SEEDED
from latticebench.evidence.seeding import check_seeding
from latticebench.plugins.guards import checked, unchanged
from latticebench.spins.contract import Records
from latticebench.spins.exact import check_mean, check_sample
from latticebench.spins.model import Model
from latticebench.spins.plans import Moves, discrete_plan
from latticebench.spins.sampling import Sampling
from latticebench.spins.starts import discrete_start

SAMPLES = {"quick": 2**13, "full": 2**18}
MOST_CHAINS = 128
LOCAL_STEPS = 4  # Between samples, where a step is a single sweep.
MANY_CHANGES = 100  # If the spins that change at all do so this often, one that never does is stuck.
SHAPES = [
    Model("triangular", 5, 4, 1.5, -1),
    Model("triangular", 19, 18, 3.6, 1),
    Model("blume-capel", 3, 5, 0.55, 1, 1.95),
    Model("blume-capel", 6, 4, 0.5, -1, 1.98),
    Model("biquadratic", 7, 9, 0.2, -0.1, biquadratic=1),
]
LARGER = [Model("blume-capel", 65, 48, 1, 1, 1.7)]
EXACT = {
    "metropolis": [Model("triangular", 4, 5, 2, -1), Model("biquadratic", 3, 4, 1, -0.5, biquadratic=0.4)],
    "hybrid": [
        Model("triangular", 3, 4, 3.6, 1),
        Model("blume-capel", 3, 3, 1.2, -1, 0.5),
        Model("blume-capel", 3, 3, 0.6, 1, 1.95),
    ],
    "tempering": [Model("triangular", 3, 3, 0.6, -1), Model("biquadratic", 3, 3, 0.07, 0.1, biquadratic=1)],
}


def trajectory(kernel: Any, model: Model, seed: int, threads: int) -> Iterator[Records]:
    """Every move on three rungs, a step at a time and then two, across the step numbered 2^32."""
    moves = Moves("tempering", 2, True, model.description.jumps)
    plan = discrete_plan(
        model, model.key(seed), moves, [model.temperature * (1 + n / model.rows) for n in range(3)]
    )
    chains = kernel.open(discrete_start(model, model.key(seed), 37, 3), threads)
    yield chains.record(plan, 2**32 - 2, 1, 4)
    yield chains.record(plan, 2**32 + 2, 2, 2)


def identical(models: list[Model], trial: Trial) -> Check:
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")

    def faults() -> Iterator[str]:
        for model in models:
            found, expected = (
                Records(
                    *map(np.hstack, zip(*trajectory(kernel, model, trial.seed, trial.threads), strict=True))
                )
                for kernel in (trial.kernel, trial.reference)
            )
            for record, chain, site in np.argwhere((found.spins != expected.spins).swapaxes(0, 1))[:1]:
                place = divmod(int(site), model.columns)
                yield f"{model}: record {record} differs at site {place} of chain {chain}"
            if not np.array_equal(found.sums, expected.sums):
                yield f"{model}: the sums differ"

    return first_fault(faults(), f"the same bits on {len(models)} lattices")


def own_randomness(
    trial: Trial, one: Any, plan_for: Callable[[int], Any], last: Callable[[Any], Any]
) -> Check:
    """`last` takes what `record` returned to the state that `open` takes."""

    def begin(start: Any, number: int) -> Callable[[int], Any]:
        chains, plan, done = (
            trial.kernel.open(start.copy(), trial.threads),
            plan_for(trial.seed + number),
            [0],
        )

        def advance(steps: int) -> Any:
            done.append(done[-1] + steps)
            return last(chains.record(plan, done[-2], steps, 1)).copy()

        return advance

    def travelled(before: Any, after: Any) -> Any:
        return (np.abs(np.abs(before) - np.abs(after)) > 1e-3).mean(axis=(1, 2)) > 0.25

    return check_seeding(begin, one, travelled, (4, 32, 256))


def spins_of(records: Any, chains: int, count: int, model: Model) -> Any:
    if not isinstance(records, Records):
        raise ContractError(f"record returned {type(records).__name__}, not Records")
    return checked(records.spins, "record, for spins,", (chains, count, model.sites), np.int8)


def seeding(trial: Trial) -> Check:
    model = Model("blume-capel", 10, 10, 10, 1)

    def plan_for(seed: int) -> Any:
        return discrete_plan(model, model.key(seed), Moves("metropolis", 4), [model.temperature])

    return own_randomness(
        trial,
        np.ones((1, model.sites), np.int8),
        plan_for,
        lambda records: spins_of(records, SEEDED, 1, model),
    )


def every_site_moves(model: Model, record: Callable[[int, int, int], Any]) -> Check:
    """`record(step, thin, count)` gives [chain, record, site] of chains that go on from call to call."""
    step, count, changes = 0, 64, np.zeros(model.sites, np.int64)
    for thin in 1, 8:
        changes += (np.abs(np.diff(record(step, thin, count), axis=1)) > 1e-3).sum(axis=(0, 1))
        step += thin * count
        if changes.all():
            return Check("", Status.PASS, f"every spin of {model} changes")
    usual, place = changes.sum() / max(1, np.count_nonzero(changes)), int(changes.argmin())
    detail = (
        f"{model}: the spin at site {divmod(place, model.columns)} never changed in {step} steps, "
        f"and others did about {usual:.0f} times"
    )
    return Check("", Status.FAIL if usual > MANY_CHANGES else Status.INCONCLUSIVE, detail)


def large_lattice(trial: Trial) -> Check:
    model, chains = Model("blume-capel", 33, 35, 10, 1), 4
    plan = discrete_plan(model, key := model.key(trial.seed), Moves("metropolis"), [model.temperature])
    opened = trial.kernel.open(discrete_start(model, key, chains, 1), trial.threads)
    return every_site_moves(
        model,
        lambda step, thin, count: spins_of(opened.record(plan, step, thin, count), chains, count, model),
    )


def measurements(trial: Trial) -> Check:
    def faults() -> Iterator[str]:
        for model in SHAPES:
            plan = discrete_plan(
                model, key := model.key(trial.seed), Moves("metropolis"), [model.temperature]
            )
            start = discrete_start(model, key, 5, 1)
            records = trial.kernel.open(given := start.copy(), trial.threads).record(plan, 0, 1, 3)
            spins, sums = spins_of(records, 5, 3, model), records.sums
            if not np.isin(spins, plan.allowed).all():
                yield f"{model}: a spin is not one of {model.description.spins}"
            if not np.array_equal(sums, model.sums(spins.reshape(5, 3, model.rows, model.columns))):
                yield f"{model}: the sums are not those of the spins"
            unchanged(given, start, "start")

    return first_fault(faults(), "the sums are those of the spins")


def sampling(trial: Trial, samples: int, algorithm: str) -> Sampling:
    """Each chain is burnt in for as long as it is sampled. The checks tell if that is too short."""
    chains, thin = min(samples // 16, MOST_CHAINS), LOCAL_STEPS if algorithm == "metropolis" else 1
    return Sampling(
        trial.kernel, samples, trial.seed, trial.threads, algorithm, chains, thin, thin * samples // chains
    )


def enumerated(level: str, algorithm: str, trial: Trial) -> Check:
    checks, alarm = [], trial.alarm / (2 * len(EXACT[algorithm]))
    for model in EXACT[algorithm]:
        sample = sampling(trial, SAMPLES[level], algorithm).run(model)
        checks += (own := check_sample(sample, alarm))
        if algorithm == "metropolis" and own[0].status == Status.PASS:  # The sign changes quickly there.
            checks.append(
                check_mean("signed magnetization", sample, sample.series["magnetization"], 0, alarm)
            )
    return gravest(checks)


def cases(level: str) -> list[Case]:
    listed = [Case("discrete: identical to numpy", partial(identical, SHAPES + LARGER * (level == "full")))]
    if level != "brief":
        listed.append(Case("discrete: measurements", measurements))
        listed.append(Case("discrete: seeds and chains", seeding))
        listed.append(Case("discrete: every site moves", large_lattice))
        listed += [Case(f"discrete: enumeration, {name}", partial(enumerated, level, name)) for name in EXACT]
    return listed
