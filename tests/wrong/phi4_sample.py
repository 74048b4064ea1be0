"""Metropolis samplers of phi^4 with generators of their own, and the Numba kernel on a spoilt plan."""

from types import SimpleNamespace

import numpy as np
from numba import njit

from latticebench.phi4 import cases
from latticebench.phi4.contract import STEP, A, B, FieldSampler, R
from latticebench_numba.phi4 import SAMPLER as NUMBA
from tests.wrong.catalogue import Dial, Fault


@njit(cache=True)
def sweep(fields, neighbours, weights, constants, sweeps, lean, together, share, generator):
    """Proposals are uniform on (lean - 1, lean + 1) steps, and each is made with the chance `share`."""
    for phi in fields:
        for _ in range(sweeps):
            seen = phi.copy() if together else phi
            for site in range(len(phi)):
                if share < 1 and generator.random() > share:
                    continue
                own, old = constants[site], phi[site]
                field, new = -own[R], old + own[STEP] * (2 * generator.random() - 1 + lean)
                for k in range(neighbours.shape[1]):
                    field += weights[site, k] * seen[neighbours[site, k]]
                change = (new - old) * ((new + old) * (own[A] + own[B] * (new**2 + old**2)) - field)
                if change < generator.standard_exponential():
                    phi[site] = new


def keyed(plan, move, chain):
    return [plan.key0, plan.key1, move, chain]


class Metropolis(FieldSampler):
    def __init__(
        self, spoil=None, lean=0.0, together=False, share=1.0, seed=keyed, block=2**30, copy=True, out=None
    ):
        self.options, self.seed, self.block, self.copy = (lean, together, share), seed, block, copy
        self.spoil, self.out = spoil or (lambda plan: plan), out or (lambda records: records)

    def open(self, start, threads):
        fields = start.copy() if self.copy else start

        def record(plan, move, thin, count):
            plan, records = self.spoil(plan), np.empty((len(fields), count, fields.shape[1]), np.float32)
            tables = plan.neighbours, plan.weights, plan.constants, thin * (plan.sweeps + plan.clusters)
            for first in range(0, len(fields), self.block):
                generator = np.random.default_rng(self.seed(plan, move, first))
                for n in range(count):
                    sweep(part := fields[first : first + self.block], *tables, *self.options, generator)
                    records[first : first + self.block, n] = part
            return self.out(records)

        return SimpleNamespace(record=record)


class Spoilt(FieldSampler):
    kernel = NUMBA

    def __init__(self, spoil):
        self.spoil = spoil

    def open(self, start, threads):
        fields = self.kernel.open(start, threads)
        return SimpleNamespace(record=lambda plan, *rest: fields.record(self.spoil(plan), *rest))


def scaled(links=1.0, a=1.0, b=1.0, r=1.0):
    factors = np.float32([a, b, r, 1, 1])
    return lambda plan: plan._replace(
        weights=plan.weights * np.float32(links), constants=plan.constants * factors
    )


def scaled_action(size):
    return Metropolis(scaled(*[1 + size] * 4))


def one_link_missing(plan):
    weights, half = plan.weights.copy(), plan.weights.shape[1] // 2
    weights[-1, 0] = weights[plan.neighbours[-1, 0], half] = 0
    return plan._replace(weights=weights)


def no_diagonals(plan):
    return plan._replace(
        weights=plan.weights * (np.arange(width := plan.weights.shape[1]) % (width // 2) < 2)
    )


def shrink_steps_in_place(plan):
    plan.constants[:, STEP] *= 0.999
    return plan


FAULTS = [
    Fault("an asymmetric proposal", Metropolis(lean=0.02), "Schwinger-Dyson"),
    Fault("the action 3% too large", scaled_action(0.03), "Schwinger-Dyson"),
    Fault("the action 0.5% too large", scaled_action(0.005), "Schwinger-Dyson", "full"),
    Fault("the quartic term 5% too weak", Metropolis(scaled(b=0.95)), "Schwinger-Dyson"),
    Fault("the linear term has the wrong sign", Metropolis(scaled(r=-1)), "Gaussian"),
    Fault("one boundary link missing", Metropolis(one_link_missing), "Schwinger-Dyson"),
    Fault("diagonal links ignored", Metropolis(no_diagonals), "Gaussian"),
    Fault("all sites updated at once", Metropolis(together=True), "Gaussian"),
    Fault("clusters ignore the linear term", Spoilt(lambda plan: plan._replace(linear=0)), "Schwinger-Dyson"),
    Fault("links 1% off the stream's", Spoilt(scaled(links=1.01)), "one move", follows_stream=True),
    Fault(
        "all chains share random numbers", Metropolis(seed=lambda p, m, _: keyed(p, m, 0), block=1), "seeds"
    ),
    Fault("the key is ignored", Metropolis(seed=lambda plan, move, chain: move), "seeds"),
    Fault("every call has the same numbers", Metropolis(seed=lambda p, _, c: keyed(p, 0, c)), "seeds"),
    Fault("the generator is never seeded", Metropolis(seed=lambda *_: None), "seeds"),
    Fault("changes its start", Metropolis(copy=False), "seeds"),
    Fault("changes its plan", Metropolis(shrink_steps_in_place), "seeds"),
    Fault("returns None", Metropolis(out=lambda records: None), "seeds"),
    Fault("returns NaN", Metropolis(out=lambda records: np.where(records > 1, np.nan, records)), "seeds"),
    Fault("swaps chains and records", Metropolis(out=lambda records: records.swapaxes(0, 1)), "seeds"),
]
RIGHT = {"Metropolis alone": Metropolis()}
SLOW = {"one proposal in 2,000": Metropolis(share=5e-4)}
SLUGGISH = {"one proposal in 5": Metropolis(share=0.2), "one proposal in 25": Metropolis(share=0.04)}
SAMPLES = cases.SAMPLES
DIALS = [
    Dial("the whole action", scaled_action, "phi4: ", 0.03, 0.005),
    Dial("a proposal off centre, in steps", lambda size: Metropolis(lean=size), "phi4: ", 0.01, 0.002),
]
CONTINUOUS = "Schwinger-Dyson|action,|squared,"
