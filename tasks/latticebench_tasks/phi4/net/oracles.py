"""Check the network's sampler against the closed forms of its special cases, and against identities."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import softmax

from latticebench.checks import Check, Status
from latticebench.statistics.autocorrelation import Floats, Mean
from latticebench.statistics.significance import skewed_student
from latticebench_tasks.phi4.net.network import Network, Values

PIECE_VISIBLE, PIECE_HIDDEN = 128, 10  # The most units in the piece that meets the closed form.
CORRELATION = 0.8  # Between the layers of the piece, so that a Gibbs step forgets a third of the past.
CHAINS = 4000
SWEEPS = 30
ROWS = 256


def closed_form(network: Network) -> tuple[Floats, Floats]:
    """Return the exact means and second moments of (phi, h), for a network with b = n = 0.

    Integrating phi out leaves h with the weight exp(h K h / 2 + k h): a Gaussian, or a sum over its states.
    """
    w, (r, a, _), (s, m, _) = (part.astype(np.float64) for part in network.parts())
    # Given h, phi is Gaussian with the mean offset + response @ h.
    response = w / (2 * a[:, None])
    offset = -r / (2 * a)
    form = w.T @ response - np.diag(2 * m)  # K.
    pull = offset @ w - s  # k.
    if network.hidden.binary:
        states = np.array(list(product([-1.0, 1.0], repeat=len(s))))
        chances = softmax(np.sum(states @ form * states, axis=1) / 2 + states @ pull)
        mean = chances @ states
        covariance = (states - mean).T * chances @ (states - mean)
    else:
        covariance = np.linalg.inv(-form)
        mean = covariance @ pull
    joint_response = np.vstack([response, np.eye(len(s))])
    means = joint_response @ mean + np.append(offset, np.zeros(len(s)))
    conditional_covariance = np.diag(np.append(1 / (2 * a), np.zeros(len(s))))
    joint_covariance = joint_response @ covariance @ joint_response.T + conditional_covariance
    return means, joint_covariance + np.outer(means, means)


def piece(network: Network) -> Network:
    """Cut out some units, with w scaled so that their chains mix quickly. A trained network's do not."""
    rows = slice(None, None, math.ceil(len(network.w) / PIECE_VISIBLE))
    w = network.w[rows, :PIECE_HIDDEN]
    visible = network.visible.couplings[:, rows]
    hidden = network.hidden.couplings[:, :PIECE_HIDDEN]
    hidden_precision = np.ones(w.shape[1], w.dtype) if network.hidden.binary else 2 * hidden[1]
    correlation = np.linalg.norm(w / np.sqrt(np.outer(2 * visible[1], hidden_precision)), 2)
    return network.with_parts(w * (CORRELATION / correlation), visible, hidden)


def gibbs(network: Network, chains: int, sweeps: int, generator: np.random.Generator) -> Floats:
    """Run Gibbs chains from phi = 0, and return a row for each: its last phi, and then its last h."""
    phi = np.zeros((chains, len(network.w)), network.w.dtype)
    for _ in range(sweeps):
        h = network.hidden_given(phi, generator)
        phi = network.visible_given(h, generator)
    return np.hstack([phi, h], dtype=np.float64)


def check_zero_means(name: str, series: list[Floats], alarm: float) -> Check:
    """Check that each series of independent samples has a mean of zero."""
    means = [Mean(x.mean(), x.std(ddof=1) / len(x) ** 0.5, 1.0, len(x) - 1) for x in series]
    p_value = min(1.0, len(series) * min(map(skewed_student, series, means)))
    detail = f"{len(series)} means are within {max(abs(m.value) / m.error for m in means):.1f} errors"
    return Check(name, Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)


def check_closed_form(network: Network, generator: np.random.Generator, alarm: float) -> Check:
    """Check Gibbs sampling of a piece of the network against `closed_form`."""
    small = piece(network)
    means, moments = closed_form(small)
    samples = gibbs(small, CHAINS, SWEEPS, generator)
    w, (_, a, _), (_, m, _) = small.parts()

    # The statistics are two linear combinations of (phi, h), and three quadratic forms.
    visible, hidden = slice(len(w)), slice(len(w), None)
    forms = np.zeros((3, *moments.shape))
    np.fill_diagonal(forms[0], np.append(a, m))
    forms[1, visible, visible] = w @ w.T
    forms[2, visible, hidden] = w
    directions = [np.append(a, m), np.append(w.sum(axis=1), np.ones(len(m)))]
    series = [(samples - means) @ direction for direction in directions]
    series += [np.sum(samples @ form * samples, axis=1) - np.vdot(form, moments) for form in forms]
    return check_zero_means("Gibbs sampling against the closed form", series, alarm)


def check_layers(
    network: Network, data: Values, generator: np.random.Generator, alarm: float
) -> Iterator[Check]:
    """Check each real layer's sampler against the Schwinger-Dyson identities.

    Integrating by parts, <dS/dx> = 0 and <(x - c) dS/dx> = 1 for any c that the other layer fixes.
    """
    values = data[np.arange(ROWS) % len(data)]
    for name, layer, w in ("hidden", network.hidden, network.w), ("visible", network.visible, network.w.T):
        field = values @ w
        values = layer.sample(field, generator)
        if not layer.binary:
            pull = field - layer.couplings[0]
            force = layer.force(values, field)
            centre = pull / (2 * layer.envelope(pull))
            series = [x.mean(axis=1, dtype=np.float64) for x in (force, (values - centre) * force - 1)]
            yield check_zero_means(f"Schwinger-Dyson identities of the {name} units", series, alarm)
