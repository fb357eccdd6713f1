"""Training with JAX, where the step is written for the whole batch."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Self

import jax
import keras
import numpy as np
from jax.experimental import multihost_utils

from ...errors import ScriptError
from ...flags import DeviceFlags
from ...io.libraries import tensorflow_for
from ...io.process_group import PROCESSES
from ...keras_fixes.branches import close_attention_kernel_of_tpus, keras_as_on
from ...keras_fixes.operations import Tensor
from ...keras_fixes.private import (
    inner_optimizer,
    keep_seeds_apart,
    leave_tensorflow_unimported,
)
from ...keras_fixes.tensors import Variables
from ...loading.loader import Loader
from ...loading.recipe import BatchParts, Recipe, Step
from ...model.borrowed import variables_read_by
from ...model.divided import at_home, placing_with
from ...own_modules import import_waiting_modules
from ..hardware import advise_on_unused_gpu, tpu_mark
from ..interface import Backend, Beside, Forward, Steps
from .convolutions import quick_kernel_gradients
from .devices import find_devices, keep_compilations
from .layout import Layout, placed
from .loader import (
    HostLoader,
    ResidentLoader,
    StreamLoader,
    fits_on_devices,
    make_batch,
)
from .processes import form_process_group, naming_lost_processes
from .programs import Programs

# On a TPU it is causal and unscaled. This also holds for a model that a program loads.
keras.config.disable_flash_attention()
close_attention_kernel_of_tpus()
leave_tensorflow_unimported()


def values_of(variables: Variables) -> list[Tensor]:
    return [variable.value for variable in variables]


def assign(variables: Variables, values: Sequence[Tensor]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


class Jax(Backend):
    """Shares each batch among the devices, and copies or divides the weights."""

    name = "jax"

    def __init__(
        self, devices: Sequence[jax.Device], device: str, sharding: str = "none"
    ) -> None:
        self.device, self.replicas = device, len(devices)
        self.layout = Layout(devices, sharding == "weights")
        self.is_chief = PROCESSES.index == 0

    @classmethod
    def connect(
        cls,
        flags: DeviceFlags,
        replicas: int | None = None,
        jit: str = "always",
        sharding: str = "none",
    ) -> Self:
        if keras.backend.backend() != "jax":
            raise ScriptError(
                "Keras was imported with another backend: restart Python."
            )
        if flags.tpu not in (None, "local"):
            raise ScriptError(
                "JAX runs on the TPU's own host: start it there, with no --tpu."
            )
        devices, device = find_devices(flags, flags.replicas or replicas)
        keep_compilations()
        if len({each.process_index for each in devices}) > 1:
            form_process_group()
            layout = {"--replicas": len(devices), "`sharding`": sharding}
            PROCESSES.require_agreement(layout, "give all the same scripts and flags")
        if sharding == "weights" and device != "cpu":
            # Such a model may not fit on one device, so it is built and loaded on the host.
            jax.config.update("jax_default_device", "cpu")
        keep_seeds_apart()
        import_waiting_modules()
        if sys.modules.get("tensorflow"):
            tensorflow_for("Your own code")
        notes = ["JAX", *[f"{PROCESSES.size} processes"] * (PROCESSES.size > 1)]
        notes += ["sharded weights"] * (sharding == "weights")
        print(f"Device: {device}, replicas: {len(devices)} ({', '.join(notes)})")
        advise_on_unused_gpu(flags.device, device, "jax[cuda12]")
        return cls(devices, device, sharding)

    def scope(self) -> AbstractContextManager[object]:
        if self.layout.shards_weights:
            return placing_with(self.layout.weight_of_parts)
        return contextlib.nullcontext()

    def loader(self, recipe: Recipe, first_step: int = 0) -> HostLoader:
        if recipe.stream:
            return StreamLoader(recipe, self.layout, first_step)
        kind = ResidentLoader if fits_on_devices(recipe, self.layout) else HostLoader
        return kind(recipe, self.layout, first_step)

    @staticmethod
    def whole_batches(recipe: Recipe, first_step: int = 0) -> Iterator[BatchParts]:
        layout = Layout(jax.local_devices()[:1])
        make = jax.jit(functools.partial(make_batch, recipe, layout))
        kind = StreamLoader if recipe.stream else HostLoader
        for stretch in kind(recipe, layout, first_step).take(sys.maxsize):
            yield jax.device_get(make(stretch.first, stretch.arrays))

    def repeat(self, step: Step, variables: Variables, sums: Variables) -> Steps:
        shardings = self.layout.of_variables(variables, sums)
        variables = [*variables, *sums]

        @functools.lru_cache(2)
        def programs_for(recipe: Recipe) -> Programs:
            return Programs(step, variables, recipe, self.layout, shardings)

        def run_steps(loader: Loader, count: int) -> None:
            assert isinstance(loader, HostLoader)
            programs = programs_for(loader.recipe)
            values = list(map(placed, values_of(variables), shardings))
            for stretch in loader.take(count):
                values = programs.run(values, stretch)
            assign(variables, values)

        return run_steps

    def predicting(
        self, forward: Forward, model: keras.Model
    ) -> Callable[[Recipe], Iterator[dict[str, np.ndarray]]]:
        layout, variables = self.layout, model.variables
        latest: list[Recipe] = []  # no argument, or each new one would be compiled for

        @functools.partial(jax.jit, out_shardings=layout.copied)
        def predict_batch(values: list[Tensor], raw: list[Tensor]) -> dict[str, Tensor]:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return forward(*make_batch(latest[0], layout, 0, raw))

        def predict(inputs: Recipe) -> Iterator[dict[str, np.ndarray]]:
            latest[:] = [inputs]
            shardings = layout.of_variables(variables)
            values = list(map(placed, values_of(variables), shardings))
            for stretch in HostLoader(inputs, layout).take(inputs.per_epoch):
                yield jax.tree.map(np.asarray, predict_batch(values, stretch.arrays))

        return predict

    def compiled(
        self, function: Callable[..., Tensor], variables: Variables
    ) -> Callable[..., Tensor]:
        @functools.partial(jax.jit, donate_argnums=1, out_shardings=self.layout.copied)
        def pure(values: list[Tensor], *given: Tensor) -> Tensor:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return function(*given)

        shardings = self.layout.of_variables(variables)
        assign(variables, list(map(placed, values_of(variables), shardings)))
        return lambda *given: pure(values_of(variables), *given)

    def gradients(
        self,
        model: keras.Model,
        optimizer: keras.Optimizer,
        weights: Variables,
        loss_of: Callable[[], tuple[Tensor, Beside]],
    ) -> tuple[list[Tensor], Beside]:
        read = [*variables_read_by(model), *optimizer.variables]
        now = list(zip(read, values_of(read), strict=True))
        state = model.non_trainable_variables

        def forward(values: list[Tensor]) -> tuple[Tensor, tuple[Beside, list[Tensor]]]:
            mapping = [*now, *zip(weights, values, strict=True)]
            with keras.StatelessScope(mapping, collect_losses=True) as scope:
                loss, others = loss_of()
            return loss, (others, list(map(scope.get_current_value, state)))

        differentiate = jax.grad(forward, has_aux=True)
        is_one_cpu = (self.device, self.replicas) == ("cpu", 1)
        with quick_kernel_gradients(model) if is_one_cpu else contextlib.nullcontext():
            gradients, (others, changed) = differentiate(values_of(weights))
        assign(state, changed)
        return gradients, others

    def apply_gradients(
        self, optimizer: keras.Optimizer, weights: Variables, gradients: list[Tensor]
    ) -> None:
        values, slots = optimizer.stateless_apply(
            values_of(optimizer.variables), gradients, values_of(weights)
        )
        assign([*weights, *optimizer.variables], [*values, *slots])

    def trace(self, folder: str) -> AbstractContextManager[object]:
        trace: AbstractContextManager[object] = jax.profiler.trace(folder)
        return trace

    @contextlib.contextmanager
    def on_cpu(self) -> Iterator[Backend]:
        cpus = jax.local_devices(backend="cpu")[:1]
        with jax.default_device(cpus[0]), keras_as_on("cpu", cpus):
            yield Jax(cpus, "cpu")

    def chip_mark(self) -> str:
        kind = str(self.layout.mesh.local_devices[0].device_kind)
        return tpu_mark() if self.device == "tpu" else kind

    def adapt_optimizer(self, optimizer: keras.Optimizer) -> None:
        """Each of its variables is divided as it is made, and not after the last."""
        if not (self.layout.shards_weights and self.leaves_divided):
            return
        add_whole = (inner := inner_optimizer(optimizer)).add_variable

        def add_divided(*args: object, **kwargs: object) -> keras.Variable:
            slot = add_whole(*args, **kwargs)
            slot.assign(placed(slot.value, self.layout.of_weight(slot.shape)))
            return slot

        vars(inner)["add_variable"] = add_divided

    def on_any_worker(self, *flags: bool) -> Sequence[bool]:
        if PROCESSES.size == 1:
            return flags
        of_each = multihost_utils.process_allgather(np.array(flags))
        return [bool(flag) for flag in of_each.any(0)]

    def bring_home(self, variables: Variables) -> None:
        if self.layout.shards_weights and self.leaves_divided:
            return
        if PROCESSES.size > 1 or self.layout.shards_weights:
            for variable in variables:
                variable.assign(at_home(variable.value))

    def naming_failures(self) -> AbstractContextManager[object]:
        return naming_lost_processes()
