"""Metropolis samplers of the XY model with generators of their own, and the Numba kernel on a spoilt plan."""

from types import SimpleNamespace

import numpy as np
from numba import njit

from latticebench.spins import xy_cases
from latticebench.spins.contract import XYSampler
from latticebench_numba.xy import SAMPLER as NUMBA
from tests.wrong.catalogue import Dial, Fault
from tests.wrong.phi4_sample import Spoilt, keyed


@njit(cache=True)
def sweep(chains, neighbours, strengths, sweeps, lean, together, share, generator):
    """Proposed turns are uniform on 2 (lean - 1, lean + 1), and each is made with the chance `share`."""
    for spins in chains:
        for _ in range(sweeps):
            seen = spins.copy() if together else spins
            for site in range(len(spins)):
                if share < 1 and generator.random() > share:
                    continue
                new, field = spins[site] * np.exp(2j * (2 * generator.random() - 1 + lean)), 0j
                for k in range(4):
                    field += strengths[site, k] * seen[neighbours[site, k]]
                if ((spins[site] - new) * field.conjugate()).real < generator.standard_exponential():
                    spins[site] = new


class Metropolis(XYSampler):
    def __init__(
        self, links=np.ones_like, lean=0.0, together=False, share=1.0, seed=keyed, block=2**30, out=None
    ):
        self.links, self.options, self.seed, self.block = links, (lean, together, share), seed, block
        self.out = out or (lambda records, start: records)

    def open(self, start, threads):
        chains = start[:, 0] + 1j * start[:, 1].astype(float)

        def record(plan, step, thin, count):
            records = np.empty((len(chains), count, chains.shape[1]), complex)
            tables = (
                plan.neighbours,
                plan.strength * self.links(plan.neighbours),
                3 * thin * (plan.sweeps + plan.clusters),
            )
            for first in range(0, len(chains), self.block):
                generator = np.random.default_rng(self.seed(plan, step, first))
                for n in range(count):
                    sweep(part := chains[first : first + self.block], *tables, *self.options, generator)
                    records[first : first + self.block, n] = part
            return self.out(np.stack([records.real, records.imag], axis=2).astype(np.float32), start)

        return SimpleNamespace(record=record)


class SpoiltChains(Spoilt, XYSampler):
    kernel = NUMBA


def warmer(size):
    return Metropolis(lambda neighbours: np.ones(neighbours.shape) / (1 + size))


def weaker(size):
    return SpoiltChains(lambda plan: plan._replace(strength=plan.strength / (1 + size)))


def one_bond_missing(neighbours):
    links = np.ones(neighbours.shape)
    links[-1, 0] = links[neighbours[-1, 0], 2] = 0
    return links


def overwrite_start(records, start):
    start[:] = records[:, -1]
    return records


def first_sites(plan):
    return plan._replace(order=plan.order % 1024)


FAULTS = [
    Fault("3% too warm", warmer(0.03), "exact energy"),
    Fault("one boundary bond missing", Metropolis(one_bond_missing), "exact energy"),
    Fault("all sites updated at once", Metropolis(together=True), "exact energy"),
    Fault("an asymmetric proposal", Metropolis(lean=0.5), "exact energy"),
    Fault(
        "shorter turns than the stream's",
        SpoiltChains(lambda p: p._replace(reach=0.99 * p.reach)),
        "one move",
        follows_stream=True,
    ),
    Fault(
        "all chains share random numbers", Metropolis(seed=lambda p, s, _: keyed(p, s, 0), block=1), "seeds"
    ),
    Fault("the key is ignored", Metropolis(seed=lambda plan, step, chain: step), "seeds"),
    Fault("the generator is never seeded", Metropolis(seed=lambda *_: None), "seeds"),
    Fault("sites past 1,024 stand still", SpoiltChains(first_sites), "every site"),
    Fault("spins in half precision", Metropolis(out=lambda r, _: np.float32(np.float16(r))), "lengths"),
    Fault("changes its start", Metropolis(out=overwrite_start), "lengths"),
    Fault("returns None", Metropolis(out=lambda *_: None), "lengths"),
    Fault("returns NaN", Metropolis(out=lambda r, _: np.where(r > 0.99, np.nan, r)), "lengths"),
    Fault("swaps components and sites", Metropolis(out=lambda r, _: r.swapaxes(2, 3)), "lengths"),
]
DIALS = [Dial("temperature", weaker, "exact energy", 0.02, 0.003)]
RIGHT = {"Metropolis alone": Metropolis()}
SLOW = {"one proposal in 2,000": Metropolis(share=5e-4)}
SLUGGISH = {"one proposal in 30": Metropolis(share=1 / 30)}
CONTINUOUS = "energy|torque"
SAMPLES = xy_cases.SAMPLES
