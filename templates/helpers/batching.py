"""Which rows make each batch, and fetching them."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf


def batch_rows(count: int, batch_size: int) -> tuple[Any, Any]:
    """Each batch's rows, and a mask: a short batch is filled with its own repeats."""
    index = np.arange(-(-count // batch_size) * batch_size).reshape(-1, batch_size)
    last = index[-1, 0]
    rows = np.where(index < count, index, last + (index - last) % (count - last))
    return rows.astype("int32"), (index < count).astype("float32")


def row_batches(
    count: int, batch_size: int, epoch: int, start_step: int, seed: int | None
) -> tf.data.Dataset:
    """Endless (step, rows, mask), which follow from the seed and the step alone."""
    rows, mask = (each[:epoch] for each in batch_rows(count, batch_size))

    def one_epoch(number: tf.Tensor) -> tf.data.Dataset:
        steps, order = number * epoch + np.arange(epoch), tf.range(count)
        if seed is not None:
            order = tf.random.experimental.stateless_shuffle(order, [seed, -1 - number])
        return tf.data.Dataset.from_tensor_slices((steps, tf.gather(order, rows), mask))

    epochs = tf.data.Dataset.counter(start_step // epoch).flat_map(one_epoch)
    return epochs.skip(start_step % epoch)


def load_ahead(rows: Any, load: Any, parallel: bool = False) -> tf.data.Dataset:
    options = tf.data.Options()
    options.autotune.enabled = False  # it fills memory, and can hang when stopped
    threads = min(os.cpu_count() or 1, 32) if parallel else None
    if not parallel:  # in the shared pool, loading and the step wait for each other
        options.threading.private_threadpool_size = 1
    return rows.map(load, threads).prefetch(4).with_options(options)


def from_tensor(array: Any) -> Callable[[tf.Tensor], tf.Tensor]:
    """One gather for a batch is far quicker than batching single examples."""
    return functools.partial(tf.gather, tf.constant(array))


def from_anywhere(array: Any) -> Callable[[tf.Tensor], tf.Tensor]:
    """Python fetches what is streamed, or too large for TensorFlow's 2 GB graphs."""
    if type(array) is np.ndarray and array.nbytes < 2**29:
        return from_tensor(array)
    first = np.asarray(array[:1])

    def fetch(rows: tf.Tensor) -> tf.Tensor:
        batch = tf.numpy_function(lambda at: np.asarray(array[at]), [rows], first.dtype)
        return tf.ensure_shape(batch, (rows.shape[0], *first.shape[1:]))

    return fetch


def global_batch(size: int, replicas: int) -> int:
    if size < 1 or size % replicas:
        sys.exit(f"A batch of {size} does not divide among {replicas} replicas.")
    return size
