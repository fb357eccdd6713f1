"""The running sums inside metrics."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np

from ..errors import ScriptError
from ..keras_fixes.tensors import Tensor
from ..runs.record import Logs

Metrics: TypeAlias = Sequence[keras.Metric]
Sums: TypeAlias = dict[str, list[Any]]  # plain data, by the metric's name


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


def results(metrics: Metrics) -> Logs:
    logs = {}
    for metric in metrics:
        result = np.asarray(metric.result())
        if result.size != 1 or result.dtype == object:
            raise ScriptError(
                f"The metric {metric.name!r} must give one number, not {result}."
            )
        logs[metric.name] = float(result.item())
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
        if sizes == [np.size(value) for value in values]:
            for variable, value in zip(metric.variables, values, strict=True):
                variable.assign(np.reshape(value, variable.shape))


@contextlib.contextmanager
def keeping_sums(metrics: Metrics) -> Iterator[None]:
    sums = sums_of(metrics)
    try:
        yield
    finally:
        set_sums(metrics, sums)
