"""The least errors that a run can claim, given what it may have been too short to see."""

import math
from typing import Any

import numpy as np

from latticebench.sampling.model import LatticeModel
from latticebench.sampling.observables import NAMES, Moments

REMOTE = 20  # A phase whose free energy is so many times T above another's is never seen.


def affordable_excitation(model: LatticeModel, temperature: Any, samples: Any) -> Any:
    """Return the cost of one overturned spin, but no more than so many samples could have paid."""
    return np.minimum(model.excitation, temperature * np.log1p(10 * samples * model.sites))


def excitation_errors(model: LatticeModel, moments: Moments, samples: Any) -> dict[str, Any]:
    """Return how far one overturned spin in one sample would move each observable of frozen chains."""
    if not model.site.discrete:
        return dict.fromkeys(NAMES, 0.0)
    cost = affordable_excitation(model, moments.temperature, samples)
    return moments.shifts(samples, cost / model.sites, np.abs(moments.absolute - 2 / model.sites))


def rival_phase_errors(model: LatticeModel, moments: Moments, samples: float) -> dict[str, float]:
    """Return how far one sample of another phase would move each observable, near a first-order line.

    The shift counts for less where even one such sample is unlikely.
    """
    if model.free_energy_gap == math.inf:
        return dict.fromkeys(NAMES, 0.0)
    phases = model.ideal_phases()
    near = phases["energy"] <= phases["energy"].min() + model.temperature * (0.5 + REMOTE / model.sites)
    shifts = moments.shifts(
        samples, phases["energy"][near] - moments.energy, np.abs(phases["magnetization"][near])
    )
    chance = math.sqrt(min(1, samples * math.exp(-model.free_energy_gap)))
    return {name: chance * float(values.max()) for name, values in shifts.items()}
