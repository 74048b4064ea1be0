"""Metropolis samplers with tempering and generators of their own, and the Numba kernel on a spoilt plan."""

from types import SimpleNamespace

import numpy as np
from numba import njit

from latticebench.spins import discrete_cases
from latticebench.spins.contract import DiscreteSampler, Records
from latticebench_numba.discrete import SAMPLER as NUMBA
from tests.wrong.catalogue import Fault
from tests.wrong.phi4_sample import Spoilt, keyed


@njit(cache=True)
def sums_of(spins, neighbours, pairs, singles):
    sums = np.zeros(len(pairs) + 1, np.int64)
    for site, spin in enumerate(spins):
        for link in range(len(pairs)):
            sums[link] += pairs[link, spin + 1, spins[neighbours[site, link]] + 1]
        sums[-1] += singles[spin + 1]
    return sums


@njit(cache=True)
def sweep(spins, plan, weights, together, share, generator):
    """Metropolis, with each allowed spin equally likely to be proposed."""
    seen, links = spins.copy() if together else spins, len(plan.pairs)
    for site in range(len(spins)):
        if share < 1 and generator.random() > share:
            continue
        old, new = spins[site] + 1, plan.allowed[int(generator.random() * len(plan.allowed))] + 1
        change = weights[-1] * (plan.singles[new] - plan.singles[old])
        for k in range(2 * links):
            link, other = k % links, seen[plan.neighbours[site, k]] + 1
            change += weights[link] * (plan.pairs[link, new, other] - plan.pairs[link, old, other])
        if change < generator.standard_exponential():
            spins[site] = new - 1


@njit(cache=True)
def advance(chains, plan, steps, together, share, swap, effort, generator):
    """`swap` scales the cost of exchanging two rungs."""
    for rungs in chains:
        for _ in range(steps):
            for rung, spins in enumerate(rungs):
                for _ in range(effort * plan.sweeps):
                    sweep(spins, plan, plan.weights[rung], together, share, generator)
            for rung in range(len(rungs) - 1, 0, -1):
                cold, hot = rungs[rung - 1].copy(), rungs[rung].copy()
                tables = plan.neighbours, plan.pairs, plan.singles
                gaps = (plan.weights[rung - 1] - plan.weights[rung]) * (
                    sums_of(hot, *tables) - sums_of(cold, *tables)
                )
                if swap * gaps.sum() < generator.standard_exponential():
                    rungs[rung - 1], rungs[rung] = hot, cold


@njit(cache=True)
def record_all(chains, plan, spoilt, thin, options, generator, spins, sums):
    for n in range(spins.shape[1]):
        advance(chains, spoilt, thin, *options, generator)
        for chain in range(len(chains)):
            spins[chain, n] = chains[chain, 0]
            sums[chain, n] = sums_of(chains[chain, 0], plan.neighbours, plan.pairs, plan.singles)


class Metropolis(DiscreteSampler):
    def __init__(
        self,
        spoil=None,
        together=False,
        share=1.0,
        swap=1.0,
        effort=8,
        seed=keyed,
        block=2**30,
        copy=True,
        out=None,
    ):
        self.options, self.seed, self.block, self.copy = (together, share, swap, effort), seed, block, copy
        self.spoil, self.out = spoil or (lambda plan: plan), out or (lambda records: records)

    def open(self, start, threads):
        chains = start.copy() if self.copy else start

        def record(plan, step, thin, count):
            spins = np.empty((len(chains), count, chains.shape[-1]), np.int8)
            sums = np.empty((len(chains), count, len(plan.pairs) + 1), np.int64)
            for first in range(0, len(chains), self.block):
                own, generator = (
                    slice(first, first + self.block),
                    np.random.default_rng(self.seed(plan, step, first)),
                )
                record_all(
                    chains[own], plan, self.spoil(plan), thin, self.options, generator, spins[own], sums[own]
                )
            return self.out(Records(spins, sums))

        return SimpleNamespace(record=record)


class SpoiltChains(Spoilt, DiscreteSampler):
    kernel = NUMBA


def warmer(size):
    return Metropolis(lambda plan: plan._replace(weights=plan.weights / (1 + size)))


def no_site_term(plan):
    return plan._replace(singles=0 * plan.singles)


def no_last_link(plan):
    return plan._replace(weights=plan.weights * (np.arange(len(plan.pairs) + 1) != len(plan.pairs) - 1))


def cut_more(plan):
    return plan._replace(cuts=np.uint32(np.sqrt(plan.cuts / 2**32) * 2**32))


def first_sites(records):
    records.spins[..., 1024:] = 1
    return records


FAULTS = [
    Fault("3% too warm", warmer(0.03), "enumeration"),
    Fault("the crystal field is ignored", Metropolis(no_site_term), "enumeration, hybrid"),
    Fault("the last kind of link is ignored", Metropolis(no_last_link), "enumeration, metropolis"),
    Fault("all sites updated at once", Metropolis(together=True), "enumeration, metropolis"),
    Fault("exchanges of rungs cost half", Metropolis(swap=0.5), "enumeration, tempering"),
    Fault("a wrong cluster probability", SpoiltChains(cut_more), "enumeration, hybrid"),
    Fault(
        "jumps left out of the stream",
        SpoiltChains(lambda p: p._replace(jumps=0)),
        "identical",
        follows_stream=True,
    ),
    Fault(
        "all chains share random numbers", Metropolis(seed=lambda p, s, _: keyed(p, s, 0), block=1), "seeds"
    ),
    Fault("the key is ignored", Metropolis(seed=lambda plan, step, chain: step), "seeds"),
    Fault("the generator is never seeded", Metropolis(seed=lambda *_: None), "seeds"),
    Fault("sites past 1,024 stand still", Metropolis(effort=1, out=first_sites), "every site"),
    Fault("changes its start", Metropolis(copy=False), "measurements"),
    Fault("counts each link twice", Metropolis(out=lambda r: r._replace(sums=2 * r.sums)), "measurements"),
    Fault("returns None", Metropolis(out=lambda records: None), "measurements"),
    Fault(
        "swaps chains and records",
        Metropolis(out=lambda r: r._replace(spins=r.spins.swapaxes(0, 1))),
        "measurements",
    ),
]
RIGHT = {"Metropolis with tempering": Metropolis()}
SLOW = {"one proposal in 2,000": Metropolis(share=5e-4, effort=1)}
SLUGGISH = {"one proposal in 30": Metropolis(share=1 / 30)}
SAMPLES = discrete_cases.SAMPLES
