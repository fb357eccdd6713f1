"""One class for each example, from a source that is known to give its index."""

import contextlib
import datetime
import json
from collections.abc import Sequence

import numpy as np

from ..examples.examples import Examples, Values
from ..keras_fixes.operations import Tensor, ops
from ..names import fold
from ..sources.rows import Rows, Wanted
from .output import Columns, Output, log_of, spread


def numbered(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def names_as(dtype: str, names: Sequence[str]) -> np.ndarray:
    """In that type, if it can hold each of them. Otherwise they stay text."""
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        if dtype.startswith("datetime"):
            return np.array(names, dtype)
        meant = np.array([json.loads(fold(name)) for name in names])
        are_indices = dtype.startswith("float") and meant.dtype.kind == "i"
        values = meant if are_indices else meant.astype(dtype)
        if len(np.unique(values)) == len(names) and np.allclose(values, meant):
            return values
    return np.array(names, object)


class OneClass(Output):
    """`classes` is their names, or a count."""

    gives_probabilities = True
    column: str

    def __init__(
        self,
        classes: int | Sequence[str],
        one_hot: bool = False,
        logits: bool = False,
        column: str = "label",
    ) -> None:
        self.stated = numbered(classes) if isinstance(classes, int) else list(classes)
        self.one_hot, self.logits, self.column = one_hot, logits, column

    @property
    def names(self) -> list[str]:
        return self.stated

    def classes(self) -> list[str]:
        return self.names

    def wanted(self, rows: Rows) -> Wanted:
        listed = [(self.column, name) for name in self.stated]
        return Wanted([self.column], listed=listed)

    def learn_type(self, rows: Rows) -> None:
        """Classes that come as numbers, truth values or dates are predicted as such."""
        values = None if self.reads_as_stored else rows.stored_values(self.column)
        if values is not None:
            first = next(value for value in values if value is not None)
            is_date = isinstance(first, datetime.date) and not getattr(
                first, "tzinfo", None
            )
            first = np.array(first, "datetime64" if is_date else None)
            if first.dtype.kind in "biufM":
                self.learned.setdefault("class_type", first.dtype.name)

    def read(self, rows: Rows) -> Values:
        self.learn_type(rows)
        return np.asarray(rows.cells(self.column))

    def indices(self, examples: Examples) -> np.ndarray:
        """As `encode`, but an unknown label gives -1."""
        return np.asarray(examples.y)

    def encode(self, examples: Examples) -> np.ndarray:
        return self.indices(examples)

    def targets(self, y: Tensor) -> Tensor:
        return ops.one_hot(y, len(self.stated)) if self.one_hot else y

    def blank_targets(self, output_shape: Sequence[int]) -> np.ndarray:
        if self.one_hot:
            return np.zeros(output_shape, "float32")
        return np.zeros(output_shape[:-1], "int32")

    def activate(self, outputs: Tensor) -> Tensor:
        return ops.softmax(outputs) if self.logits else outputs

    def outputs_for(self, mean: Tensor) -> Tensor:
        return log_of(mean) if self.logits else mean

    def top_classes(self, predictions: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return super().top_classes(predictions)
        return (predictions[..., 1] >= self.least_second).astype(int)

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        if content == "probabilities":
            return spread(heading, predictions, self.names)
        if content == "positive_probability":
            return {heading: predictions[..., 1]}
        top = self.top_classes(predictions)
        if content == "probability":
            return {
                heading: np.take_along_axis(predictions, top[..., None], -1)[..., 0]
            }
        if content != "class_name":
            return {heading: top}
        names, dtype = np.array(self.names, object), self.learned.get("class_type")
        if self.positions and not self.reads_as_stored:  # whose labels are indices
            dtype = "int32"
        return {heading: (names_as(dtype, self.names) if dtype else names)[top]}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        indices = targets.argmax(1) if self.one_hot else targets
        return list(np.take([*self.names, ""], indices))
