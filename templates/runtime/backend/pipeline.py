"""Input pipelines on tf.data: which rows make each batch, and fetching them ahead."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from .interface import Pipeline, Tensor


def batch_rows(count: int, batch_size: int) -> tuple[Any, Any]:
    """Each batch's rows, and a mask: a short batch is filled with its own repeats."""
    index = np.arange(-(-count // batch_size) * batch_size).reshape(-1, batch_size)
    last = index[-1, 0]
    rows = np.where(index < count, index, last + (index - last) % (count - last))
    return rows.astype("int32"), (index < count).astype("float32")


def rows_in_order(count: int, batch_size: int) -> Pipeline:
    """One pass of (rows, mask)."""
    return tf.data.Dataset.from_tensor_slices(batch_rows(count, batch_size))


def rows_by_step(
    count: int, batch_size: int, steps_per_epoch: int, first_step: int, seed: int | None
) -> Pipeline:
    """Endless (step, rows, mask), which follow from the seed and the step alone."""
    rows, mask = (part[:steps_per_epoch] for part in batch_rows(count, batch_size))

    def one_epoch(epoch: Tensor) -> Pipeline:
        steps = epoch * steps_per_epoch + np.arange(steps_per_epoch)
        order = tf.range(count)
        if seed is not None:
            order = tf.random.experimental.stateless_shuffle(order, [seed, -1 - epoch])
        return tf.data.Dataset.from_tensor_slices((steps, tf.gather(order, rows), mask))

    first_epoch, taken = divmod(first_step, steps_per_epoch)
    return tf.data.Dataset.counter(first_epoch).flat_map(one_epoch).skip(taken)


def load_ahead(rows: Pipeline, load: Callable[..., Any], parallel: bool) -> Pipeline:
    options = tf.data.Options()
    options.autotune.enabled = False  # it fills memory, and can hang when stopped
    threads = min(os.cpu_count() or 1, 32) if parallel else None
    if not parallel:  # in the shared pool, loading and the step wait for each other
        options.threading.private_threadpool_size = 1
    return rows.map(load, threads).prefetch(4).with_options(options)


def fits_in_graph(array: Any) -> bool:
    """Whether it is in memory, and well within the 2 GB that a graph may hold."""
    return type(array) is np.ndarray and array.nbytes < 2**29


def row_fetcher(array: Any) -> Callable[[Tensor], Tensor]:
    """One gather for a batch is far quicker than batching single examples."""
    if fits_in_graph(array):
        return functools.partial(tf.gather, tf.constant(array))
    first = np.asarray(array[:1])

    def read(rows: Any) -> Any:
        return np.asarray(array[rows])

    def fetch(rows: Tensor) -> Tensor:
        batch = tf.numpy_function(read, [rows], first.dtype)
        return tf.ensure_shape(batch, (rows.shape[0], *first.shape[1:]))

    return fetch


def seconds_per_batch(pipeline: Pipeline) -> float:
    first, *_, last = pipeline.take(21).map(lambda *_: tf.timestamp())
    return float(last - first) / 20


def keep_pipelines_off_gpus() -> None:
    with contextlib.suppress(RuntimeError):  # too late once TensorFlow has started
        tf.config.set_visible_devices([], "GPU")


@contextlib.contextmanager
def naming_failed_reads() -> Iterator[None]:
    """TensorFlow buries the message of a reader that fails inside its pipeline."""
    try:
        yield
    except tf.errors.OpError as error:
        if found := re.search("SystemExit: (.*)", error.message):
            sys.exit(found[1])
        raise
