"""An output with a token for each position."""

from collections.abc import Sequence

import numpy as np

from ..examples.examples import Examples, Values
from ..keras_fixes.operations import Tensor, ops
from .output import Output


class TokenClasses(Output):
    """Examples hold texts, and batches their ids."""

    skips = gives_probabilities = True
    one_hot: int  # the number of classes, where the loss takes labels so

    def encode(self, examples: Examples) -> Values:
        return examples.y

    encode_with_gaps = encode

    def targets(self, y: Tensor) -> Tensor:
        return ops.one_hot(y, self.one_hot) if self.one_hot else y

    def split(self, targets: Tensor) -> tuple[Tensor, Tensor | None]:
        return (
            (targets, ops.max(targets, -1)) if self.one_hot else super().split(targets)
        )

    def blank_targets(self, output_shape: Sequence[int]) -> np.ndarray:
        if self.one_hot:
            return np.zeros(output_shape, "float32")
        return np.zeros(output_shape[:-1], "int32")

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return [""] * len(targets)
