"""Losses and metrics that count each real example exactly once."""

import sys
from collections.abc import Callable
from typing import Any

import keras
from keras import ops


def example_losses(loss: keras.Loss, y: Any, outputs: Any) -> Any:
    values = loss.call(y, outputs)
    inner_axes = tuple(range(1, len(values.shape)))
    return ops.mean(values, inner_axes) if inner_axes else values


def weigh(losses: Any, y: Any, class_weights: Any) -> Any:
    """Labels may be indices, or shares of each class, or the share of the second of two."""
    if class_weights is None:
        return losses
    weights = ops.convert_to_tensor(class_weights, "float32")
    if len(y.shape) == 1:
        return losses * ops.take(weights, y)
    shares = ops.concatenate([1 - y, y], 1) if y.shape[1] == 1 else y
    return losses * ops.sum(shares * weights, 1)


def penalty(losses: list[Any]) -> Any:
    """Added to each example's loss, it counts once on any number of replicas."""
    return sum(ops.sum(ops.cast(each, "float32")) for each in losses)


def with_frozen_losses(model: keras.Model) -> list[Any]:
    """Keras skips frozen weights' regularizers, so a frozen phase would look best."""
    skipped = [each for each in model.non_trainable_weights if each.regularizer]
    return [*model.losses, *(each.regularizer(each) for each in skipped)]


def as_weights(mask: Any, metric: keras.Metric, y: Any) -> Any:
    """Keras's metrics want different shapes, and some misread another silently."""
    is_by_example = isinstance(metric, keras.metrics.Mean | keras.metrics.FBetaScore)
    if mask is None or is_by_example:
        return mask
    weights = ops.reshape(mask, [-1] + [1] * max(len(y.shape) - 1, 1))
    is_flattened = isinstance(metric, keras.metrics.BinaryIoU)
    return weights * ops.ones_like(y) if is_flattened else weights


def update_metrics(
    metrics: list[keras.Metric], losses: Any, y: Any, outputs: Any, mask: Any = None
) -> None:
    for metric in metrics:
        if metric.name == "loss":
            metric.update_state(losses, mask)
        else:
            metric.update_state(y, outputs, as_weights(mask, metric, y))


def results(metrics: list[keras.Metric]) -> dict[str, float]:
    return {metric.name: float(metric.result()) for metric in metrics}


def reset(metrics: list[keras.Metric]) -> None:
    for metric in metrics:
        metric.reset_state()


def build_metrics(
    metrics: list[keras.Metric], model: keras.Model, batches: Any
) -> None:
    """Some metrics make their variables only when they first see a batch."""
    x, y = (each.numpy()[:2] for each in next(iter(batches))[:2])
    outputs = ops.zeros((len(x), *model(keras.Input(x.shape[1:])).shape[1:]))
    with keras.StatelessScope():
        update_metrics(metrics, ops.zeros(len(x)), ops.convert_to_tensor(y), outputs)


class FunctionLoss(keras.Loss):
    def __init__(self, function: Callable[..., Any], /, **arguments: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments

    def call(self, y_true: Any, y_pred: Any) -> Any:
        values = self.function(y_true, y_pred, **self.arguments)
        if not len(values.shape):
            name = self.function.__name__
            sys.exit(f"{name} must return a loss for each example, not their mean.")
        return values


class MacroScore(keras.Metric):
    """Precision, recall or F1, as `name` says, averaged over classes that occur."""

    def __init__(self, name: str, classes: int, threshold: float | None = None) -> None:
        super().__init__(name=name)
        self.classes, self.threshold, self.every_class = classes, threshold, False
        self.counts = self.add_variable((3, classes), "zeros")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        if self.threshold is None:
            indices = y_true if len(y_true.shape) == 1 else ops.argmax(y_true, -1)
            truth = ops.one_hot(indices, self.classes)
            guess = ops.one_hot(ops.argmax(y_pred, -1), self.classes)
        else:
            truth = ops.cast(y_true > 0.5, "float32")
            guess = ops.cast(y_pred > self.threshold, "float32")
            self.every_class = y_pred.shape[-1] > 1
            if not self.every_class:
                truth = ops.concatenate([1 - truth, truth], -1)
                guess = ops.concatenate([1 - guess, guess], -1)
        weights = 1.0 if sample_weight is None else ops.reshape(sample_weight, (-1, 1))
        counts = ops.stack([truth * guess, guess, truth]) * weights
        self.counts.assign_add(ops.sum(counts, 1))

    def result(self) -> Any:
        hits, guessed, actual = ops.unstack(self.counts)
        totals = {"macro_precision": guessed, "macro_recall": actual}
        scores = ops.divide_no_nan(hits, totals.get(self.name, (guessed + actual) / 2))
        occurring = ops.sum(ops.sign(guessed + actual))
        count = self.classes if self.every_class else occurring
        return ops.divide_no_nan(ops.sum(scores), count)


class RocAuc(keras.Metric):
    """Bins are even in log-odds, as Keras's lump confident outputs together."""

    BINS = 16384

    def __init__(self, name: str, labels: int, from_logits: bool) -> None:
        super().__init__(name=name)
        self.from_logits = from_logits
        self.counts = self.add_variable((labels, self.BINS, 2), "zeros")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        odds = y_pred if self.from_logits else ops.log(y_pred) - ops.log1p(-y_pred)
        squeezed = ops.arcsinh(ops.clip(odds, -120, 120)) / 11 + 0.5
        labels = self.counts.shape[0]
        bins = ops.cast(squeezed * self.BINS, "int32")
        bins += ops.arange(labels, dtype="int32") * self.BINS
        pairs = ops.stack([1 - y_true, y_true], -1)
        if sample_weight is not None:
            pairs *= ops.reshape(sample_weight, (-1, 1, 1))
        pairs = ops.reshape(pairs, (-1, 2))
        added = ops.segment_sum(pairs, ops.reshape(bins, (-1,)), labels * self.BINS)
        self.counts.assign_add(ops.reshape(added, self.counts.shape))

    def result(self) -> Any:
        negatives, positives = ops.unstack(self.counts, axis=-1)
        wins = ops.sum(positives * (ops.cumsum(negatives, 1) - negatives / 2), 1)
        pairs = ops.sum(positives, 1) * ops.sum(negatives, 1)
        areas = ops.divide_no_nan(wins, pairs)
        return ops.divide_no_nan(ops.sum(areas), ops.sum(ops.sign(pairs)))
