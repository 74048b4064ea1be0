"""A value with its error, and how physicists print it."""

import math
from typing import NamedTuple


class Metric(NamedTuple):
    """A measured value and its standard error."""

    value: float
    error: float


def with_error(value: float, error: float) -> str:
    """Format as -1.4531(4). The error is in the last digit, or in the last two if it begins with 1."""
    if not (math.isfinite(value) and math.isfinite(error) and error > 0):
        return f"{value:.6g}"
    mantissa, exponent = f"{error:.1e}".split("e")
    places = -int(exponent)
    if float(mantissa) < 1.95:
        places += 1
    leading = math.floor(math.log10(max(abs(value), error)))
    if places < 0 or leading < -5:
        decimals = leading + places
        return f"{value / 10.0**leading:.{decimals}f}({round(error * 10.0**places)})e{leading}"
    digits = f"{error:.1f}" if places and error >= 1 else round(error * 10.0**places)
    return f"{value:.{places}f}({digits})"
