"""What a model gives where the spec has no `output`."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..examples.examples import Examples, Values
from ..sources.rows import Rows, Wanted
from .output import Columns, Output, pictures_of, spread


def are_pictures(values: np.ndarray) -> bool:
    return bool(values.ndim == 3 or values.shape[3:] in ((1,), (3,), (4,)))


@dataclasses.dataclass(eq=False)
class Result(Output):
    bounds: tuple[float, float] | None = None  # that its last activation keeps it in
    has_labels = False

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted()

    def encode(self, examples: Examples) -> Values:
        return examples.y

    def about(self) -> dict[str, str | list[str]]:
        return {}

    def as_bytes(self, values: np.ndarray) -> np.ndarray:
        low, high = self.bounds or (0, 1)
        return np.asarray(((values - low) * (255 / (high - low))).round(), "uint8")

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        if self.bounds and are_pictures(predictions):
            return {heading: pictures_of(self.as_bytes(predictions))}
        if predictions.ndim == 2:
            return spread(heading, predictions, range(predictions.shape[1]))
        return {heading: predictions}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return []
