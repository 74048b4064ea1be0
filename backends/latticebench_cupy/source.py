"""The CUDA translation unit, its options and its limits. This module needs neither CuPy nor a GPU."""

from importlib.resources import files

import numpy as np

from latticebench.ising.contract import Cluster
from latticebench.ising.plans import PLAN
from latticebench.phi4.contract import UNIFORM_SHIFT
from latticebench.sampling import stream
from latticebench.spins import contract as spins

# Joined rather than included, so that CuPy's cache sees a change in any of them.
FILES = (
    "common.cu",
    "philox.cu",
    "flood.cu",
    "chains.cu",
    "ising_lattice.cu",
    "ising_thresholds.cu",
    "ising_metropolis.cu",
    "ising_clusters.cu",
    "ising_measure.cu",
    "ising.cu",
    "matrix.cu",
    "phi4.cu",
    "rbm.cu",
    "discrete.cu",
    "xy.cu",
)
OPTIONS = ("--std=c++17",)
WARP = 32
MAX_THREADS = 512
SHARED_BLOCK_THREADS = 256  # The size of a block, where many blocks share one piece of work.

# The struct Job of ising_lattice.cu.
_SHAPE = ("rows", "columns", "height", "width", "tall_strips", "tall_lanes", "groups", "chains")
JOB = np.dtype(
    [("records", np.uint64), ("bytes", np.uint64)]
    + [(name, np.uint32) for name in (*_SHAPE, "uneven", "phases", "blocks", "march")]
)


def ceiling(amount: int, unit: int) -> int:
    """Divide, rounding up."""
    return -(-amount // unit)


def source(label_bits: int) -> str:
    """Join the kernels, the constants that they share with Python, and checks of the shared structs."""
    constants = {
        "MAX_THREADS": MAX_THREADS,
        "UNIFORM_SHIFT": UNIFORM_SHIFT,
        "ROUNDS": stream.ROUNDS,
        **{f"MULTIPLIER{n}": value for n, value in enumerate(stream.MULTIPLIERS)},
        **{f"KEY_INCREMENT{n}": value for n, value in enumerate(stream.KEY_INCREMENTS)},
        **{member.name: member.value for member in (*stream.Purpose, *Cluster)},
    }
    parts = [f"#define {name} {value}u" for name, value in constants.items()]
    for name in "RUNG_SHIFT", "SQUARINGS", "JUMP_SHARE", "LN_2", "WEAKEST_FIELD":
        parts.append(f"#define {name} {getattr(spins, name)!r}")
    parts.append(f"typedef unsigned {'long long' if label_bits == 64 else 'int'} Label;")
    for name in FILES:
        parts += [f'#line 1 "{name}"', (files("latticebench_cupy") / name).read_text(encoding="utf-8")]
    for struct, dtype in ("Job", JOB), ("Plan", PLAN):
        parts.append(
            f'static_assert(sizeof({struct}) == {dtype.itemsize}, "{struct} differs from its dtype");'
        )
    return "\n".join(parts)
