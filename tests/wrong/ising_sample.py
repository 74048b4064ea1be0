"""Ising samplers with generators of their own, so that only the physics can expose them."""

from dataclasses import replace

import numpy as np
from numba import njit

from latticebench import PlainSampler
from latticebench.ising import cases
from latticebench_numba.ising import NumbaSampler
from tests.wrong.catalogue import Dial, Fault

NO_R250 = np.zeros(0, np.int64)


def periodic(rows, columns):
    """[site, (right, down, left, up)]. The number `rows * columns` stands for no neighbour."""
    site = np.arange(rows * columns).reshape(rows, columns)
    return np.stack([np.roll(site, shift, axis).ravel() for shift in (-1, 1) for axis in (1, 0)], axis=1)


def one_bond_missing(rows, columns):
    neighbours = periodic(rows, columns)
    neighbours[columns - 1, 0] = neighbours[0, 2] = rows * columns
    return neighbours


def helical(rows, columns):
    return (np.arange(rows * columns)[:, None] + [1, columns, -1, -columns]) % (rows * columns)


@njit(cache=True)
def sweep(spins, neighbours, chances, order, together, steps, generator):
    """`chances` to flip are [spin is up, 4 + spin times field]. Site -1 in `order` is a random one."""
    for chain in spins:
        for _ in range(steps):
            seen = chain.copy() if together else chain
            for site in order:
                site = int(generator.random() * len(neighbours)) if site < 0 else site
                field = 0
                for k in range(4):
                    field += seen[neighbours[site, k]]
                flip = generator.random() < chances[(chain[site] + 1) // 2, 4 + chain[site] * field]
                chain[site] *= 1 - 2 * flip


@njit(cache=True)
def uniform(generator, r250):
    """R250 (Kirkpatrick and Stoll, 1981) is x[n] = x[n - 250] ^ x[n - 103]. Its place is kept last."""
    if not len(r250):
        return generator.random()
    n = r250[250]
    r250[n] ^= r250[(n + 147) % 250]
    r250[250] = (n + 1) % 250
    return r250[n] / 2**32


@njit(cache=True)
def flip_clusters(spins, neighbours, sign, chance, heads, largest, steps, generator, r250):
    """Wolff's move if `heads` is 1, and otherwise Swendsen and Wang's with that chance of a flip."""
    sites = len(neighbours)
    queue = np.empty(sites, np.int64)
    for chain in spins:
        for _ in range(steps):
            free = chain.copy()  # 0 once a site is in a cluster.
            first = int(uniform(generator, r250) * sites) if heads == 1 else 0
            for root in range(first, first + 1 if heads == 1 else sites):
                if not free[root]:
                    continue
                queue[0], free[root], done, size = root, 0, 0, 1
                while done < size:
                    site, done = queue[done], done + 1
                    for k in range(4):
                        other = neighbours[site, k]
                        if free[other] == sign * chain[site] and size < largest:  # noqa: SIM102
                            if uniform(generator, r250) < chance:
                                queue[size], free[other], size = other, 0, size + 1
                if heads == 1 or generator.random() < heads:
                    for n in range(size):
                        chain[queue[n]] *= -1


def plain(update, algorithm, graph=periodic, warmer=0.0, bits=np.random.PCG64):
    def advance(spins, model, algorithm, steps, seed):
        flat = np.zeros((len(spins), model.sites + 1), np.int8)
        flat[:, :-1] = spins.reshape(len(spins), -1)
        model = model.replace(temperature=model.temperature * (1 + warmer))
        update(flat, graph(model.rows, model.columns), model, steps, np.random.Generator(bits(seed)))
        return flat[:, :-1].reshape(spins.shape)

    return PlainSampler(advance, [algorithm])


def heat_bath(change):
    return 1 / (1 + np.exp(change))


def metropolis(change):
    return np.exp(-np.maximum(change, 0))


def in_turn(model):
    return np.arange(model.sites)


def at_random(model):
    return np.full(model.sites, -1)


def checkerboard(model):
    return np.argsort(np.indices((model.rows, model.columns)).sum(axis=0).ravel() % 2, kind="stable")


def local(accept=heat_bath, order=in_turn, together=False, field=0.0, **rest):
    def update(spins, neighbours, model, steps, generator):
        changes = 2 * (model.reduced_coupling * np.arange(-4, 5) + np.array([[-field], [field]]))
        sweep(spins, neighbours, accept(changes), order(model), together, steps, generator)

    return plain(update, "metropolis", **rest)


def cluster(heads=1.0, bond=lambda k: 1 - np.exp(-2 * k), largest=2**30, r250=False, signed=True, **rest):
    def update(spins, neighbours, model, steps, generator):
        sign, chance = -1 if signed and model.coupling < 0 else 1, bond(abs(model.reduced_coupling))
        state = np.append(generator.integers(2**32, size=250), 0) if r250 else NO_R250
        flip_clusters(spins, neighbours, sign, chance, heads, largest, steps, generator, state)

    return plain(update, "wolff" if heads == 1 else "swendsen-wang", **rest)


def around(wrapper):
    """The heat bath, called as `wrapper(advance, spins, *rest)` pleases."""
    return PlainSampler(lambda *arguments: wrapper(local().advance, *arguments))


def lazy(share):
    """Each chain makes only this share of its sweeps."""

    def wrapper(advance, spins, model, algorithm, steps, seed):
        generator = np.random.default_rng([seed, 1])
        due = generator.binomial(steps, share, len(spins))
        for made in range(due.max()):
            spins[due > made] = advance(spins[due > made], model, algorithm, 1, generator.integers(2**32))
        return spins

    return around(wrapper)


def in_blocks(size):
    """Each block of chains gets the same seed."""
    return around(
        lambda advance, spins, *rest: np.concatenate(
            [advance(spins[first : first + size], *rest) for first in range(0, len(spins), size)]
        )
    )


def first_chains(count):
    """Of n chains, only the first `count(n)` are updated."""

    def wrapper(advance, spins, *rest):
        spins[: count(len(spins))] = advance(spins[: count(len(spins))], *rest)
        return spins

    return around(wrapper)


class Resident(NumbaSampler):
    """The Numba kernel, with its arguments or its records tampered with."""

    def __init__(self, before=lambda batch, start: batch, after=lambda records, done: None):
        self.before, self.after = before, after

    def open(self, batch, start, threads):
        given = start.copy()
        chains = super().open(self.before(batch, start), given, threads)
        record = chains.record

        def tampered(done, *rest):
            self.after(records := record(done, *rest), done)
            return records

        chains.record = tampered
        return chains


def clear_start(batch, start):
    start[:] = 0
    return batch


def first_model_for_all(batch, start):
    return replace(batch, points=tuple(replace(point, model=batch.points[0].model) for point in batch.points))


def miscount(records, done):
    np.minimum(records.up, 255, out=records.up)


def one_bit_off(records, done):
    if records.configurations.size and done[0] == 1:
        records.configurations[0, 2 % len(records.up[0]), 0, 0] ^= 0b100


FAULTS = [
    Fault("sweeps 0.5% too warm", local(warmer=0.005), "metropolis: Kaufman"),
    Fault("Wolff 0.5% too cold", cluster(warmer=-0.005), "wolff: Kaufman"),
    Fault("Swendsen-Wang 0.5% too warm", cluster(0.5, warmer=0.005), "wang: Kaufman"),
    Fault("sweeps 0.1% too cold", local(warmer=-0.001), "metropolis: Kaufman", "full"),
    Fault("Wolff 0.1% too warm", cluster(warmer=0.001), "wolff: Kaufman", "full"),
    Fault("Wolff driven by R250", cluster(r250=True), "wolff: long critical run", "full"),
    Fault("one boundary bond missing", local(graph=one_bond_missing), "metropolis: enumeration"),
    Fault("clusters miss one boundary bond", cluster(graph=one_bond_missing), "wolff: enumeration"),
    Fault("helical boundaries", local(graph=helical), "metropolis: enumeration"),
    Fault("all sites updated at once", local(together=True), "metropolis: enumeration"),
    Fault("a stray field of 0.005 T", local(field=0.005), "metropolis: Kaufman"),
    Fault(
        "chances cut to 8 bits", local(lambda x: heat_bath(x) * 256 // 1 / 256), "metropolis: Kaufman", "full"
    ),
    Fault(
        "the last site is never updated", local(order=lambda m: in_turn(m)[:-1]), "metropolis: enumeration"
    ),
    Fault(
        "sites past 1,024 are never updated", local(order=lambda m: in_turn(m)[:1024]), "metropolis: larger"
    ),
    Fault("checkerboard sweeps accept every free flip", local(metropolis, checkerboard), "no trapped states"),
    Fault("sweeps in turn accept every free flip", local(metropolis), "no trapped states"),
    Fault("bonds kept with 1 - exp(-K)", cluster(bond=lambda k: 1 - np.exp(-k)), "wolff: enumeration"),
    Fault("bonds kept with tanh 2K", cluster(0.5, bond=lambda k: np.tanh(2 * k)), "wang: enumeration"),
    Fault("clusters stop at 128 sites", cluster(largest=128), "wolff: larger"),
    Fault("clusters ignore the sign of J", cluster(signed=False), "wolff: enumeration"),
    Fault("all chains share random numbers", in_blocks(1), "seeds and chains"),
    Fault("chains 32 apart share random numbers", in_blocks(32), "seeds and chains"),
    Fault("the seed is replaced by a constant", local(bits=lambda _: np.random.PCG64(7)), "seeds and chains"),
    Fault("the generator is never seeded", local(bits=lambda _: np.random.PCG64()), "seeds and chains"),
    Fault("the last chain is never updated", first_chains(lambda n: n - 1), "seeds and chains"),
    Fault("a ragged last block of chains is dropped", first_chains(lambda n: n - n % 32), "seeds and chains"),
    Fault("does nothing", PlainSampler(lambda spins, *_: spins), "seeds and chains"),
    Fault("returns None", PlainSampler(lambda *_: None), "measurements"),
    Fault("returns NaN", PlainSampler(lambda spins, *_: spins * np.nan), "measurements"),
    Fault("returns 0 and 1", around(lambda advance, *rest: advance(*rest) > 0), "measurements"),
    Fault("swaps rows and columns", around(lambda advance, *rest: advance(*rest).mT), "measurements"),
    Fault("changes its input", Resident(clear_start), "measurements"),
    Fault("counts up spins in a byte", Resident(after=miscount), "measurements"),
    Fault("a batch takes its first point's model", Resident(first_model_for_all), "hybrid: enumeration"),
    Fault("one bit off the stream", Resident(after=one_bit_off), "wolff: identical", follows_stream=True),
]
RIGHT = {
    "heat bath, PCG64": local(),
    "Metropolis at random sites, Mersenne Twister": local(metropolis, at_random, bits=np.random.MT19937),
    "Wolff, SFC64": cluster(bits=np.random.SFC64),
    "Swendsen-Wang with a biased coin, Philox": cluster(0.4, bits=np.random.Philox),
}
SLOW = {
    "one sweep in 300": lazy(1 / 300),
    "one sweep in 100,000": lazy(1e-5),
    "acceptance of 1 in 2,000": local(lambda change: heat_bath(change) / 2000),
}
SLUGGISH = {"one sweep in 10": lazy(1 / 10), "one sweep in 50": lazy(1 / 50)}
SAMPLES = cases.SAMPLES
DIALS = [
    Dial("temperature, sweeps", lambda size: local(warmer=size), "metropolis: Kaufman", 0.004, 0.0008),
    Dial("temperature, Wolff", lambda size: cluster(warmer=size), "wolff: Kaufman", 0.004, 0.0008),
    Dial(
        "temperature, Swendsen-Wang", lambda size: cluster(0.5, warmer=size), "wang: Kaufman", 0.004, 0.0008
    ),
    Dial("a stray field, as h/T", lambda size: local(field=size), "metropolis: Kaufman", 0.003, 0.0005),
]
