"""An autoencoder's output, whose target is its input."""

import math
from collections.abc import Sequence

import keras
import numpy as np

from ..examples.examples import Examples, Values
from ..keras_fixes.operations import Tensor
from ..keras_fixes.private import keras_mask
from ..keras_fixes.tensors import stretched
from ..sources.rows import Rows, Wanted
from .output import Columns, Output


class Reconstruction(Output):
    has_labels = False

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted()

    def encode(self, examples: Examples) -> Values:
        return examples.y

    def prediction(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Each example's mean squared error, where no mask hides it."""
        shape, mask = (-1, math.prod(inputs.shape[1:])), keras_mask(outputs)
        squares = keras.ops.square(outputs - inputs)
        if mask is None:
            return keras.ops.mean(keras.ops.reshape(squares, shape), 1)
        mask = stretched(mask, squares)
        total = keras.ops.sum(keras.ops.reshape(squares * mask, shape), 1)
        return keras.ops.divide_no_nan(
            total, keras.ops.sum(keras.ops.reshape(mask, shape), 1)
        )

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        return {heading: predictions}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return [""] * len(targets)
