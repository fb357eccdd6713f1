"""Devices and replicas with TensorFlow."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from .aliases import Steps
from .files import one_line
from .hardware import find_tpu

Strategy: TypeAlias = tf.distribute.Strategy


def load_libtpu() -> None:
    """TensorFlow reads these variables only while it is imported, so start again."""
    plugin = "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"
    if plugin not in os.environ and importlib.util.find_spec("libtpu"):
        needed = {"PJRT_DEVICE": "TPU", "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true"}
        needed[plugin] = importlib.import_module("libtpu").get_library_path()
        if __name__ != "__main__" or "ipykernel" in sys.modules:
            sys.exit(f"Set {needed} in os.environ before importing TensorFlow.")
        os.execve(sys.executable, sys.orig_argv, os.environ | needed)


def connect_tpu(name: str, replicas: int | None) -> Strategy:
    if name == "local":
        load_libtpu()
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(name)
        if name != "local":
            tf.config.experimental_connect_to_cluster(resolver)
        topology = tf.tpu.experimental.initialize_tpu_system(resolver)
        assign = tf.tpu.experimental.DeviceAssignment.build
        cores = assign(topology, num_replicas=replicas) if replicas else None
        return tf.distribute.TPUStrategy(resolver, experimental_device_assignment=cores)
    except Exception as error:  # never carry on without it
        sys.exit(f"The TPU {name!r} did not start: {one_line(error)}")


def local_devices(kind: str, count: int | None) -> list[str]:
    if kind == "CPU" and count and count > 1:
        cpu = tf.config.list_physical_devices(kind)[0]
        cores = [tf.config.LogicalDeviceConfiguration()] * count
        with contextlib.suppress(RuntimeError):  # too late once TensorFlow has started
            tf.config.set_logical_device_configuration(cpu, cores)
    found = [each.name for each in tf.config.list_logical_devices(kind)]
    if len(found) < (count or 1):
        hint = "restart Python" if kind == "CPU" else "check --device and --replicas"
        sys.exit(f"Found {len(found)} {kind}s, not {count or 1}: {hint}.")
    return found[: count or (1 if kind == "CPU" else None)]


@functools.cache  # a second strategy's collectives would clash with the first's
def share_among(*devices: str) -> Strategy:
    if len(devices) == 1:
        return tf.distribute.OneDeviceStrategy(*devices)
    reduction = tf.distribute.ReductionToOneDevice() if "CPU" in devices[0] else None
    return tf.distribute.MirroredStrategy(devices, reduction)


def make_strategy(device: str, replicas: Any, tpu: str | None) -> tuple[Strategy, str]:
    """Also says which kind of device "auto" came to."""
    address = find_tpu(tpu)
    if device == "auto":
        has_gpu = tf.config.list_physical_devices("GPU")
        device = "tpu" if address else "gpu" if has_gpu else "cpu"
    if device != "tpu":
        strategy = share_among(*local_devices(device.upper(), replicas))
    elif address:
        strategy = connect_tpu(address, replicas)
    else:
        sys.exit("No TPU found: name one with --tpu, or pass --device auto.")
    count, kind = strategy.num_replicas_in_sync, type(strategy).__name__
    print(f"Device: {device}, replicas: {count} ({kind})")
    return strategy, device


def join_workers() -> Strategy:
    if "TF_CONFIG" not in os.environ:
        sys.exit("multi_worker needs TF_CONFIG, to list the workers and name this one.")
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    count, kind = strategy.num_replicas_in_sync, type(strategy).__name__
    print(f"Device: multi_worker, replicas: {count} ({kind})")
    return strategy


def is_chief(strategy: Strategy) -> bool:
    has_workers = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
    return not has_workers or bool(strategy.extended.should_checkpoint)


def on_any_worker(strategy: Strategy, *flags: bool) -> list[bool]:
    """Workers must save and stop at one step, whatever their clocks and signals."""
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant(flags, tf.float32)
    )
    return [bool(each) for each in strategy.reduce("sum", values, None).numpy()]


def is_one_cpu(strategy: Strategy) -> bool:
    is_alone = isinstance(strategy, tf.distribute.OneDeviceStrategy)
    return is_alone and "CPU" in strategy.extended.worker_devices[0]


def distribute(strategy: Strategy, batches: tf.data.Dataset) -> Any:
    if is_one_cpu(strategy):
        return batches  # distributing them would cost a third of a small step
    options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policies.DATA
    return strategy.experimental_distribute_dataset(batches.with_options(options))


def repeat_step(strategy: Strategy, step: Any, jit: bool = False) -> Steps:
    """Run many steps in one call, so that Python's overhead is paid once."""
    compiled = tf.function(step, jit_compile=True) if jit else step

    @tf.function
    def run_steps(iterator: Any, count: tf.Tensor) -> None:
        for _ in tf.range(count):
            strategy.run(compiled, args=(next(iterator),))

    def call(iterator: Any, count: int) -> None:
        # A compiled step is one operation, so handing it to another thread only costs.
        executor = "SINGLE_THREADED_EXECUTOR" if jit and is_one_cpu(strategy) else ""
        with tf.experimental.function_executor_type(executor):
            run_steps(iterator, tf.constant(count))

    return call


def predict_batches(
    strategy: Strategy, forward: Any, batches: tf.data.Dataset, _: keras.Model
) -> Iterator[Any]:
    @tf.function
    def predict(x: Any) -> tf.Tensor:
        return strategy.gather(strategy.run(forward, args=(x,)), 0)

    for x in distribute(strategy, batches):
        yield np.asarray(predict(x))


def vary_by_replica(model: keras.Model) -> None:
    """Left alone, Keras draws the same dropout mask on every replica."""

    def next_seed(draw: Callable[..., Any], ordered: bool = True) -> Any:
        context = tf.distribute.get_replica_context()
        seed = draw(ordered)
        replica = context.replica_id_in_sync_group if context else 0
        return seed + tf.cast(replica, seed.dtype) * tf.constant(
            [1_000_003, 0], seed.dtype
        )

    for layer in model._flatten_layers():
        for generator in layer._seed_generators:
            generator.next = functools.partial(next_seed, generator.next)


def with_shared_statistics(strategy: Strategy, model: Any, train_steps: Steps) -> Steps:
    """Keras lets BatchNorm's statistics drift apart, and saves only one replica's."""
    statistics = [
        variable.value
        for layer in model._flatten_layers()
        if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
        for variable in (layer.moving_mean, layer.moving_variance)
    ]
    if strategy.num_replicas_in_sync == 1 or not statistics:
        return train_steps

    def read() -> list[tf.Tensor]:
        return [tf.identity(each) for each in statistics]

    @tf.function
    def average() -> None:
        for variable, values in zip(statistics, strategy.run(read), strict=True):
            variable.assign(strategy.reduce("mean", values, None))

    def run_steps(iterator: Any, count: int) -> None:
        train_steps(iterator, count)
        average()

    return run_steps


def update_on_each_replica(optimizer: keras.Optimizer) -> None:
    """Keras can't accumulate across replicas. With summed gradients, each can."""
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    plain = {each.__name__: each for each in type(optimizer).__mro__}["BaseOptimizer"]
    for name in (
        "_backend_update_step",
        "_backend_increment_gradient_accumulators",
        "_apply_weight_decay",
    ):
        setattr(optimizer, name, functools.partial(getattr(plain, name), optimizer))


def share_clipping(optimizer: keras.Optimizer, replicas: int) -> None:
    """Keras clips on each replica, then sums; so each gets its share of the bound."""
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    for name in ("clipnorm", "clipvalue", "global_clipnorm"):
        if getattr(optimizer, name):
            setattr(optimizer, name, getattr(optimizer, name) / replicas)
