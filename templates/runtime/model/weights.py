"""Loading, checking and freezing a model's weights."""

import contextlib
import fnmatch
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from ..backend.files import reading
from ..backend.interface import Backend
from ..keras_private import all_layers, inner_optimizer, moving_averages, uncompiled


def load_weights(model: keras.Model, path: str, advice: str = "") -> None:
    with reading(path, advice) as local, uncompiled(model):
        model.load_weights(local)


def require_finite(step: int, *values: Any) -> None:
    if not all(np.isfinite(value).all() for value in values):
        sys.exit(
            f"The loss or a weight is not finite at step {step}; nothing of it was "
            "saved. Check the data, or lower the learning rate."
        )


def layers_named(model: keras.Model, pattern: str) -> list[keras.Layer]:
    """By a name, or by a path such as "backbone/block1*", whose parts may lie at any depth."""
    found = [model]
    for part in pattern.split("/"):
        inner = (
            layer
            for outer in found
            for layer in all_layers(outer)[outer is not model :]
        )
        found = [
            layer
            for layer in inner
            if part == layer.name or fnmatch.fnmatchcase(layer.name, part)
        ]
    if not found:
        sys.exit(f"`freeze` has {pattern!r}, which fits no layer of the model.")
    return found


@contextlib.contextmanager
def frozen(
    model: keras.Model, names: Sequence[str], batch_norm: bool
) -> Iterator[list[keras.Variable]]:
    """Freeze layers by name, and yield their weights. BatchNorm keeps its statistics."""
    before = [(layer, layer.trainable) for layer in all_layers(model)]
    weights, others = model.trainable_weights, model.non_trainable_weights
    named = [layer for name in names for layer in layers_named(model, name)]
    # On TensorFlow, freezing stops at a layer that is frozen already, as with LoRA.
    chosen = {id(inner) for layer in named for inner in all_layers(layer)}
    for layer, _ in before:
        is_norm = isinstance(layer, keras.layers.BatchNormalization)
        if id(layer) in chosen or (batch_norm and is_norm):
            layer.trainable = False
    try:
        yield [weight for weight in weights if not weight.trainable]
    finally:
        for layer, trainable in before:
            layer.trainable = trainable
        for weight in others:  # such as a kernel that LoRA has fixed
            weight.trainable = False


def take_averages(model: keras.Model) -> None:
    """Where the optimizer keeps a moving average, make that the weights."""
    if moving_averages(model):
        optimizer = inner_optimizer(model.optimizer)
        optimizer.finalize_variable_values(model.trainable_variables)
        for variable in model.trainable_variables:
            variable.assign(variable.numpy())  # on JAX, the two would share memory


@contextlib.contextmanager
def averaged(model: keras.Model, backend: Backend) -> Iterator[None]:
    """As `take_averages`, for a while."""
    has_averages = inner_optimizer(model.optimizer).use_ema
    variables = model.trainable_variables if has_averages else []
    backend.bring_home([*variables, *moving_averages(model).values()])
    values = [variable.numpy() for variable in variables]
    take_averages(model)
    yield
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
