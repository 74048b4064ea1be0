"""Pictures to learn from when none are given, as [picture, rows, columns, channel] from -1 to +1."""

import numpy as np
from scipy.special import expit

from latticebench.statistics.autocorrelation import Floats


def landscape(width: int) -> Floats:
    """Paint one colour picture of a sun over hills and a lake, half again as wide as it is high."""
    y, x = np.meshgrid(np.linspace(0, 1, max(3, 2 * width // 3)), np.linspace(0, 1.5, width), indexing="ij")
    picture = np.array([-0.6, -0.1, 0.8]) + np.multiply.outer(y, [2.2, 0.9, -1.2])  # The sky.
    # Each shape is positive inside its outline, and is painted over the earlier ones with a soft edge.
    sun = 0.16 - np.hypot(x - 1.1, y - 0.27)
    mountain = y - 0.25 - 0.8 * np.abs(x - 0.45)
    meadow = y - 0.62 - 0.08 * np.sin(5 * x)
    lake = 1 - np.hypot((x - 0.95) / 0.45, (y - 0.87) / 0.09)
    for shape, colour in [
        (sun, [1, 0.8, -0.5]),
        (mountain, [-0.3, -0.4, -0.1]),
        (meadow, [-0.7, 0.1, -0.6]),
        (lake, [-0.7, -0.2, 0.7]),
    ]:
        picture += expit(3 * width * shape)[..., None] * (colour - picture)
    return picture.clip(-1, 1)[None]


def faces(count: int, side: int, generator: np.random.Generator) -> Floats:
    """Paint grey cartoon faces, whose head, hair, eyes, nose and mouth vary in place, size and shade."""
    axis = np.linspace(-1, 1, side)
    y, x = np.meshgrid(axis, axis, indexing="ij")
    picture = np.full((count, side, side), -0.8)

    def about(middle: float, reach: float) -> Floats:
        """Draw one number for each face."""
        return generator.uniform(middle - reach, middle + reach, (count, 1, 1))

    def oval(across: Floats, down: Floats) -> Floats:
        return expit(10 * (1 - np.hypot(across, down)))

    def paint(cover: Floats, shade: Floats) -> None:
        picture[:] += cover * (shade - picture)

    head = oval(x / about(0.72, 0.1), y / about(0.9, 0.06))
    from_nose = x - about(0, 0.08)
    smile = about(0.48, 0.06) - about(0.4, 0.9) * from_nose**2
    paint(head, about(0.5, 0.3))
    hair = head * expit(20 * (about(-0.55, 0.15) - y))
    paint(hair, about(-0.3, 0.4))
    eyes = oval((np.abs(from_nose) - about(0.3, 0.05)) / 0.14, (y - about(-0.18, 0.06)) / 0.1)
    paint(eyes, about(-0.8, 0.1))
    nose = oval(from_nose / 0.08, (y - 0.12) / about(0.14, 0.04))
    paint(nose, about(0, 0.1))
    mouth = oval(from_nose / about(0.32, 0.08), (y - smile) / about(0.08, 0.03))
    paint(mouth, about(-0.6, 0.2))
    return picture[..., None]
