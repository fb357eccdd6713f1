"""The output `label` with a `shape`: a class for each position."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..names import Case
from ..sources.rows import Rows, Wanted
from .array import read_arrays
from .label import BinaryLabel, Label


class LabelOptions(TypedDict, total=False):
    one_hot: bool
    logits: bool
    column: str
    skips: bool
    ignore: str | int | None
    case: Case


class LabelGrid(Label):
    def __init__(
        self,
        classes: int | Sequence[str],
        positions: tuple[int, ...],
        along: str | None = None,
        **options: Unpack[LabelOptions],
    ) -> None:
        super().__init__(classes, **options)
        # A border that an augmentation adds has no class either.
        self.positions, self.along, self.skips = positions, along, True

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(large=[self.column])

    def read(self, rows: Rows) -> Values:
        return np.asarray(read_arrays(rows, self.column, self.positions, "int32"))

    def encode_with_gaps(self, examples: Examples) -> Values:
        y, count = np.asarray(examples.y).astype("int32"), len(self.names)
        is_ignored = y == self.ignore
        if (wrong := ~is_ignored & ((y < 0) | (y >= count))).any():
            at = tuple(np.argwhere(wrong)[0])
            problem = (
                f"{y[at]} is not a class from 0 to {count - 1}; `ignore` can skip it"
            )
            raise ScriptError(f"{examples.source}, {examples.place(at[0])}: {problem}.")
        return np.where(is_ignored, np.int32(self.gap), y)

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return [""] * len(targets)


class BinaryGrid(LabelGrid, BinaryLabel):
    """From a model with one output for each position."""
