"""Showing images."""

import numpy as np


def viewable(images: np.ndarray) -> np.ndarray:
    """Stretch a batch to 0..1, with a channel axis, whatever its scaling."""
    images = np.asarray(images, "float32").reshape(*images.shape[:3], -1)
    images = images[..., :1] if images.shape[-1] == 2 else images
    return np.asarray((images - images.min()) / max(float(np.ptp(images)), 1e-9))
