"""Each Numba kernel beside the rate of its innermost operation alone: python benchmarks/ceilings.py

A sampler can go no faster than Philox makes its random numbers, the Gram matrix than ones are counted, and
the RBM than vectors are loaded from the first-level cache.
"""

from collections.abc import Callable
from time import perf_counter

from numba import njit

from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.timing.stopwatch import Stopwatch
from latticebench_numba.philox import Move, random_words
from latticebench_numba.simd import SIZE, Words, aligned_zeros, broadcast, count_ones, load, ramp, store

TURNS = 2**22
REPEATS = 7

# The kernel and workload, the operation that bounds it, and the work that one such operation allows.
BOUNDS = [
    ("ising-sample", "metropolis, 256 chains, L = 128", "philox", 32 / 2.1),
    ("discrete-sample", "blume-capel, metropolis, 64 chains, L = 64", "philox", 4),
    ("xy-sample", "xy, metropolis, 64 chains, L = 64", "philox", 2),
    ("phi4-sample", "steps, 64 chains, L = 64", "philox", 1),
    ("spin-matrix", "Gram matrix, 20,000 samples, L = 40", "popcount", 2 * 32),  # It is symmetric.
    ("rbm", "CD-1, batch 100, L = 40", "load", 4),
]


def philox(words: Words) -> None:
    """Draw `TURNS` vectors of Philox blocks, and store a digest so that none is optimised away."""
    total = broadcast(0)
    for turn in range(TURNS):
        a, b, c, d = random_words(Move(words[0], words[1], turn, turn, 0), 0, ramp(turn, 1), 0)
        total ^= a ^ b ^ c ^ d
    store(words, 0, total)


def popcount(words: Words) -> None:
    """Count the ones in `TURNS` vectors, with four sums in flight as the Gram matrix has."""
    a = b = c = d = broadcast(0)
    for turn in range(TURNS // 4):
        other = load(words, (turn & 63) * SIZE)
        a, b = a + count_ones(other ^ words[0]), b + count_ones(other ^ words[1])
        c, d = c + count_ones(other ^ words[2]), d + count_ones(other ^ words[3])
    store(words, 0, a ^ b ^ c ^ d)


def loads(words: Words) -> None:
    """Load and add `TURNS` vectors that stay in the first-level cache."""
    a = b = c = d = broadcast(0)
    for turn in range(TURNS // 4):
        at = (turn & 63) * 4 * SIZE
        a, b = a + load(words, at), b + load(words, at + SIZE)
        c, d = c + load(words, at + 2 * SIZE), d + load(words, at + 3 * SIZE)
    store(words, 0, a ^ b ^ c ^ d)


def operations_a_second(loop: Callable[[Words], None]) -> float:
    """Compile a loop, and return its best rate. Each element of a vector counts as an operation."""
    compiled = njit(loop)
    words = aligned_zeros(256 * SIZE)
    times = []
    for _ in range(REPEATS):
        began = perf_counter()
        compiled(words)
        times.append(perf_counter() - began)
    return SIZE * TURNS / min(times)


def main() -> None:
    rates = {
        name: operations_a_second(loop)
        for name, loop in [("philox", philox), ("popcount", popcount), ("load", loads)]
    }
    print("| Kernel | Workload | Work/ns | Bound by | Ceiling | Share |\n|---|---|---|---|---|---|")
    for kernel, name, bound, work in BOUNDS:
        (workload,) = (w for w in resolve(registry().kernels[kernel].workloads)() if w.name == name)
        watch = Stopwatch(registry().backends["numba"], kernel, workload, 1, 0.2)
        laps = [watch.lap() for _ in range(REPEATS)]
        rate = max(lap.amount / lap.seconds for lap in laps)
        ceiling = rates[bound] * work
        figures = f"{rate / 1e9:.4g} | {bound} | {ceiling / 1e9:.4g} | {rate / ceiling:.0%}"
        print(f"| `{kernel}` | {name} | {figures} |")


if __name__ == "__main__":
    main()
