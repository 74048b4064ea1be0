"""The algorithm of each point, chosen from the parameters alone (docs/sample.md)."""

from collections.abc import Collection

from latticebench.errors import InputError
from latticebench.ising.contract import Update
from latticebench.ising.model import CRITICAL_TEMPERATURE, SquareIsing

CRITICAL_REGION = (1.9, 2.9)  # In T / |J|. Outside it, a few sweeps cost less than a cluster move.
SMALL_SITES = 100


def seeds(model: SquareIsing) -> int:
    """Return about as many seeds as make a large cluster's flip an even chance."""
    # Above Tc the mean cluster has 0.96 (1 - Tc/T)^(-7/4) sites, and at Tc about L^(7/4).
    distance = max(0.0, 1 - CRITICAL_TEMPERATURE * abs(model.reduced_coupling))
    return min(round(1.3 * model.sites**0.125 + 0.3 * model.sites * distance**1.75), 2**27)


def choose_update(model: SquareIsing, algorithm: str, supported: Collection[str]) -> Update:
    if algorithm == "auto":
        low, high = CRITICAL_REGION
        critical = low * abs(model.reduced_coupling) < 1 < high * abs(model.reduced_coupling)
        clusters = ["hybrid", "swendsen-wang", "wolff"]
        if critical and model.sites > SMALL_SITES:
            ranking = [*clusters, "metropolis"]
        else:
            ranking = ["metropolis", *clusters]
        algorithm = next(name for name in ranking if name in supported)
    elif algorithm not in supported:
        raise InputError(f"this backend has no {algorithm} algorithm. It has: {', '.join(supported)}.")
    return Update.named(algorithm, seeds=seeds(model))
