"""Metrics that Keras lacks, or gets wrong."""

import keras

from ..keras_fixes.operations import Tensor
from .logits import as_logits


class MacroScore(keras.Metric):
    """The score that `name` ends with, averaged over the classes that occur."""

    def __init__(self, name: str, classes: int, threshold: float | None = None) -> None:
        super().__init__(name=name)
        self.classes, self.threshold, self.every_class = classes, threshold, False
        self.counts = self.add_variable((3, classes), "zeros")

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> None:
        if self.threshold is None:
            indices = y_true if len(y_true.shape) == 1 else keras.ops.argmax(y_true, -1)
            truth = keras.ops.one_hot(indices, self.classes)
            guess = keras.ops.one_hot(keras.ops.argmax(y_pred, -1), self.classes)
        else:
            truth = keras.ops.cast(y_true > 0.5, "float32")
            guess = keras.ops.cast(y_pred > self.threshold, "float32")
            self.every_class = y_pred.shape[-1] > 1
            if not self.every_class:
                truth = keras.ops.concatenate([1 - truth, truth], -1)
                guess = keras.ops.concatenate([1 - guess, guess], -1)
        weights = (
            1.0 if sample_weight is None else keras.ops.reshape(sample_weight, (-1, 1))
        )
        counts = keras.ops.stack([truth * guess, guess, truth]) * weights
        self.counts.assign_add(keras.ops.sum(counts, 1))

    def result(self) -> Tensor:
        hits, guessed, actual = keras.ops.unstack(self.counts)
        totals = {
            "precision": guessed,
            "recall": actual,
            "iou": guessed + actual - hits,
        }
        total = totals.get(self.name.rpartition("_")[2], (guessed + actual) / 2)
        scores = keras.ops.divide_no_nan(hits, total)  # F1 and Dice are one
        occurring = keras.ops.sum(keras.ops.sign(guessed + actual))
        count = self.classes if self.every_class else occurring
        return keras.ops.divide_no_nan(keras.ops.sum(scores), count)


class RocAuc(keras.Metric):
    """Bins are even in log-odds, as Keras's lump confident outputs together.

    A label that has only one of its classes is left out. With no other, it gives NaN.
    """

    BINS = 16384

    def __init__(self, name: str, labels: int, from_logits: bool) -> None:
        super().__init__(name=name)
        self.from_logits = from_logits
        self.counts = self.add_variable((labels, self.BINS, 2), "zeros")

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> None:
        odds = (
            y_pred
            if self.from_logits
            else keras.ops.log(y_pred) - keras.ops.log1p(-y_pred)
        )
        squeezed = keras.ops.arcsinh(keras.ops.clip(odds, -120, 120)) / 11 + 0.5
        labels = self.counts.shape[0]
        bins = keras.ops.cast(squeezed * self.BINS, "int32")
        bins += keras.ops.arange(labels, dtype="int32") * self.BINS
        pairs = keras.ops.stack([1 - y_true, y_true], -1)
        if sample_weight is not None:
            pairs *= keras.ops.reshape(sample_weight, (-1, 1, 1))
        pairs = keras.ops.reshape(pairs, (-1, 2))
        added = keras.ops.segment_sum(
            pairs, keras.ops.reshape(bins, (-1,)), labels * self.BINS
        )
        self.counts.assign_add(keras.ops.reshape(added, self.counts.shape))

    def result(self) -> Tensor:
        negatives, positives = keras.ops.unstack(self.counts, axis=-1)
        wins = keras.ops.sum(
            positives * (keras.ops.cumsum(negatives, 1) - negatives / 2), 1
        )
        pairs = keras.ops.sum(positives, 1) * keras.ops.sum(negatives, 1)
        areas = keras.ops.divide_no_nan(wins, pairs)
        return keras.ops.sum(areas) / keras.ops.sum(keras.ops.sign(pairs))


class Rmsle(keras.metrics.RootMeanSquaredError):
    """A prediction below 0 counts as 0."""

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> None:
        logs = [keras.ops.log1p(keras.ops.relu(each)) for each in (y_true, y_pred)]
        super().update_state(*logs, sample_weight)


class RSquared(keras.Metric):
    """The mean over the columns that vary, or NaN where none does.

    Keras's loses its digits on targets far from 0.
    """

    wants_centring = True

    def __init__(self, name: str, columns: int = 1) -> None:
        super().__init__(name=name)
        self.sums = self.add_variable((4, columns), "zeros")

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> None:
        weights = 1.0 if sample_weight is None else sample_weight
        terms = [keras.ops.ones_like(y_true), y_true, y_true**2, (y_true - y_pred) ** 2]
        flat = keras.ops.reshape(
            keras.ops.stack(terms) * weights, (4, -1, self.sums.shape[1])
        )
        self.sums.assign_add(keras.ops.sum(flat, 1))

    def result(self) -> Tensor:
        count, total, squares, errors = keras.ops.unstack(self.sums)
        spread = squares - total * keras.ops.divide_no_nan(total, count)
        # Of a constant, rounding leaves a spread that is not quite 0.
        varies = keras.ops.cast(spread > 1e-6 * squares, "float32")
        scores = keras.ops.divide_no_nan(spread - errors, spread * varies)
        return keras.ops.sum(scores) / keras.ops.sum(varies)


class LogLoss(keras.metrics.Mean):
    """The cross-entropy, with no penalties or weights. Give it what `logits_of` gives."""

    def __init__(
        self, name: str, from_logits: bool, is_yes_or_no: bool = False
    ) -> None:
        super().__init__(name=name)
        self.from_logits, self.is_yes_or_no = from_logits, is_yes_or_no

    def logits_of(self, outputs: Tensor) -> Tensor:
        operation = "Sigmoid" if self.is_yes_or_no else "Softmax"
        return outputs if self.from_logits else as_logits(outputs, operation)

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> None:
        entropy = keras.losses.categorical_crossentropy
        if self.is_yes_or_no:
            entropy = keras.losses.binary_crossentropy
        elif len(y_true.shape) < len(y_pred.shape):
            entropy = keras.losses.sparse_categorical_crossentropy
        super().update_state(entropy(y_true, y_pred, from_logits=True), sample_weight)


class Perplexity(LogLoss):
    def result(self) -> Tensor:
        return keras.ops.exp(super().result())
