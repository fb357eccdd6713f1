"""The outputs `image` and `array`, which are read as those inputs are."""

from collections.abc import Sequence

import numpy as np

from ..examples.examples import Examples, Values
from ..examples.limits import Limit
from ..keras_fixes.operations import Tensor, ops
from ..sources.rows import Rows, Wanted
from .input import Input
from .output import Columns, Output, pictures_of, spread
from .pixels import Pixels


class DenseTarget(Output):
    def __init__(self, like: Input, limit: Limit | None = None) -> None:
        self.like, self.limit = like, limit

    def wanted(self, rows: Rows) -> Wanted:
        return self.like.wanted(rows)

    def read(self, rows: Rows) -> Values:
        like = self.like
        like.learned, like.remembered = self.learned, self.remembered
        like.is_trained, like.reads_as_stored = self.is_trained, self.reads_as_stored
        return like.read(rows)

    def encode(self, examples: Examples) -> Values:
        return examples.y

    def check(self, examples: Examples) -> None:
        if self.limit:
            self.limit.check(examples, examples.y, self.targets)

    def lessons(self) -> list[str]:
        return ["dtype"]

    def learn(self, training: Examples) -> None:
        self.learned.setdefault("dtype", str(training.y.dtype))

    def targets(self, y: Tensor) -> Tensor:
        return ops.cast(self.like.prepare(y), "float32")

    def activate(self, outputs: Tensor) -> Tensor:
        """On the scale of the stored values."""
        black, step = self.stored_scale()
        values = outputs * step
        return values + black if black else values

    def outputs_for(self, mean: Tensor) -> Tensor:
        black, step = self.stored_scale()
        return (mean - black) / step

    def stored_scale(self) -> tuple[float, float]:
        """The stored value of an output of 0, and how much more that of 1 is."""
        step = self.like.divisor or 1 / (self.like.rescale or 1)
        ranges = self.learned.get("pixel_ranges")
        if not ranges:
            return 0, step
        black, white = ranges.get("float") or ranges["whole"]
        return black, step * (white - black) / 255

    def about(self) -> dict[str, str | list[str]]:
        return {}

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        if isinstance(self.like, Pixels) and self.learned["dtype"] == "uint8":
            pixels = predictions.round().clip(0, 255).astype("uint8")
            return {heading: pictures_of(pixels)}
        ranges = self.learned.get("pixel_ranges", {})
        if list(ranges) == ["whole"] and self.like.shape[2:] in ((), (1,)):
            black, white = ranges["whole"]
            if black == 0 and white <= 65535:  # what a grey PNG file can hold
                pixels = predictions.round().clip(0, 65535).astype("uint16")
                return {heading: pictures_of(pixels)}
        if predictions.ndim == 2:
            return spread(heading, predictions, range(predictions.shape[1]))
        return {heading: predictions}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return [""] * len(targets)
