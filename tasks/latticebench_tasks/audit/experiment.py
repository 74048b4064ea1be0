"""Are these really equilibrium samples of this model, at these parameters?"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import PlainSerializer

from latticebench import InputError
from latticebench.analysis import Analysis, DataParameters, Extent
from latticebench.analysis.data_options import spell
from latticebench.analysis.sample_options import text_option
from latticebench.experiment import Context, Outcome
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.statistics.metric import Metric
from latticebench_tasks.shared.phi4_actions import Couplings, couplings_input, require_one_action

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block

ONE_SIGN = 0.05
SINGLE_BLOCK_METRICS = ("fitted_temperature", "ess", "effective_fraction", "log_z")


class AuditParameters(DataParameters):
    only_models: ClassVar = ("ising", "phi4")
    scan: ClassVar = {"size": "16", "temperature": "1.5:3.5:0.25"}

    couplings: Couplings = text_option("FILE", "For phi4: couplings.npz, or the folder of a fit.")
    log_prob: Annotated[Any, PlainSerializer(spell)] = text_option(
        "FILE", "ln q of each row, under the normalised model q that generated the data."
    )

    def check(self) -> None:
        if self.data is None and not self.definition.site.discrete:
            raise InputError("--model phi4 needs --data. phi4-sample checks fresh samples in the same way")
        if self.data is None and (self.log_prob is not None or self.couplings is not None):
            raise InputError("--log-prob and --couplings describe --data, and none is given")
        require_one_action(self.couplings, self.described)
        super().check()

    def inputs(self) -> list[Any]:
        log_prob = [] if self.log_prob is None else [self.log_prob]
        return [*super().inputs(), *log_prob, *couplings_input(self.couplings)]


def read_log_prob(given: Any, blocks: list["Block"]) -> Any:
    from latticebench.data.files import read_column

    log_q, rows = read_column(given, "log-probabilities"), sum(block.samples for block in blocks)
    if len(log_q) != rows:
        raise InputError(f"there are {len(log_q)} log-probabilities for {rows} rows")
    if blocks[0].site.discrete and log_q.max() > 1e-4:
        raise InputError("a log-probability is above 0: give ln q, and not q or -ln q")
    return log_q


def single_block_metrics(tables: dict[str, "pd.DataFrame"]) -> dict[str, Metric]:
    row = {name: value for table in reversed(tables.values()) for name, value in table.iloc[0].items()}
    names = [name for name in SINGLE_BLOCK_METRICS if name in row]
    return {name: Metric(float(row[name]), float(row.get(f"{name}_err", np.nan))) for name in names}


def write_notes(tables: dict[str, "pd.DataFrame"]) -> list[str]:
    notes, weighted = [], "weighted" in tables
    if weighted:
        notes.append("The verdict is on the weighted samples. The column status is on the unweighted ones.")
    stuck = tables["audit"][(tables["audit"].positive_fraction - 0.5).abs() > 0.5 - ONE_SIGN]
    if len(stuck):
        where = f" at T = {', '.join(f'{t:g}' for t in stuck.temperature)}" if "temperature" in stuck else ""
        effect = (
            "If the model never gives the other, ln Z is low by ln 2."
            if weighted
            else "That is not a failure."
        )
        notes.append(f"The magnetisation stays in one sign{where}. {effect}")
    return notes


class Audit(Analysis):
    parameters = AuditParameters
    tests_claims = True
    headline: ClassVar = {
        "audit": [
            *("size", "temperature", "samples", "ess", "energy", "energy_exact", "action"),
            *("fitted_temperature", "status"),
        ],
        "identities": ["identity", "residual"],
        "weighted": [
            *("temperature", "effective_fraction", "log_z", "log_z_exact", "log_z_reference"),
            *("action", "energy", "specific_heat", "trusted"),
        ],
    }
    captions: ClassVar = {"audit": "The samples beside what equilibrium requires of them."}

    def kernels_for(self, params: Any) -> tuple[str, ...]:
        """Weighted fields are compared with a ln Z from samples of our own. An ensemble may be of fields."""
        may_be_fields = params.model is None or not params.definition.site.discrete
        return (
            (FIELD_SAMPLE,) if params.log_prob is not None and may_be_fields else super().kernels_for(params)
        )

    def inspect(self, params: AuditParameters, blocks: list["Block"]) -> None:
        from latticebench_tasks.audit.phi4 import theory_of

        if blocks[0].definition and not blocks[0].site.discrete:
            theory_of(blocks, params.couplings)
        elif params.couplings is not None:
            raise InputError("--couplings has no meaning without --model phi4")
        else:
            for block in blocks:
                _ = block.model  # It refuses real values, and an unknown temperature.

    def memory(self, params: AuditParameters, extents: list[Extent]) -> int:
        return max(250 * extent.samples // extent.blocks + 16 * extent.sites for extent in extents)

    def analyse(self, params: AuditParameters, blocks: list["Block"], context: Context) -> Outcome:
        from latticebench_tasks.audit.ising import audit_spins
        from latticebench_tasks.audit.phi4 import audit_fields, theory_of

        log_q = None if params.log_prob is None else read_log_prob(params.log_prob, blocks)
        if blocks[0].site.discrete:
            outcome = audit_spins(blocks, log_q, context)
        else:
            outcome = audit_fields(blocks[0], theory_of(blocks, params.couplings), log_q, context)
        metrics = single_block_metrics(outcome.tables) if len(blocks) == 1 else {}
        # A parameter that tells the blocks apart is shown beside the temperature.
        first = blocks[0].parameters
        varied = [
            name
            for name in first
            if name != "temperature" and any(block.parameters[name] != first[name] for block in blocks)
        ]
        headline = {table: [*varied, *self.headline[table]] for table in ("audit", "weighted")}
        return replace(outcome, metrics=metrics, notes=write_notes(outcome.tables), headline=headline)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.audit.figure import draw_audit, draw_identities

        return {"audit": draw_identities(result) if "identities" in result.tables else draw_audit(result)}
