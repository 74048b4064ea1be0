"""The conformance cases of the `xy-sample` kernel (docs/models.md)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, first_fault, gravest
from latticebench.evidence.seeding import CHAINS
from latticebench.plugins.guards import checked, unchanged
from latticebench.spins.contract import Reals, XYPlan, XYSampler
from latticebench.spins.discrete_cases import every_site_moves, own_randomness, sampling
from latticebench.spins.enumeration import xy_energy
from latticebench.spins.exact import check_mean, check_sample
from latticebench.spins.model import Model
from latticebench.spins.plans import Moves, xy_plan
from latticebench.spins.starts import xy_start

SAMPLES = {"quick": 2**14, "full": 2**19}
SHAPES = [Model("xy", 3, 3, 0.7, 1), Model("xy", 4, 7, 1.2, -1), Model("xy", 18, 17, 0.9, 1)]
EXACT = [Model("xy", 4, 3, 1.1, 1), Model("xy", 3, 3, 0.8, -1)]
MARGIN = 1e-3
TOLERANCE = 1e-3  # A reflection about a weak field magnifies rounding.


def one_step(sampler: XYSampler, plan: XYPlan, start: Reals, threads: int, scale: float = 1.0) -> Reals:
    """With the coupling times `scale`, which shifts every threshold and changes no proposal."""
    spins = sampler.open(start, threads).record(
        plan._replace(strength=plan.strength * scale), 2**32 + 5, 1, 1
    )
    return checked(spins, "record", (len(start), 1, *start.shape[1:]), np.float32)[:, 0]


def same_move(trial: Trial) -> Check:
    """Rounding can flip a close decision, so chains that make one within MARGIN are left out."""
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")

    def faults() -> Iterator[str]:
        for model in SHAPES:
            start = xy_start(model, key := model.key(trial.seed), 37)
            start = one_step(trial.reference, xy_plan(model, key[::-1], Moves("hybrid", 8, True)), start, 1)
            for moves in Moves("sweep"), Moves("cluster move", 0, True):
                plan = xy_plan(model, key, moves)
                low, expected, high = (
                    one_step(trial.reference, plan, start, 1, 1 + n * MARGIN) for n in (-1, 0, 1)
                )
                clear = (low == high).all(axis=(1, 2))[:, None, None]
                wrong = ~np.isclose(
                    one_step(trial.kernel, plan, start, trial.threads), expected, atol=TOLERANCE
                )
                for chain, _, site in np.argwhere(wrong & clear)[:1]:
                    place = divmod(int(site), model.columns)
                    yield f"one {moves.algorithm} of {model} differs at site {place} of chain {chain}"

    return first_fault(faults(), f"the same moves on {len(SHAPES)} lattices")


def unit_vectors(trial: Trial) -> Check:
    def faults() -> Iterator[str]:
        model = SHAPES[1]
        start, plan = (
            xy_start(model, key := model.key(trial.seed), 5),
            xy_plan(model, key, Moves("hybrid", 200, True)),
        )
        spins = one_step(trial.kernel, plan, given := start.copy(), trial.threads)
        if not np.allclose(np.hypot(spins[:, 0], spins[:, 1]), 1, rtol=0, atol=1e-5):
            yield "the spins do not keep a length of 1"
        unchanged(given, start, "start")

    return first_fault(faults(), "the spins keep a length of 1")


def seeding(trial: Trial) -> Check:
    model = SHAPES[1]
    return own_randomness(
        trial,
        xy_start(model, model.key(trial.seed), 5)[-1],
        lambda seed: xy_plan(model, model.key(seed), Moves("metropolis", 4)),
        lambda records: checked(records, "record", (CHAINS, 1, 2, model.sites), np.float32)[:, 0],
    )


def large_lattice(trial: Trial) -> Check:
    model, chains = Model("xy", 33, 35, 10, 1), 4
    plan = xy_plan(model, key := model.key(trial.seed), Moves("metropolis"))
    opened = trial.kernel.open(xy_start(model, key, chains), trial.threads)

    def cosines(step: int, thin: int, count: int) -> Reals:
        spins = opened.record(plan, step, thin, count)
        return checked(spins, "record", (chains, count, 2, model.sites), np.float32)[:, :, 0]

    return every_site_moves(model, cosines)


def exact(level: str, algorithm: str, trial: Trial) -> Check:
    checks, alarm = [], trial.alarm / (2 * len(EXACT))
    for model in EXACT:
        sample = sampling(trial, SAMPLES[level], algorithm).run(model)
        checks += (own := check_sample(sample, alarm))
        if own[0].status == Status.PASS:
            energy = -model.coupling * xy_energy(model.rows, model.coupling / model.temperature)
            checks.append(check_mean("energy", sample, sample.series["energy"], energy, alarm))
    return gravest(checks)


def cases(level: str) -> list[Case]:
    listed = [Case("xy: one move as numpy's", same_move)]
    if level != "brief":
        listed.append(Case("xy: lengths", unit_vectors))
        listed.append(Case("xy: seeds and chains", seeding))
        listed.append(Case("xy: every site moves", large_lattice))
        listed += [
            Case(f"xy: exact energy, {name}", partial(exact, level, name))
            for name in ("metropolis", "hybrid")
        ]
    return listed
