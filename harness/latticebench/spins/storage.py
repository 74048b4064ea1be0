"""How each model's configurations are kept (docs/models.md)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticebench.sampling import bits
from latticebench.spins.catalogue import MODELS


def planes(name: str) -> int:
    """Bits to a spin, or 0 for float32 angles."""
    return max(len(MODELS[name].spins) - 1, 0)


def stored_size(name: str, sites: int) -> int:
    return planes(name) * bits.packed_size(sites) or 4 * sites


def pack(name: str, spins: NDArray[Any]) -> NDArray[Any]:
    """From [..., sites] of discrete spins: the bits of s > 0, and for three states then those of s >= 0."""
    return np.concatenate([np.packbits(spins >= 1 - n, axis=-1) for n in range(planes(name))], axis=-1)


def unpack(name: str, stored: NDArray[Any], size: int) -> NDArray[Any]:
    """[samples, size, size] of spins, or of angles."""
    if not planes(name):
        return stored.reshape(-1, size, size)
    parts = [bits.unpack(plane, size, size) for plane in np.split(stored, planes(name), axis=-1)]
    return (parts[0] + parts[-1]) >> 1


def vectors(angles: NDArray[Any]) -> NDArray[Any]:
    """[sample, (cos, sin), site]."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)
