"""A detector's loss: the quality focal loss of its scores, and the generalized IoU of its boxes."""

import keras

from ..keras_fixes.operations import Tensor, ops, take_for_each
from .grid import cells_of_grid, logits_and_boxes
from .overlaps import TINY_AREA, area_of, overlap_of

# A box is learned by the cells within this share of its sides from its centre. So many
# cells bound that reach, the first of which always holds the nearest cell.
REACH, LEAST_REACH, MOST_REACH = 0.25, 0.501, 2.0
BOX_WEIGHT = 2.0
FEWEST_CELLS = (
    10  # that a photo's scores are averaged over, so that an empty one is not heavy
)


def owners_of(outputs: Tensor, targets: Tensor) -> Tensor:
    """For each cell, a 1 at the box that it learns, if any: the nearest, and then the smallest."""
    (centres, grid), boxes = cells_of_grid(outputs), targets[:, None, :, 1:]
    sides = (boxes[..., 2:] - boxes[..., :2]) * grid
    offsets = ops.abs(boxes[..., :2] * grid + sides / 2 - centres[:, None])
    reach = ops.clip(REACH * sides, LEAST_REACH, MOST_REACH)
    is_near = ops.all(offsets <= reach, -1) & (targets[:, None, :, 0] >= 0)
    # A small box has few cells to choose from, so it gets those before a large one does.
    distances = ops.sum(offsets**2, -1) + ops.sum(reach**2, -1) + 1e-3 * area_of(boxes)
    nearest = ops.argmin(ops.where(is_near, distances, 1e9), -1)
    return ops.one_hot(nearest, targets.shape[1]) * ops.cast(is_near, "float32")


class BoxLoss(keras.Loss):
    """Each photo's is its own mean, so that it owes nothing to the rest of a batch."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        (logits, boxes), owners = logits_and_boxes(y_pred), owners_of(y_pred, y_true)
        wanted = take_for_each(y_true, ops.argmax(owners, -1), 1)
        overlaps, unions = overlap_of(boxes, wanted[..., 1:])
        starts = ops.minimum(boxes[..., :2], wanted[..., 1:3])
        ends = ops.maximum(boxes[..., 2:], wanted[..., 3:])
        hulls = area_of(ops.concatenate([starts, ends], -1)) + TINY_AREA
        # Each box counts the same, however many cells learn it.
        shares = ops.sum(owners / ops.maximum(ops.sum(owners, 1, keepdims=True), 1), -1)
        of_boxes = ops.sum(shares * (2 - overlaps - unions / hulls), 1)
        of_boxes /= ops.maximum(ops.sum(shares, 1), 1)
        # A cell's score should be the overlap that its box has.
        is_owned = ops.sum(owners, -1)
        scores = ops.one_hot(ops.cast(wanted[..., 0], "int32"), logits.shape[-1])
        scores *= (is_owned * ops.stop_gradient(overlaps))[..., None]
        entropies = ops.softplus(logits) - scores * logits
        of_scores = ops.sum(entropies * (ops.sigmoid(logits) - scores) ** 2, (1, 2))
        of_scores /= ops.maximum(ops.sum(is_owned, 1), FEWEST_CELLS)
        return of_scores + BOX_WEIGHT * of_boxes
