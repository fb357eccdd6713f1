"""A `future` that is forecast as several quantiles."""

from collections.abc import Sequence

import numpy as np

from ..examples.limits import Limit
from ..keras_fixes.operations import Tensor, ops
from .number import Number
from .output import Columns, spread
from .windows import Future


class Quantiles(Future):
    """The model's last axis has them. Predictions have them before the columns, in rising order."""

    def __init__(
        self,
        columns: Sequence[str],
        steps: int,
        quantiles: Sequence[float],
        is_flat: bool = False,
        transform: str | None = None,
        limit: Limit | None = None,
        scaled_as: tuple[str, Sequence[int]] | None = None,
    ) -> None:
        super().__init__(columns, steps, is_flat, transform, limit, scaled_as)
        self.quantiles, self.median = quantiles, list(quantiles).index(0.5)

    def targets(self, y: Tensor) -> Tensor:
        return ops.stack([super().targets(y)] * len(self.quantiles), -1)

    def measured(self, values: Tensor) -> Tensor:
        return ops.sort(values, -1)[..., self.median]

    def activate(self, outputs: Tensor) -> Tensor:
        """Nothing in the loss keeps two quantiles from crossing."""
        rising = ops.sort(outputs, -1)
        return self.above_origin(
            rising[..., None] if self.is_flat else ops.swapaxes(rising, -1, -2)
        )

    def outputs_for(self, mean: Tensor) -> Tensor:
        scaled = Number.outputs_for(self, mean)
        return scaled[..., 0] if self.is_flat else ops.swapaxes(scaled, -1, -2)

    def middle_of(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, :, self.median]

    def about(self) -> dict[str, str | list[str]]:
        return super().about() | {"quantiles": list(map(str, self.quantiles))}

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        return {
            f"{name}_{quantile}": values[..., at]
            for name, values in spread(heading, predictions, self.names).items()
            for at, quantile in enumerate(self.quantiles)
        }
