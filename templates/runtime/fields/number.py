"""One number or several for each example."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.examples import Examples
from .base import Columns, Output, refuse_label, spread


class Number(Output):
    def __init__(self, width: int | None, names: Sequence[str] = ()) -> None:
        self.width, self.names = width, names

    def encode(self, examples: Examples) -> Any:
        try:
            y = examples.y.astype("float32").reshape(len(examples), -1)
        except ValueError:
            refuse_label(examples, 0, "or a later one is not a number")
        wrong = ~np.isfinite(y).all(1) | (self.width not in (None, y.shape[1]))
        if wrong.any():
            problem = f"is not {self.width or 'all'} finite numbers"
            refuse_label(examples, wrong.argmax(), problem)
        return y

    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        return spread(heading, predictions, self.names or range(predictions.shape[1]))

    def titles(self, targets: Any) -> Sequence[object]:
        return list(targets.round(2))
