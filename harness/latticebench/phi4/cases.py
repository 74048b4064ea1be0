"""The conformance cases of the `phi4-sample` kernel (docs/validation.md)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, combined, first_fault
from latticebench.errors import ContractError
from latticebench.evidence.equilibrium import check_sample, wanted_for_checks
from latticebench.evidence.points import accepted, offered
from latticebench.evidence.seeding import check_seeding
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.phi4.action import Action
from latticebench.phi4.chains import open_fields
from latticebench.phi4.contract import CENTRE, STEP, Plan, Reals
from latticebench.phi4.model import FieldModel
from latticebench.plugins.guards import checked, unchanged
from latticebench.sampling import stream
from latticebench.sampling.chains import Settings
from latticebench.sampling.driver import sample_scan

SAMPLES = {"quick": 2**13, "full": 2**18}
SHAPES = [(3, 3, False), (4, 6, True), (5, 4, True), (13, 11, False)]
"""Rows, columns, and whether there are diagonal links."""
MARGIN = 1e-3
TUNING_LIMIT = 2**12


def random_action(seed: int, rows: int, columns: int, diagonal: bool, quartic: bool = True) -> Action:
    """Draw an inhomogeneous action, with links of both signs and a linear term."""
    generator = np.random.default_rng([seed, rows, columns])
    links = generator.uniform(-0.6, 1, (4 if diagonal else 2, rows, columns)) / (2 if diagonal else 1)
    a, b, r = generator.uniform([0.3, 0.1, -0.4], [1.5, 0.5, 0.4], (rows, columns, 3)).transpose(2, 0, 1)
    return Action(links, a, b, r) if quartic else Action(links, a + 1.8, 0 * b, r)


def random_point(seed: int, rows: int, columns: int, diagonal: bool, quartic: bool = True) -> FieldModel:
    return offered(FIELD_SAMPLE, "hybrid")[0].with_action(
        random_action(seed, rows, columns, diagonal, quartic)
    )


def one_move(
    kernel: Any, model: FieldModel, plan: Plan, start: Reals, threads: int, scale: float = 1
) -> Reals:
    """Make one move with the action times `scale`, which shifts every threshold and changes no proposal."""
    factors = np.full(5, scale, np.float32)
    factors[[STEP, CENTRE]] = 1, 1 / scale
    plan = plan._replace(weights=plan.weights * np.float32(scale), constants=plan.constants * factors)
    fields = open_fields(kernel, model, start, threads).record(plan, 2**32 + 5, 1, 1)
    return checked(fields, "record", (len(start), 1, model.sites), np.float32)[:, 0]


def same_move(trial: Trial) -> Check:
    """Rounding can flip a close decision, so chains that make one within MARGIN are left out."""
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")

    def faults() -> Iterator[str]:
        for rows, columns, diagonal in SHAPES:
            model = random_point(trial.seed, rows, columns, diagonal)
            generator = np.random.default_rng(trial.seed)
            start = generator.normal(size=(37, model.sites)).astype(np.float32)
            steps, centres = generator.uniform(0.1, 0.9, (2, model.sites))
            for move, counts in {"sweep": (1, 0), "cluster move": (0, 1), "step": (1, 1)}.items():
                plan = Plan.of(model.action, stream.derive_key(trial.seed), steps, centres, *counts)
                low, expected, high = (
                    one_move(trial.reference, model, plan, start, 1, scale)
                    for scale in (1 - MARGIN, 1, 1 + MARGIN)
                )
                clear = np.isclose(low, high, atol=1e-4).all(axis=1, keepdims=True)
                given = start.copy()
                found = one_move(trial.kernel, model, plan, given, trial.threads)
                wrong = clear & ~np.isclose(found, expected, atol=1e-4)
                if wrong.any():
                    chain, site = np.argwhere(wrong)[0].tolist()
                    yield (
                        f"one {move} on {rows}x{columns}: site {divmod(site, columns)} of chain {chain} "
                        f"is {found[chain, site]:.6g}, not {expected[chain, site]:.6g}"
                    )
                unchanged(given, start, "start")

    return first_fault(faults(), f"the same moves on {len(SHAPES)} lattices")


def seeding(trial: Trial) -> Check:
    model = accepted(trial, [random_point(trial.seed, 6, 5, True), *offered(FIELD_SAMPLE, "hybrid")])[0]
    generator = np.random.default_rng(trial.seed)
    widths, centres = generator.uniform(0.1, 0.9, (2, model.sites))

    def begin(start: Reals, number: int) -> Callable[[int], Reals]:
        key = stream.derive_key(trial.seed, number)
        plan = Plan.of(model.action, key, widths, centres, sweeps=2)
        tables = {
            name: table.copy() for name, table in plan._asdict().items() if isinstance(table, np.ndarray)
        }
        given = start.copy()
        chains = open_fields(trial.kernel, model, given, trial.threads)
        move = 0

        def advance(steps: int) -> Reals:
            nonlocal move
            records = chains.record(plan, move, steps, 1)
            move += steps * (plan.sweeps + plan.clusters)
            fields = checked(records, "record", (len(start), 1, model.sites), np.float32)[:, 0].copy()
            if not np.isfinite(fields).all():
                chain, site = np.argwhere(~np.isfinite(fields))[0]
                raise ContractError(f"record returned {fields[chain, site]} at site {site} of chain {chain}")
            unchanged(given, start, "start")
            for name, table in tables.items():
                unchanged(getattr(plan, name), table, f"plan.{name}")
            return fields

        return advance

    return check_seeding(begin, generator.normal(size=model.sites).astype(np.float32), (4, 32, 256))


def exact(level: str, quartic: bool, trial: Trial) -> Check:
    """Sample three random actions and those that the models offer, and check each as any run would."""
    models = [random_point(trial.seed, *shape, quartic) for shape in SHAPES[:3]]
    models += [model for model in offered(FIELD_SAMPLE, "hybrid") if model.action.b.any() == quartic]
    models = accepted(trial, models)
    settings = Settings(
        trial.kernel, SAMPLES[level], trial.seed, trial.threads, chains=128, tuning_limit=TUNING_LIMIT
    )
    checks = []
    for model in models:
        (sample,) = sample_scan([model], settings, wanted_for_checks(model))
        if sample.schedule.settled:
            checks += check_sample(sample, trial.alarm / len(models))
        else:
            detail = f"after {sample.schedule.burn_in} steps, the chains still remember their start"
            checks.append(Check(f"too slow to judge, {model}", Status.INCONCLUSIVE, detail))
    return combined(checks)


def cases(level: str) -> list[Case]:
    listed = [Case("phi4: one move as numpy's", same_move)]
    if level == "brief":
        return listed
    return [
        *listed,
        Case("phi4: seeds and chains", seeding),
        Case("phi4: Gaussian closed form", partial(exact, level, False)),
        Case("phi4: Schwinger-Dyson identities", partial(exact, level, True)),
    ]
