"""What every output does."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeAlias

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..examples.limits import Limit
from ..keras_fixes.operations import Tensor, ops
from ..names import Case, counted, means_missing, name_key, shortened
from .base import Field
from .spellings import tell_of_missing_words

ROUNDING_OF_LOGITS = 1e-5


@dataclasses.dataclass(eq=False)
class Picture:
    """A predicted image, which a prediction file holds as a PNG file's path."""

    draw: Callable[[], np.ndarray]  # gives its pixels, which may be many
    palette: Sequence[int] = ()  # red, green and blue for each value, if it has one


# Of a prediction file, by their headings. A cell may be a `Picture`.
Columns: TypeAlias = dict[str, np.ndarray]


class Output(Field, abc.ABC):
    """What the model should give."""

    has_labels = True  # if not, the target is the input
    limit: Limit | None = None  # on the targets
    positions: tuple[int, ...] = ()  # where it has a class for each of many places
    along: str | None = None  # the text input whose tokens those are
    skips = False  # whether a row may lack its target
    gap: float = -1  # stands for such a target
    gaps: np.ndarray | None = None  # a row of them, once its form is known
    threshold: float | None = None  # from which the second of two classes is predicted
    gives_probabilities = False  # whether that is what `prediction` gives
    # Near the targets' mean, so that sums of squares stay exact.
    centre: float | np.floating | np.ndarray = 0.0

    @property
    def least_second(self) -> np.float32:
        """The threshold, less what devices round by. A chosen one is some row's very probability."""
        assert self.threshold is not None
        return np.float32(
            self.threshold * (1 - ROUNDING_OF_LOGITS * (1 - self.threshold))
        )

    @property
    def needs_float64(self) -> bool:
        """Whether float32 would lose how its values differ."""
        return False

    @property
    def origin(self) -> np.ndarray:
        """A device's predictions leave it out, and the host adds it in float64."""
        return np.zeros(())

    @abc.abstractmethod
    def encode(self, examples: Examples) -> Values:
        """Check the labels as they were stored, and give them as an array."""

    def lacking(self, y: np.ndarray) -> np.ndarray:
        """Which of the stored labels are missing."""
        return missing_labels(y, self.classes(), self.case)

    def encode_with_gaps(self, examples: Examples) -> Values:
        if not self.skips:
            return self.encode(examples)
        stored = np.asarray(examples.y)
        is_known = ~self.lacking(stored)
        if not is_known.any() and examples.is_a_part and self.gaps is not None:
            return np.repeat(self.gaps, len(examples), 0)
        if not is_known.any():
            raise ScriptError(
                f"{examples.source} has no target at all for {self.name!r}."
            )
        if count := np.sum(~is_known):
            tell(
                f"{examples.source}: {self.name!r} does not count in {counted(count, 'row')}."
            )
        if stored.dtype.kind in "OU":
            words = map(str, stored[~is_known])
            tell_of_missing_words(f"{examples.source}: {self.name!r}", words)
        known = np.asarray(self.encode(examples.take(is_known)))
        y = np.full((len(examples), *known.shape[1:]), self.gap, known.dtype)
        self.gaps = y[:1].copy()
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

    def measured(self, values: Tensor) -> Tensor:
        """The part of targets or outputs that metrics judge."""
        return values

    def in_units(self, values: Tensor) -> Tensor:
        """From targets or outputs to what metrics compare."""
        return values

    def above_origin(self, values: Tensor) -> Tensor:
        """As `in_units`, less the origin, so that differences keep their digits."""
        return self.in_units(values)

    def classes(self) -> list[str]:
        """In the order of the model's outputs, if it has classes."""
        return []

    def targets(self, y: Tensor) -> Tensor:
        """From a batch of that array to what the loss takes."""
        return y

    def blank_targets(self, output_shape: Sequence[int]) -> np.ndarray:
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

    def from_share(self, mean: np.ndarray) -> np.ndarray:
        """From that mean to a prediction."""
        return mean

    def outputs_for(self, mean: Tensor) -> Tensor:
        """What the model would give for that mean above the origin, so that a loss can score it."""
        raise NotImplementedError

    def top_classes(self, predictions: np.ndarray) -> np.ndarray:
        return np.asarray(predictions.argmax(-1))

    def true_and_top_classes(
        self, targets: Values, predictions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of every example or position. One that has no target has -1."""
        truth = np.asarray(targets).ravel().astype(int)
        return truth, self.top_classes(predictions).ravel()

    def outlines(self, targets: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """What a preview draws of one example: classes, and points from 0 to 1."""
        return []

    def finished(self, predictions: np.ndarray, examples: Examples) -> np.ndarray:
        """From all of the predictions to what `columns` takes."""
        return predictions

    def laid_out(self, columns: Columns, examples: Examples) -> Columns | None:
        """Where a prediction file has something else than a row for each example."""
        return None

    def steady_part(self, predictions: np.ndarray) -> np.ndarray:
        """What rounding can change only a little, so that an export is judged by it."""
        return predictions

    def about(self) -> dict[str, str | list[str]]:
        """What an export's description says of its predictions."""
        return {"classes": self.classes()}

    @abc.abstractmethod
    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        """The column or columns that a word of `infer.columns` stands for."""

    @abc.abstractmethod
    def titles(self, targets: np.ndarray) -> Sequence[object]:
        """A caption for each example of a batch."""


def missing_labels(y: np.ndarray, classes: Sequence[str], case: Case) -> np.ndarray:
    if y.dtype.kind in "biuf":
        return np.asarray(np.isnan(y.reshape(len(y), -1)).all(1))
    listed = {name_key(name, case) for name in classes}
    words = (text for text in set(y) if means_missing(text, case))
    gaps = {text for text in words if name_key(text, case) not in listed}
    if not gaps:
        return np.zeros(len(y), bool)
    return np.fromiter(map(gaps.__contains__, y), bool)


def pictures_of(images: np.ndarray) -> np.ndarray:
    return np.array([Picture(image.copy) for image in images], object)


def log_of(probabilities: Tensor) -> Tensor:
    return ops.log(ops.maximum(probabilities, 1e-30))


def refuse_label(examples: Examples, index: int | np.integer, problem: str) -> NoReturn:
    label = np.asarray(np.asarray(examples.y)[index]).tolist()
    where = f"{examples.source}, {examples.place(index)}"
    raise ScriptError(f"{where}: the label {shortened(label)} {problem}.")


def spread(heading: str, values: np.ndarray, names: Sequence[object]) -> Columns:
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
