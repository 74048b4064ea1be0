"""Check the mapping between variational RG and an RBM, by enumeration. Equation numbers are Luo's.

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

SIDE = 3
SITES = SIDE**2
COUPLING = 0.408
BONDS = [(i, i + 1) for i in range(SITES) if (i + 1) % SIDE] + [(i, i + SIDE) for i in range(SITES - SIDE)]
TOLERANCE = 1e-10
SAMPLES = 2**13
EPOCHS = 16
RATE = 0.1
RULE = Rule(batch=256, steps=2, momentum=0.5)
RING = 6  # The hidden spins of the one-dimensional chain.
RING_COUPLING = 1.0
DECIMATIONS = 4


@cache
def hamiltonian() -> Floats:
    """Return the Ising Hamiltonian H of each state of the open lattice."""
    v = states(SITES)
    return -COUPLING * v[:, BONDS].prod(axis=2).sum(axis=1)


def hidden_fields(machine: Machine) -> Floats:
    """Return the field on each hidden unit, for each visible state."""
    return machine.hidden_bias + states(len(machine.weights)).astype(np.float64) @ machine.weights


def visible_hamiltonian(machine: Machine) -> Floats:
    """Return H^RBM of each visible state, in closed form."""
    x = hidden_fields(machine)
    return -(
        states(len(machine.weights)).astype(np.float64) @ machine.visible_bias
        + np.logaddexp(x, -x).sum(axis=1)
    )


def energy_shift(machine: Machine) -> float:
    """Return the constant to add to the energy E, for the machine to have the partition function of H."""
    return float(logsumexp(-visible_hamiltonian(machine)) - logsumexp(-hamiltonian()))


def residuals(equations: dict[int, tuple[Any, Any]]) -> dict[int, float]:
    """Return the largest difference between the two sides of each equation."""
    return {number: float(np.abs(left - right).max()) for number, (left, right) in equations.items()}


def general_residuals(machine: Machine) -> dict[int, float]:
    """Return how far off each equation is that holds for any machine. Each is compared in its logarithm."""
    energy = energies(machine)  # E[visible state, hidden state].
    ising = hamiltonian()[:, None]
    operator = ising - energy  # T, as equation 15 defines it.
    renormalised = -logsumexp(operator - ising, axis=0)  # The Hamiltonian that T gives the hidden spins.

    # These are the closed forms.
    visible = visible_hamiltonian(machine)
    hidden = visible_hamiltonian(machine.transposed())
    log_z = logsumexp(-visible)
    x = hidden_fields(machine)
    log_conditional = x @ states(x.shape[1]).T - np.logaddexp(x, -x).sum(axis=1, keepdims=True)  # p(h | v).
    log_marginal = -hidden - logsumexp(-hidden)  # p(h).
    return residuals(
        {
            15: (operator - ising - logsumexp(-energy), log_conditional - visible[:, None] - log_z),
            16: (logsumexp(-energy, axis=0) - log_z, log_marginal),
            17: (-renormalised - log_z, log_marginal),
            18: (renormalised, hidden),
            19: (operator, log_conditional + ising - visible[:, None]),
        }
    )


def exactness_residuals(machine: Machine) -> dict[int, float]:
    """Return how far off each equation is that holds for an exact machine alone."""
    ising = hamiltonian()
    enumerated = -logsumexp(-energies(machine) - energy_shift(machine), axis=1)
    return residuals(
        {
            7: (np.exp(ising - enumerated), 1),
            20: (ising, visible_hamiltonian(machine) + energy_shift(machine)),
            21: (softmax(-ising), softmax(-enumerated)),
        }
    )


def exact_machine() -> Machine:
    """Build a machine that gives H exactly: a hidden unit on each bond, with cosh 2w = exp 2J."""
    weights: Any = np.zeros((SITES, len(BONDS)))
    weights[np.transpose(BONDS), np.arange(len(BONDS))] = math.acosh(math.exp(2 * COUPLING)) / 2
    return Machine(weights, 0 * weights[:, 0], 0 * weights[0])


def distance(machine: Machine) -> dict[str, float]:
    """Return the KL divergence of equation 12, and the rms over P(v) of Tr_h exp(T) - 1."""
    log_trace = hamiltonian() - visible_hamiltonian(machine) - energy_shift(machine)
    truth = softmax(-hamiltonian())
    return {"kl": float(-truth @ log_trace), "trace_violation": math.sqrt(truth @ np.expm1(log_trace) ** 2)}


def trained_machines(context: Context) -> list[Machine]:
    """Train a machine on exact samples of H, and return it as it was at each epoch."""
    key = stream.derive_key(context.seed, "rbm-rg", "mapping")
    data = bits.pack_rows(
        np.random.default_rng(key).choice(states(SITES), SAMPLES, p=softmax(-hamiltonian()))
    )
    return list(train(context.kernels[RBM], data, (SITES, len(BONDS)), RULE, rates(RATE, EPOCHS), key, 1))


def decimations() -> Iterator[dict[str, float]]:
    """Decimate a ring again and again, and yield each new coupling beside the exact one.

    A ring with every other spin hidden is an RBM. The hidden spins alone are a ring again.
    """
    coupling = RING_COUPLING
    h = states(RING)
    bonds = (h * np.roll(h, 1, axis=1)).sum(axis=1)
    for layer in range(1, DECIMATIONS + 1):
        weights: Any = coupling * (np.eye(RING) + np.roll(np.eye(RING), 1, axis=0))
        log_marginal = logsumexp(-energies(Machine(weights, 0 * weights[0], 0 * weights[0])), axis=0)
        line = np.polynomial.Polynomial.fit(bonds, log_marginal, 1).convert()
        exact = math.atanh(math.tanh(coupling) ** 2)
        coupling = float(line.coef[1])
        misfit = float(np.abs(line(bonds) - log_marginal).max())
        yield {"layer": layer, "coupling": coupling, "coupling_exact": exact, "misfit": misfit}


def check_residual(name: str, residual: float) -> Check:
    return Check(
        name, Status.PASS if residual <= TOLERANCE else Status.FAIL, f"off by {residual:.1g} at most"
    )


def examine(context: Context) -> tuple[dict[str, list[dict[str, Any]]], list[Check]]:
    """Return the rows of the tables `mapping` and `chain`, and a check for each equation."""
    machines = trained_machines(context)
    generator = np.random.default_rng(context.seed)
    random_parts: list[Any] = [generator.normal(size=shape) for shape in ((SITES, 5), SITES, 5)]
    of_trained = general_residuals(machines[-1])
    of_random = general_residuals(Machine(*random_parts))
    checks = [
        check_residual(f"equation {number}, any RBM", max(of_trained[number], of_random[number]))
        for number in of_trained
    ]
    for number, residual in exactness_residuals(exact_machine()).items():
        checks.append(check_residual(f"equation {number}, exact RBM", residual))

    chain = list(decimations())
    residual = max(abs(row["coupling"] - row["coupling_exact"]) + row["misfit"] for row in chain)
    checks.append(check_residual("1D chain, tanh J' = tanh^2 J", residual))
    history = [{"epoch": epoch, **distance(machine)} for epoch, machine in enumerate(machines)]
    return {"mapping": history, "chain": chain}, checks
