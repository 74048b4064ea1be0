"""The mapping between variational RG and an RBM, by enumeration. Numbers are those of Luo's equations.

Each identity has the sum over every state of both layers on one side, and on the other the closed form,
in which a layer's units are summed one by one.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from latticebench.checks import Check, Status
from latticebench.experiment import Context
from latticebench.rbm import RBM
from latticebench.rbm.contract import Machine, Rule
from latticebench.rbm.enumeration import energies, states
from latticebench.rbm.training import rates, train
from latticebench.sampling import bits, stream
from latticebench.statistics.autocorrelation import Floats

SIDE, SITES, COUPLING = 3, 9, 0.408
BONDS = [(i, i + 1) for i in range(SITES) if (i + 1) % SIDE] + [(i, i + SIDE) for i in range(SITES - SIDE)]
TOLERANCE = 1e-10
SAMPLES, EPOCHS, RATE, RULE = 2**13, 16, 0.1, Rule(batch=256, steps=2, momentum=0.5)
RING, RING_COUPLING, DECIMATIONS = 6, 1.0, 4


@cache
def hamiltonian() -> Floats:
    """H of each state of the open lattice."""
    v = states(SITES)
    return -COUPLING * v[:, BONDS].prod(axis=2).sum(axis=1)


def fields(machine: Machine) -> Floats:
    return machine.hidden_bias + states(len(machine.weights)).astype(np.float64) @ machine.weights


def visible_hamiltonian(machine: Machine) -> Floats:
    """H^RBM of each visible state, in closed form."""
    x = fields(machine)
    return -(
        states(len(machine.weights)).astype(np.float64) @ machine.visible_bias
        + np.logaddexp(x, -x).sum(axis=1)
    )


def shift(machine: Machine) -> float:
    """What E needs added, for the machine to have the partition function of H."""
    return float(logsumexp(-visible_hamiltonian(machine)) - logsumexp(-hamiltonian()))


def general_residuals(machine: Machine) -> dict[int, float]:
    """How far off each equation is that holds for any machine. Each is compared in its logarithm."""
    energy, h = energies(machine), hamiltonian()[:, None]
    operator = h - energy  # T, as equation 15 defines it.
    visible, hidden = visible_hamiltonian(machine), visible_hamiltonian(machine.transposed())
    x, log_z = fields(machine), logsumexp(-visible)
    conditional = x @ states(x.shape[1]).T - np.logaddexp(x, -x).sum(axis=1, keepdims=True)
    marginal, renormalised = -hidden - logsumexp(-hidden), -logsumexp(operator - h, axis=0)
    sides = {
        15: (operator - h - logsumexp(-energy), conditional - visible[:, None] - log_z),
        16: (logsumexp(-energy, axis=0) - log_z, marginal),
        17: (-renormalised - log_z, marginal),
        18: (renormalised, hidden),
        19: (operator, conditional + h - visible[:, None]),
    }
    return {number: float(np.abs(left - right).max()) for number, (left, right) in sides.items()}


def exactness_residuals(machine: Machine) -> dict[int, float]:
    """How far off each equation is that holds for an exact machine alone."""
    h = hamiltonian()
    enumerated = -logsumexp(-energies(machine) - shift(machine), axis=1)
    sides = {
        7: (np.exp(h - enumerated), 1),
        20: (h, visible_hamiltonian(machine) + shift(machine)),
        21: (softmax(-h), softmax(-enumerated)),
    }
    return {number: float(np.abs(left - right).max()) for number, (left, right) in sides.items()}


def exact_machine() -> Machine:
    """A hidden unit on each bond, with cosh 2w = exp 2J."""
    weights: Any = np.zeros((SITES, len(BONDS)))
    weights[np.transpose(BONDS), np.arange(len(BONDS))] = math.acosh(math.exp(2 * COUPLING)) / 2
    return Machine(weights, 0 * weights[:, 0], 0 * weights[0])


def distance(machine: Machine) -> dict[str, float]:
    """The KL divergence of equation 12, and the rms over P(v) of Tr_h exp(T) - 1."""
    log_trace = hamiltonian() - visible_hamiltonian(machine) - shift(machine)
    truth = softmax(-hamiltonian())
    return {"kl": float(-truth @ log_trace), "trace_violation": math.sqrt(truth @ np.expm1(log_trace) ** 2)}


def trained_machines(context: Context) -> list[Machine]:
    key = stream.derive_key(context.seed, "rbm-rg", "mapping")
    data = bits.pack_rows(
        np.random.default_rng(key).choice(states(SITES), SAMPLES, p=softmax(-hamiltonian()))
    )
    return list(train(context.kernels[RBM], data, (SITES, len(BONDS)), RULE, rates(RATE, EPOCHS), key, 1))


def decimations() -> Iterator[dict[str, float]]:
    """A ring with every other spin hidden is an RBM. The hidden spins alone are a ring again."""
    coupling, h = RING_COUPLING, states(RING)
    bonds = (h * np.roll(h, 1, axis=1)).sum(axis=1)
    for layer in range(1, DECIMATIONS + 1):
        weights: Any = coupling * (np.eye(RING) + np.roll(np.eye(RING), 1, axis=0))
        log_marginal = logsumexp(-energies(Machine(weights, 0 * weights[0], 0 * weights[0])), axis=0)
        line = np.polynomial.Polynomial.fit(bonds, log_marginal, 1).convert()
        exact, coupling = math.atanh(math.tanh(coupling) ** 2), float(line.coef[1])
        misfit = float(np.abs(line(bonds) - log_marginal).max())
        yield {"layer": layer, "coupling": coupling, "coupling_exact": exact, "misfit": misfit}


def verdict(name: str, residual: float) -> Check:
    return Check(
        name, Status.PASS if residual <= TOLERANCE else Status.FAIL, f"off by {residual:.1g} at most"
    )


def examine(context: Context) -> tuple[dict[str, list[dict[str, Any]]], list[Check]]:
    """The rows of the tables `mapping` and `chain`, and a check for each equation."""
    machines, generator = trained_machines(context), np.random.default_rng(context.seed)
    arbitrary: list[Any] = [generator.normal(size=shape) for shape in ((SITES, 5), SITES, 5)]
    general = [general_residuals(machine) for machine in (machines[-1], Machine(*arbitrary))]
    checks = [verdict(f"equation {n}, any RBM", max(each[n] for each in general)) for n in general[0]]
    checks += [
        verdict(f"equation {n}, exact RBM", off) for n, off in exactness_residuals(exact_machine()).items()
    ]
    chain = list(decimations())
    off = max(abs(row["coupling"] - row["coupling_exact"]) + row["misfit"] for row in chain)
    history = [{"epoch": epoch, **distance(machine)} for epoch, machine in enumerate(machines)]
    return {"mapping": history, "chain": chain}, [*checks, verdict("1D chain, tanh J' = tanh^2 J", off)]
