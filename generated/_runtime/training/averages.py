"""The moving averages that optimizers keep of their weights."""

import contextlib
from collections.abc import Iterator

import keras

from ..backends.interface import Backend
from ..keras_fixes.private import averages_of, inner_optimizer
from ..keras_fixes.tensors import Variables
from ..model.divided import copied_value


def optimizers_of(model: keras.Model) -> list[tuple[keras.Optimizer, Variables]]:
    """Each of a compiled model's, with the weights that it updates."""
    if updates := getattr(model.loss, "updates", None):
        return [(update.optimizer, update.weights) for update in updates]
    return [(model.optimizer, model.trainable_variables)]


def moving_averages(model: keras.Model) -> dict[int, keras.Variable]:
    """Those that the model's optimizers keep, by the `id` of each one's weight."""
    return {
        id(weight): average
        for optimizer, weights in optimizers_of(model)
        for weight, average in zip(weights, averages_of(optimizer), strict=False)
    }


def take_averages(model: keras.Model) -> None:
    """Where an optimizer keeps a moving average, make that the weights."""
    for optimizer, weights in optimizers_of(model):
        if averages_of(optimizer):
            inner_optimizer(optimizer).finalize_variable_values(weights)
            for weight in weights:
                weight.assign(copied_value(weight))  # or JAX's would share memory


@contextlib.contextmanager
def averaged(model: keras.Model, backend: Backend) -> Iterator[None]:
    """As `take_averages`, for a while."""
    variables = [
        weight
        for optimizer, weights in optimizers_of(model)
        if inner_optimizer(optimizer).use_ema
        for weight in weights
    ]
    backend.bring_home([*variables, *moving_averages(model).values()])
    values = list(map(copied_value, variables))
    take_averages(model)
    yield
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
