"""Training with TensorFlow, where each replica runs the step on its own share."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from ...errors import ScriptError
from ...fields.collection import Packed
from ...flags import DeviceFlags
from ...keras_fixes.branches import keras_as_on
from ...keras_fixes.operations import Tensor
from ...keras_fixes.private import (
    all_layers,
    inner_optimizer,
    keep_seeds_apart,
    seed_generators,
    update_without_merging,
)
from ...keras_fixes.tensors import Function, Variables
from ...loading.loader import Loader
from ...loading.recipe import Batch, BatchParts, Recipe, Step
from ...own_modules import import_waiting_modules
from ..hardware import advise_on_unused_gpu, tpu_mark
from ..interface import Backend, Beside, Forward, Steps
from .loader import (
    Pipeline,
    PipelineLoader,
    batch_maker,
    naming_failed_reads,
    pipeline_of,
    raw_batches,
)
from .strategies import Strategy, make_strategy, untuned_replicas

CLIPPING = ("clipnorm", "clipvalue", "global_clipnorm")


def seed_for_replica(
    next_seed: Callable[[bool], Tensor], ordered: bool = True
) -> Tensor:
    context, seed = tf.distribute.get_replica_context(), next_seed(ordered)
    replica = tf.cast(context.replica_id_in_sync_group if context else 0, seed.dtype)
    return seed + replica * tf.constant([1_000_003, 0], seed.dtype)


def own_function(function: Function, **options: bool) -> Function:
    """TensorFlow counts traces by a function's code, and would take each fold's for a retrace."""
    unshared = functools.partial(function)
    vars(unshared)["__name__"] = function.__name__
    traced: Function = tf.function(unshared, **options)
    return traced


class TensorFlow(Backend):
    name = "tensorflow"

    def __init__(self, strategy: Strategy, device: str, jit: str = "never") -> None:
        self.strategy, self.device = strategy, device
        self.replicas = strategy.num_replicas_in_sync
        self.is_one_cpu = device == "cpu" and self.replicas == 1
        if device == "multi_worker":
            self.is_chief = bool(strategy.extended.should_checkpoint)
        # A TPU compiles by itself, and XLA can't span other kinds of replica.
        wants_jit = jit == "always" or (jit == "on_gpu" and device == "gpu")
        self.jit = wants_jit and device != "tpu" and self.replicas == 1

    @classmethod
    def connect(
        cls, flags: DeviceFlags, replicas: int | None = None, jit: str = "never"
    ) -> Self:
        if keras.backend.backend() != "tensorflow":
            raise ScriptError(
                "Keras was imported with another backend: restart Python."
            )
        if flags.coordinator:
            raise ScriptError(
                '--coordinator is for backend = "jax": TensorFlow reads TF_CONFIG.'
            )
        # Only a script that is itself the program can be started again.
        is_program = getattr(sys.modules["__main__"], "TensorFlow", None) is cls
        strategy, device = make_strategy(
            flags.device, flags.replicas or replicas, flags.tpu, is_program
        )
        keep_seeds_apart()
        import_waiting_modules()
        count, kind = strategy.num_replicas_in_sync, type(strategy).__name__
        print(f"Device: {device}, replicas: {count} ({kind})")
        found = device
        if device == "multi_worker":
            found = "gpu" if tf.config.get_visible_devices("GPU") else "cpu"
        advise_on_unused_gpu(flags.device, found, "tensorflow[and-cuda]")
        return cls(strategy, device, jit)

    def fewest_quick_rows(self, model: keras.Model) -> int:
        """oneDNN's convolutions are hundreds of times slower on one example than on two."""
        is_off = self.device != "cpu" or os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0"
        convolves = any(hasattr(layer, "kernel_size") for layer in all_layers(model))
        return 2 if convolves and not is_off else 1

    def scope(self) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = self.strategy.scope()
        return scope

    def distribute(self, pipeline: Pipeline) -> Iterator[BatchParts]:
        if not self.is_one_cpu:  # where distributing would cost a third of a small step
            options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
            options.experimental_distribute.auto_shard_policy = policies.DATA
            pipeline = pipeline.with_options(options)
            pipeline = self.strategy.experimental_distribute_dataset(pipeline)
        with contextlib.nullcontext() if self.device == "tpu" else untuned_replicas():
            iterator: Iterator[BatchParts] = iter(pipeline)
        return iterator

    def loader(self, recipe: Recipe, first_step: int = 0) -> PipelineLoader:
        return PipelineLoader(recipe, first_step, self.distribute)

    @staticmethod
    def whole_batches(recipe: Recipe, first_step: int = 0) -> Iterator[BatchParts]:
        with naming_failed_reads():
            yield from pipeline_of(recipe, first_step).as_numpy_iterator()

    def repeat(self, step: Step, variables: Variables, sums: Variables) -> Steps:
        strategy = self.strategy

        # A TPU takes only a named function.
        def replica_step(*parts: Tensor) -> None:
            step(Batch(*parts))

        @own_function
        def run_steps(iterator: Iterator[BatchParts], count: Tensor) -> None:
            for _ in tf.range(count):
                strategy.run(replica_step, args=next(iterator))

        def take_steps(loader: Loader, count: int) -> None:
            assert isinstance(loader, PipelineLoader)
            run_steps(loader.iterator, tf.constant(count))

        return take_steps

    def repeat_training(
        self, step: Step, variables: Variables, sums: Variables, model: keras.Model
    ) -> Steps:
        def compiled_step(batch: Batch) -> None:
            step(batch)

        if self.jit:
            compiled_step = own_function(compiled_step, jit_compile=True)
        run_steps = self.repeat(compiled_step, variables, sums)
        share_statistics = self.statistics_sharer(model)
        # A compiled step is one operation, so handing it to another thread only costs.
        executor = "SINGLE_THREADED_EXECUTOR" if self.jit and self.is_one_cpu else ""

        def train_steps(loader: Loader, count: int) -> None:
            with tf.experimental.function_executor_type(executor):
                run_steps(loader, count)
            share_statistics()

        return train_steps

    def statistics_sharer(self, model: keras.Model) -> Callable[[], None]:
        """Keras lets BatchNorm's statistics drift apart, and saves one replica's."""
        strategy = self.strategy
        statistics = [
            variable.value
            for layer in all_layers(model)
            if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
            for variable in (layer.moving_mean, layer.moving_variance)
        ]
        if self.replicas == 1 or not statistics:
            return lambda: None

        def read() -> list[Tensor]:
            return [tf.identity(variable) for variable in statistics]

        def average() -> None:
            for variable, values in zip(statistics, strategy.run(read), strict=True):
                variable.assign(strategy.reduce("mean", values, None))

        return own_function(average)

    def predicting(
        self, forward: Forward, model: keras.Model
    ) -> Callable[[Recipe], Iterator[dict[str, np.ndarray]]]:
        strategy = self.strategy

        latest: list[Recipe] = []  # no argument, or each new one would be traced for

        @own_function
        def predict_batch(raw: list[Tensor]) -> dict[str, Tensor]:
            [x] = batch_maker(latest[0])(tf.constant(0, tf.int64), *raw)
            shares = strategy.run(forward, args=(self.shared_out(x),))
            return {name: strategy.gather(share, 0) for name, share in shares.items()}

        def predict(inputs: Recipe) -> Iterator[dict[str, np.ndarray]]:
            latest[:] = [inputs]
            for raw in raw_batches(inputs):
                predictions = predict_batch(list(map(tf.constant, raw)))
                yield tf.nest.map_structure(np.asarray, predictions)

        return predict

    def compiled(
        self, function: Callable[..., Tensor], variables: Variables
    ) -> Callable[..., Tensor]:
        return own_function(function, jit_compile=True)

    def shared_out(self, batch: Packed) -> Packed:
        """Each replica gets its rows."""

        def share(context: tf.distribute.experimental.ValueContext) -> Packed:
            def rows(whole: Tensor) -> Tensor:
                return tf.split(whole, self.replicas)[context.replica_id_in_sync_group]

            return tf.nest.map_structure(rows, batch)

        if self.replicas == 1:
            return batch
        return self.strategy.experimental_distribute_values_from_function(share)

    def gradients(
        self,
        model: keras.Model,
        optimizer: keras.Optimizer,
        weights: Variables,
        loss_of: Callable[[], tuple[Tensor, Beside]],
    ) -> tuple[list[Tensor], Beside]:
        with tf.GradientTape() as tape:
            loss, others = loss_of()
        return tape.gradient(loss, weights), others

    def apply_gradients(
        self, optimizer: keras.Optimizer, weights: Variables, gradients: list[Tensor]
    ) -> None:
        # As on JAX, a weight that the loss does not depend on has a gradient of 0.
        gradients = [
            tf.zeros(weight.shape, weight.dtype) if gradient is None else gradient
            for weight, gradient in zip(weights, gradients, strict=True)
        ]
        inner = inner_optimizer(optimizer)
        accumulates = inner.gradient_accumulation_steps
        clips = any(getattr(inner, name) for name in CLIPPING)
        # Loss scaling looks for overflow in one replica's gradients only.
        looks_for_overflow = inner is not optimizer and self.replicas > 1
        if accumulates or clips or looks_for_overflow:
            dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
            replicas = tf.distribute.get_replica_context()
            gradients = replicas.all_reduce("sum" if accumulates else "mean", dense)
        optimizer.apply(gradients, weights)

    def adapt_optimizer(self, optimizer: keras.Optimizer) -> None:
        optimizer = inner_optimizer(optimizer)
        if optimizer.gradient_accumulation_steps:
            # Keras can't accumulate across replicas. With summed gradients, each can.
            update_without_merging(optimizer)
            return
        # Keras clips on each replica, then sums; so each gets its share of the bound.
        for name in CLIPPING:
            if bound := getattr(optimizer, name):
                setattr(optimizer, name, bound / self.replicas)

    def as_traced(self, function: Function, called: Iterable[object]) -> Function:
        """AutoGraph takes a second to convert it, which only a user's own `if` or `for` needs."""
        if all(type(each).__module__.startswith("keras.") for each in called):
            function = tf.autograph.experimental.do_not_convert(function)
        return function

    def adapt_model(self, model: keras.Model) -> None:
        """Left alone, Keras draws the same dropout mask on every replica."""
        if self.replicas > 1:
            for layer in all_layers(model):
                for generator in seed_generators(layer):
                    generator.next = functools.partial(seed_for_replica, generator.next)

    def trace(self, folder: str) -> AbstractContextManager[object]:
        trace: AbstractContextManager[object] = tf.profiler.experimental.Profile(folder)
        return trace

    @contextlib.contextmanager
    def on_cpu(self) -> Iterator[Backend]:
        with tf.device("/cpu:0"), keras_as_on("cpu"):
            yield TensorFlow(tf.distribute.OneDeviceStrategy("/cpu:0"), "cpu")

    def chip_mark(self) -> str:
        gpus = [] if self.device == "cpu" else tf.config.get_visible_devices("GPU")
        details = tf.config.experimental.get_device_details(gpus[0]) if gpus else {}
        return tpu_mark() if self.device == "tpu" else details.get("device_name", "")

    def total(self, value: Tensor) -> Tensor:
        return tf.distribute.get_replica_context().all_reduce("sum", value)

    def mean(self, value: Tensor) -> Tensor:
        return value if self.replicas == 1 else self.total(value) / self.replicas

    def gather(self, share: Tensor) -> Tensor:
        replicas = tf.distribute.get_replica_context()
        if replicas.num_replicas_in_sync == 1:
            return share
        return tf.ensure_shape(replicas.all_gather(share, 0), (None, *share.shape[1:]))

    def whole_batch_size(self, share: Tensor) -> Tensor:
        return tf.cast(tf.shape(share)[0] * self.replicas, tf.float32)

    def even_out(self, variables: Variables) -> None:
        if self.replicas > 1:
            for variable in variables:
                variable.assign(variable.numpy())

    def on_any_worker(self, *flags: bool) -> Sequence[bool]:
        if self.device != "multi_worker":
            return flags
        values = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant(flags, tf.float32)
        )
        counts = self.strategy.reduce("sum", values, None).numpy()
        return [bool(count) for count in counts]

    def naming_failures(self) -> AbstractContextManager[object]:
        return naming_failed_reads()
