"""What `phi4-learn` generates, and the data that it cannot use."""

import numpy as np

from latticebench import InputError
from latticebench.data.examples import Examples
from latticebench.phi4.action import Action
from latticebench.phi4.contract import Reals
from latticebench.phi4.sampling import FieldSampling
from latticebench.sampling import stream
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.shared.pictures import landscape

GAUSSIAN = -0.5, 0.05
NARROWEST = 1e-3  # Of a site's width, over the largest value. Fields are float32.
SCALES = 1e-2, 1e6  # Of the largest value. Beyond these, b leaves the range of float32.


def inhomogeneous(size: int, linear: bool, seed: int) -> Action:
    generator = np.random.default_rng(stream.derive_key(seed, "phi4-learn", "action"))
    a, b, r = generator.uniform([0.3, 0.1, -0.4], [1.5, 0.5, 0.4], (size, size, 3)).transpose(2, 0, 1)
    return Action(generator.uniform(-0.6, 1, (2, size, size)), a, b, r if linear else np.zeros_like(r))


def image(size: int) -> Examples:
    return Examples.of(landscape(size), images=True)


def gaussian(size: int, samples: int, seed: int) -> Examples:
    generator = np.random.default_rng(stream.derive_key(seed, "phi4-learn", "gaussian"))
    return Examples.of(generator.normal(*GAUSSIAN, (samples, size, size, 1)))


def sampled(action: Action, sampling: FieldSampling) -> Examples:
    blocks: list[Reals] = []
    split = sampling.run(action, sink=lambda _, fields: blocks.append(fields), label="data").split
    order = split.rows(np.arange(split.chains * split.length).reshape(split.chains, -1))
    return Examples(np.concatenate(blocks, axis=1).reshape(-1, *action.a.shape)[order])


def require_bounded(fields: Reals, noise: float) -> None:
    """A site with one or two values is best fitted by wells of no width. So is a pair that moves as one."""
    low, high = fields.min(axis=0), fields.max(axis=0)
    if not SCALES[0] <= (scale := max(-low.min(), high.max(), noise)) <= SCALES[1]:
        raise InputError(
            f"the largest value is {scale:g}: rescale the data, to within {SCALES[0]:g} to {SCALES[1]:g}"
        )
    if noise >= NARROWEST * scale:
        return

    def refuse(narrow: Floats, reason: str) -> None:
        if narrow.any():
            row, column = np.argwhere(narrow)[0] + 1
            raise InputError(
                f"the site in row {row}, column {column} {reason}, so the likelihood has no maximum that "
                f"float32 can reach: give each value a width with --noise, such as {scale / 10:.1g} "
                f"and at least {NARROWEST * scale:.2g}"
            )

    refuse(high - low < 4 * NARROWEST * scale, "hardly varies")
    refuse(((fields == low) | (fields == high)).all(axis=0), "takes only two values")
    if len(fields) < 10:
        raise InputError(
            f"{len(fields)} examples are too few to bound the likelihood: give them a width with --noise"
        )
    for axis in 1, 2:
        refuse(np.ptp(fields - np.roll(fields, 1, axis), axis=0) < NARROWEST * scale, "copies its neighbour")
