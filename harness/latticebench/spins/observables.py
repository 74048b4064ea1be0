"""The five observables, from the energy and the size of the magnetisation, both per site."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.spins.catalogue import REMOTE
from latticebench.spins.model import Model
from latticebench.spins.starts import discrete_start, kinds
from latticebench.statistics.autocorrelation import Floats


def terms(
    model: Model,
    energy: Floats,
    absolute: Floats,
    average: Callable[[Floats], float],
    at: tuple[Floats, Floats] | None = None,
) -> dict[str, Floats]:
    """For each observable, the quantity whose mean it is to first order about these averages.

    They are those of the samples `at`, or else of the averaged ones.
    """
    mean, size, second, fourth = (average(values) for values in (energy, absolute, absolute**2, absolute**4))
    energy, absolute = at or (energy, absolute)
    found = {
        "energy": energy,
        "abs_magnetization": absolute,
        "specific_heat": model.sites * ((energy - mean) / model.temperature) ** 2,
        "susceptibility": model.sites * (absolute - size) ** 2 / model.temperature,
    }
    if second > 1e-100:  # The Binder cumulant has no value where m is always zero.
        ratio, squares = fourth / second**2, absolute**2 / second
        found["binder"] = 1 - (squares * (squares - 2 * ratio) + 2 * ratio) / 3
    return found


def from_moments(
    sites: int, temperature: Any, energy: Floats, variance: Floats, magnetic: NDArray[Any]
) -> dict[str, Floats]:
    """`magnetic` has the means of |m|, m^2 and m^4."""
    absolute, second, fourth = magnetic
    return {
        "energy": energy,
        "abs_magnetization": absolute,
        "specific_heat": sites * variance / temperature**2,
        "susceptibility": sites * (second - absolute**2) / temperature,
        "binder": 1 - fourth / (3 * second**2),
    }


def phases(model: Model) -> tuple[Floats, Floats]:
    """The energy and |m| of each ideal phase."""
    spins = discrete_start(model, (0, 0), kinds(model) - 1, 1).reshape(-1, model.rows, model.columns)
    return model.energy(model.sums(spins)), np.abs(spins.mean(axis=(1, 2)))


def excitation(model: Model, samples: float) -> float:
    """The cost of one overturned spin, roughly, but no more than so many samples could have paid."""
    return min(4 * model.scale, model.temperature * math.log(10 * samples * model.sites))


def unseen(model: Model, energy: float, magnetic: Floats, samples: float) -> dict[str, float]:
    """How far one sample of a kind that the run may have missed would move each observable.

    That is an excitation of frozen chains or, near a first-order line, the other phase. Each counts for less
    where even one is unlikely. `magnetic` has the means of |m|, m^2 and m^4.
    """
    events = [(excitation(model, samples) / model.sites, abs(magnetic[0] - 2 / model.sites), 1.0)]
    if (rivalry := model.description.rivalry(model)) < math.inf:
        (energies, orders), chance = phases(model), math.sqrt(min(1, samples * math.exp(-rivalry)))
        near = energies <= energies.min() + model.temperature * (0.5 + REMOTE / model.sites)
        events += [(e - energy, order, chance) for e, order in zip(energies[near], orders[near], strict=True)]
    shifts, sizes, chances = np.array([(0, 0, 0), *events]).T
    share = (chances > 0) / (samples + 1)
    mixed = magnetic[:, None] + share * (sizes ** np.array([[1], [2], [4]]) - magnetic[:, None])
    with np.errstate(divide="ignore", invalid="ignore"):
        moved = from_moments(model.sites, model.temperature, share * shifts, share * shifts**2, mixed)
    return {name: float((chances * np.abs(values - values[0])).max()) for name, values in moved.items()}
