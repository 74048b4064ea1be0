"""The theory as a Markov random field: section 2 of Bachtis's paper."""

import numpy as np

from latticebench.checks import Check, Status
from latticebench.phi4.action import Action
from latticebench.statistics.autocorrelation import Floats

ROUNDING = 1e-11  # Of the sum of the sizes of the action's terms, in float64.


def log_potentials(action: Action, fields: Floats) -> Floats:
    """Evaluate equation 6 for each [sample, link, site]. A site's own terms are shared among its links."""
    own = action.a.ravel() * fields**2 + action.b.ravel() * fields**4 + action.r.ravel() * fields
    pairs = action.links.reshape(-1, action.sites) * fields[:, None] * fields[:, action.forward]
    return pairs - (own[:, None] + own[:, action.forward]) / (2 * len(action.links))


def conditional_ratio(action: Action, fields: Floats, site: int) -> Floats:
    """Return the logarithm of the ratio of one site's conditional distribution at two values."""
    changed = fields.copy()
    changed[:, site] /= -3
    return action(changed) - action(fields)


def check_markov(action: Action, fields: Floats) -> list[Check]:
    potentials = log_potentials(action, fields)
    scale = np.abs(potentials).sum(axis=(1, 2)).max() + action.sites

    def verdict(name: str, difference: Floats) -> Check:
        worst = np.abs(difference).max()
        return Check(
            name, Status.PASS if worst <= ROUNDING * scale else Status.FAIL, f"to within {worst:.1g}"
        )

    site = action.sites // 2
    near = [site, *action.lattice.tables.neighbours[site]]
    far_changed = -fields[::-1] / 2
    far_changed[:, near] = fields[:, near]
    return [
        verdict("the clique potentials multiply to exp(-S)", potentials.sum(axis=(1, 2)) + action(fields)),
        verdict(
            "a site's conditional depends on its neighbours alone",
            conditional_ratio(action, fields, site) - conditional_ratio(action, far_changed, site),
        ),
    ]
