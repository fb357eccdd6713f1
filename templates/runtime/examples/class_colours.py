"""Showing the classes of an image's pixels."""

import numpy as np
from matplotlib.axes import Axes


def draw_classes(axes: Axes, classes: np.ndarray) -> None:
    """Over an image, with a colour for each class and none for what is ignored."""
    colours = np.ma.masked_where(classes < 0, classes % 10)
    axes.imshow(
        colours, cmap="tab10", vmin=-0.5, vmax=9.5, alpha=0.45, interpolation="nearest"
    )
