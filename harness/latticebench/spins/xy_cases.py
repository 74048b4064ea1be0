"""The conformance cases of the `xy-sample` kernel (docs/validation.md)."""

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
from latticebench.sampling import stream
from latticebench.spins import XY_SAMPLE
from latticebench.spins.contract import Reals
from latticebench.spins.moves import Moves
from latticebench.spins.planar import PlanarModel
from latticebench.spins.xy_chains import PlanarChains

SAMPLES = {"quick": 2**14, "full": 2**19}
MARGIN = 1e-3
TOLERANCE = 1e-3  # A reflection about a weak field magnifies rounding.


def first_point(trial: Trial) -> PlanarModel:
    return accepted(trial, offered(XY_SAMPLE, "identical"))[0]


def start_of(model: PlanarModel, seed: int, chains: int) -> Reals:
    return model.site.components(model.start(model.key(seed), chains))


def one_step(
    kernel: Any,
    model: PlanarModel,
    key: stream.Key,
    step: Moves,
    start: Reals,
    threads: int,
    scale: float = 1,
) -> Reals:
    """Take one step with the coupling times `scale`, which shifts every threshold and changes no proposal."""
    chains = PlanarChains(kernel, model, key, step, start, threads)
    chains.plan = chains.plan._replace(strength=chains.plan.strength * scale)
    chains.steps[0] = 2**32 + 5
    return next(chains.record(1, 1))[:, 0]


def same_move(trial: Trial) -> Check:
    """Rounding can flip a close decision, so chains that make one within MARGIN are left out."""
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")
    models = offered(XY_SAMPLE, "identical")

    def faults() -> Iterator[str]:
        for model in models:
            key, start = model.key(trial.seed), start_of(model, trial.seed, 37)
            start = one_step(trial.reference, model, key[::-1], Moves("hybrid", 8, clusters=True), start, 1)
            for step in Moves("sweep"), Moves("cluster move", 0, clusters=True):
                low, expected, high = (
                    one_step(trial.reference, model, key, step, start, 1, scale)
                    for scale in (1 - MARGIN, 1, 1 + MARGIN)
                )
                clear = (low == high).all(axis=(1, 2), keepdims=True)
                found = one_step(trial.kernel, model, key, step, start, trial.threads)
                wrong = clear & ~np.isclose(found, expected, atol=TOLERANCE)
                if wrong.any():
                    chain, _, site = np.argwhere(wrong)[0].tolist()
                    place = divmod(site, model.columns)
                    yield f"one {step.algorithm} of {model} differs at site {place} of chain {chain}"

    return first_fault(faults(), f"the same moves on {len(models)} lattices")


def unit_vectors(trial: Trial) -> Check:
    model = first_point(trial)
    start = start_of(model, trial.seed, 5)
    given, step = start.copy(), Moves("hybrid", 200, clusters=True)
    spins = one_step(trial.kernel, model, model.key(trial.seed), step, given, trial.threads)
    if not np.allclose(np.hypot(spins[:, 0], spins[:, 1]), 1, rtol=0, atol=1e-5):
        return Check("", Status.FAIL, "the spins do not keep a length of 1")
    unchanged(given, start, "start")
    return Check("", Status.PASS, "the spins keep a length of 1")


def seeding(trial: Trial) -> Check:
    model = first_point(trial)

    def begin(start: Reals, seed: int) -> Callable[[int], Reals]:
        key, step = model.key(trial.seed + seed), Moves("metropolis", 4)
        chains = PlanarChains(trial.kernel, model, key, step, start.copy(), trial.threads)
        return lambda steps: next(chains.record(steps, 1))[:, 0].copy()

    return check_seeding(begin, start_of(model, trial.seed, 5)[-1], (4, 32, 256))


def mobility(trial: Trial) -> Check:
    hot = first_point(trial).replace(temperature=10, coupling=1)
    model = accepted(trial, [hot.replace(shape=(33, 35)), hot.replace(shape=(34, 34))])[0]
    start = start_of(model, trial.seed, 4)
    chains = PlanarChains(
        trial.kernel, model, model.key(trial.seed), Moves("metropolis"), start, trial.threads
    )

    def cosines(thin: int, count: int) -> Reals:
        return np.hstack(list(chains.record(thin, count)))[:, :, 0]

    return check_mobility(model, cosines)


def cases(level: str) -> list[Case]:
    listed = [Case("xy: one move as numpy's", same_move)]
    if level == "brief":
        return listed
    listed += [
        Case("xy: lengths", unit_vectors),
        Case("xy: seeds and chains", seeding),
        Case("xy: every site moves", mobility),
    ]
    for algorithm in PlanarModel.algorithms:
        run = partial(check_exact_answers, XY_SAMPLE, algorithm, SAMPLES[level])
        listed.append(Case(f"xy: exact energy, {algorithm}", run))
    return listed
