"""Monte Carlo RG: the flow of the couplings under blocking, and the critical exponents."""

import math
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from latticebench.checks import Check
from latticebench.experiment import Context, Experiment, Needs, Outcome
from latticebench.ising import SAMPLE
from latticebench.ising.model import CRITICAL_TEMPERATURE
from latticebench.models.ising import Ising
from latticebench.parameters import Parameters, Scan, scan_field
from latticebench.rbm import RBM
from latticebench.rbm.contract import Packed
from latticebench.sampling import stream
from latticebench.sampling.chains import Settings
from latticebench_tasks.rg_flow.blocking import COUPLINGS, MAJORITY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result

LEAST_SIDE = 4


class RgFlowParameters(Parameters):
    size: int = Field(
        64, ge=16, le=4096, multiple_of=4, description="The side of the lattice: a multiple of 4, from 16."
    )
    samples: int = Field(
        50_000, ge=1000, le=2**32, description="Samples at Tc. Other temperatures get a fifth as many."
    )
    blocking: Literal["majority", "rbm"] = Field(
        "majority", description="rbm learns a rule, and reports it beside the majority's."
    )
    temperature: Annotated[Scan[Annotated[float, Field(ge=1, le=100)]], Field(max_length=100)] = scan_field(
        "2.2,2.35", "Where flows start, beside Tc."
    )

    def sizes(self) -> list[int]:
        """Return the side at each level."""
        sides = [self.size]
        while sides[-1] % 2 == 0 and sides[-1] // 2 >= LEAST_SIDE:
            sides.append(sides[-1] // 2)
        return sides

    def starts(self) -> dict[Ising, int]:
        """Return the models that flows start from, each with its number of samples. Tc comes first."""
        critical = Ising(shape=(self.size, self.size), temperature=CRITICAL_TEMPERATURE)
        starts = {critical: self.samples}
        for temperature in self.temperature:
            starts.setdefault(critical.replace(temperature=temperature), self.samples // 5)
        return starts


def settings_for(samples: int, context: Context) -> Settings:
    return Settings(
        context.kernels[SAMPLE], samples, context.seed, context.threads, progress=context.progress
    )


def draw_samples(model: Ising, samples: int, alarm: float, context: Context) -> tuple[Packed, list[Check]]:
    """Sample one model, and return its configurations with their checks against exact answers."""
    from latticebench.evidence.equilibrium import check_sample
    from latticebench.results.ensemble import EnsembleWriter
    from latticebench.sampling.driver import Wanted, sample_scan

    writer = EnsembleWriter(None, 1, samples)
    (sample,) = sample_scan([model], settings_for(samples, context), Wanted(writer.add_configurations))
    return writer.ensemble().read(0, "configurations"), check_sample(sample, alarm)


def write_notes(sizes: list[int], rules: dict[str, Any], flow: list[dict[str, Any]]) -> list[str]:
    notes = [f"These are from the step from {sizes[1]} to {sizes[2]}. Exactly, y_t = 1 and y_h = 1.875."]
    if "rbm" in rules:
        three_up, four_up = rules["rbm"][3:]
        notes.append(
            f"The learned rule sides with three spins {three_up:.2%} of the time, four {four_up:.2%}."
        )
    if any(math.isnan(row["nearest"]) for row in flow):
        notes.append(
            "Where couplings are missing, too few spins went against their neighbours to measure them."
        )
    return notes


class RgFlow(Experiment):
    parameters = RgFlowParameters
    headline: ClassVar = {
        "flow": ["blocking", "temperature", "level", "size", *COUPLINGS],
        "exponents": ["blocking", "level", "size", "y_t", "y_h"],
    }
    captions: ClassVar = {
        "flow": "Blocking makes the couplings grow below Tc, fade above it, and near a fixed point at Tc.",
        "exponents": "The thermal and magnetic exponents of each step at Tc, against the exact ones.",
    }

    def kernels_for(self, params: RgFlowParameters) -> tuple[str, ...]:
        return (SAMPLE, RBM) if params.blocking == "rbm" else (SAMPLE,)

    def needs(self, params: RgFlowParameters, context: Context) -> Needs:
        from latticebench.sampling.driver import memory

        model = next(iter(params.starts()))
        sampling = memory([model], settings_for(params.samples, context), keep=True)
        return Needs(sampling + model.sites * (params.samples // 8 + 1024))

    def run(self, params: RgFlowParameters, context: Context) -> Outcome:
        import pandas as pd

        from latticebench_tasks.rg_flow import estimates, learned, tables

        sizes = params.sizes()
        starts = params.starts()
        rules = {"majority": MAJORITY}
        flow: list[dict[str, Any]] = []
        exponents: list[dict[str, Any]] = []
        checks: list[Check] = []
        arrays: dict[str, dict[str, Any]] = {}
        for model, samples in starts.items():
            packed, sample_checks = draw_samples(model, samples, tables.ALARM / len(starts), context)
            temperature = model.temperature
            critical = temperature == CRITICAL_TEMPERATURE
            checks += sample_checks
            if critical and params.blocking == "rbm":
                machine = learned.learn(packed, params.size, context)
                rules["rbm"] = learned.rule_of(machine)
                arrays["rule"] = {"weights": machine.weights.reshape(2, 2), "chance_up": rules["rbm"]}
            for name, rule in rules.items():
                context.progress.begin(f"Blocking by {name} at T = {temperature:.4g}", len(packed))
                key = stream.derive_key(context.seed, "rg-flow", name, temperature)
                sums = estimates.tally(packed, sizes, rule, tables.BATCHES, key, context.progress.advance)
                for row in tables.flow(sums, sizes):
                    flow.append({"blocking": name, "temperature": temperature, **row})
                if critical:
                    exponents += [{"blocking": name, **row} for row in tables.exponents(sums, sizes)]
            del packed  # The next temperature's samples need the room.

        metrics = {}
        for name in reversed(rules):  # The rule that was asked for comes first, and has the plain names.
            suffix = "" if name == params.blocking else f"_{name}"
            for exponent in tables.EXACT:
                metrics[exponent + suffix] = tables.quote(exponents, name, exponent)
        checks += [*tables.check_starts(flow), *tables.check_exponents(exponents)]
        ordered = pd.DataFrame(flow).sort_values(["blocking", "temperature", "level"], ignore_index=True)
        return Outcome(
            {"flow": ordered, "exponents": pd.DataFrame(exponents)},
            checks,
            metrics,
            arrays=arrays,
            notes=write_notes(sizes, rules, flow),
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.rg_flow.figures import draw_exponents, draw_flow

        return {
            "flow": draw_flow(result.tables["flow"]),
            "exponents": draw_exponents(result.tables["exponents"]),
        }
