"""Metrics that Keras lacks, or gets wrong."""

import keras

from ..backend.interface import Tensor


class MacroScore(keras.Metric):
    """Precision, recall or F1, as `name` says, averaged over classes that occur."""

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
        totals = {"macro_precision": guessed, "macro_recall": actual}
        scores = keras.ops.divide_no_nan(
            hits, totals.get(self.name, (guessed + actual) / 2)
        )
        occurring = keras.ops.sum(keras.ops.sign(guessed + actual))
        count = self.classes if self.every_class else occurring
        return keras.ops.divide_no_nan(keras.ops.sum(scores), count)


class RocAuc(keras.Metric):
    """Bins are even in log-odds, as Keras's lump confident outputs together."""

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
        return keras.ops.divide_no_nan(
            keras.ops.sum(areas), keras.ops.sum(keras.ops.sign(pairs))
        )
