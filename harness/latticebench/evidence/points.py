"""The points on which the registered models ask for their kernels to be validated, and the test of them."""

from collections.abc import Sequence
from typing import Any

from latticebench.checks import Check, Status
from latticebench.conformance import Trial, combined
from latticebench.errors import UnsupportedError
from latticebench.evidence.equilibrium import against_mean, check_sample, wanted_for_checks
from latticebench.sampling.catalogue import usable_models
from latticebench.sampling.chains import Settings
from latticebench.sampling.driver import chains_class, sample_scan
from latticebench.sampling.model import LatticeModel

MOST_CHAINS = 128
LOCAL_STEPS = 4  # Between samples, where a step is a single sweep.


def offered(kernel: str, purpose: str) -> list[Any]:
    """Return the points that every model of this kernel offers for one purpose."""
    models = [model for model in usable_models() if model.kernel == kernel]
    return [point for model in models for point in model.validation_points().get(purpose, [])]


def accepted(trial: Trial, points: Sequence[Any]) -> list[Any]:
    """Return the points that a backend does not decline. With none, its case is inconclusive."""

    def takes(model: LatticeModel) -> bool:
        settings = Settings(trial.kernel, samples=1, threads=trial.threads, algorithm=model.algorithms[0])
        try:
            chains_class(model).open([model], settings).advance(1)
        except UnsupportedError:
            return False
        return True

    taken = [point for point in points if takes(point)]
    if not taken:
        raise UnsupportedError(", ".join(map(str, points)))
    return taken


def check_exact_answers(kernel: str, algorithm: str, samples: int, trial: Trial) -> Check:
    """Sample each point that is offered for an algorithm, and check it as any run would.

    Each chain is burnt in for as long as it is sampled. The checks tell if that is too short.
    """
    chains = min(samples // 16, MOST_CHAINS)
    local = algorithm == "metropolis"
    thin = LOCAL_STEPS if local else 1
    settings = Settings(
        trial.kernel, samples, trial.seed, trial.threads, algorithm, chains, thin, thin * samples // chains
    )
    points = accepted(trial, offered(kernel, algorithm))
    alarm = trial.alarm / (2 * len(points))
    checks = []
    for model in points:
        (sample,) = sample_scan([model], settings, wanted_for_checks(model))
        equilibrium, *exact = check_sample(sample, alarm)
        checks += [equilibrium, *exact]
        # Where sweeps alone mix well, the sign of the order parameter changes quickly too.
        if local and model.order_has_either_sign and equilibrium.status == Status.PASS:
            signed = against_mean(sample, "signed magnetization", sample.series["magnetization"], 0.0)
            checks.append(signed.verdict(alarm))
    return combined(checks)
