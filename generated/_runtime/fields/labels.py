"""Any number of classes for each example."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..examples.examples import Examples
from ..keras_fixes.operations import Tensor, ops
from ..names import Case, fold
from ..sources.rows import Rows, Wanted
from .label import class_finder, flags_in, stored_labels
from .number_table import number_table
from .one_class import numbered
from .output import Columns, Output, log_of, refuse_label, spread
from .spellings import tell_of_spellings


def multi_hot(examples: Examples, names: Sequence[str], case: Case) -> np.ndarray:
    """From rows of 0s and 1s, or from lists such as "cat dog" or "cat;dog"."""
    stored = np.asarray(examples.y)
    if stored.dtype.kind in "biuf" and stored.ndim == 2:
        wrong = ~np.isin(stored, (0, 1)).all(1)
        wrong |= stored.shape[1] != len(names)
        if wrong.any():
            refuse_label(examples, wrong.argmax(), f"is not {len(names)} 0s and 1s")
        return stored.astype("float32")
    flags = flags_in(stored, len(names))
    if flags is not None:
        if len(names) == 2 and (flags.sum(1) == 1).all():
            refuse_label(
                examples, 0, "could be flags, or two indices; give names instead"
            )
        return flags.astype("float32")
    find, y = class_finder(names, case), np.zeros(
        (len(examples), len(names)), "float32"
    )
    seen = set()

    def pieces_of(text: str) -> Iterator[str]:
        """A class's name may hold a comma, which stored runs split at."""
        for item in text.split(";"):
            is_class = case != "ignore" and find(item) >= 0
            yield from [item] if is_class else re.split("[|,]", item)

    for row, text in enumerate(stored):
        for piece in pieces_of(str(text)):
            for label in [piece.strip()] if find(piece) >= 0 else piece.split():
                if (index := find(label)) < 0:
                    advice = "; list the names in `classes`" * (names[0] == "0")
                    refuse_label(examples, row, f"holds {label!r}, not a class{advice}")
                if y[row, index] and fold(label) in ("0", "1"):
                    problem = f"is neither different indices nor {len(names)} flags"
                    refuse_label(examples, row, problem)
                y[row, index] = 1
                seen.add(label)
    tell_of_spellings(f"{examples.source}: the label", seen, find)
    return y


def in_order_of(columns: Sequence[str], names: list[str]) -> list[str]:
    """Where each column is named after another of the classes, the class goes with it."""
    found = []
    for column in map(fold, columns):
        within = [name for name in names if fold(name) in column]
        found.append(max(within, key=len, default=None))
    return list(filter(None, found)) if set(found) == set(names) else names


class Labels(Output):
    gives_probabilities = True

    def __init__(
        self,
        classes: int | Sequence[str],
        logits: bool = False,
        column: Sequence[str] = (),  # one of lists, or one for each class
        skips: bool = False,
    ) -> None:
        self.names = (
            numbered(classes)
            if isinstance(classes, int)
            else in_order_of(column, list(classes))
        )
        self.logits, self.column, self.skips = logits, column, skips

    def wanted(self, rows: Rows) -> Wanted:
        is_one = len(self.column) == 1
        return Wanted(self.column) if is_one else Wanted(numbers=self.column)

    def read(self, rows: Rows) -> np.ndarray:
        if len(self.column) == 1:
            return stored_labels(rows, self.column[0])
        return number_table(rows, self.column)

    def classes(self) -> list[str]:
        return self.names

    def encode(self, examples: Examples) -> np.ndarray:
        return multi_hot(examples, self.names, self.case)

    def activate(self, outputs: Tensor) -> Tensor:
        return ops.sigmoid(outputs) if self.logits else outputs

    def outputs_for(self, mean: Tensor) -> Tensor:
        return (
            log_of(mean) - log_of(ops.maximum(1 - mean, 1e-8)) if self.logits else mean
        )

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        if content == "probabilities":
            return spread(heading, predictions, self.names)
        names = self.names if content == "class_name" else numbered(len(self.names))
        joint = ";" if any(" " in name for name in names) else " "
        chosen = [np.compress(row > 0.5, names) for row in predictions]
        return {heading: np.array([joint.join(row) for row in chosen], object)}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return [", ".join(np.compress(row > 0.5, self.names)) for row in targets]
