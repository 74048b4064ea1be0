"""Are these really equilibrium Ising samples at this temperature?"""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PlainSerializer, model_validator

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, overall
from latticebench.experiment import Context, Outcome
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.statistics.metric import Metric
from latticebench_tasks.shared.phi4_actions import CRITICAL, ActionOptions, couplings_input
from latticebench_tasks.shared.source import Analysis, DataParameters, Extent, file_field, spell

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block

ONE_SIGN = 0.05


class AuditParameters(ActionOptions, DataParameters):
    scan: ClassVar = {"size": "16", "temperature": "1.5:3.5:0.25"}

    model: Literal["ising", "phi4"] = Field(default="ising", description="phi4 needs --data.")  # type: ignore[assignment]
    log_prob: Annotated[Any, PlainSerializer(spell)] = file_field(
        "FILE", "ln q of each row, under the normalised model q that generated the data."
    )

    @model_validator(mode="before")
    @classmethod
    def fields_are_given(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("model") == "phi4" and given.get("data") is None:
            raise ValueError("--model phi4 needs --data. phi4-sample checks fresh samples in the same way")
        return given

    @model_validator(mode="after")
    def has_rows(self) -> Self:
        if self.log_prob is not None and self.data is None:
            raise ValueError("--log-prob describes --data, and none is given")
        foreign = {"temperature", "coupling"} if self.model == "phi4" else set(ActionOptions.model_fields)
        if idle := self.model_fields_set & foreign:
            raise ValueError(f"--{min(idle).replace('_', '-')} has no meaning for --model {self.model}")
        return self

    def inputs(self) -> list[Any]:
        return (
            super().inputs() + [self.log_prob] * (self.log_prob is not None) + couplings_input(self.couplings)
        )


def headline_numbers(tables: dict[str, "pd.DataFrame"]) -> dict[str, Metric]:
    """Those of a single block."""
    row = {name: value for table in reversed(tables.values()) for name, value in table.iloc[0].items()}
    names = [name for name in ("fitted_temperature", "ess", "effective_fraction", "log_z") if name in row]
    return {name: Metric(float(row[name]), float(row.get(f"{name}_err", np.nan))) for name in names}


def stored_parameters(params: AuditParameters) -> dict[str, Any]:
    """mu^2 and lambda of our own ensemble, if that is the data, and otherwise the defaults."""
    from latticebench.data.files import ArrayFile
    from latticebench.results.ensemble import Ensemble

    first = params.data[0]
    if isinstance(first, str | os.PathLike) and (source := ArrayFile.of(first)).is_ensemble():
        first = Ensemble.open(source.path)
    if not isinstance(first, Ensemble) or params.couplings is not None:
        return CRITICAL
    if not CRITICAL.keys() <= first.attributes[0].keys():
        raise InputError("this ensemble was sampled with --couplings: give them here too")
    return {name: first.attributes[0][name] for name in CRITICAL}


class Audit(Analysis):
    parameters = AuditParameters
    tests_claims = True
    headline: ClassVar = {
        "audit": [
            "size",
            "temperature",
            "samples",
            "ess",
            "energy",
            "energy_exact",
            "action",
            "fitted_temperature",
            "status",
        ],
        "identities": ["identity", "residual"],
        "weighted": [
            "temperature",
            "effective_fraction",
            "log_z",
            "log_z_exact",
            "log_z_reference",
            "action",
            "energy",
            "specific_heat",
            "trusted",
        ],
    }
    captions: ClassVar = {"audit": "The samples beside what equilibrium requires of them."}

    def kernels_for(self, params: Any) -> tuple[str, ...]:
        weighted_fields = params.model == "phi4" and params.log_prob is not None
        return (FIELD_SAMPLE,) if weighted_fields else super().kernels_for(params)

    def inspect(self, params: AuditParameters, blocks: list["Block"]) -> None:
        from latticebench.data.files import read_column

        if params.model == "phi4":
            if len(blocks) > 1 or blocks[0].spins:
                raise InputError("--model phi4 takes real fields of one size")
            self.action = params.action(blocks[0].size, stored_parameters(params))
        else:
            for block in blocks:
                _ = block.model  # Refuses real values, and unknown temperatures.
        rows = sum(block.samples for block in blocks)
        if params.log_prob is not None:
            self.log_q = read_column(params.log_prob, "log-probabilities")
            if len(self.log_q) != rows:
                raise InputError(f"there are {len(self.log_q)} log-probabilities for {rows} rows")
            if params.model == "ising" and self.log_q.max() > 1e-4:
                raise InputError("a log-probability is above 0: give ln q, and not q or -ln q")

    def memory(self, params: AuditParameters, extents: list[Extent]) -> int:
        return max(250 * extent.samples // extent.blocks + 16 * extent.sites for extent in extents)

    def analyse(self, params: AuditParameters, blocks: list["Block"], context: Context) -> Outcome:
        outcome = (
            self._fields(params, blocks[0], context)
            if params.model == "phi4"
            else self._spins(params, blocks, context)
        )
        tables, notes = outcome.tables, []
        if "weighted" in tables:
            notes.append(
                "The verdict is on the weighted samples. The column status is on the unweighted ones."
            )
        if len(stuck := tables["audit"][(tables["audit"].positive_fraction - 0.5).abs() > 0.5 - ONE_SIGN]):
            where = (
                f" at T = {', '.join(f'{t:g}' for t in stuck.temperature)}" if "temperature" in stuck else ""
            )
            effect = (
                "If the model never gives the other, ln Z is low by ln 2."
                if "weighted" in tables
                else "That is not a failure."
            )
            notes.append(f"The magnetisation stays in one sign{where}. {effect}")
        return replace(outcome, metrics=headline_numbers(tables) if len(blocks) == 1 else {}, notes=notes)

    def _fields(self, params: AuditParameters, block: "Block", context: Context) -> Outcome:
        from latticebench.phi4.sampling import FieldSampling
        from latticebench_tasks.audit.fields import audit_fields

        kernel: Any = context.kernels.get(FIELD_SAMPLE)  # Used only for ln Z.
        sampling = FieldSampling(kernel, block.samples, context.seed, context.threads)
        return audit_fields(block, self.action, None if params.log_prob is None else self.log_q, sampling)

    def _spins(self, params: AuditParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.audit.conditionals import by_field
        from latticebench_tasks.audit.equilibrium import Examination
        from latticebench_tasks.audit.weighted import weigh

        rows: list[dict[str, Any]] = []
        alarm, weighted, local, checks = FALSE_ALARM_RATE / len(blocks), [], [], []
        context.progress.begin("Auditing", len(blocks))
        for block in blocks:
            examined = Examination(block)
            own = examined.checks(alarm)
            rows.append(examined.row() | {"status": str(overall(own))})
            local.append(by_field(examined.model, examined.neighbourhoods))
            if params.log_prob is not None:
                row, own = weigh(
                    examined, self.log_q[np.concatenate([p.positions for p in block.parts])], alarm
                )
                weighted.append(row)
            checks += own
            context.progress.advance(1)
        tables = {"audit": pd.DataFrame(rows), "conditionals": pd.concat(local, ignore_index=True)}
        return Outcome(tables | ({"weighted": pd.DataFrame(weighted)} if weighted else {}), checks)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.audit.figure import draw_audit, draw_identities

        return {"audit": (draw_identities if "identities" in result.tables else draw_audit)(result)}
