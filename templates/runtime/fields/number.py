"""The output `number`, which the loss sees standardized."""

import math
from collections.abc import Sequence

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..examples.limits import Limit
from ..keras_fixes.operations import Tensor, ops
from ..sources.rows import Rows, Wanted
from .number_table import number_table
from .offsets import COARSEST_STEP
from .output import log_of
from .raw_number import RawNumber

# What each transform takes the logarithm of is the target plus this.
SHIFTS = {"log": 0, "log1p": 1}
LARGEST_LOG = 80  # within float32
FAR_FROM_ZERO = 0.01  # a column that varies by less than this share of its size


class Number(RawNumber):
    gap = math.nan

    def __init__(
        self,
        columns: Sequence[str],
        transform: str | None = None,
        skips: bool = False,
        limit: Limit | None = None,
    ) -> None:
        super().__init__(len(columns), columns, limit)
        self.transform, self.skips = transform, skips

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(numbers=self.names)

    def read(self, rows: Rows) -> np.ndarray:
        y = number_table(rows, self.names)
        if np.isnan(y.min()):
            self.check_gaps(rows, y)
        self.require_logarithms(rows, y)
        return y

    def check_gaps(self, rows: Rows, y: np.ndarray) -> None:
        is_skipped = self.lacking(y) & self.skips
        problem = 'has no value; missing="skip" lets such a row count for nothing'
        if self.skips:
            problem = "has no value, though the row's other targets have: give each its own output"
        for name, values in zip(self.names, y.T, strict=True):
            rows.refuse(name, np.isnan(values) & ~is_skipped, problem)

    def require_logarithms(self, rows: Rows, y: np.ndarray) -> None:
        for name, values in zip(self.names, y.T, strict=True):
            if self.transform:
                advice = '; transform="log1p" takes 0' * (self.transform == "log")
                wrong = values + SHIFTS[self.transform] <= 0
                rows.refuse(name, wrong, f"has no {self.transform}{advice}")

    def encode(self, examples: Examples) -> Values:
        return examples.y

    def transformed(self, y: np.ndarray) -> np.ndarray:
        return getattr(np, self.transform)(y) if self.transform else y

    def lessons(self) -> list[str]:
        return ["mean", "deviation"]

    def learn(self, training: Examples) -> None:
        if not {"mean", "deviation"} <= self.learned.keys():
            y = np.asarray(training.y)
            y = self.transformed(y[~self.lacking(y)])
            if not len(y):
                raise ScriptError(f"No training row has a target for {self.name!r}.")
            deviation = np.where(np.ptp(y, 0) > 0, y.std(0), 1)
            self.learned["mean"] = y.mean(0).tolist()
            self.learned["deviation"] = deviation.tolist()

    def as_array(self, values: Values) -> Values:
        centred = self.transformed(np.asarray(values)) - self.learned["mean"]
        return np.asarray(centred / self.learned["deviation"], "float32")

    def scaling(self, dtype: str) -> tuple[np.ndarray, np.ndarray]:
        mean, deviation = self.learned["mean"], self.learned["deviation"]
        return np.array(mean, dtype), np.array(deviation, dtype)

    def share_that_varies(self) -> np.ndarray:
        """Each column's deviation, as a share of its size."""
        mean, deviation = self.scaling("float64")
        return deviation if self.transform else deviation / np.maximum(abs(mean), 1e-30)

    @property
    def origin(self) -> np.ndarray:
        mean, _ = self.scaling("float64")
        if self.transform:
            mean = np.exp(mean) - SHIFTS[self.transform]
        return np.where(self.share_that_varies() < FAR_FROM_ZERO, mean, 0)

    @property
    def needs_float64(self) -> bool:
        step = np.finfo("float32").eps
        return bool((step > COARSEST_STEP * self.share_that_varies()).any())

    def above_origin(self, values: Tensor) -> Tensor:
        (mean, deviation), is_far = self.scaling("float32"), self.origin != 0
        changes = ops.cast(values, "float32") * deviation
        if not self.transform:
            return changes + mean * ~is_far
        whole = ops.exp(ops.minimum(changes + mean, LARGEST_LOG))
        if not is_far.any():
            return whole - SHIFTS[self.transform]
        growth = ops.tanh(changes / 2) * (whole + np.exp(mean))  # TFLite has no expm1
        return ops.where(is_far, growth, whole - SHIFTS[self.transform])

    def in_units(self, values: Tensor) -> Tensor:
        return self.above_origin(values) + self.origin.astype("float32")

    def activate(self, outputs: Tensor) -> Tensor:
        return self.above_origin(outputs)

    def outputs_for(self, mean: Tensor) -> Tensor:
        (centre, deviation), is_far = self.scaling("float32"), self.origin != 0
        if not self.transform:
            return (mean - centre * ~is_far) / deviation
        changes = log_of(mean + SHIFTS[self.transform]) - centre
        return ops.where(is_far, ops.log1p(mean / np.exp(centre)), changes) / deviation

    def about(self) -> dict[str, str | list[str]]:
        return {"columns": list(self.names)}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return super().titles(np.asarray(self.in_units(targets)))
