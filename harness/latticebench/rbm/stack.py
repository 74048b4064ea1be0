"""A stack of trained machines, each on the hidden layer of the one before, and its file."""

import os
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from latticebench.errors import NOT_SPINS, InputError, describe
from latticebench.parameters import Common, parse
from latticebench.rbm.contract import Machine, Reals

NAME = "weights"
PREFIXES = "wcb"  # In the order of a Machine's fields.

Spins = NDArray[np.int8]


def choose_spins(fields: Reals, generator: np.random.Generator | None) -> Spins:
    """The likelier state of each unit or, given a generator, a random one."""
    up = (
        fields >= 0
        if generator is None
        else 2 * generator.random(fields.shape, np.float32) - 1 < np.tanh(fields)
    )
    return 2 * up.astype(np.int8) - 1


def as_spins(given: ArrayLike, units: int) -> Spins:
    """[..., units], from rows or from square lattices."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError("give the spins of one layer, as one array") from None
    if array.ndim > 1 and array.shape[-1] ** 2 == units == array.shape[-2] ** 2 and units > 1:
        array = array.reshape(*array.shape[:-2], units)
    if array.shape[-1:] != (units,):
        raise InputError(f"this layer has {units} units, and the data have the shape {array.shape}")
    up = array == 1
    if not ((up | (array == -1)).all() or (up | (array == 0)).all()):
        raise InputError(NOT_SPINS)
    return 2 * up.astype(np.int8) - 1


@dataclass(frozen=True, eq=False, repr=False)
class RbmStack:
    machines: tuple[Machine, ...]

    def __repr__(self) -> str:
        return f"RbmStack({'-'.join(map(str, self.units))})"

    @property
    def units(self) -> list[int]:
        """Of each layer, from the visible one."""
        return [len(self.machines[0].weights), *(machine.weights.shape[1] for machine in self.machines)]

    def arrays(self) -> dict[str, Reals]:
        return {
            f"{prefix}{layer}": array
            for layer, machine in enumerate(self.machines, 1)
            for prefix, array in zip(PREFIXES, machine, strict=True)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        layers = range(1, 1 + max(1, sum(bool(re.fullmatch(r"w\d+", name)) for name in arrays)))
        if missing := [f"{p}{n}" for n in layers for p in PREFIXES if f"{p}{n}" not in arrays]:
            raise InputError(f"it has no array {missing[0]}")
        machines = [Machine(*(np.asarray(arrays[f"{p}{n}"], np.float32) for p in PREFIXES)) for n in layers]
        for layer, (weights, below, above) in enumerate(machines, 1):
            if below.ndim != 1 or above.ndim != 1 or weights.shape != (len(below), len(above)):
                raise InputError(f"the shapes of w{layer}, c{layer} and b{layer} do not fit together")
        if any(len(lower.hidden_bias) != len(upper.weights) for lower, upper in pairwise(machines)):
            raise InputError("one layer's weights do not fit on those of the layer below")
        if not all(np.isfinite(array).all() for machine in machines for array in machine):
            raise InputError("some of its numbers are not finite")
        return cls(tuple(machines))

    @classmethod
    def load(cls, source: Any) -> Self:
        """From a result of `rbm-rg`, its folder, or a file of weights."""
        if not isinstance(source, str | os.PathLike):
            if getattr(source, "task", None) != "rbm-rg":
                raise InputError("give a result of rbm-rg, its folder, or a file of weights")
            return cls.from_arrays(source.arrays[NAME])
        path = Path(source) / f"{NAME}.npz" if Path(source).is_dir() else Path(source)
        try:
            with path.open("rb") as file:
                return cls.from_arrays(np.lib.npyio.NpzFile(file))
        except (OSError, ValueError, TypeError, EOFError, BadZipFile, zlib.error) as error:
            raise InputError(f"cannot read {path} as the weights of a stack: {describe(error)}") from error

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        arrays: dict[str, Any] = self.arrays()
        try:
            with Path(path).open("wb" if overwrite else "xb") as file:
                np.savez(file, **arrays)
        except FileExistsError:
            raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.") from None
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error

    def receptive_fields(self) -> list[Reals]:
        """For each layer [sites, units]: the product of the weights up to it."""
        return list(accumulate((machine.weights for machine in self.machines), np.matmul))

    def coarse_grain(self, spins: ArrayLike, seed: int | None = None) -> list[Spins]:
        """Each hidden layer's spins, [..., units]. They are the likelier ones or, with a seed, sampled."""
        generator = None if seed is None else np.random.default_rng(parse(Common, {"seed": seed}).seed)
        layers = [as_spins(spins, self.units[0])]
        for machine in self.machines:
            layers.append(choose_spins(machine.hidden_bias + layers[-1] @ machine.weights, generator))
        return layers[1:]

    def reconstruct(self, spins: ArrayLike, layer: int | None = None) -> Reals:
        """The mean visible spins, [..., sites], that follow from those of a layer. Default: the top one."""
        layer = len(self.machines) if layer is None else layer
        if layer not in range(1, len(self.machines) + 1):
            raise InputError(f"the layers are numbered from 1 to {len(self.machines)}")
        means = as_spins(spins, self.units[layer := int(layer)]).astype(np.float32)
        for machine in self.machines[layer - 1 :: -1]:
            means = np.tanh(machine.visible_bias + means @ machine.weights.T)
        return means
