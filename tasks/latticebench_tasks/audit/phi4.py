"""The audit of phi^4 fields, by the Schwinger-Dyson identities."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, Check, Status, overall
from latticebench.data.blocks import Block
from latticebench.evidence.equilibrium import Evidence, zero_mean
from latticebench.experiment import Context, Outcome
from latticebench.models.phi4 import GeneralPhi4, Phi4
from latticebench.phi4.action import Action
from latticebench.phi4.model import FieldModel
from latticebench.results.ensemble import shape_facts
from latticebench.sampling.catalogue import checked_point
from latticebench.sampling.model import Measure, Series, in_pieces
from latticebench.statistics.autocorrelation import Floats, Mean
from latticebench.statistics.metric import Metric, with_error
from latticebench.statistics.significance import student
from latticebench.statistics.weights import Weights
from latticebench_tasks.audit.weighted import SINGLE_PRECISION
from latticebench_tasks.shared.independence import Independence, assess
from latticebench_tasks.shared.phi4_actions import load_action, require_shape
from latticebench_tasks.shared.phi4_free_energy import log_ratio
from latticebench_tasks.shared.phi4_sampling import field_settings

SHRINKINGS = (0.4, 0.7, 0.85, 0.93, 0.97)
MOST_PATH_SITES = 1024


def theory_of(blocks: list[Block], couplings: Any) -> FieldModel:
    """Return the theory that some fields are claimed to be of. Users' arrays are critical by default."""
    if len(blocks) > 1:
        raise InputError("--model phi4 takes real fields of one size and one action")
    (block,) = blocks
    if couplings is not None:
        return GeneralPhi4.of(require_shape(load_action(couplings), block.shape))
    if block.ours and block.parameters.keys() != Phi4.parameter_fields().keys():
        raise InputError("this ensemble was sampled with --couplings: give them here too")
    return checked_point(Phi4, block.shape, block.parameters)


def measured(block: Block, measure: Measure) -> Series:
    pieces = [in_pieces(measure, fields) for fields in block.configurations()]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def shrinking_gain(model: FieldModel, fields: NDArray[Any]) -> Series:
    """Find the largest log-weight for shrinking each field. Such a weight has a mean of 1."""
    phi, action = model.flat(fields), model.action
    own = action(phi)
    gains = [own - action(scale * phi) + model.sites * math.log(scale) for scale in SHRINKINGS]
    return {"gain": np.max(gains, axis=0)}


def strays(gains: Floats) -> Evidence:
    """Test for a few diverged samples, which inflate the errors of the identities enough to hide in them.

    By Markov's inequality, a weight with a mean of 1 passes k at most once in k.
    """
    p_value = math.exp(min(0, math.log(len(gains) * len(SHRINKINGS)) - gains.max()))
    return Evidence("no stray samples", f"sample {gains.argmax() + 1} is the furthest out", p_value)


def reference_log_z(model: FieldModel, context: Context) -> Metric | None:
    """Return ln Z: exact for a Gaussian, and otherwise along a path from independent Gaussian sites."""
    exact, action = model.log_partition_function(), model.action
    if exact is not None:
        return Metric(exact, 0.0)
    if model.sites > MOST_PATH_SITES:
        return None
    free = Action(0 * action.links, np.abs(action.a) + np.sqrt(action.b), 0 * action.b, 0 * action.r)
    ratio = log_ratio(field_settings(context, samples=1), free, action)
    return Metric(ratio.value + np.log(np.pi / free.a).sum() / 2, ratio.error) if ratio else None


def identity_table(means: dict[str, Mean]) -> pd.DataFrame:
    """The table names each identity by its test function alone."""
    rows = [(name.partition(" for ")[2], mean.value, mean.error) for name, mean in means.items()]
    return pd.DataFrame(rows, columns=["identity", "residual", "residual_err"])


def plain_mean(block: Block, memory: Independence, values: Floats) -> Mean:
    mean = block.split.mean(block.split.table(values), memory.window)
    distant = memory.distant
    return Mean(mean.value, mean.error * math.sqrt(distant), mean.inflation * distant, mean.freedom / distant)


def audit_fields(block: Block, model: FieldModel, log_q: Floats | None, context: Context) -> Outcome:
    series, identities = measured(block, model.measure), measured(block, model.identities)
    alarm = FALSE_ALARM_RATE / (len(identities) + 1)
    memory = assess(block, model, series)
    ess = block.samples / memory.inflation
    means = {name: plain_mean(block, memory, values) for name, values in identities.items()}
    tests = [zero_mean(name, identities[name], mean, ess) for name, mean in means.items()]
    tests.append(strays(measured(block, partial(shrinking_gain, model))["gain"]))
    checks = [test.verdict(alarm) for test in tests]

    observables = {
        "action": series["energy"],
        "phi_squared": series["phi_squared"],
        "abs_magnetization": np.abs(series["magnetization"]),
    }
    row: dict[str, Any] = {**shape_facts(block.shape), "samples": block.samples}
    row |= {"distinct": memory.distinct, "ess": ess}
    for name, values in observables.items():
        row[name], row[f"{name}_err"] = plain_mean(block, memory, values)[:2]
    row |= {"positive_fraction": (series["magnetization"] > 0).mean(), "status": str(overall(checks))}
    tables = {"audit": pd.DataFrame([row]), "identities": identity_table(means)}
    if log_q is None:
        return Outcome(tables, checks)

    weights = Weights(-model.sites * series["energy"] - log_q, block.split, memory.tau, memory.distant)
    checks = [weights.overlap("overlap")]
    row = {"effective_fraction": weights.fraction, "ess": weights.ess, "trusted": weights.trusted}
    if not weights.trusted:
        return Outcome(tables | {"weighted": pd.DataFrame([row | {"log_z": math.nan}])}, checks)
    log_z = weights.metric(weights.log_mean())
    row["log_z"], row["log_z_err"] = log_z
    for name, values in observables.items():
        row[name], row[f"{name}_err"] = weights.metric(weights.averages(values))
    for name, values in identities.items():
        means[name] = Mean(*weights.metric(weights.averages(values)), memory.inflation, weights.blocks - 1)
        checks.append(zero_mean(name, weights.values * values, means[name], weights.ess).verdict(alarm))
    reference = reference_log_z(model, context)
    if reference:
        row["log_z_reference"], row["log_z_reference_err"] = reference
        checks.append(compare_log_z(log_z, reference, weights).verdict(alarm))
    else:
        checks.append(Check("weighted log_z", Status.UNSUPPORTED, "there is no reference value at this size"))
    return Outcome(tables | {"identities": identity_table(means), "weighted": pd.DataFrame([row])}, checks)


def compare_log_z(found: Metric, reference: Metric, weights: Weights) -> Evidence:
    error = math.hypot(found.error, reference.error, weights.heaviest, SINGLE_PRECISION * reference.value)
    p_value = student(Mean(found.value - reference.value, error, 1, weights.blocks - 1))
    return Evidence("weighted log_z", f"{with_error(*found)} against {with_error(*reference)}", p_value)
