"""An autoencoder's output, whose target is its input."""

import math
from collections.abc import Sequence
from typing import Any

import keras

from ..backend.interface import Tensor
from ..data.examples import Examples
from .base import Columns, Output


class Reconstruction(Output):
    has_labels = False

    def encode(self, examples: Examples) -> Any:
        return examples.y

    def prediction(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Each example's mean squared error."""
        squares = keras.ops.square(outputs - inputs)
        size = math.prod(inputs.shape[1:])
        return keras.ops.mean(keras.ops.reshape(squares, (-1, size)), 1)

    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        return {heading: predictions}

    def titles(self, targets: Any) -> Sequence[object]:
        return [""] * len(targets)
