"""What every input does. By itself it is an array of numbers."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..errors import ScriptError
from ..examples.array_checks import checked_batch
from ..examples.data_profile import DataProfile, check_new_input, profile_of
from ..examples.examples import UNNAMED, Examples, Values
from ..examples.limits import Limit
from ..io.process_group import PROCESSES
from ..keras_fixes.operations import Tensor, divided, ops
from ..names import Case
from ..sources.rows import Rows, Wanted
from .base import Field
from .learned import Learned
from .offsets import is_lost_in_float32, offset_of

Fill: TypeAlias = float | list[float] | np.ndarray | None  # for all features, or each


def mean_and_deviation(examples: Examples, features: int, fill: Fill) -> Learned:
    """For each feature or channel, a chunk at a time so that memory stays bounded."""

    def moments(starts: range) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        for start in starts:
            chunk = np.asarray(examples.x[start : start + 64], float)
            chunk = chunk.reshape(-1, features)
            if fill is not None:
                chunk = np.where(np.isnan(chunk), fill, chunk)
            yield len(chunk), chunk.mean(0), chunk.var(0)

    starts = range(0, len(examples), 64)
    is_streamed = not isinstance(examples.x, np.ndarray)
    chunks = PROCESSES.divide(moments, starts) if is_streamed else moments(starts)
    count, mean, squares = 0, np.zeros(features), np.zeros(features)
    for size, chunk_mean, variance in chunks:
        shift, share = chunk_mean - mean, size / (count + size)
        squares += variance * size + shift**2 * count * share
        mean, count = mean + shift * share, count + size
    deviation = np.sqrt(squares / count)
    varies = deviation > 1e-6 * np.abs(mean)
    # Differences that may be mere rounding are never enlarged.
    deviation = np.where(varies, deviation, np.maximum(deviation, 1))
    return {"mean": mean.tolist(), "deviation": deviation.tolist()}


class Port(NamedTuple):
    """A column as an export takes it."""

    column: str
    sample: np.ndarray
    about: str
    ids: dict[str, int] | None = None  # for text, by each of its spellings
    case: Case = "join"
    # That is subtracted from float64, before it becomes float32.
    offset: float | list[float] = 0.0


@dataclasses.dataclass(eq=False)
class Input(Field):
    """An array of numbers."""

    shape: tuple[int, ...]
    rescale: float | None = None
    # Dividing rounds once, where a reciprocal rounds twice.
    divisor: float | None = None
    standardize: bool = False
    missing: str | float | None = None  # "mean", "median" or a number fills the gaps
    limit: Limit | None = None  # on what `prepare` gives
    dtype: str = "float32"  # as the model takes it
    column: str = ""
    is_drawn = False  # whether each training batch gets new normal draws for it
    is_derived = False  # whether it is a part of another field, with no column
    unscaled = 0  # how many last columns standardizing leaves alone
    by_rank = False  # whether it is scaled by its quantiles
    takes_arrays = False  # whether a cell of its column is one

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(large=[self.column])

    def read(self, rows: Rows) -> Values:
        """One array in memory, which keeps its type."""
        batch = np.asanyarray(rows.cells(self.column))
        return checked_batch(batch, self.shape, "float32", rows, self.column)

    def lessons(self) -> list[str]:
        fills = ["fill"] if isinstance(self.missing, str) else []
        return [*fills, "mean", "deviation"] if self.standardize else fills

    def offset_columns(self, training: Examples) -> dict[str, np.ndarray]:
        """Each feature's values, by its name, if they have more digits than float32."""
        x = training.x
        if self.name not in UNNAMED or not (
            self.standardize and isinstance(x, np.ndarray)
        ):
            return {}
        if np.can_cast(x.dtype, "float32") or x.shape[-1] != self.features(training):
            return {}
        features = x.reshape(-1, x.shape[-1]).T
        return {f"feature {at}": values for at, values in enumerate(features)}

    def learn_offset(
        self, source: str, columns: Mapping[str, np.ndarray], features: int
    ) -> None:
        """`columns` are the first features."""
        if self.reads_as_stored or self.learned.keys() & {"offset", "mean", "knots"}:
            return
        if self.standardize or self.by_rank:
            offsets = [offset_of(values, self.by_rank) for values in columns.values()]
            if any(offsets):
                self.learned["offset"] = offsets + [0.0] * (features - len(offsets))
        elif not self.is_trained:  # whose training rows were checked
            for name in (name for name in columns if is_lost_in_float32(columns[name])):
                problem = f"{name!r} varies too little for float32 to show it"
                setting = "`standardize`" if self.name in UNNAMED else "`scale`"
                advice = f"set {setting}, or subtract {np.nanmin(columns[name]):.15g}"
                raise ScriptError(f"{source}: {problem}; {advice}.")

    def as_array(self, values: Values) -> Values:
        if "offset" not in self.learned:
            return values
        return np.subtract(values, self.learned["offset"]).astype("float32")

    def without_offset(self, examples: Examples) -> Examples:
        if "offset" not in self.learned:
            return examples
        left = examples.x - np.array(self.learned["offset"])
        return dataclasses.replace(examples, inputs={self.name: left})

    def learn(self, training: Examples) -> None:
        columns = self.offset_columns(training)
        self.learn_offset(training.source, columns, len(columns))
        if isinstance(self.missing, str) and "fill" not in self.learned:
            average = getattr(np, self.missing)
            known = [column[~np.isnan(column)] for column in np.asarray(training.x).T]
            fills = [float(average(cells)) if len(cells) else 0.0 for cells in known]
            self.learned["fill"] = fills
        if self.standardize and not {"mean", "deviation"} <= self.learned.keys():
            features = self.features(training)
            left = self.without_offset(training)
            self.learned.update(mean_and_deviation(left, features, self.fill))
            if offset := self.learned.get("offset"):  # it is stored in the data's units
                self.learned["mean"] = np.add(self.learned["mean"], offset).tolist()
            for at in range(features - self.unscaled, features):
                self.learned["mean"][at], self.learned["deviation"][at] = 0.0, 1.0
            if self.remembered.get("mean") == self.learned["mean"]:
                # Stored weights keep a feature unscaled that they were trained on so.
                was_left = np.equal(self.remembered["deviation"], 1)
                kept = np.where(was_left, 1, self.learned["deviation"])
                self.learned["deviation"] = kept.tolist()

    @property
    def is_picture(self) -> bool:
        return False

    def expected(self) -> DataProfile:
        """What the spec alone says of the data, for weights that hold no profile."""
        return {}

    def check(self, examples: Examples) -> None:
        if self.limit:
            self.limit.check(examples, self.as_array(examples.x), self.prepare)

    def profile(self, training: Examples) -> DataProfile:
        return profile_of(training)

    def check_new(self, examples: Examples, profile: DataProfile) -> None:
        """Stop at or warn of input that is unlike the training data."""
        if profile := profile or self.expected():
            is_picture = self.is_picture or profile.get("is_picture", False)
            check_new_input(examples, profile, is_picture)

    def order(self, examples: Examples) -> dict[str, list[str]]:
        """Lists of its profile that stored weights need in the same order."""
        return {}

    def find_columns(self, rows: Rows, taken: Sequence[str]) -> None:
        """Once `rows` is open. `taken` are the columns that the spec names."""

    def columns_in_order(self, rows: Rows) -> list[str]:
        """As an array that names no columns has them."""
        return self.wanted(rows).names

    def mask(self, values: Tensor) -> Tensor | None:
        """Which positions of a batch are real, where the rest is padding."""
        return None

    def require_tag_for_each_token(self, examples: Examples, output: str) -> None:
        """Where that output has a class for each of this input's positions."""

    def ports(self, training: Examples) -> list[Port]:
        offset, sample = self.learned.get("offset", 0.0), np.asarray(training.x[:8])
        sample = sample.astype("float64" if offset else "float32")
        return [Port("raw", sample, "As the training array, unscaled.", offset=offset)]

    def joined(
        self, ports: list[Tensor], stack: Callable[[list[Tensor], int], Tensor]
    ) -> Tensor:
        """From the ports of an export to what `prepare` takes."""
        return ports[0]

    def features(self, training: Examples) -> int:
        """How many means to standardize by."""
        return self.shape[-1]

    @property
    def fill(self) -> Fill:
        """As `prepare` needs it, without the offset."""
        fill = self.learned["fill"] if isinstance(self.missing, str) else self.missing
        if fill is None or "offset" not in self.learned:
            return fill
        return np.subtract(fill, self.learned["offset"])

    def prepare(self, x: Tensor) -> Tensor:
        """From a raw batch to what the model takes."""
        x = ops.cast(x, self.dtype)
        if self.missing is not None:
            x = ops.where(ops.isnan(x), np.array(self.fill, "float32"), x)
        if self.standardize:
            offset = self.learned.get("offset", 0.0)
            mean = np.subtract(self.learned["mean"], offset).astype("float32")
            return (x - mean) / np.array(self.learned["deviation"], "float32")
        if self.divisor is not None:
            return divided(x, self.divisor)
        return x if self.rescale is None else x * self.rescale
