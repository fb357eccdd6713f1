"""One number or several for each example."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend.interface import Tensor
from ..data.examples import Examples
from .base import Columns, Output, refuse_label, spread
from .limits import Limit


class Number(Output):
    def __init__(
        self, width: int | None, names: Sequence[str] = (), limit: Limit | None = None
    ) -> None:
        self.width, self.names, self.limit = width, names, limit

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

    def check(self, examples: Examples) -> None:
        super().check(examples)
        if "centre" not in vars(self):
            self.centre = np.float32(np.nanmean(examples.y, 0, dtype=float))

    def outputs_for(self, mean: Tensor) -> Tensor:
        return mean

    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        width = predictions.shape[
            1
        ]  # a loss of one's own may need more than the targets
        return spread(
            heading,
            predictions,
            self.names if len(self.names) == width else range(width),
        )

    def titles(self, targets: Any) -> Sequence[object]:
        return list(targets.round(2))
