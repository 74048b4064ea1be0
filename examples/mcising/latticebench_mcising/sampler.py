from mcising._core import IsingSimulation

from latticebench import PlainSampler, UnsupportedError


def advance(spins, model, algorithm, steps, seed):
    if model.rows != model.columns or model.coupling <= 0:
        raise UnsupportedError("mcising's cluster moves need a square lattice and J > 0")
    simulation = IsingSimulation(model.rows, model.coupling, 0, 0, 0, seed, algorithm.replace("-", "_"))
    for chain in spins:  # They take turns with one generator, so no two see the same numbers.
        simulation.set_spins(chain)
        simulation.sweep(steps, temperature=model.temperature)
        chain[:] = simulation.get_spins()
    return spins


SAMPLER = PlainSampler(advance, algorithms=["wolff", "swendsen-wang"])
