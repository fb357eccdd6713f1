"""A model's input and output, and what they learn from the training examples."""

import abc
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from keras import ops

from ..backend.interface import Tensor
from ..backend.team import TEAM
from ..backend.tensors import divided
from ..data.examples import Examples
from ..data.names import shortened
from ..data.survey import Survey
from .limits import Limit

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
    chunks = TEAM.divide(moments, starts) if is_streamed else moments(starts)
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


@dataclasses.dataclass(eq=False)
class Input:
    """An array of numbers."""

    shape: tuple[int, ...]
    rescale: float | None = None
    # Dividing rounds once, where a reciprocal rounds twice.
    divisor: float | None = None
    standardize: bool = False
    # How many last columns standardizing leaves alone: a table's categories.
    unscaled: int = 0
    missing: str | float | None = None  # "mean", "median" or a number fills the gaps
    limit: Limit | None = None  # on what `prepare` gives
    learned: Learned = dataclasses.field(default_factory=dict, init=False)
    remembered: Learned = dataclasses.field(default_factory=dict, init=False)

    def lessons(self) -> list[str]:
        """What must be learned before `prepare` can work."""
        fills = ["fill"] if isinstance(self.missing, str) else []
        return [*fills, "mean", "deviation"] if self.standardize else fills

    def learn(self, training: Examples) -> None:
        """Learn what is not known yet."""
        if isinstance(self.missing, str) and "fill" not in self.learned:
            average = getattr(np, self.missing)
            known = [column[~np.isnan(column)] for column in training.x.T]
            fills = [float(average(cells)) if len(cells) else 0.0 for cells in known]
            self.learned["fill"] = fills
        if self.standardize and not {"mean", "deviation"} <= self.learned.keys():
            features = self.features(training)
            self.learned.update(mean_and_deviation(training, features, self.fill))
            scaled = features - self.unscaled
            self.learned["mean"][scaled:] = [0.0] * self.unscaled
            self.learned["deviation"][scaled:] = [1.0] * self.unscaled
            if self.remembered.get("mean") == self.learned["mean"]:
                # Stored weights keep a feature unscaled that they were trained on so.
                was_left = np.equal(self.remembered["deviation"], 1)
                kept = np.where(was_left, 1, self.learned["deviation"])
                self.learned["deviation"] = kept.tolist()

    @property
    def is_picture(self) -> bool:
        return False

    def expected(self) -> Survey:
        """What the spec alone says of the data, for weights that hold no survey."""
        return {}

    def features(self, training: Examples) -> int:
        """How many means to standardize by."""
        return self.shape[-1]

    @property
    def fill(self) -> Any:
        return self.learned["fill"] if isinstance(self.missing, str) else self.missing

    def prepare(self, x: Tensor) -> Tensor:
        """From a raw batch to what the model takes."""
        x = ops.cast(x, "float32")
        if self.missing is not None:
            x = ops.where(ops.isnan(x), np.array(self.fill, "float32"), x)
        if self.standardize:
            mean = np.array(self.learned["mean"], "float32")
            return (x - mean) / np.array(self.learned["deviation"], "float32")
        if self.divisor is not None:
            return divided(x, self.divisor)
        return x if self.rescale is None else x * self.rescale


class Output(abc.ABC):
    """What the model should give."""

    has_labels = True  # if not, the target is the input
    limit: Limit | None = None  # on the targets
    learned: Learned
    remembered: Learned

    def lessons(self) -> list[str]:
        return []

    @abc.abstractmethod
    def encode(self, examples: Examples) -> Any:
        """Check the labels as they were stored, and give them as an array."""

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

    @abc.abstractmethod
    def columns(self, heading: str, content: str, predictions: Any) -> Columns:
        """The column or columns that a word of `infer.columns` stands for."""

    @abc.abstractmethod
    def titles(self, targets: Any) -> Sequence[object]:
        """A caption for each example of a batch."""


@dataclasses.dataclass(eq=False)
class Fields:
    input: Input
    output: Output

    def __post_init__(self) -> None:
        self.learned = self.output.learned = self.input.learned
        # What an earlier run learned, whose weights this one goes on from.
        self.remembered = self.output.remembered = self.input.remembered

    def encode(self, examples: Examples) -> Examples:
        """Turn stored labels into targets. The first examples settle the classes."""
        if examples.y is not None:
            examples.y = self.output.encode(examples)
        return examples

    def learn(self, training: Examples) -> None:
        self.input.learn(training)

    def check(self, examples: Examples) -> None:
        """Stop at a value that the model or its loss can't take."""
        if self.input.limit:
            self.input.limit.check(examples, examples.x, self.input.prepare)
        if self.output.limit and examples.y is not None:
            self.output.limit.check(examples, examples.y)

    def unlearned(self) -> list[str]:
        lessons = self.input.lessons() + self.output.lessons()
        return [lesson for lesson in lessons if lesson not in self.learned]


def refuse_label(examples: Examples, index: Any, problem: str) -> NoReturn:
    label = np.asarray(examples.y[index]).tolist()
    where = f"{examples.source}, {examples.place(index)}"
    sys.exit(f"{where}: the label {shortened(label)} {problem}.")


def spread(heading: str, values: Any, names: Sequence[object]) -> Columns:
    """A column for each name, or only one where there is only one."""
    if values.shape[1] == 1:
        return {heading: values[:, 0]}
    prefix = f"{heading}_" if heading[-1:].isalnum() else heading
    return dict(zip((f"{prefix}{name}" for name in names), values.T, strict=False))
