"""Showing images, and the classes of their pixels."""

from typing import Any

import numpy as np


def viewable(images: np.ndarray) -> np.ndarray:
    """Stretch a batch to 0..1, with a channel axis, whatever its scaling."""
    images = np.asarray(images, "float32").reshape(*images.shape[:3], -1)
    images = images[..., :1] if images.shape[-1] == 2 else images
    return np.asarray((images - images.min()) / max(float(np.ptp(images)), 1e-9))


def draw_classes(axes: Any, classes: np.ndarray) -> None:
    """Over an image, with a colour for each class and none for what is ignored."""
    colours = np.ma.masked_where(classes < 0, classes % 10)
    axes.imshow(
        colours, cmap="tab10", vmin=-0.5, vmax=9.5, alpha=0.45, interpolation="nearest"
    )
