"""The outputs `image` and `array`, which are read as those inputs are."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from ..examples.examples import Examples
from ..examples.limits import Limit
from ..keras_fixes.tensors import Tensor
from ..sources.rows import Rows, Wanted
from .input import Input
from .output import Columns, Output, Picture, spread
from .pixels import Pixels


class DenseTarget(Output):
    def __init__(self, like: Input, limit: Limit | None = None) -> None:
        self.like, self.limit = like, limit

    def wanted(self, rows: Rows) -> Wanted:
        return self.like.wanted(rows)

    def read(self, rows: Rows) -> Any:
        return self.like.read(rows)

    def encode(self, examples: Examples) -> Any:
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
        return outputs * (self.like.divisor or 1 / (self.like.rescale or 1))

    def outputs_for(self, mean: Tensor) -> Tensor:
        return mean / self.activate(1.0)

    def about(self) -> dict[str, Any]:
        return {}

    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        if isinstance(self.like, Pixels) and self.learned["dtype"] == "uint8":
            pixels = predictions.round().clip(0, 255).astype("uint8")
            return {heading: [Picture(image.copy) for image in pixels]}
        if predictions.ndim == 2:
            return spread(heading, predictions, range(predictions.shape[1]))
        return {heading: predictions}

    def titles(self, targets: Any) -> Sequence[object]:
        return [""] * len(targets)
