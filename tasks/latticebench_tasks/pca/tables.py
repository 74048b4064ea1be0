"""From the components of each size to the tables, and to Tc."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from latticebench.checks import Check, Status
from latticebench.data.blocks import Block
from latticebench.statistics.metric import Metric
from latticebench_tasks.pca import peaks
from latticebench_tasks.pca.decomposition import Components

SUBSPACE = slice(1, 5)
MEAN_COSINE = 4 / (3 * math.pi)  # Of the angle between a fixed and a random direction in four dimensions.
AVERAGED = 10
PAIRED = ("triangular", "xy")  # Their first two components are degenerate.
LOOSEST = 0.05  # The largest error of Tc, over Tc, that is worth reporting.


def spectrum(size: int, found: Components, count: int) -> pd.DataFrame:
    variances = found.variances[:count]
    columns = {"size": size, "component": 1 + np.arange(len(variances)), "explained_variance": variances}
    return pd.DataFrame(columns | {"explained_variance_ratio": variances / found.total_variance})


def averages(blocks: list[Block], found: Components, count: int) -> Iterator[dict[str, Any]]:
    """For each block, the mean of |p| / L for the leading components."""
    first = 0
    for block in blocks:
        split, own = block.split, found.projections[:, first : (first := first + block.samples)] / block.size
        series = {f"p{n + 1}": np.abs(own[n]) for n in range(min(count, len(own), AVERAGED))}
        if len(own) >= SUBSPACE.stop:
            # Components 2 to 5 are degenerate. This is |p2| averaged over every direction among them.
            series["p2_subspace"] = MEAN_COSINE * np.linalg.norm(own[SUBSPACE], axis=0)
        if block.kind in PAIRED and len(own) > 1:
            series["p_pair"] = np.hypot(own[0], own[1])
        temperature = math.nan if block.temperature is None else block.temperature
        row = {"size": block.size, "temperature": temperature, "samples": block.samples}
        row |= {
            name: value
            for name in ("crystal_field", "biquadratic")
            if (value := getattr(block, name)) is not None
        }
        for name, values in series.items():
            row[name], row[f"{name}_err"], *_ = split.mean(
                table := split.table(values), split.memory(table).window
            )
        yield row


def transition(projections: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, Metric | None, Check]:
    """The peak of each size, Tc if they allow one, and a check that says why if not."""
    name, generator, resampled = "critical temperature", np.random.default_rng(seed), {}
    usable = projections.reindex(columns=["size", "temperature", "p2_subspace", "p2_subspace_err"])
    for size, rows in usable.groupby("size"):
        if len(rows) >= 3 and rows.notna().all(axis=None) and rows.p2_subspace.max() > 0:
            errors = np.maximum(rows.p2_subspace_err.to_numpy(), 1e-9 * rows.p2_subspace.max())
            curve = peaks.Curve(1 / rows.temperature.to_numpy(), rows.p2_subspace.to_numpy(), errors)
            resampled[size] = peaks.locate(curve, generator)
    listed = [(size, *peaks.temperature(values)) for size, values in resampled.items()]
    table = pd.DataFrame(listed, columns=["size", "peak_temperature", "peak_temperature_err"])
    if (sizes := projections["size"].nunique()) == 1:
        return (
            table,
            None,
            Check(name, Status.UNSUPPORTED, "a single size cannot be extrapolated: give two or more"),
        )
    if len(table) < sizes:
        reason = "each size needs three or more known temperatures, with several samples at each"
        return table, None, Check(name, Status.UNSUPPORTED, reason)
    if edge := table["size"][table.peak_temperature.isna()].tolist():
        reason = f"the peak for L = {', '.join(map(str, edge))} is at or near the edge of the scan"
        return table, None, Check(name, Status.INCONCLUSIVE, reason)
    critical, slope = peaks.extrapolate(list(resampled), np.array(list(resampled.values())))
    if not critical.error < LOOSEST * critical.value:
        return (
            table,
            None,
            Check(name, Status.INCONCLUSIVE, "the scan is too coarse or too noisy to place the peaks"),
        )
    table["fitted_peak_temperature"] = 1 / (1 / critical.value + slope / table["size"])
    return table, critical, Check(name, Status.PASS, "every peak is inside the scan")
