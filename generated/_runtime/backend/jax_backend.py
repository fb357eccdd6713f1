"""Training with JAX, where the step is written for the whole batch."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import jax
import keras
import numpy as np

from ..flags import DeviceFlags
from .files import one_line
from .hardware import advise_on_unused_gpu, gpu_advice, has_nvidia_gpu, has_tpu_chips
from .interface import Backend, Batch, Pipeline, Step, Steps, Tensor
from .pipeline import keep_pipelines_off_gpus

# On a TPU it is causal and unscaled. This also holds for a model that a program loads.
keras.config.disable_flash_attention()


def values_of(variables: Sequence[keras.Variable]) -> list[Tensor]:
    return [variable.value for variable in variables]


def assign(variables: Sequence[keras.Variable], values: Sequence[Tensor]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def stateless(step: Step, variables: Sequence[keras.Variable]) -> Any:
    """Compile a step that assigns to variables as a pure function of their values."""

    @functools.partial(jax.jit, donate_argnums=0)
    def pure_step(values: list[Tensor], parts: tuple[Tensor, ...]) -> list[Tensor]:
        state = list(zip(variables, values, strict=True))
        with keras.StatelessScope(state, collect_losses=True) as scope:
            step(Batch(*parts))
        return [scope.get_current_value(variable) for variable in variables]

    return pure_step


def choose_platforms(device: str, replicas: int | None) -> None:
    keep_pipelines_off_gpus()
    # Or an installed libtpu would ask the network for a TPU, or claim one needlessly.
    if device in ("cpu", "gpu") or not has_tpu_chips():
        has_gpu = importlib.util.find_spec("jax_plugins") and has_nvidia_gpu()
        platforms = "cuda,cpu" if has_gpu and device != "cpu" else "cpu"
        jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS") or platforms)
    with contextlib.suppress(RuntimeError):  # too late once JAX has started
        jax.config.update("jax_num_cpu_devices", replicas or -1)


def find_devices(device: str, replicas: int | None) -> tuple[list[Any], str]:
    """Gives the devices, and which kind "auto" came to."""
    if device == "tpu" and not has_tpu_chips():
        sys.exit("No TPU found: run this on a TPU's host, or pass --device auto.")
    choose_platforms(device, replicas)
    try:
        if device == "auto":
            device = "tpu" if has_tpu_chips() else jax.default_backend()
        found = jax.devices(device)
    except RuntimeError as error:  # never carry on without it
        if device == "gpu" and has_nvidia_gpu():
            sys.exit(gpu_advice("jax[cuda12]"))
        sys.exit(f"JAX could not start the {device.upper()}: {one_line(error)}")
    if len(found) < (replicas or 1):
        sys.exit(f"Found {len(found)} {device.upper()}s, but {replicas} are needed.")
    return found[: replicas or (1 if device == "cpu" else None)], device


class Jax(Backend):
    """Copies the weights to each device, and shares each batch among them."""

    def __init__(self, devices: list[Any], device: str) -> None:
        self.device, self.replicas = device, len(devices)
        self.layout = keras.distribution.DataParallel(
            devices=devices, auto_shard_dataset=False
        )

    @classmethod
    def connect(
        cls, flags: DeviceFlags, replicas: int | None = None, jit: str = "always"
    ) -> Self:
        if keras.backend.backend() != "jax":
            sys.exit("Keras was imported with another backend: restart Python.")
        if flags.tpu not in (None, "local"):
            sys.exit("JAX runs on the TPU's own host: start it there, with no --tpu.")
        backend = cls(*find_devices(flags.device, flags.replicas or replicas))
        keras.distribution.set_distribution(backend.layout)
        count = backend.replicas
        print(f"Device: {backend.device}, replicas: {count} (JAX DataParallel)")
        advise_on_unused_gpu(flags.device, backend.device, "jax[cuda12]")
        return backend

    def scope(self) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def shard(self, array: Any) -> Tensor:
        layout = self.layout.get_data_layout(array.shape)
        return jax.device_put(array, layout.backend_layout)

    def distribute(self, pipeline: Pipeline) -> Iterator[Any]:
        for parts in pipeline.as_numpy_iterator():
            yield jax.tree.map(self.shard, parts)

    def repeat(self, step: Step, variables: Sequence[keras.Variable]) -> Steps:
        pure_step = stateless(step, variables)

        def run_steps(iterator: Iterator[Any], count: int) -> None:
            values = values_of(variables)
            for _ in range(count):
                values = pure_step(values, next(iterator))
            assign(variables, values)

        return run_steps

    def predict(
        self, forward: Callable[[Tensor], Tensor], inputs: Pipeline, model: keras.Model
    ) -> Iterator[Any]:
        @jax.jit
        def predict_batch(values: list[Tensor], x: Tensor) -> Tensor:
            with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
                return forward(x)

        for x in self.distribute(inputs):
            yield np.asarray(predict_batch(values_of(model.variables), x))

    def gradients(
        self, model: keras.Model, inputs: Tensor, loss_of: Callable[..., Any]
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        def forward(weights: list[Tensor], state: list[Tensor]) -> tuple[Tensor, Any]:
            outputs, state, penalties = model.stateless_call(
                weights, state, inputs, training=True, return_losses=True
            )
            loss, losses = loss_of(outputs, penalties)
            return loss, (outputs, losses, state)

        weights = values_of(model.trainable_variables)
        state = values_of(model.non_trainable_variables)
        differentiate = jax.grad(forward, has_aux=True)
        gradients, (outputs, losses, state) = differentiate(weights, state)
        assign(model.non_trainable_variables, state)
        return gradients, outputs, losses

    def apply_gradients(self, model: keras.Model, gradients: list[Tensor]) -> None:
        trainable, optimizer = model.trainable_variables, model.optimizer
        weights, slots = optimizer.stateless_apply(
            values_of(optimizer.variables), gradients, values_of(trainable)
        )
        assign([*trainable, *optimizer.variables], [*weights, *slots])

    def trace(self, folder: str) -> AbstractContextManager[object]:
        trace: AbstractContextManager[object] = jax.profiler.trace(folder)
        return trace
