"""The layer `detector`, and the boxes that its grid stands for."""

import math
from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from ..keras_fixes.tensors import Tensor

USUAL_BOX_CELLS = 4  # a side, for which the head gives 0
FIRST_SCORE = 0.01  # as nearly every cell holds nothing


@keras.saving.register_keras_serializable("tpugen")
class Detector(keras.Layer):
    """For each cell of the finest map: a logit for each class, and then its box.

    The coarser maps are enlarged and added, so that a cell sees large objects too.
    """

    def __init__(self, classes: int, width: int = 128, **options: object) -> None:
        super().__init__(**options)
        self.classes, self.width = classes, width

    def build(self, input_shape: Sequence[object]) -> None:
        is_one = not isinstance(input_shape[0], list | tuple)
        shapes = np.array([input_shape] if is_one else input_shape, object)
        self.sides = max(tuple(shape[1:3]) for shape in shapes)
        policy, groups = self.dtype_policy, math.gcd(self.width, 16)
        bias = [math.log(FIRST_SCORE / (1 - FIRST_SCORE))] * self.classes + [0.0] * 4
        self.laterals = [layers.Conv2D(self.width, 1, dtype=policy) for _ in shapes]
        self.convolutions = [
            layers.Conv2D(self.width, 3, padding="same", use_bias=False, dtype=policy)
            for _ in range(2)
        ]
        # Unlike a batch's statistics, these are the same on any number of replicas.
        self.norms = [layers.GroupNormalization(groups, dtype=policy) for _ in range(2)]
        self.last = layers.Conv2D(
            self.classes + 4,
            1,
            kernel_initializer=keras.initializers.RandomNormal(stddev=0.01),
            bias_initializer=keras.initializers.Constant(bias),
            dtype="float32",
        )
        for lateral, shape in zip(self.laterals, shapes, strict=True):
            lateral.build(tuple(shape))
        for layer in (*self.convolutions, *self.norms, self.last):
            layer.build((None, *self.sides, self.width))

    def call(self, inputs: Tensor) -> Tensor:
        x = 0
        for lateral, own in zip(self.laterals, keras.tree.flatten(inputs), strict=True):
            x += enlarged(lateral(own), self.sides)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = ops.relu(norm(convolution(x)))
        return self.last(x)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "classes": self.classes, "width": self.width}


def enlarged(maps: Tensor, sides: tuple[int, ...]) -> Tensor:
    """Bilinearly, by two products, which every device compiles and differentiates."""
    for equation, old, new in zip(
        ("bywc,hy->bhwc", "bhxc,wx->bhwc"), maps.shape[1:3], sides, strict=True
    ):
        if old != new:
            places = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
            shares = np.maximum(1 - np.abs(places[:, None] - np.arange(old)), 0)
            maps = ops.einsum(
                equation, maps, ops.cast(shares.astype("float32"), maps.dtype)
            )
    return maps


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
