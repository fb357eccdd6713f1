"""The layer `detector`."""

import math
from collections.abc import Sequence

import keras
import numpy as np
from keras import layers

from ..keras_fixes.operations import Tensor, ops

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
