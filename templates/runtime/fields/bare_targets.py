"""Targets that are an array already, and need no reading and no checks."""

from collections.abc import Sequence

import numpy as np

from ..examples.examples import Examples, Values
from ..keras_fixes.operations import Tensor
from .output import Columns, Output, spread


class BareTargets(Output):
    names: Sequence[str] = ()  # of its columns

    def encode(self, examples: Examples) -> Values:
        return examples.y

    def outputs_for(self, mean: Tensor) -> Tensor:
        return mean

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        # A loss of one's own may need more than the targets.
        width = predictions.shape[1]
        return spread(
            heading,
            predictions,
            self.names if len(self.names) == width else range(width),
        )

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return list(targets.round(2))
