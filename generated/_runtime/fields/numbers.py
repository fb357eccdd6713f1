"""The input `numbers`."""

import re
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from ..errors import ScriptError
from ..examples.column_profile import check_columns
from ..examples.data_profile import DataProfile, profile_of
from ..examples.examples import Examples, Values
from ..examples.limits import Limit
from ..keras_fixes.operations import Tensor, ops
from ..names import fold, shortened
from ..sources.rows import Rows, Wanted
from .input import Input, Port
from .number_table import number_table
from .units import Units

QUANTILES = 64


def quantile_knots(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Some of the values, and the normal score of each one's rank."""
    values = np.sort(values[~np.isnan(values)]).astype("float32")
    if not len(values):
        return [0.0], [0.0]
    knots = np.unique(values[np.linspace(0, len(values) - 1, QUANTILES).astype(int)])
    ranks = values.searchsorted(knots, "left") + values.searchsorted(knots, "right")
    scores = map(statistics.NormalDist().inv_cdf, ranks / (2 * len(values)))
    return knots.tolist(), list(scores)


def matches(pattern: str, name: str) -> bool:
    pieces = map(re.escape, fold(pattern).split("*"))
    return bool(re.fullmatch(".*".join(pieces), fold(name)))


class Numbers(Input):
    """With a `count`, a `*` in a column's name stands for any letters."""

    def __init__(
        self,
        columns: Sequence[str],
        missing: str | float | None = "median",
        scale: str | None = "standard",
        count: int | None = None,
        limit: Limit | None = None,
    ) -> None:
        super().__init__(
            (count or len(columns),),
            standardize=scale == "standard",
            missing=missing,
            limit=limit,
        )
        self.stated, self.by_rank = columns, scale == "quantile"
        self.units = Units()
        self.has_patterns = bool(count) and any("*" in name for name in columns)

    @property
    def names(self) -> list[str]:
        if not self.has_patterns:
            return list(self.stated)
        plain = [name for name in self.stated if "*" not in name]
        return list(self.learned.get("columns", plain))

    def find_columns(self, rows: Rows, taken: Sequence[str]) -> None:
        """A pattern passes over the columns that the spec names elsewhere."""
        rows.point = rows.point or self.learned.get("point")
        if not self.has_patterns or "columns" in self.learned:
            return
        others, found = set(map(fold, taken)), []
        free = [name for name in rows.names if fold(name) not in others]
        for stated in self.stated:
            fitting = [name for name in free if matches(stated, name)]
            fitting = [name for name in fitting if rows.holds_text(name)]
            found += fitting if "*" in stated else [stated]
        found = list(dict.fromkeys(found))
        if len(found) != self.shape[0]:
            problem = f"{len(found)} columns fit {self.name!r}, not {self.shape[0]}"
            raise ScriptError(f"{rows.source}: {problem}: {shortened(found, 1000)}.")
        before = self.remembered.get("columns", [])
        is_same = sorted(map(fold, before)) == sorted(map(fold, found))
        self.learned["columns"] = before if is_same else found

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(numbers=self.names)

    def read(self, rows: Rows) -> np.ndarray:
        is_training = not self.learned.keys() - {"columns"}
        if rows.point == "," and is_training:
            self.learned["point"] = rows.point
        self.units.note(rows, self.names, is_training=not self.is_trained)
        for name in self.names if self.missing is None else ():
            problem = "has no value; `missing` can fill it"
            rows.refuse(name, np.isnan(rows.numbers(name)), problem)
        return number_table(rows, self.names)

    def lessons(self) -> list[str]:
        own = ["columns"] * self.has_patterns + ["knots"] * self.by_rank
        return super().lessons() + own

    def offset_columns(self, training: Examples) -> dict[str, np.ndarray]:
        return dict(zip(self.names, np.asarray(training.x).T, strict=True))

    def learn(self, training: Examples) -> None:
        super().learn(training)
        if self.by_rank and "knots" not in self.learned:
            columns = np.asarray(self.without_offset(training).x).T
            self.learned["knots"] = [quantile_knots(cells) for cells in columns]

    def as_array(self, values: Values) -> Values:
        return np.array(super().as_array(values), "float32")

    def prepare(self, x: Tensor) -> Tensor:
        x = super().prepare(x)
        if not self.by_rank:
            return x
        # A line through the knots is a sum of ramps, which any export can hold.
        starts, widths, rises = np.zeros((3, *self.shape, QUANTILES - 1), "float32")
        for at, (knots, scores) in enumerate(self.learned["knots"]):
            used = at, slice(len(knots) - 1)
            starts[used], widths[used] = knots[:-1], np.diff(knots)
            rises[used] = np.diff(scores)
        lowest = np.array([scores[0] for _, scores in self.learned["knots"]], "float32")
        ramps = ops.clip((x[..., None] - starts) / np.maximum(widths, 1e-30), 0, 1)
        return ops.sum(ramps * rises, -1) + lowest

    def profile(self, training: Examples) -> DataProfile:
        own: DataProfile = {"categories": [], "units": self.units.first}
        return profile_of(training, self.names) | own

    def check_new(self, examples: Examples, profile: DataProfile) -> None:
        self.units.check_new(examples, self.names, profile)
        check_columns(examples, self.names, profile)

    def order(self, examples: Examples) -> dict[str, list[str]]:
        return {"columns": self.names}

    def ports(self, training: Examples) -> list[Port]:
        about = "A plain number, with no sign of a currency; 12% is 0.12."
        about += "" if self.missing is None else " NaN is a missing one."
        return [
            self.port(at, cells, about)
            for at, cells in enumerate(np.asarray(training.x).T)
        ]

    def port(self, at: int, sample: np.ndarray, about: str) -> Port:
        """Of that column. It is float64 only where float32 would lose it."""
        offset = self.learned["offset"][at] if "offset" in self.learned else 0.0
        sample = sample.astype("float64" if offset else "float32")
        return Port(self.names[at], sample, about, offset=offset)

    def joined(
        self, ports: list[Tensor], stack: Callable[[list[Tensor], int], Tensor]
    ) -> Tensor:
        return stack(ports, 1)
