"""Are these really equilibrium Ising samples at this temperature?"""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import PlainSerializer, model_validator

from latticebench import InputError
from latticebench.checks import FALSE_ALARM_RATE, overall
from latticebench.experiment import Context, Metric, Outcome
from latticebench_tasks.source import Analysis, DataParameters, Extent, file_field, spell

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block

ONE_SIGN = 0.05


class AuditParameters(DataParameters):
    scan: ClassVar = {"size": "16", "temperature": "1.5:3.5:0.25"}

    log_prob: Annotated[Any, PlainSerializer(spell)] = file_field(
        "FILE", "ln q of each row, under the normalised model q that generated the data."
    )

    @model_validator(mode="after")
    def has_rows(self) -> Self:
        if self.log_prob is not None and self.data is None:
            raise ValueError("--log-prob describes --data, and none is given")
        return self

    def inputs(self) -> list[Any]:
        return super().inputs() + [self.log_prob] * (self.log_prob is not None)


def headline_numbers(tables: dict[str, "pd.DataFrame"]) -> dict[str, Metric]:
    """Those of a single block."""
    row = {name: value for table in reversed(tables.values()) for name, value in table.iloc[0].items()}
    names = [name for name in ("fitted_temperature", "ess", "effective_fraction", "log_z") if name in row]
    return {name: Metric(float(row[name]), float(row.get(f"{name}_err", np.nan))) for name in names}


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
            "fitted_temperature",
            "status",
        ],
        "weighted": [
            "temperature",
            "effective_fraction",
            "log_z",
            "log_z_exact",
            "energy",
            "specific_heat",
            "trusted",
        ],
    }

    def inspect(self, params: AuditParameters, blocks: list["Block"]) -> None:
        from latticebench.data.files import read_column

        for block in blocks:
            _ = block.model  # Refuses real values, and unknown temperatures.
        rows = sum(block.samples for block in blocks)
        if params.log_prob is not None:
            self.log_q = read_column(params.log_prob, "log-probabilities")
            if len(self.log_q) != rows:
                raise InputError(f"there are {len(self.log_q)} log-probabilities for {rows} rows")
            if self.log_q.max() > 1e-4:
                raise InputError("a log-probability is above 0: give ln q, and not q or -ln q")

    def memory(self, params: AuditParameters, extents: list[Extent]) -> int:
        return max(250 * extent.samples // extent.blocks + 16 * extent.sites for extent in extents)

    def analyse(self, params: AuditParameters, blocks: list["Block"], context: Context) -> Outcome:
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
        notes = []
        if weighted:
            tables["weighted"] = pd.DataFrame(weighted)
            notes.append(
                "The verdict is on the weighted samples. The column status is on the unweighted ones."
            )
        if stuck := [
            f"{row['temperature']:g}" for row in rows if abs(row["positive_fraction"] - 0.5) > 0.5 - ONE_SIGN
        ]:
            notes.append(
                f"The magnetisation stays in one sign at T = {', '.join(stuck)}. That is not a failure."
            )
        return Outcome(tables, checks, headline_numbers(tables) if len(blocks) == 1 else {}, notes=notes)

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.audit.figure import draw_audit

        return {"audit": draw_audit(result)}
