"""The running sums inside metrics."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import keras
import numpy as np

from ..errors import ScriptError
from ..keras_fixes.operations import Tensor
from ..runs.record import Logs

Metrics: TypeAlias = Sequence[keras.Metric]
Sums: TypeAlias = dict[str, list[object]]  # plain data, by the metric's name


class Carried(keras.Metric):
    """Sums that are a metric only so that checkpoints hold them. None is reset or logged."""

    def reset_state(self) -> None:
        pass


class PartOfLoss(keras.metrics.Mean):
    """A masked output's loss, averaged as the whole loss is, and not by its own mask."""

    factor = 1.0  # its weight in the whole

    def __init__(self, of: str) -> None:
        super().__init__(name=f"{of}-in-the-whole")
        self.of = of


def to_be_logged(metrics: Metrics) -> Metrics:
    return [metric for metric in metrics if not isinstance(metric, Carried)]


def as_weights(weights: Tensor, metric: keras.Metric, y: Tensor) -> Tensor:
    """Keras's metrics want different shapes, and some misread another silently."""
    is_by_example = isinstance(metric, keras.metrics.Mean | keras.metrics.FBetaScore)
    if weights is None or is_by_example:
        return weights
    weights = keras.ops.reshape(weights, [-1] + [1] * max(len(y.shape) - 1, 1))
    is_flattened = isinstance(metric, keras.metrics.BinaryIoU)
    return weights * keras.ops.ones_like(y) if is_flattened else weights


def add_batch(
    metric: keras.Metric, y: Tensor, outputs: Tensor, weights: Tensor
) -> None:
    metric.update_state(y, outputs, as_weights(weights, metric, y))


def lacks_examples(metric: keras.Metric) -> bool:
    """Where the rows that its figure is a share of are none, Keras gives 0."""

    def has_none(*names: str) -> bool:
        return not any(getattr(metric, name).numpy().any() for name in names)

    if isinstance(metric, keras.metrics.Mean):
        return has_none("count")
    if isinstance(metric, keras.metrics.AUC):
        if has_none("true_negatives", "false_positives"):
            return True
    elif not isinstance(metric, keras.metrics.Recall):
        return False
    return has_none("true_positives", "false_negatives")


def results(metrics: Metrics) -> Logs:
    """A figure that is undefined, such as the AUC of one class, is left out."""
    logs = {}
    for metric in to_be_logged(metrics):
        result = np.asarray(metric.result())
        if result.size != 1 or result.dtype == object:
            raise ScriptError(
                f"The metric {metric.name!r} must give one number, not {result}."
            )
        figure = float(result.item())
        is_undefined = math.isnan(figure) or (
            figure in (0, 1) and lacks_examples(metric)
        )
        if metric.name == "loss" or not is_undefined:
            logs[metric.name] = figure
    for part in (metric for metric in metrics if isinstance(metric, PartOfLoss)):
        # Outputs with different masks would make the whole depend on the batches.
        in_whole = logs.pop(part.name, None)
        if in_whole is not None and {"loss", part.of} <= logs.keys():
            logs["loss"] += part.factor * (logs[part.of] - in_whole)
    return logs


def reset(metrics: Metrics) -> None:
    for metric in metrics:
        metric.reset_state()


def variables_of(metrics: Metrics) -> list[keras.Variable]:
    return [variable for metric in metrics for variable in metric.variables]


def sums_of(metrics: Metrics) -> Sums:
    return {
        metric.name: [variable.numpy().tolist() for variable in metric.variables]
        for metric in metrics
    }


def set_sums(metrics: Metrics, sums: Sums) -> None:
    """A metric that is new, or has changed its shape, is left as it is."""
    for metric in metrics:
        values = sums.get(metric.name, [])
        sizes = [math.prod(variable.shape) for variable in metric.variables]
        if sizes == [np.asarray(value).size for value in values]:
            for variable, value in zip(metric.variables, values, strict=True):
                variable.assign(np.asarray(value).reshape(variable.shape))


@contextlib.contextmanager
def keeping_sums(metrics: Metrics) -> Iterator[None]:
    sums = sums_of(metrics)
    try:
        yield
    finally:
        set_sums(metrics, sums)
