"""What must hold for the network's sampler: the closed forms of its special cases, and identities."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import softmax

from latticebench.checks import Check, Status
from latticebench.statistics.autocorrelation import Floats, Mean
from latticebench.statistics.significance import skewed_student
from latticebench_tasks.phi4.net.network import Network, Values

PIECE = 128, 10  # Visible and hidden units.
CORRELATION = 0.8  # Between the layers of the piece, so that a Gibbs step forgets a third of the past.
CHAINS = 4000
SWEEPS = 30
ROWS = 256


def closed_form(network: Network) -> tuple[Floats, Floats]:
    """The mean and second moments of (phi, h), where b = n = 0.

    Integrating phi out leaves h with the weight exp(h K h / 2 + k h): a Gaussian, or a sum over its states.
    """
    w, (r, a, _), (s, m, _) = (part.astype(np.float64) for part in network.parts())
    response, offset = w / (2 * a[:, None]), -r / (2 * a)
    form, pull = w.T @ response - np.diag(2 * m), offset @ w - s
    if network.hidden.binary:
        states = np.array(list(product([-1.0, 1.0], repeat=len(s))))
        chances = softmax(np.sum(states @ form * states, axis=1) / 2 + states @ pull)
        mean = chances @ states
        covariance = (states - mean).T * chances @ (states - mean)
    else:
        covariance = np.linalg.inv(-form)
        mean = covariance @ pull
    both = np.vstack([response, np.eye(len(s))])
    means = both @ mean + np.append(offset, 0 * s)
    return means, both @ covariance @ both.T + np.diag(np.append(1 / (2 * a), 0 * s)) + np.outer(means, means)


def piece(network: Network) -> Network:
    """Some of the units, with w scaled so that their chains mix quickly. A trained network's do not."""
    rows, columns = slice(None, None, -(-len(network.w) // PIECE[0])), slice(PIECE[1])
    w, visible, hidden = (
        network.w[rows, columns],
        network.visible.couplings[:, rows],
        network.hidden.couplings[:, columns],
    )
    stiffness = np.outer(
        2 * visible[1], np.ones(w.shape[1], w.dtype) if network.hidden.binary else 2 * hidden[1]
    )
    return network.with_parts(w * (CORRELATION / np.linalg.norm(w / np.sqrt(stiffness), 2)), visible, hidden)


def gibbs(network: Network, chains: int, sweeps: int, generator: np.random.Generator) -> Floats:
    """[chain, (phi, h)], from phi = 0."""
    phi = np.zeros((chains, len(network.w)), network.w.dtype)
    for _ in range(sweeps):
        phi = network.visible_given(h := network.hidden_given(phi, generator), generator)
    return np.hstack([phi, h], dtype=np.float64)


def zero_means(name: str, series: list[Floats], alarm: float) -> Check:
    """Of independent samples."""
    means = [Mean(x.mean(), x.std(ddof=1) / len(x) ** 0.5, 1.0, len(x) - 1) for x in series]
    p_value = min(1.0, len(series) * min(map(skewed_student, series, means)))
    detail = f"{len(series)} means are within {max(abs(m.value) / m.error for m in means):.1f} errors"
    return Check(name, Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)


def check_closed_form(network: Network, generator: np.random.Generator, alarm: float) -> Check:
    small = piece(network)
    (means, moments), found = closed_form(small), gibbs(small, CHAINS, SWEEPS, generator)
    w, (_, a, _), (_, m, _) = small.parts()
    visible, forms = slice(len(w)), np.zeros((3, *moments.shape))
    np.fill_diagonal(forms[0], np.append(a, m))
    forms[1, visible, visible], forms[2, visible, len(w) :] = w @ w.T, w
    directions = [np.append(a, m), np.append(w.sum(axis=1), np.ones(len(m)))]
    series = [(found - means) @ direction for direction in directions]
    series += [np.sum(found @ form * found, axis=1) - np.vdot(form, moments) for form in forms]
    return zero_means("Gibbs sampling against the closed form", series, alarm)


def check_layers(
    network: Network, data: Values, generator: np.random.Generator, alarm: float
) -> Iterator[Check]:
    """Integrating by parts, <dS/dx> = 0 and <(x - c) dS/dx> = 1 for any c that the other layer fixes."""
    values = data[np.arange(ROWS) % len(data)]
    for name, layer, w in ("hidden", network.hidden, network.w), ("visible", network.visible, network.w.T):
        field = values @ w
        values = layer.sample(field, generator)
        if not layer.binary:
            pull = field - layer.couplings[0]
            force, centre = layer.force(values, field), pull / (2 * layer.envelope(pull))
            series = [x.mean(axis=1, dtype=np.float64) for x in (force, (values - centre) * force - 1)]
            yield zero_means(f"Schwinger-Dyson identities of the {name} units", series, alarm)
