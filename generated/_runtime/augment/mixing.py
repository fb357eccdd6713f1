"""Augmentations that cover part of an example, or blend two."""

from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.tensors import draw, draw_gamma, draw_order, shaped_like, split_seed


def random_boxes(images: Tensor, seed: Tensor, height: Tensor, width: Tensor) -> Tensor:
    """A mask with one box for each image, lying wholly inside it."""
    shares, inside = (draw(images, seed, 2) + 1) / 2, []
    for axis, size in ((1, height), (2, width)):
        side = float(images.shape[axis])
        size = ops.minimum(ops.round(ops.cast(size, "float32")), side)
        size = ops.reshape(size, (-1, 1))
        starts = ops.floor(shares[axis - 1, :, None] * (side - size + 1))
        positions = ops.arange(images.shape[axis], dtype="float32")
        inside.append((positions >= starts) & (positions < starts + size))
    return inside[0][:, :, None, None] & inside[1][:, None, :, None]


def cutout(images: Tensor, seed: Tensor, size: int, fill: Tensor = 0.0) -> Tensor:
    return ops.where(random_boxes(images, seed, size, size), fill, images)


def draw_partners(x: Tensor, seed: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Another row for each, and its share, from the Beta(alpha, alpha) distribution."""
    share_seed, order_seed = split_seed(seed, 2)
    gamma = draw_gamma(x, share_seed, 2, alpha)
    return draw_order(x, order_seed), ops.divide_no_nan(gamma[0], gamma[0] + gamma[1])


def blend(values: Tensor, partners: Tensor, shares: Tensor) -> Tensor:
    if isinstance(values, dict):  # several outputs' targets
        return {name: blend(own, partners, shares) for name, own in values.items()}
    shares = ops.reshape(shares, [-1] + [1] * (len(values.shape) - 1))
    mixed = (1 - shares) * values + shares * ops.take(values, partners, 0)
    return shaped_like(mixed, values)


def mixup(x: Tensor, y: Tensor, seed: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    partners, shares = draw_partners(x, seed, alpha)
    return blend(x, partners, shares), blend(y, partners, shares)


def cutmix(x: Tensor, y: Tensor, seed: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """A label's share is the share of pixels that were really pasted."""
    partner_seed, box_seed = split_seed(seed, 2)
    partners, shares = draw_partners(x, partner_seed, alpha)
    height, width = [side * ops.sqrt(shares) for side in x.shape[1:3]]
    boxes = random_boxes(x, box_seed, height, width)
    pasted = ops.mean(ops.cast(boxes, "float32"), (1, 2, 3))
    mixed = ops.where(boxes, ops.take(x, partners, 0), x)
    return shaped_like(mixed, x), blend(y, partners, pasted)
