"""The inputs `past` and `known`, and the output `future`: windows on a series."""

import contextlib
import dataclasses
import datetime
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ScriptError
from ..examples.data_profile import DataProfile
from ..examples.examples import Examples, Picks, Streamed, Values
from ..examples.limits import Limit
from ..examples.timeline import Timeline
from ..examples.times import NANOSECONDS
from ..keras_fixes.operations import Tensor
from ..sources.rows import Rows
from .input import Port
from .number import FAR_FROM_ZERO, Number
from .number_table import number_table
from .numbers import Numbers
from .output import Columns, spread


@dataclasses.dataclass
class Windows(Streamed):
    """Stretches of a table's rows, which are gathered as batches need them."""

    table: np.ndarray
    starts: np.ndarray
    steps: int
    timeline: Timeline
    # Only of a past: each column that names the rows' series, as the source stores it.
    keys: Mapping[str, np.ndarray] | None = None
    sample_time: object = None  # one of its times, unless it stores those as text

    def __post_init__(self) -> None:
        self.dtype = self.table.dtype.name

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Picks) -> Self:
        return dataclasses.replace(self, starts=self.starts[rows])

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> np.ndarray:
        return np.asarray(
            self.table[self.starts[:, None] + np.arange(self.steps)], dtype
        )

    def covered(self) -> np.ndarray:
        """The numbers of the rows that some window holds."""
        edges = np.bincount(self.starts, minlength=len(self.table) + 1)
        edges -= np.bincount(self.starts + self.steps, minlength=len(edges))
        return np.flatnonzero(edges.cumsum())

    def read_ahead(self, cache: bool | str) -> tuple[Values, int]:
        return self, zlib.crc32(self.table[self.covered()].tobytes())


def past_of(examples: Examples) -> Windows:
    windows = (own for own in examples.inputs.values() if isinstance(own, Windows))
    return next(own for own in windows if own.keys is not None)


def rows_under(examples: Examples) -> Examples:
    """One field's windows as the rows that they cover, each once."""
    [(name, values)] = (examples.inputs | examples.targets).items()
    if isinstance(values, Windows):
        covered = values.covered()
        rows, places = values.table[covered], values.timeline.times[covered]
    else:
        rows, places = np.asarray(values).reshape(-1, np.shape(values)[-1]), None
    own: dict[str, Values] = {name: rows}
    parts = (own, {}) if examples.inputs else ({}, own)
    return Examples(examples.source, *parts, ids=places)


def with_table(values: Values, convert: Callable[[Values], Values]) -> Values:
    if isinstance(values, Windows):
        return dataclasses.replace(values, table=np.asarray(convert(values.table)))
    return convert(values)


class NearbyRows(Numbers):
    """Some rows beside a moment. It reads a whole table, which `Series.read` then cuts."""

    which: str  # of a column's values, for an export's description

    def __init__(self, columns: Sequence[str], steps: int) -> None:
        super().__init__(columns, missing=None)
        self.steps, self.shape = steps, (steps, len(columns))

    def read(self, rows: Rows) -> np.ndarray:
        return number_table(rows, self.names)

    def learn(self, training: Examples) -> None:
        super().learn(rows_under(training))

    def as_array(self, values: Values) -> Values:
        return with_table(values, super().as_array)

    def profile(self, training: Examples) -> DataProfile:
        return super().profile(rows_under(training))

    def check_new(self, examples: Examples, profile: DataProfile) -> None:
        super().check_new(rows_under(examples), profile)

    def ports(self, training: Examples) -> list[Port]:
        sample = np.asarray(training.x[:8])
        about = f"Its {self.which} {self.steps} values, the oldest first."
        return [self.port(at, sample[..., at], about) for at in range(len(self.names))]

    def joined(
        self, ports: list[Tensor], stack: Callable[[list[Tensor], int], Tensor]
    ) -> Tensor:
        return stack(ports, 2)


class Past(NearbyRows):
    which = "last"


class WindowScaledPast(Past):
    """The model scales each window itself."""

    def learn(self, training: Examples) -> None:
        if "mean" not in self.learned:
            super().learn(training)
            # Taking a large series' mean from a small one would cost that its digits.
            mean, deviation = np.array(
                [self.learned["mean"], self.learned["deviation"]]
            )
            is_far = deviation < FAR_FROM_ZERO * np.abs(mean)
            self.learned["mean"] = np.where(is_far, mean, 0).tolist()


class Known(NearbyRows):
    """Columns whose rows from the moment on are known beforehand."""

    which = "next"


def times_like(sample: object, texts: np.ndarray) -> np.ndarray:
    """In the type of `sample`, if that can hold them. Otherwise they stay text."""
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(sample, np.generic):
            return texts.astype(str).astype(sample.dtype)
        if isinstance(sample, datetime.datetime):
            if any(map(NANOSECONDS.search, texts)):
                return texts
            times = map(datetime.datetime.fromisoformat, texts)
            zoned = (at.astimezone(sample.tzinfo) if at.tzinfo else at for at in times)
            return np.fromiter(zoned, object)
        if isinstance(sample, datetime.date):
            return np.fromiter(map(datetime.date.fromisoformat, texts), object)
    return texts


class Future(Number):
    """The rows from a moment on. With `is_flat`, the model has no axis for its one column."""

    def __init__(
        self,
        columns: Sequence[str],
        steps: int,
        is_flat: bool = False,
        transform: str | None = None,
        limit: Limit | None = None,
        scaled_as: (
            tuple[str, Sequence[int]] | None
        ) = None,  # a past, and its columns' places there
    ) -> None:
        super().__init__(columns, transform, limit=limit)
        self.steps, self.is_flat, self.scaled_as = steps, is_flat, scaled_as

    def read(self, rows: Rows) -> np.ndarray:
        y = number_table(rows, self.names)
        self.require_logarithms(rows, y)
        return y

    def learn(self, training: Examples) -> None:
        if self.scaled_as and "mean" not in self.learned:
            past, places = self.peers[self.scaled_as[0]].learned, self.scaled_as[1]
            self.learned["mean"] = [past["mean"][at] for at in places]
            self.learned["deviation"] = [past["deviation"][at] for at in places]
        super().learn(rows_under(training))

    def check(self, examples: Examples) -> None:
        super().check(rows_under(examples))

    def as_array(self, values: Values) -> Values:
        return with_table(values, super().as_array)

    def targets(self, y: Tensor) -> Tensor:
        return y[..., 0] if self.is_flat else y

    def activate(self, outputs: Tensor) -> Tensor:
        return self.above_origin(outputs[..., None] if self.is_flat else outputs)

    def outputs_for(self, mean: Tensor) -> Tensor:
        return self.targets(super().outputs_for(mean))

    def middle_of(self, predictions: np.ndarray) -> np.ndarray:
        """One value for each step and column."""
        return predictions

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        return spread(heading, predictions, self.names)

    def laid_out(self, columns: Columns, examples: Examples) -> Columns:
        """A row for each step, with its series and its time."""
        past = past_of(examples)
        line, last = past.timeline, past.starts + past.steps - 1
        time, keys = line.headings[0], past.keys or {}
        where = {by: np.repeat(own[last], self.steps) for by, own in keys.items()}
        where[time] = times_like(past.sample_time, line.after(last, self.steps).ravel())
        for heading in [name for name in columns if columns[name] is examples.ids]:
            columns = columns | {
                heading: times_like(past.sample_time, columns[heading])
            }
        if twice := where.keys() & columns.keys() - {"id"}:
            raise ScriptError(
                f"Two columns would be named {min(twice)!r}: set `infer.columns`."
            )
        steps = {
            heading: (
                np.ravel(values)
                if np.ndim(values) == 2
                else np.repeat(values, self.steps)
            )
            for heading, values in columns.items()
        }
        ids = {"id": steps.pop("id")} if "id" in steps else {}
        return ids | where | steps
