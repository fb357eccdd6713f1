"""From a detector's grid to its best boxes, in shapes that never change."""

from ..keras_fixes.operations import Tensor, index_of_largest, ops, take_for_each
from .grid import logits_and_boxes
from .overlaps import overlap_of

CANDIDATES_FOR_EACH = 20  # box that may be kept
MOST_OVERLAP = 0.5  # of two boxes of one class


def best_boxes(outputs: Tensor, most: int) -> Tensor:
    """Rows of class, score and box, the best first. Spare rows have a score of 0."""
    logits, boxes = logits_and_boxes(outputs)
    _, cells, classes = logits.shape
    count = min(most * CANDIDATES_FOR_EACH, cells * classes)
    scores, picks = ops.top_k(
        ops.reshape(ops.sigmoid(logits), (-1, cells * classes)), count
    )
    boxes = take_for_each(ops.clip(boxes, 0, 1), picks // classes, 1)
    kinds = ops.cast(picks % classes, "float32")
    rows = ops.concatenate([kinds[..., None], scores[..., None], boxes], -1)

    def keep_best(_: Tensor, left: Tensor) -> Tensor:
        """A kept box's score is made negative, and that of one that it hides 0."""
        at = index_of_largest(left)[:, None]
        best, is_best = take_for_each(rows, at, 1), ops.equal(ops.arange(count), at)
        is_hidden = overlap_of(boxes, best[..., 2:])[0] > MOST_OVERLAP
        is_hidden &= ops.equal(kinds, best[..., 0])
        changed = ops.where(is_best, -left, ops.where(is_hidden, 0.0, left))
        return ops.where(left > 0, changed, left)

    left = ops.fori_loop(0, most, keep_best, scores)
    kept, order = ops.top_k(ops.relu(-left), min(most, count))
    rows = take_for_each(rows, order, 1)
    return ops.concatenate([rows[..., :1], kept[..., None], rows[..., 2:]], -1)
