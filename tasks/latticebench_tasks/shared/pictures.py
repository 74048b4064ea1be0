"""Pictures to learn from when none are given, as [picture, rows, columns, channel] from -1 to +1."""

import numpy as np
from scipy.special import expit

from latticebench.statistics.autocorrelation import Floats


def landscape(width: int) -> Floats:
    """A sun over hills and a lake, in colour, half again as wide as it is high."""
    y, x = np.meshgrid(np.linspace(0, 1, max(3, 2 * width // 3)), np.linspace(0, 1.5, width), indexing="ij")
    picture = np.array([-0.6, -0.1, 0.8]) + np.multiply.outer(y, [2.2, 0.9, -1.2])
    for depth, colour in [
        (0.16 - np.hypot(x - 1.1, y - 0.27), [1, 0.8, -0.5]),
        (y - 0.25 - 0.8 * np.abs(x - 0.45), [-0.3, -0.4, -0.1]),
        (y - 0.62 - 0.08 * np.sin(5 * x), [-0.7, 0.1, -0.6]),
        (1 - np.hypot((x - 0.95) / 0.45, (y - 0.87) / 0.09), [-0.7, -0.2, 0.7]),
    ]:
        picture += expit(3 * width * depth)[..., None] * (colour - picture)
    return picture.clip(-1, 1)[None]


def faces(count: int, side: int, generator: np.random.Generator) -> Floats:
    """Grey cartoons, whose head, hair, eyes and mouth vary in place, size and shade."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")

    def about(middle: float, reach: float) -> Floats:
        return generator.uniform(middle - reach, middle + reach, (count, 1, 1))

    def oval(across: Floats, down: Floats) -> Floats:
        return expit(10 * (1 - np.hypot(across, down)))

    head, centred = oval(x / about(0.72, 0.1), y / about(0.9, 0.06)), x - about(0, 0.08)
    smile = about(0.48, 0.06) - about(0.4, 0.9) * centred**2
    picture = np.full((count, side, side), -0.8)
    for cover, shade in [
        (head, about(0.5, 0.3)),
        (head * expit(20 * (about(-0.55, 0.15) - y)), about(-0.3, 0.4)),
        (oval((np.abs(centred) - about(0.3, 0.05)) / 0.14, (y - about(-0.18, 0.06)) / 0.1), about(-0.8, 0.1)),
        (oval(centred / 0.08, (y - 0.12) / about(0.14, 0.04)), about(0, 0.1)),
        (oval(centred / about(0.32, 0.08), (y - smile) / about(0.08, 0.03)), about(-0.6, 0.2)),
    ]:
        picture += cover * (shade - picture)
    return picture[..., None]
