"""The audit of phi^4 fields, by the Schwinger-Dyson identities."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from latticebench.checks import FALSE_ALARM_RATE, Check, Status, overall
from latticebench.data.blocks import Block
from latticebench.experiment import Outcome
from latticebench.phi4.action import Action
from latticebench.phi4.free_energy import log_ratio
from latticebench.phi4.identities import (
    IDENTITIES,
    check_strays,
    gaussian_values,
    residuals,
    shrinking_gain,
    zero_mean_check,
)
from latticebench.phi4.sampling import FieldSampling, basics, in_pieces, watched
from latticebench.statistics.autocorrelation import Floats, Mean
from latticebench.statistics.metric import Metric, with_error
from latticebench.statistics.significance import student
from latticebench.statistics.weights import Weights
from latticebench_tasks.audit.weighted import SINGLE_PRECISION
from latticebench_tasks.shared.independence import assess

LEAST_ESS = 100
ALARM = FALSE_ALARM_RATE / (len(IDENTITIES) + 1)
PATH_SITES = 1024


def reference_log_z(action: Action, sampling: FieldSampling) -> Metric | None:
    """Exact for a Gaussian. Otherwise from our own samples, along a path from independent Gaussian sites."""
    if exact := gaussian_values(action):
        return Metric(exact["log_z"], 0.0)
    if action.sites > PATH_SITES:
        return None
    free = Action(0 * action.links, np.abs(action.a) + np.sqrt(action.b), 0 * action.b, 0 * action.r)
    ratio = log_ratio(sampling, free, action)
    return ratio and Metric(ratio.value + np.log(np.pi / free.a).sum() / 2, ratio.error)


def audit_fields(block: Block, action: Action, log_q: Floats | None, sampling: FieldSampling) -> Outcome:
    measure = partial(
        in_pieces,
        lambda fields: basics(action, fields) + residuals(action, fields) + [shrinking_gain(action, fields)],
    )
    measured, split = np.concatenate([measure(rows) for rows in block.chunks()], axis=1), block.split
    memory = assess(block, watched(action, measured))
    ess, identities = block.samples / memory.inflation, dict(zip(IDENTITIES, measured[3:-1], strict=True))
    observables = {
        "action": measured[0],
        "phi_squared": measured[1],
        "abs_magnetization": np.abs(measured[2]),
    }

    def plain(values: Floats) -> Mean:
        mean = split.mean(split.table(values), memory.window)
        return Mean(
            mean.value,
            mean.error * math.sqrt(memory.distant),
            mean.inflation * memory.distant,
            mean.freedom / memory.distant,
        )

    def judge(means: dict[str, tuple[Floats, Mean]], believable: bool) -> tuple[list[Check], pd.DataFrame]:
        checks = [
            zero_mean_check(f"Schwinger-Dyson identity for {f}", *pair, believable, ALARM)
            for f, pair in means.items()
        ]
        rows = [(f, mean.value, mean.error) for f, (_, mean) in means.items()]
        return checks, pd.DataFrame(rows, columns=["identity", "residual", "residual_err"])

    checks, table = judge({f: (values, plain(values)) for f, values in identities.items()}, ess >= LEAST_ESS)
    checks.append(check_strays(measured[-1], ALARM))
    row: dict[str, Any] = {
        "size": block.size,
        "samples": block.samples,
        "distinct": memory.distinct,
        "ess": ess,
    }
    for name, values in observables.items():
        row[name], row[f"{name}_err"] = plain(values)[:2]
    row |= {"positive_fraction": (measured[2] > 0).mean(), "status": str(overall(checks))}
    outcome = Outcome({"audit": pd.DataFrame([row]), "identities": table}, checks)
    if log_q is None:
        return outcome

    weights = Weights(-action.sites * measured[0] - log_q, split, memory.tau, memory.distant)
    checks, row = (
        [weights.overlap("overlap")],
        {"effective_fraction": weights.fraction, "ess": weights.ess, "trusted": weights.trusted},
    )
    if not weights.trusted:
        return replace(
            outcome,
            tables=outcome.tables | {"weighted": pd.DataFrame([row | {"log_z": math.nan}])},
            checks=checks,
        )
    for name, values in {
        "log_z": weights.log_mean(),
        **{n: weights.averages(v) for n, v in observables.items()},
    }.items():
        row[name], row[f"{name}_err"] = weights.metric(values)
    means = {
        f: (
            weights.values * values,
            Mean(*weights.metric(weights.averages(values)), memory.inflation, weights.blocks - 1),
        )
        for f, values in identities.items()
    }
    own, table = judge(means, True)
    if reference := reference_log_z(action, sampling):
        row["log_z_reference"], row["log_z_reference_err"] = reference
        error = math.hypot(
            row["log_z_err"], reference.error, weights.heaviest, SINGLE_PRECISION * reference.value
        )
        p_value = student(Mean(row["log_z"] - reference.value, error, 1, weights.blocks - 1))
        detail = f"{with_error(row['log_z'], row['log_z_err'])} against {with_error(*reference)}"
        own.append(Check("weighted log_z", Status.PASS if p_value >= ALARM else Status.FAIL, detail, p_value))
    else:
        own.append(Check("weighted log_z", Status.UNSUPPORTED, "there is no reference value at this size"))
    return Outcome(outcome.tables | {"identities": table, "weighted": pd.DataFrame([row])}, checks + own)
