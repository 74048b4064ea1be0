"""The theory as a Markov random field: section 2 of Bachtis's paper."""

from collections.abc import Iterator

import numpy as np

from latticebench.checks import Check, Status
from latticebench.phi4.action import Action
from latticebench.statistics.autocorrelation import Floats

ROUNDING = 1e-11  # Of the sum of the sizes of the action's terms, in float64.


def log_potentials(action: Action, fields: Floats) -> Floats:
    """[sample, link, site]: equation 6. Each site's own terms are shared equally among its links."""
    own = action.a.ravel() * fields**2 + action.b.ravel() * fields**4 + action.r.ravel() * fields
    pairs = action.links.reshape(-1, action.sites) * fields[:, None] * fields[:, action.forward]
    return pairs - (own[:, None] + own[:, action.forward]) / (2 * len(action.links))


def check_markov(action: Action, fields: Floats) -> Iterator[Check]:
    potentials = log_potentials(action, fields)
    scale = np.abs(potentials).sum(axis=(1, 2)).max() + action.sites

    def verdict(name: str, difference: Floats) -> Check:
        worst = np.abs(difference).max()
        return Check(
            name, Status.PASS if worst <= ROUNDING * scale else Status.FAIL, f"to within {worst:.1g}"
        )

    yield verdict("the clique potentials multiply to exp(-S)", potentials.sum(axis=(1, 2)) + action(fields))
    # The ratio of a site's conditional at two values, before and after every non-neighbour is changed.
    site, differences = action.sites // 2, []
    near = np.concatenate([action.forward[:, site], np.nonzero(action.forward == site)[1], [site]])
    for others in fields, np.where(np.isin(np.arange(action.sites), near), fields, -fields[::-1] / 2):
        differences.append(
            action(np.where(np.arange(action.sites) == site, -others / 3, others)) - action(others)
        )
    yield verdict("a site's conditional depends on its neighbours alone", differences[0] - differences[1])
