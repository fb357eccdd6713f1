"""The fields, model and training for boxes."""

import math
from collections.abc import Sequence

from .draft_models import epochs_for
from .draft_pretrained import RESNET
from .drafts import Recipe, quoted, section

_STRIDES, _BATCH = (8, 16, 32), 8
_RESNET_TAPS = {"stack1_block1_out": 128, "stack2_block1_out": 256, "stack3_block1_out": 512}  # at those strides
_STAGE = """
block stage(filters, count) {
for strides in [2] + [1] * (count - 1) {
Conv2D(filters, 3, strides=strides, padding="same", use_bias=false)
GroupNormalization(8)
ReLU()
}
}"""


def _training(epochs: int, rate: float) -> list[str]:
    optimizer = f"optimizer = AdamW(learning_rate={rate:g}, global_clipnorm=10)"
    return [f"length = {epochs} epochs", optimizer, "schedule = cosine(warmup=1 epoch)"]


def detector_recipe(count: int, photo: str, sides: Sequence[int], boxes: str) -> Recipe:
    """`photo` is the column, and `boxes` the call of the output."""
    start = f'input photo = image({quoted(photo)}, shape={(*sides, 3)}, fit="pad"'
    statements = [
        f"{start}, standardize=true)",
        f"output objects = {boxes}",
        *section("augment", ['random_flip("horizontal")', "random_zoom(0.15)", "random_brightness(0.1)"]),
        _STAGE,
    ]
    model = [
        "stage(16, 1)",
        "stage(32, 1)",
        "fine = stage(64, 2)(x)",
        "coarse = stage(128, 3)(fine)",
        "detector(objects, width=64)([fine, coarse])",
    ]
    shapes = [
        (*(math.ceil(side / stride) for side in sides), width)
        for stride, width in zip(_STRIDES, _RESNET_TAPS.values(), strict=True)
    ]
    backbone = (
        f'pretrained({quoted(RESNET)}, taps={quoted(list(_RESNET_TAPS))}, output_shape={shapes}, name="backbone")'
    )
    pretrained = [
        f"{start})",
        *section("model", [backbone, "detector(objects)"]),
        *section("train", [*_training(epochs_for(count, _BATCH, 300, 4), 1e-3), 'batch_norm = "train"']),
    ]
    train = _training(epochs_for(count, _BATCH, 800, 10), 3e-3)
    return Recipe(statements, model, train, _BATCH, best="map", pretrained=pretrained)
