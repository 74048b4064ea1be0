"""The conformance cases of the `phi4-sample` kernel (docs/validation.md)."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, first_fault, gravest
from latticebench.errors import ContractError
from latticebench.evidence.seeding import check_seeding
from latticebench.phi4.action import Action
from latticebench.phi4.contract import CENTRE, STEP, FieldSampler, Plan, Reals
from latticebench.phi4.identities import check_fields, residuals
from latticebench.phi4.sampling import FieldSampling
from latticebench.plugins.guards import checked, unchanged
from latticebench.sampling import stream

SAMPLES = {"quick": 2**13, "full": 2**18}
SHAPES = [(3, 3, False), (4, 6, True), (5, 4, True), (13, 11, False)]
MARGIN = 1e-3


def random_action(seed: int, rows: int, columns: int, diagonal: bool, quartic: bool = True) -> Action:
    """Inhomogeneous, with links of both signs and a linear term."""
    generator = np.random.default_rng([seed, rows, columns])
    links = generator.uniform(-0.6, 1, (2 + 2 * diagonal, rows, columns)) / (1 + diagonal)
    a, b, r = generator.uniform([0.3, 0.1, -0.4], [1.5, 0.5, 0.4], (rows, columns, 3)).transpose(2, 0, 1)
    return Action(links, a, b, r) if quartic else Action(links, a + 1.8, 0 * b, r)


def one_move(sampler: FieldSampler, plan: Plan, start: Reals, threads: int, scale: float = 1.0) -> Reals:
    """With the action times `scale`, which shifts every threshold and changes no proposal."""
    factors = np.full(5, scale, np.float32)
    factors[[STEP, CENTRE]] = 1, 1 / scale
    plan = plan._replace(weights=plan.weights * np.float32(scale), constants=plan.constants * factors)
    fields = sampler.open(start, threads).record(plan, 2**32 + 5, 1, 1)
    return checked(fields, "record", (len(start), 1, start.shape[1]), np.float32)[:, 0]


def same_move(trial: Trial) -> Check:
    """Rounding can flip a close decision, so chains that make one within MARGIN are left out."""
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")

    def faults() -> Iterator[str]:
        for rows, columns, diagonal in SHAPES:
            action, generator = (
                random_action(trial.seed, rows, columns, diagonal),
                np.random.default_rng(trial.seed),
            )
            start = generator.normal(size=(37, action.sites)).astype(np.float32)
            steps, centres = generator.uniform(0.1, 0.9, (2, action.sites))
            for move, counts in {"sweep": (1, 0), "cluster move": (0, 1), "step": (1, 1)}.items():
                plan = Plan.of(action, stream.derive_key(trial.seed), steps, centres, *counts)
                low, expected, high = (
                    one_move(trial.reference, plan, start, 1, 1 + n * MARGIN) for n in (-1, 0, 1)
                )
                clear = np.isclose(low, high, atol=1e-4).all(axis=1, keepdims=True)
                found = one_move(trial.kernel, plan, given := start.copy(), trial.threads)
                wrong = ~np.isclose(found, expected, atol=1e-4) & clear
                if wrong.any():
                    chain, site = np.argwhere(wrong)[0]
                    yield (
                        f"one {move} on {rows}x{columns}: site {divmod(int(site), columns)} of chain {chain} "
                        f"is {found[chain, site]:.6g}, not {expected[chain, site]:.6g}"
                    )
                unchanged(given, start, "start")

    return first_fault(faults(), f"the same moves on {len(SHAPES)} lattices")


def seeding(trial: Trial) -> Check:
    action, generator = random_action(trial.seed, 6, 5, True), np.random.default_rng(trial.seed)
    widths, centres = generator.uniform(0.1, 0.9, (2, action.sites))

    def begin(start: Reals, number: int) -> Callable[[int], Reals]:
        key, move = stream.derive_key(trial.seed, number), 0
        plan, original = (Plan.of(action, key, widths, centres, 2) for _ in range(2))
        chains = trial.kernel.open(given := start.copy(), trial.threads)

        def advance(steps: int) -> Reals:
            nonlocal move
            records, move = chains.record(plan, move, steps, 1), move + steps * (plan.sweeps + plan.clusters)
            fields = checked(records, "record", (len(start), 1, action.sites), np.float32)[:, 0].copy()
            for chain, site in np.argwhere(~np.isfinite(fields)):
                raise ContractError(f"record returned {fields[chain, site]} at site {site} of chain {chain}")
            unchanged(given, start, "start")
            for name, table in plan._asdict().items():
                if isinstance(table, np.ndarray):
                    unchanged(table, getattr(original, name), f"plan.{name}")
            return fields

        return advance

    def travelled(before: Reals, after: Reals) -> NDArray[np.bool_]:
        return (np.abs(before) != np.abs(after)).mean(axis=1) > 0.5

    return check_seeding(
        begin, generator.normal(size=action.sites).astype(np.float32), travelled, (4, 32, 256)
    )


def exact(level: str, quartic: bool, trial: Trial) -> Check:
    actions = [random_action(trial.seed, *shape, quartic) for shape in SHAPES[:3]]
    actions.append(Action.physical(4, *((-0.9515, 0.7) if quartic else (0.5, 0))))
    sampling = FieldSampling(trial.kernel, SAMPLES[level], trial.seed, trial.threads, 128, tuning_limit=2**12)
    checks = []
    for action in actions:
        sample = sampling.run(action, partial(residuals, action))
        lattice = "{}x{} with {} couplings".format(*action.a.shape, "random" if action.r.any() else "uniform")
        if not sample.schedule.settled:
            detail = f"after {sample.schedule.burn_in} steps, the chains still remember their start"
            checks.append(Check(f"too slow to judge, {lattice}", Status.INCONCLUSIVE, detail))
            continue
        found = check_fields(sample, trial.alarm / len(actions))
        checks += [replace(check, name=f"{check.name}, {lattice}") for check in found]
    return gravest(checks)


def cases(level: str) -> list[Case]:
    listed = [Case("phi4: one move as numpy's", same_move)]
    if level != "brief":
        listed.append(Case("phi4: seeds and chains", seeding))
        listed.append(Case("phi4: Gaussian closed form", partial(exact, level, False)))
        listed.append(Case("phi4: Schwinger-Dyson identities", partial(exact, level, True)))
    return listed
