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
    """Choose the likelier state of each unit or, given a generator, draw a random one."""
    if generator is None:
        up = fields >= 0
    else:
        up = 2 * generator.random(fields.shape, np.float32) - 1 < np.tanh(fields)
    return 2 * up.astype(np.int8) - 1


def as_spins(given: ArrayLike, units: int) -> Spins:
    """Read a user's rows or square lattices, of -1 and +1 or of 0 and 1, as spins [..., units]."""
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
    """Trained machines, from the one on the data upwards."""

    machines: tuple[Machine, ...]

    def __repr__(self) -> str:
        return f"RbmStack({'-'.join(map(str, self.units))})"

    @property
    def units(self) -> list[int]:
        """The number of units in each layer, from the visible one."""
        return [len(self.machines[0].weights), *(machine.weights.shape[1] for machine in self.machines)]

    def arrays(self) -> dict[str, Reals]:
        """Name the arrays as the file does: w1, c1 and b1 for the first machine, and so on."""
        return {
            f"{prefix}{layer}": array
            for layer, machine in enumerate(self.machines, 1)
            for prefix, array in zip(PREFIXES, machine, strict=True)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Undo `arrays`, and refuse any that do not make a stack."""
        weight_names = [name for name in arrays if re.fullmatch(r"w\d+", name)]
        layers = range(1, 1 + max(1, len(weight_names)))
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
        """Read a stack from a result of `rbm-rg`, its folder, or a file of weights."""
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
        """Write the weights to an .npz file that `load` reads."""
        arrays: dict[str, Any] = self.arrays()
        try:
            with Path(path).open("wb" if overwrite else "xb") as file:
                np.savez(file, **arrays)
        except FileExistsError:
            raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.") from None
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error

    def receptive_fields(self) -> list[Reals]:
        """Return, for each layer, the product of the weights up to it, as [sites, units]."""
        return list(accumulate((machine.weights for machine in self.machines), np.matmul))

    def coarse_grain(self, spins: ArrayLike, seed: int | None = None) -> list[Spins]:
        """Return each hidden layer's spins, [..., units]: the likelier ones or, with a seed, a draw."""
        generator = None if seed is None else np.random.default_rng(parse(Common, {"seed": seed}).seed)
        layers = [as_spins(spins, self.units[0])]
        for machine in self.machines:
            layers.append(choose_spins(machine.hidden_bias + layers[-1] @ machine.weights, generator))
        return layers[1:]

    def reconstruct(self, spins: ArrayLike, layer: int | None = None) -> Reals:
        """Return the mean visible spins, [..., sites], that follow from those of a layer.

        The layer is the top one, unless another is named.
        """
        layer = len(self.machines) if layer is None else layer
        if layer not in range(1, len(self.machines) + 1):
            raise InputError(f"the layers are numbered from 1 to {len(self.machines)}")
        layer = int(layer)
        means = as_spins(spins, self.units[layer]).astype(np.float32)
        for machine in reversed(self.machines[:layer]):
            means = np.tanh(machine.visible_bias + means @ machine.weights.T)
        return means
