"""The boxes that a detector's grid stands for."""

import numpy as np

from ..keras_fixes.operations import Tensor, ops

USUAL_BOX_CELLS = 4  # a side, for which the head gives 0


def cells_of_grid(outputs: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of each cell's centre, and the grid's width and height, in cells."""
    y, x = np.indices(outputs.shape[1:3], "float32").reshape(2, -1)
    return np.stack([x, y], -1) + 0.5, np.array(outputs.shape[1:3][::-1], "float32")


def logits_and_boxes(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """With one axis for the cells. A cell gives the way to its box's centre, and its sides' logarithms."""
    centres, grid = cells_of_grid(outputs)
    flat = ops.reshape(outputs, (-1, len(centres), outputs.shape[-1]))
    middles = flat[..., -4:-2] + centres
    halves = ops.exp(ops.clip(flat[..., -2:], -10, 10)) * (USUAL_BOX_CELLS / 2)
    corners = [(middles - halves) / grid, (middles + halves) / grid]
    return flat[..., :-4], ops.concatenate(corners, -1)
