"""One class for each example."""

import sys
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from ..backend.interface import Tensor
from ..backend.tensors import ops
from ..data.examples import Examples
from ..data.names import fold
from .base import Columns, Output, refuse_label, spread


def numbered(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def find_classes(examples: Examples, count: int, always_names: bool) -> list[str]:
    """Whole numbers are indices; other labels are names, in sorted order."""
    found = {fold(label): str(label).strip() for label in np.unique(examples.y)[::-1]}
    are_numbers = examples.y.dtype.kind in "biuf" or all(map(str.isdigit, found))
    if are_numbers and not always_names:
        return numbered(count)
    if len(found) != count:
        names = ", ".join(sorted(found.values())[:20])
        sys.exit(f"{examples.source} has {len(found)} classes, not {count}: {names}.")
    return sorted(found.values())


def index_of_names(names: Sequence[str]) -> dict[str, int]:
    """A class goes by its name, or by its index where no name is a number."""
    by_name = {fold(name): index for index, name in enumerate(names)}
    if any(map(str.isdigit, by_name)):
        return by_name
    return by_name | {str(index): index for index in range(len(names))}


def class_indices(examples: Examples, names: Sequence[str]) -> Any:
    """Each example's class, or -1 where its label is none of them."""
    y = examples.y.astype(int) if examples.y.dtype == bool else examples.y
    is_wide = y.shape[1:] == (len(names),)
    if is_wide and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        return y.argmax(1).astype("int32")
    if y.size != len(y) or y.dtype == object:
        refuse_label(examples, 0, "is not one class")
    labels, inverse = np.unique(y.ravel().astype(str), return_inverse=True)
    known = index_of_names(names)
    return np.array([known.get(fold(label), -1) for label in labels], "int32")[inverse]


def balanced_weights(examples: Examples, classes: int) -> Any:
    counts = np.bincount(examples.y.ravel().astype(int), minlength=classes)
    return len(examples) / (np.count_nonzero(counts) * np.maximum(counts, 1))


class Label(Output):
    """`classes` is their names, or a count.

    With a count, `names_from` says where the training data has their names: in its
    "labels", which may also be indices, or in its "folders". With None they are numbered.
    """

    def __init__(
        self,
        classes: int | Sequence[str],
        names_from: str | None = None,
        one_hot: bool = False,
        logits: bool = False,
    ) -> None:
        self.stated = numbered(classes) if isinstance(classes, int) else list(classes)
        self.names_from, self.one_hot, self.logits = names_from, one_hot, logits

    @property
    def names(self) -> list[str]:
        return list(self.learned["classes"]) if self.names_from else self.stated

    def lessons(self) -> list[str]:
        return ["classes"] if self.names_from else []

    def indices(self, examples: Examples) -> Any:
        """As `encode`, but an unknown label gives -1."""
        if examples.has_indices:
            return examples.y
        if self.names_from and "classes" not in self.learned:
            by_folder = self.names_from == "folders"
            self.learned["classes"] = find_classes(
                examples, len(self.stated), by_folder
            )
        return class_indices(examples, self.names)

    def encode(self, examples: Examples) -> Any:
        indices = self.indices(examples)
        if indices.min() < 0:
            listed = ", ".join(self.names[:20]) + ", ..." * (len(self.names) > 20)
            problem = f"is not one of the classes: {listed}"
            refuse_label(examples, indices.argmin(), problem)
        return indices

    def targets(self, y: Tensor) -> Tensor:
        return ops.one_hot(y, len(self.stated)) if self.one_hot else y

    def blank_targets(self, output_shape: Sequence[int]) -> Any:
        if self.one_hot:
            return np.zeros(output_shape, "float32")
        return np.zeros(output_shape[0], "int32")

    def activate(self, outputs: Tensor) -> Tensor:
        return keras.ops.softmax(outputs) if self.logits else outputs

    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        if content == "probabilities":
            return spread(heading, predictions, self.names)
        if content == "positive_probability":
            return {heading: predictions[:, 1]}
        if content == "probability":
            return {heading: predictions.max(1)}
        top = predictions.argmax(1)
        return {heading: np.take(self.names, top) if content == "class_name" else top}

    def titles(self, targets: Any) -> Sequence[object]:
        return list(np.take(self.names, targets.argmax(1) if self.one_hot else targets))


class BinaryLabel(Label):
    """One of two classes, from a model with one output: the second class's share."""

    def targets(self, y: Tensor) -> Tensor:
        return ops.cast(y[:, None], "float32")

    def blank_targets(self, output_shape: Sequence[int]) -> Any:
        return np.zeros(output_shape, "float32")

    def activate(self, outputs: Tensor) -> Tensor:
        return keras.ops.sigmoid(outputs) if self.logits else outputs

    def prediction(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        second = self.activate(outputs)
        return keras.ops.concatenate([1 - second, second], 1)

    def titles(self, targets: Any) -> Sequence[object]:
        return list(np.take(self.names, targets[:, 0] > 0.5))
