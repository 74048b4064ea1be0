"""The Gaussian actions that a fit starts from, built from the data's mean of each term."""

from dataclasses import replace

import numpy as np

from latticebench.phi4.action import Action
from latticebench.statistics.autocorrelation import Floats
from latticebench_tasks.phi4.learn.terms import DOWN, RIGHT, A, R, Terms


def site_centres(terms: Terms, data_means: Floats) -> Floats:
    """Return where each site starts: at the data's mean there, or at zero if the action is symmetric."""
    return data_means[terms.index[R]] if terms.linear else np.zeros(terms.shape)


def unlinked_action(terms: Terms, data_means: Floats) -> Action:
    """Return independent Gaussians, all as wide as the data's values over the whole lattice.

    With a linear term each is centred on its site's mean. If not, the links would first try to imitate it.
    """
    mean = site_centres(terms, data_means)
    variance = data_means[terms.index[A]].mean() - mean.mean() ** 2
    a = np.full(terms.shape, 0.5 / variance)
    r = -2 * a * mean + 0.0  # Adding zero turns -0.0 into 0.0.
    return Action(np.zeros((2, *terms.shape)), a, np.zeros(terms.shape), r)


def linked_action(terms: Terms, data_means: Floats) -> Action:
    """Return the mean of two Gaussian actions fitted to the data: Markov chains along rows, and columns.

    It has the data's mean at each site, and each link's share of it is positive definite.
    """
    mean = data_means[terms.index[R]]
    width = np.sqrt(data_means[terms.index[A]] - mean**2)
    a = -0.5 / width**2
    links = []
    for kind, axis in (RIGHT, 1), (DOWN, 0):
        scale = width * np.roll(width, -1, axis)
        covariance = -data_means[terms.index[kind]] - mean * np.roll(mean, -1, axis)
        correlation = np.clip(covariance / scale, -0.999, 0.999)
        stiffness = 1 / (1 - correlation**2)
        links.append(correlation * stiffness / (2 * scale))
        a += (stiffness + np.roll(stiffness, 1, axis)) / (4 * width**2)
    action = Action(np.array(links), a, 0 * a, 0 * a)
    return replace(action, r=(mean.ravel() @ action.hopping).reshape(a.shape) - 2 * a * mean)


def keeps_to_one_side(terms: Terms, data_means: Floats) -> bool:
    """Tell whether, at most sites, the data's mean is more than two widths from zero."""
    mean, square = data_means[terms.index[[R, A]]]
    return terms.linear and bool(np.mean(mean**2 > 4 * (square - mean**2)) > 0.5)
