"""Generate examples for `phi4-learn`, and refuse data that it cannot use."""

import numpy as np

from latticebench import InputError
from latticebench.data.examples import Examples
from latticebench.phi4.action import Action
from latticebench.phi4.contract import Reals
from latticebench.sampling import stream
from latticebench.sampling.chains import Settings
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.shared.phi4_sampling import sample_action
from latticebench_tasks.shared.pictures import landscape

GAUSSIAN_MEAN, GAUSSIAN_WIDTH = -0.5, 0.05
NARROWEST = 1e-3  # The least width of a site, as a share of the largest value. Fields are float32.
LEAST_SCALE, MOST_SCALE = 1e-2, 1e6  # With a largest value beyond these, b leaves the range of float32.


def inhomogeneous(size: int, linear: bool, seed: int) -> Action:
    """Draw an action whose couplings differ from site to site."""
    generator = np.random.default_rng(stream.derive_key(seed, "phi4-learn", "action"))
    a, b, r = generator.uniform([0.3, 0.1, -0.4], [1.5, 0.5, 0.4], (size, size, 3)).transpose(2, 0, 1)
    return Action(generator.uniform(-0.6, 1, (2, size, size)), a, b, r if linear else np.zeros_like(r))


def image(size: int) -> Examples:
    return Examples.of(landscape(size), images=True)


def gaussian(size: int, samples: int, seed: int) -> Examples:
    generator = np.random.default_rng(stream.derive_key(seed, "phi4-learn", "gaussian"))
    return Examples.of(generator.normal(GAUSSIAN_MEAN, GAUSSIAN_WIDTH, (samples, size, size, 1)))


def sampled(action: Action, settings: Settings) -> Examples:
    """Sample an action, and order the examples chain by chain."""
    sample = sample_action(action, settings, label="data", keep=True)
    assert sample.configurations is not None
    split = sample.split
    order = split.rows(np.arange(split.chains * split.length).reshape(split.chains, -1))
    return Examples(sample.configurations.reshape(-1, *action.a.shape)[order])


def require_bounded(fields: Reals, noise: float) -> None:
    """Refuse data whose likelihood has no maximum.

    A site with one or two values is best fitted by wells of no width. So is a pair that moves as one.
    """
    low, high = fields.min(axis=0), fields.max(axis=0)
    scale = max(-low.min(), high.max(), noise)
    if not LEAST_SCALE <= scale <= MOST_SCALE:
        raise InputError(
            f"the largest value is {scale:g}: rescale the data, to within {LEAST_SCALE:g} to {MOST_SCALE:g}"
        )
    if noise >= NARROWEST * scale:
        return

    def refuse_sites(narrow: Floats, reason: str) -> None:
        if narrow.any():
            row, column = np.argwhere(narrow)[0] + 1
            raise InputError(
                f"the site in row {row}, column {column} {reason}, so the likelihood has no maximum that "
                f"float32 can reach: give each value a width with --noise, such as {scale / 10:.1g} "
                f"and at least {NARROWEST * scale:.2g}"
            )

    refuse_sites(high - low < 4 * NARROWEST * scale, "hardly varies")
    refuse_sites(((fields == low) | (fields == high)).all(axis=0), "takes only two values")
    if len(fields) < 10:
        raise InputError(
            f"{len(fields)} examples are too few to bound the likelihood: give them a width with --noise"
        )
    for axis in 1, 2:
        refuse_sites(
            np.ptp(fields - np.roll(fields, 1, axis), axis=0) < NARROWEST * scale, "copies its neighbour"
        )
