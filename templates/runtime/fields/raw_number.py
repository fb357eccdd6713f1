"""The short form's regression target: numbers, which the loss sees as they are."""

from collections.abc import Sequence

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..examples.limits import Limit
from ..sources.rows import Rows, Wanted
from .bare_targets import BareTargets
from .number_table import number_table
from .offsets import is_lost_in_float32
from .output import refuse_label

FEWEST_TARGETS, MOST_TARGET_COLUMNS = 20, 100  # that are judged for lost digits


class RawNumber(BareTargets):
    def __init__(
        self,
        width: int | None,
        names: Sequence[str] = (),
        limit: Limit | None = None,
        column: str | Sequence[str] = (),
    ) -> None:
        """`column` holds them all, or is a list of a table's columns."""
        self.width, self.names, self.limit, self.column = width, names, limit, column

    def wanted(self, rows: Rows) -> Wanted:
        if isinstance(self.column, str):
            return Wanted([self.column])
        return Wanted(numbers=self.column)

    def read(self, rows: Rows) -> np.ndarray:
        if isinstance(self.column, str):
            return np.asarray(rows.cells(self.column))
        for name in self.column:
            rows.refuse(name, np.isnan(rows.numbers(name)), "has no value")
        return number_table(rows, self.column)

    def encode(self, examples: Examples) -> Values:
        try:
            y = np.array(examples.y, "float32").reshape(len(examples), -1)
        except ValueError:
            refuse_label(examples, 0, "or a later one is not a number")
        wrong = ~np.isfinite(y).all(1) | (self.width not in (None, y.shape[1]))
        if wrong.any():
            problem = f"is not {self.width or 'all'} finite numbers"
            refuse_label(examples, wrong.argmax(), problem)
        if not self.is_trained and len(y) >= FEWEST_TARGETS:
            self.require_digits(examples)
        return y

    def require_digits(self, examples: Examples) -> None:
        columns = np.array(examples.y, float).reshape(len(examples), -1).T
        for values in filter(is_lost_in_float32, columns[:MOST_TARGET_COLUMNS]):
            problem = "the targets vary too little for float32 to show it"
            advice = f"subtract {values.min():.15g}, or declare them with `output y = number(...)`"
            raise ScriptError(f"{examples.source}: {problem}; {advice}.")

    def check(self, examples: Examples) -> None:
        super().check(examples)
        if "centre" not in vars(self):
            self.centre = np.float32(np.nanmean(examples.y, 0, dtype=float))
