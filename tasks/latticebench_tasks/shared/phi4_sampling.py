"""Sampling one phi^4 action, with measurements written as functions of the fields."""

from collections.abc import Callable
from dataclasses import replace

from latticebench.experiment import Context
from latticebench.models.phi4 import GeneralPhi4
from latticebench.phi4 import FIELD_SAMPLE
from latticebench.phi4.action import Action
from latticebench.sampling.chains import Settings
from latticebench.sampling.driver import sample_point
from latticebench.sampling.model import Series
from latticebench.sampling.sample import Sample
from latticebench.statistics.autocorrelation import Floats


def field_settings(context: Context, samples: int) -> Settings:
    return Settings(context.kernels[FIELD_SAMPLE], samples, context.seed, context.threads)


def sample_action(
    action: Action,
    settings: Settings,
    measure: Callable[[Floats], Series] | None = None,
    label: str = "",
    keep: bool = False,
) -> Sample:
    """Sample an action. What `measure` gives for float64[sample, site] becomes the sample's `extra`."""
    model = GeneralPhi4.of(action)
    measure_lattices = (lambda fields: measure(model.flat(fields))) if measure else None
    return sample_point(model, replace(settings, label=label), measure_lattices, keep)
