"""Areas of boxes in a batch, whose last axis has their four sides."""

from ..keras_fixes.operations import Tensor, ops

TINY_AREA = 1e-12
LEAST_VISIBLE = 0.25  # of a box, for it to stay one where an edge cuts it


def area_of(boxes: Tensor) -> Tensor:
    sides = ops.relu(boxes[..., 2:] - boxes[..., :2])
    return sides[..., 0] * sides[..., 1]


def overlap_of(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Their intersection over their union, and that union."""
    starts = ops.maximum(first[..., :2], second[..., :2])
    ends = ops.minimum(first[..., 2:], second[..., 2:])
    shared = area_of(ops.concatenate([starts, ends], -1))
    union = area_of(first) + area_of(second) - shared + TINY_AREA
    return shared / union, union


def within_image(classes: Tensor, boxes: Tensor) -> Tensor:
    """Rows of targets, cut at the image's edges."""
    cut = ops.clip(boxes, 0, 1)
    stays = (area_of(cut) > LEAST_VISIBLE * area_of(boxes))[..., None]
    return ops.concatenate([ops.where(stays, classes, -1.0), cut], -1)
