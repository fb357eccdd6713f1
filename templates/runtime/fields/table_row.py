"""The input of the short form's `csv`: numbers, then a 0 or 1 for each category."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..account import tell
from ..examples.column_profile import check_columns
from ..examples.data_profile import DataProfile, profile_of
from ..examples.examples import Examples
from ..examples.limits import Limit
from ..names import Case, category_key, counted, finder_of, name_key, shortened
from ..sources.rows import Rows, Wanted
from .input import Input
from .number_table import fill_with_numbers
from .spellings import tell_of_spellings
from .units import Units


def category_indices(
    rows: Rows, column: str, names: Sequence[object], case: Case
) -> np.ndarray:
    """-1 for an empty or unseen category."""
    find, cells = finder_of(names, case, name_key, category_key), rows.distinct(column)
    decimals = "" if rows.groups_by_point else ".000"

    def index_of(cell: str) -> int:
        return (
            index if (index := find(cell)) >= 0 else find(cell.removesuffix(decimals))
        )

    known = [cell for cell in cells.distinct if index_of(cell) >= 0]
    advice = "list each to keep them apart"
    tell_of_spellings(f"{rows.source}: {column!r}", known, index_of, advice)
    return cells.map(index_of, int)


class TableRow(Input):
    """Without `missing`, a gap or an unseen category stops the script."""

    has_read = False

    def __init__(
        self,
        numbers: Sequence[str] = (),
        categories: Mapping[str, Sequence[object]] | None = None,
        unscaled: int = 0,
        rescale: float | None = None,
        divisor: float | None = None,
        standardize: bool = False,
        missing: str | float | None = None,
        limit: Limit | None = None,
    ) -> None:
        self.numbers, self.categories = list(numbers), categories or {}
        self.flags = [
            (column, str(name))
            for column, names in self.categories.items()
            for name in names
        ]
        shape = (len(numbers) + len(self.flags),)
        super().__init__(shape, rescale, divisor, standardize, missing, limit)
        self.unscaled, self.units = unscaled, Units()

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(
            numbers=self.numbers, small=list(self.categories), listed=self.flags
        )

    def find_columns(self, rows: Rows, taken: Sequence[str]) -> None:
        rows.point = rows.point or self.learned.get("point")

    def columns_in_order(self, rows: Rows) -> list[str]:
        return [*self.numbers, *self.categories]

    def read(self, rows: Rows) -> np.ndarray:
        if not self.has_read:  # so these are the training rows
            self.has_read = True
            if rows.point == "," and not (self.is_trained or self.reads_as_stored):
                self.learned["point"] = rows.point
            found = {name: rows.numbers(name) for name in self.numbers}
            self.learn_offset(rows.source, found, self.shape[0])
        self.units.note(rows, self.numbers, is_training=not self.is_trained)
        dtype = "float64" if "offset" in self.learned else "float32"
        x, start = np.zeros((len(rows), *self.shape), dtype), len(self.numbers)
        is_blank = np.ones(len(rows), bool)
        for column in self.numbers:
            is_blank &= (is_gap := np.isnan(rows.numbers(column)))
            if self.missing is None:
                rows.refuse(column, is_gap, "has no value; `missing` can fill it")
        fill_with_numbers(x[:, :start], rows, self.numbers)
        for column, names in self.categories.items():
            indices = category_indices(rows, column, names, self.case)
            if self.missing is None:
                problem = f"is not one of {shortened(list(names), 500)}"
                rows.refuse(column, indices < 0, f"{problem}; `missing` can allow that")
            if (is_unknown := indices < 0).any():
                words = shortened(sorted(set(rows.texts(column)[is_unknown])), 200)
                rows.count(column, is_unknown, f"with no known category, as {words}")
            known = np.flatnonzero(indices >= 0)
            x[known, start + indices[known]], is_blank[known] = 1, False
            start += len(names)
        if is_blank.any():  # such as a row of units, which is filled in like any other
            blank = f"{counted(is_blank.sum(), 'row')} with no known input"
            first = rows.number(int(is_blank.argmax()))
            tell(f"Warning: {rows.source} has {blank}, first row {first}.")
        return x

    def offset_columns(self, training: Examples) -> dict[str, np.ndarray]:
        """None are left, as the type that it reads in depends on them."""
        return {}

    def order(self, examples: Examples) -> dict[str, list[str]]:
        categories = [f"{column}={name}" for column, name in self.flags]
        return {"columns": self.numbers, "categories": categories}

    def profile(self, training: Examples) -> DataProfile:
        categories = self.order(training)["categories"]
        own: DataProfile = {"categories": categories, "units": self.units.first}
        return profile_of(training, self.numbers) | own

    def check_new(self, examples: Examples, profile: DataProfile) -> None:
        self.units.check_new(examples, self.numbers, profile)
        check_columns(examples, self.numbers, profile)
