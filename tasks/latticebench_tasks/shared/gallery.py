"""Fields drawn as grey or colour pictures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray


def show(axes: Axes, picture: NDArray[Any], black: float, white: float) -> None:
    """`picture` is [rows, columns, 1 or 3]."""
    if not white > black:
        black, white = min(black, -1), max(white, 1)
    levels = np.clip((picture - black) / (white - black), 0, 1)
    axes.imshow(levels, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
