"""Devices and replicas with JAX. Its names are those of the TensorFlow backend."""

import contextlib
import functools
import importlib.util
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import keras
import numpy as np
import tensorflow as tf

from .aliases import Steps
from .files import one_line
from .hardware import has_tpu_chips


class Strategy:
    """Copies the weights to each device, and shares each batch among them."""

    scope = contextlib.nullcontext

    def __init__(self, devices: list[Any]) -> None:
        self.num_replicas_in_sync = len(devices)
        self.layout = keras.distribution.DataParallel(
            devices=devices, auto_shard_dataset=False
        )
        keras.distribution.set_distribution(self.layout)

    def shard(self, array: Any) -> Any:
        layout = self.layout.get_data_layout(array.shape)
        return jax.device_put(array, layout.backend_layout)


def choose_platforms(device: str, replicas: int | None) -> None:
    with contextlib.suppress(RuntimeError):  # too late once TensorFlow has started
        tf.config.set_visible_devices([], "GPU")  # it only feeds the input
    if not has_tpu_chips():  # or an installed libtpu would ask the network for one
        has_gpu = importlib.util.find_spec("jax_plugins") and shutil.which("nvidia-smi")
        platforms = "cuda,cpu" if has_gpu and device != "cpu" else "cpu"
        jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS") or platforms)
    with contextlib.suppress(RuntimeError):  # too late once JAX has started
        jax.config.update("jax_num_cpu_devices", replicas or -1)


def make_strategy(device: str, replicas: Any, tpu: str | None) -> tuple[Strategy, str]:
    """Also says which kind of device "auto" came to."""
    if keras.backend.backend() != "jax":
        sys.exit("Keras was imported with another backend: restart Python.")
    if tpu not in (None, "local"):
        sys.exit("JAX runs on the TPU's own host: start it there, with no --tpu.")
    if device == "tpu" and not has_tpu_chips():
        sys.exit("No TPU found: run this on a TPU's host, or pass --device auto.")
    choose_platforms(device, replicas)
    try:
        if device == "auto":
            device = "tpu" if has_tpu_chips() else jax.default_backend()
        found = jax.devices(device)
    except RuntimeError as error:  # never carry on without it
        sys.exit(f"JAX could not start the {device.upper()}: {one_line(error)}")
    if len(found) < (replicas or 1):
        sys.exit(f"Found {len(found)} {device.upper()}s, but {replicas} are needed.")
    chosen = found[: replicas or (1 if device == "cpu" else None)]
    print(f"Device: {device}, replicas: {len(chosen)} (JAX DataParallel)")
    return Strategy(chosen), device


def distribute(strategy: Strategy, batches: tf.data.Dataset) -> Iterator[Any]:
    for batch in batches.as_numpy_iterator():
        yield jax.tree.map(strategy.shard, batch)


def assign(variables: list[keras.Variable], values: list[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def stateless(step: Callable[[Any], Any], variables: list[keras.Variable]) -> Any:
    """Compile a step that assigns to variables as a pure function of their values."""

    @functools.partial(jax.jit, donate_argnums=0)
    def pure_step(values: list[Any], batch: Any) -> list[Any]:
        state = list(zip(variables, values, strict=True))
        with keras.StatelessScope(state, collect_losses=True) as scope:
            step(batch)
        return [scope.get_current_value(each) for each in variables]

    return pure_step


def repeat_step(step: Callable[[Any], Any], owners: list[Any]) -> Steps:
    """Run many steps, touching the owners' variables only before and after."""
    variables = [variable for owner in owners for variable in owner.variables]
    pure_step = stateless(step, variables)

    def run_steps(iterator: Any, count: int) -> None:
        values = [each.value for each in variables]
        for _ in range(count):
            values = pure_step(values, next(iterator))
        assign(variables, values)

    return run_steps


def predict_batches(
    strategy: Strategy, forward: Any, batches: tf.data.Dataset, model: keras.Model
) -> Iterator[Any]:
    @jax.jit
    def predict(values: list[Any], x: Any) -> Any:
        with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
            return forward(x)

    for x in distribute(strategy, batches):
        yield np.asarray(predict([each.value for each in model.variables], x))
