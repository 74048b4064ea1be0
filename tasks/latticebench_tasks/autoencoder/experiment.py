"""An autoencoder for each size, trained without labels over all its temperatures.

After Hu, Singh and Scalettar, arXiv 1704.00080. The network and the estimate of Tc are ours.
"""

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from latticebench import InputError
from latticebench.analysis import Analysis, DataParameters, Extent
from latticebench.experiment import Context, Outcome, Rule
from latticebench.matrix import MATRIX
from latticebench.sampling import bits
from latticebench_tasks.shared.fitting import convergence, pending

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block


class AutoencoderParameters(DataParameters):
    only_models: ClassVar = ("ising",)
    scan: ClassVar = {"size": "16,24,32", "temperature": "2.0:2.8:0.02"}

    latent: int = Field(default=1, ge=1, le=2, description="Latent units: 1 or 2.")
    training_samples: int = Field(
        default=8192,
        ge=2,
        le=2**24,
        description="How many samples of each size to train on, drawn at random.",
    )
    epochs: int = Field(default=300, ge=1, le=10**6, description="At most.")


class Autoencoder(Analysis):
    parameters = AutoencoderParameters
    kernels = (MATRIX,)
    headline: ClassVar = {
        "networks": ["size", "epochs", "loss", "correlation"],
        "peaks": ["size", "peak_temperature"],
    }
    captions: ClassVar = {
        "latent": "The latent variable against the magnetisation, and across the transition.",
        "training": "The error through training, and how the spins respond to each latent unit.",
    }

    def agreement(self, params: Any, same_stream: bool) -> dict[str, Rule]:
        # Each training gives the latent variable a scale of its own.
        rules = super().agreement(params, same_stream)
        rules |= dict.fromkeys(["latent.*", "history.*", "networks.*", "weights.*"], "ignored")
        return rules | {"networks.correlation": 0.01}

    def inspect(self, params: AutoencoderParameters, blocks: list["Block"]) -> None:
        from latticebench.data.blocks import by_size

        if not all(block.site.discrete for block in blocks):
            raise InputError("the autoencoder takes Ising spins (+1 and -1, 1 and 0, or booleans) alone")
        if len({block.parameters["coupling"] for block in blocks}) > 1:
            raise InputError("the data mix several couplings")
        for size, same_size in by_size(blocks).items():
            if sum(block.samples for block in same_size) < 2:
                raise InputError(
                    f"the autoencoder needs two samples or more, and there is one of size {size}"
                )

    def memory(self, params: AutoencoderParameters, extents: list[Extent]) -> int:
        def training(extent: Extent) -> int:
            rows = min(extent.samples, params.training_samples)
            return rows * (3 * bits.packed_size(extent.sites) + 400) + 2500 * extent.sites

        return 2**27 + max(map(training, extents)) + sum(150 * extent.samples for extent in extents)

    def analyse(self, params: AutoencoderParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench.data.blocks import by_size
        from latticebench_tasks.autoencoder import study
        from latticebench_tasks.autoencoder.transition import transition

        averages: list[dict[str, Any]] = []
        networks: list[dict[str, Any]] = []
        history: list[dict[str, Any]] = []
        arrays: dict[str, dict[str, Any]] = {"latent": {}, "weights": {}}
        checks = []
        for size, same_size in by_size(blocks).items():
            found = study.study_size(
                same_size, params.latent, params.training_samples, params.epochs, context
            )
            epochs = len(found.losses)
            checks.append(convergence(found.converged, epochs, f"convergence, {size}x{size}"))
            checks += pending([study.check_tracking(found)], found.converged)
            averages += study.averages(found)
            networks.append(
                {
                    "size": size,
                    "epochs": epochs,
                    "loss": found.losses[-1],
                    "correlation": study.correlation(found),
                }
            )
            for epoch, loss in enumerate(found.losses, 1):
                history.append({"size": size, "epoch": epoch, "loss": loss})
            for name, values in study.per_sample(found).items():
                arrays["latent"][f"{name}_{size}"] = values
            for name, values in found.network._asdict().items():
                arrays["weights"][f"{name}_{size}"] = values

        latent = pd.DataFrame(averages).assign(coupling=blocks[0].parameters["coupling"])
        tables = {"latent": latent, "networks": pd.DataFrame(networks), "history": pd.DataFrame(history)}
        peaks, critical, verdicts = transition(latent, checks, context.seed, sampled=params.data is None)
        if len(peaks):
            tables["peaks"] = peaks
        return Outcome(
            tables,
            checks + verdicts,
            {"critical_temperature": critical} if critical else {},
            arrays=arrays,
            notes=[] if critical else [f"No extrapolated Tc: {verdicts[0].detail}."],
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.autoencoder import figures

        return {"latent": figures.draw_latent(result), "training": figures.draw_training(result)}
