"""What every input and output does, and the plainest input."""

import abc
import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np
from keras import ops

from ..errors import ScriptError
from ..examples.array_checks import checked_batch
from ..examples.data_profile import DataProfile, check_new_input, profile_of
from ..examples.examples import Examples
from ..examples.limits import Limit
from ..io.process_group import PROCESSES
from ..keras_fixes.tensors import Tensor, divided
from ..names import MISSING_LABELS, counted, fold, shortened
from ..sources.rows import Rows, Wanted

Learned: TypeAlias = dict[str, Any]  # plain data, which is stored with the run
Columns: TypeAlias = dict[str, Any]  # a prediction file's, by heading


def mean_and_deviation(examples: Examples, features: int, fill: Any) -> Learned:
    """For each feature or channel, a chunk at a time so that memory stays bounded."""

    def moments(starts: Sequence[int]) -> Iterator[tuple[int, Any, Any]]:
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
    for at in np.flatnonzero(~varies & (deviation > 1e-12 * np.abs(mean))):
        problem = f"feature {at} of {examples.source} is {mean[at]:.6g} give or take {deviation[at]:.2g}"
        print(f"Warning: {problem}, which float32 blurs: subtract that offset first.")
    # Differences that may be mere rounding are never enlarged.
    deviation = np.where(varies, deviation, np.maximum(deviation, 1))
    return {"mean": mean.tolist(), "deviation": deviation.tolist()}


class Port(NamedTuple):
    """A column as an export takes it."""

    column: str
    sample: Any
    about: str
    ids: dict[str, int] | None = None  # for text, by each of its spellings


@dataclasses.dataclass
class Picture:
    """A predicted image, which a prediction file holds as a PNG file's path."""

    draw: Callable[[], Any]  # gives its pixels, which may be many


class Field:
    """Its methods get examples as it alone sees them. `Fields` sets these four."""

    name: str
    peers: "Mapping[str, Field]"  # all of the model's, by name
    learned: Learned
    remembered: Learned  # by an earlier run, whose weights this one goes on from
    has_bare_weights = False  # given by the user, with no record of what they learned
    column: Any = ""  # its name in the source, or a list of names

    def reading(self, column: str | Sequence[str]) -> Self:
        """The same field, for a source that has another name for its column."""
        field = copy.copy(self)
        field.column = column
        return field

    def wanted(self, rows: Rows) -> Wanted:
        """The columns that it reads. It is asked before `rows` is open, and after."""
        raise NotImplementedError

    def read(self, rows: Rows) -> Any:
        """Its raw values. Nothing is learned yet, as validation rows are among them."""
        raise NotImplementedError

    def lessons(self) -> list[str]:
        """What must be learned before it can work."""
        return []

    def learn(self, training: Examples) -> None:
        """Learn what is not known yet."""

    def check(self, examples: Examples) -> None:
        """Stop at a value that the model or its loss can't take."""

    def files(self) -> dict[str, str]:
        """What it keeps in the run folder for other programs, by the file's name."""
        return {}

    def as_array(self, values: Any) -> Any:
        """From what examples hold to what batches are cut from, on the host."""
        return values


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
    unscaled = 0  # how many last columns standardizing leaves alone
    takes_arrays = False  # whether a cell of its column is one

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(large=[self.column])

    def read(self, rows: Rows) -> Any:
        """One array in memory, which keeps its type."""
        batch = rows.cells(self.column)
        return checked_batch(batch, self.shape, "float32", rows, self.column)

    def lessons(self) -> list[str]:
        fills = ["fill"] if isinstance(self.missing, str) else []
        return [*fills, "mean", "deviation"] if self.standardize else fills

    def learn(self, training: Examples) -> None:
        if isinstance(self.missing, str) and "fill" not in self.learned:
            average = getattr(np, self.missing)
            known = [column[~np.isnan(column)] for column in training.x.T]
            fills = [float(average(cells)) if len(cells) else 0.0 for cells in known]
            self.learned["fill"] = fills
        if self.standardize and not {"mean", "deviation"} <= self.learned.keys():
            features = self.features(training)
            self.learned.update(mean_and_deviation(training, features, self.fill))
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

    def ports(self, training: Examples) -> list[Port]:
        """Of a named input."""
        raise NotImplementedError

    def joined(self, ports: list[Tensor], stack: Any) -> Tensor:
        """From the ports of an export to what `prepare` takes."""
        return ports[0]

    def features(self, training: Examples) -> int:
        """How many means to standardize by."""
        return self.shape[-1]

    @property
    def fill(self) -> Any:
        return self.learned["fill"] if isinstance(self.missing, str) else self.missing

    def prepare(self, x: Tensor) -> Tensor:
        """From a raw batch to what the model takes."""
        x = ops.cast(x, self.dtype)
        if self.missing is not None:
            x = ops.where(ops.isnan(x), np.array(self.fill, "float32"), x)
        if self.standardize:
            mean = np.array(self.learned["mean"], "float32")
            return (x - mean) / np.array(self.learned["deviation"], "float32")
        if self.divisor is not None:
            return divided(x, self.divisor)
        return x if self.rescale is None else x * self.rescale


class Output(Field, abc.ABC):
    """What the model should give."""

    has_labels = True  # if not, the target is the input
    limit: Limit | None = None  # on the targets
    positions: tuple[int, ...] = ()  # where it has a class for each of many places
    along: str | None = None  # the text input whose tokens those are
    skips = False  # whether a row may lack its target
    gap: float = -1  # stands for such a target
    gives_probabilities = False  # whether that is what `prediction` gives
    centre: Any = 0.0  # near the targets' mean, so that sums of squares stay exact

    @abc.abstractmethod
    def encode(self, examples: Examples) -> Any:
        """Check the labels as they were stored, and give them as an array."""

    def lacking(self, y: Any) -> Any:
        """Which of the stored labels are missing."""
        return missing_labels(y, self.classes())

    def encode_with_gaps(self, examples: Examples) -> Any:
        if not self.skips:
            return self.encode(examples)
        is_known = ~self.lacking(examples.y)
        if not is_known.any():
            raise ScriptError(
                f"{examples.source} has no target at all for {self.name!r}."
            )
        if count := np.sum(~is_known):
            print(
                f"{examples.source}: {self.name!r} does not count in {counted(count, 'row')}."
            )
        known = self.encode(examples.take(is_known))
        y = np.full((len(examples), *known.shape[1:]), self.gap, known.dtype)
        y[is_known] = known
        return y

    def check(self, examples: Examples) -> None:
        if self.limit:
            self.limit.check(examples, examples.y)

    def split(self, targets: Tensor) -> tuple[Tensor, Tensor | None]:
        """Targets with no gaps, and where there may be any, 1s for the real ones."""
        if not self.skips:
            return targets, None
        is_known, axes = targets >= 0, 1 + len(self.positions)  # NaN is not
        if np.isnan(self.gap):
            is_known = ops.logical_not(ops.isnan(targets))
        filled = ops.where(is_known, targets, ops.zeros_like(targets))
        known = ops.cast(is_known, "float32")
        return filled, known[..., 0] if len(known.shape) > axes else known

    def in_units(self, values: Tensor) -> Tensor:
        """From targets or outputs to what metrics compare."""
        return values

    def classes(self) -> list[str]:
        """In the order of the model's outputs, if it has classes."""
        return []

    def targets(self, y: Tensor) -> Tensor:
        """From a batch of that array to what the loss takes."""
        return y

    def blank_targets(self, output_shape: Sequence[int]) -> Any:
        """Zeros of the targets' shape and type, for a batch of outputs."""
        return np.zeros(output_shape, "float32")

    def activate(self, outputs: Tensor) -> Tensor:
        """From the model's outputs to what an export gives."""
        return outputs

    def prediction(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """From the model's outputs to what `columns` takes."""
        return self.activate(outputs)

    def share(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """What is averaged over views and runs."""
        return self.prediction(inputs, outputs)

    def from_share(self, mean: Any) -> Any:
        """From that mean to a prediction."""
        return mean

    def outputs_for(self, mean: Tensor) -> Tensor:
        """What the model would give for that mean, so that a loss can score it."""
        raise NotImplementedError

    def top_classes(self, predictions: Any) -> Any:
        return predictions.argmax(-1)

    def finished(self, predictions: Any, examples: Examples) -> Any:
        """From all of the predictions to what `columns` takes."""
        return predictions

    def laid_out(self, columns: Columns, examples: Examples) -> Columns | None:
        """Where a prediction file has something else than a row for each example."""
        return None

    def about(self) -> dict[str, Any]:
        """What an export's description says of its predictions."""
        return {"classes": self.classes()}

    @abc.abstractmethod
    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        """The column or columns that a word of `infer.columns` stands for."""

    @abc.abstractmethod
    def titles(self, targets: Any) -> Sequence[object]:
        """A caption for each example of a batch."""


def missing_labels(y: Any, classes: Sequence[str]) -> Any:
    if y.dtype.kind in "biuf":
        return np.isnan(y.reshape(len(y), -1)).all(1)
    words = set(MISSING_LABELS) - set(map(fold, classes))
    gaps = {text for text in set(y) if fold(text) in words}
    if not gaps:
        return np.zeros(len(y), bool)
    return np.fromiter(map(gaps.__contains__, y), bool)


def log_of(probabilities: Tensor) -> Tensor:
    return ops.log(ops.maximum(probabilities, 1e-30))


def refuse_label(examples: Examples, index: Any, problem: str) -> NoReturn:
    label = np.asarray(examples.y[index]).tolist()
    where = f"{examples.source}, {examples.place(index)}"
    raise ScriptError(f"{where}: the label {shortened(label)} {problem}.")


def spread(heading: str, values: Any, names: Sequence[object]) -> Columns:
    """A column for each name, or only one where there is only one."""
    if values.shape[-1] == 1:
        return {heading: values[..., 0]}
    prefix = f"{heading}_" if heading[-1:].isalnum() else heading
    return dict(
        zip(
            (f"{prefix}{name}" for name in names),
            np.moveaxis(values, -1, 0),
            strict=False,
        )
    )
