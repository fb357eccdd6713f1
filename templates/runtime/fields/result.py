"""What a model gives where the spec has no `output`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ..examples.examples import Examples
from ..sources.rows import Rows, Wanted
from .output import Columns, Output, Picture, spread


def are_pictures(values: Any) -> bool:
    return bool(values.ndim == 3 or values.shape[3:] in ((1,), (3,), (4,)))


@dataclasses.dataclass(eq=False)
class Result(Output):
    bounds: tuple[float, float] | None = None  # that its last activation keeps it in
    has_labels = False

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted()

    def encode(self, examples: Examples) -> Any:
        return None

    def about(self) -> dict[str, Any]:
        return {}

    def as_bytes(self, values: Any) -> Any:
        low, high = self.bounds or (0, 1)
        return ((values - low) * (255 / (high - low))).round().astype("uint8")

    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        if self.bounds and are_pictures(predictions):
            return {
                heading: [Picture(image.copy) for image in self.as_bytes(predictions)]
            }
        if predictions.ndim == 2:
            return spread(heading, predictions, range(predictions.shape[1]))
        return {heading: predictions}

    def titles(self, targets: Any) -> Sequence[object]:
        return []
