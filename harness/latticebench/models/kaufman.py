"""The exact partition function of a periodic rectangle. B. Kaufman, Phys. Rev. 76, 1232 (1949).

It is written here as the polynomial P(x) = sum over configurations of x^U, where x = exp(-2K) and U
counts the bonds that join opposite spins. In that form it holds for negative and complex K too.
"""

import math
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from latticebench.ising.model import SquareIsing

FROZEN = 12.0  # Beyond this |K|, not one sample in 10^9 leaves the ground state of the largest lattice.
CANCELS = 0.4  # Beyond this |K|, the four products of a frustrated lattice cancel almost entirely.
PRECISION_BUDGET = 2**19  # Bits times side. A point at the limit takes about a second.
CRITICAL = math.log(1 + math.sqrt(2)) / 2

MULTIPLE_PRECISION = SimpleNamespace(
    **{name: np.frompyfunc(getattr(gmpy2, name), 1, 1) for name in ("exp", "log", "sin", "sqrt")}
)


def log_polynomial(rows: int, columns: int, x: NDArray[Any], pi: Any, xp: Any) -> NDArray[Any]:
    """Return ln P for a column of x, up to a multiple of 2 pi i, in the arithmetic of `xp`."""
    b = x * (1 - x**2)
    sectors = []
    for parity in 0, 1:
        # The modes at angles phi and -phi give (2 sinh 2K)^rows (2 cosh or sinh of rows gamma / 2)^2.
        half_angles = (
            np.arange(2 - parity, columns, 2).astype(x.dtype if xp is not np else float) * pi / (2 * columns)
        )
        gap = (1 - 2 * x - x**2) ** 2 / 2 + 2 * b * xp.sin(half_angles) ** 2  # b (cosh gamma - 1)
        root = xp.sqrt(gap * (gap + 2 * b))
        scale = np.where(abs(gap + b + root) >= abs(gap + b - root), gap + b + root, gap + b - root)
        ratio = (b / scale) ** rows
        cosh, sinh = ((1 + ratio) ** 2).prod(axis=1), ((1 - ratio) ** 2).prod(axis=1)
        log_scale = xp.log(scale).sum(axis=1) if xp is np else xp.log(scale.prod(axis=1))
        # The modes at 0 and pi have no partner.
        unpaired = [sign for sign, its_parity in [(-1, 0), (1, columns % 2)] if its_parity == parity]
        for sign in unpaired:
            first, second = (1 + sign * x)[:, 0], (x * (1 - sign * x))[:, 0]
            larger = np.maximum(abs(first), abs(second))
            first, second = (first / larger) ** rows, (second / larger) ** rows
            cosh = cosh * (first + second)
            sinh = sinh * (first - second)
            log_scale = log_scale + xp.log(larger)
        sectors.append((rows * log_scale, cosh + sinh))
    (log_even, even), (log_odd, odd) = sectors
    return log_odd + xp.log((odd + even * xp.exp(log_even - log_odd)) / 2)


def _coupling(model: SquareIsing) -> float:
    """Return K, or |K| where reversing one sublattice maps the lattice on to the ferromagnet."""
    size = min(abs(model.reduced_coupling), FROZEN)
    return -size if model.frustrated else size


def _precision(model: SquareIsing) -> int:
    """Return the bits of arithmetic that are needed, or 0 if doubles will do."""
    if _coupling(model) > -CANCELS:
        return 0
    return 96 + math.ceil(-2 * _coupling(model) * (model.rows + model.columns) / math.log(2))


def solvable(model: SquareIsing) -> bool:
    return _precision(model) * min(model.rows, model.columns) <= PRECISION_BUDGET


def _logs(model: SquareIsing, tilts: NDArray[Any]) -> tuple[float, NDArray[np.complex128]]:
    """Return ln P, and ln <exp(tilt U)>, at the coupling that `_coupling` gives."""
    shape = max(model.rows, model.columns), min(model.rows, model.columns)
    exponents = np.append(0j, tilts)[:, None]
    bits = _precision(model)
    if bits:
        with gmpy2.context(precision=bits):
            x = MULTIPLE_PRECISION.exp(exponents.astype(object) - gmpy2.mpc(2 * _coupling(model)))
            logs = log_polynomial(*shape, x, gmpy2.const_pi(), MULTIPLE_PRECISION)
            return float(logs[0].real), (logs[1:] - logs[0]).astype(complex)
    blocks = np.array_split(np.exp(exponents - 2 * _coupling(model)), 1 + len(tilts) * shape[1] // 2**19)
    with np.errstate(divide="ignore"):
        logs = np.concatenate([log_polynomial(*shape, x, np.pi, np) for x in blocks])
    return float(logs[0].real), logs[1:] - logs[0]


def cumulant_function(model: SquareIsing, tilts: NDArray[Any]) -> NDArray[np.complex128]:
    return _logs(model, tilts)[1]


def log_partition_function(model: SquareIsing) -> float:
    along_walls = model.columns % 2 * model.rows + model.rows % 2 * model.columns
    unsatisfied = along_walls if model.frustrated else 0
    beyond_frozen = (abs(model.reduced_coupling) - abs(_coupling(model))) * 2 * (model.sites - unsatisfied)
    return 2 * model.sites * _coupling(model) + _logs(model, np.zeros(0))[0] + beyond_frozen


@lru_cache(maxsize=1024)
def _moments(model: SquareIsing) -> tuple[float, float]:
    # Seven-point differences, with a step well inside the distance to the nearest zero of P.
    distance = max(1 / max(model.rows, model.columns), abs(abs(_coupling(model)) - CRITICAL))
    step = 0.02 * min(distance, 0.5)
    ahead, behind = cumulant_function(model, step * np.array([1, 2, 3, -1, -2, -3])).real.reshape(2, 3)
    mean = (ahead - behind) @ [45, -9, 1] / (60 * step)
    variance = (ahead + behind) @ [270, -27, 2] / (180 * step**2)
    return max(float(mean), 0.0), max(float(variance), 0.0)


def _mirror(model: SquareIsing, unlike: Any) -> Any:
    """Return U of the model itself, from U at the coupling that `_coupling` gives."""
    return 2 * model.sites - unlike if model.coupling < 0 and not model.frustrated else unlike


def moments(model: SquareIsing) -> tuple[float, float]:
    """Return the mean and variance of U."""
    mean, variance = _moments(model)
    return _mirror(model, mean), variance


def distribution(model: SquareIsing) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return values of U and their probabilities, by Fourier inversion of P round a circle.

    U is even. Where it ranges over more than 512 values, 256 evenly spaced ones stand for them.
    """
    mean, variance = _moments(model)
    reach = 12 * math.sqrt(variance) + 48
    levels, spacing = (2 * math.ceil(reach / 2), 2.0) if reach <= 512 else (256, reach / 128)
    first = 2 * round(mean / 2) - spacing * levels / 2
    angles = 2 * np.pi * np.arange(levels // 2 + 1) / (levels * spacing)
    probabilities = np.fft.irfft(np.exp(cumulant_function(model, -1j * angles) + 1j * angles * first), levels)
    clear = probabilities > max(1e-14, -8 * probabilities.min())  # Negative values show the rounding noise.
    unlike = (first + spacing * np.arange(levels))[clear]
    return _mirror(model, unlike), probabilities[clear] / probabilities[clear].sum()
