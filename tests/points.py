"""Short ways to write a point of a built-in model."""

from latticebench.models.ising import Ising
from latticebench.models.phi4 import uniform_action
from latticebench.sampling.catalogue import model_at


def ising(rows, columns, temperature, coupling=1.0):
    return Ising(shape=(rows, columns), temperature=temperature, coupling=coupling)


def point(name, rows, columns, **parameters):
    return model_at(name, (rows, columns), **parameters)


def physical(size, mass_squared, quartic):
    return uniform_action((size, size), mass_squared, quartic)
