"""Fields drawn as grey or colour pictures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray


def show(axes: Axes, picture: NDArray[Any], black: float, white: float) -> None:
    """Draw picture[row, column, 1 or 3 channels], on a scale from the value `black` to the value `white`."""
    if not white > black:  # The picture is flat.
        black, white = min(black, -1), max(white, 1)
    levels = np.clip((picture - black) / (white - black), 0, 1)
    axes.imshow(levels, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
