"""The baselines: (a) the way of the source examples, and (b) an expert's `fit`.

`python -m benchmarks.by_hand` is (a)'s whole MLP job, for timing a process.
"""

import os
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

BATCH = 128
AUTOTUNE = tf.data.AUTOTUNE
Outcome = tuple[list[float], float]  # each epoch's seconds, and the last one's loss


def arrays(name: str, split: str = "train") -> tuple[Any, Any]:
    with np.load(os.path.join(os.environ["TPUGEN_DATA"], f"{name}.npz")) as file:
        return file[f"x_{split}"], file[f"y_{split}"].ravel()


def scale(images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.cast(images, tf.float32) / 255, tf.cast(labels, tf.float32)


def jitter(image: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    image, label = scale(image, label)
    bordered = tf.pad(tf.image.random_flip_left_right(image), [[2, 2], [2, 2], [0, 0]], "REFLECT")
    return tf.image.random_crop(bordered, image.shape), label


def perceptron() -> keras.Model:
    hidden = [layers.Flatten(), layers.Dense(128, activation="relu")]
    return keras.Sequential([keras.Input((28, 28)), *hidden, layers.Dense(10, activation="softmax")])


def mlp_as_in_the_source(epochs: int, model_file: str | None = None) -> Outcome:
    """Examples are mapped one by one, and Python takes each step and reads its loss."""
    batches = tf.data.Dataset.from_tensor_slices(arrays("mnist")).map(scale).shuffle(50_000).batch(BATCH)
    held_out = tf.data.Dataset.from_tensor_slices(arrays("mnist", "test")).map(scale).batch(BATCH)
    model, adam = perceptron(), keras.optimizers.Adam()
    crossentropy, accuracy = keras.losses.SparseCategoricalCrossentropy(), keras.metrics.SparseCategoricalAccuracy()

    @tf.function
    def step(images: tf.Tensor, labels: tf.Tensor, learns: bool) -> tf.Tensor:
        with tf.GradientTape() as tape:
            outputs = model(images, training=learns)
            value = crossentropy(labels, outputs)
        if learns:
            adam.apply(tape.gradient(value, model.trainable_weights), model.trainable_weights)
        accuracy.update_state(labels, outputs)
        return value

    seconds = []
    for _ in range(epochs):
        began = time.perf_counter()
        accuracy.reset_state()
        loss = np.mean([step(*batch, True).numpy() for batch in batches])
        seconds.append(time.perf_counter() - began)
        if model_file:
            accuracy.reset_state()
            print(loss, np.mean([step(*batch, False).numpy() for batch in held_out]), float(accuracy.result()))
    if model_file:
        model.save(model_file)
    return seconds, float(loss)


def timed_fit(model: keras.Model, batches: tf.data.Dataset, epochs: int, steps: int) -> Outcome:
    marks: list[float] = []

    def mark(*_: object) -> None:
        marks.append(time.perf_counter())

    clock = keras.callbacks.LambdaCallback(mark, mark)
    history = model.fit(
        batches, epochs=epochs, steps_per_epoch=steps, callbacks=[clock], shuffle=False, verbose=0
    ).history
    return np.diff(marks)[::2].tolist(), history["loss"][-1]


def mlp_as_an_expert(epochs: int) -> Outcome:
    """Cached, mapped after batching, prefetched, with XLA and many steps a call."""
    examples = tf.data.Dataset.from_tensor_slices(arrays("mnist")).cache().shuffle(60_000).repeat()
    batches = examples.batch(BATCH, drop_remainder=True).map(scale, AUTOTUNE).prefetch(AUTOTUNE)
    model = perceptron()
    model.compile(
        "adam", "sparse_categorical_crossentropy", metrics=["accuracy"], steps_per_execution=67, jit_compile=True
    )
    return timed_fit(model, batches, epochs, 469)


def mlp_products_alone() -> Callable[[], object]:
    """The limit: an epoch's large matrix products, at the rate of one far larger."""
    left, right = np.ones((BATCH * 469 // 8, 784), "float32"), np.ones((784, 256), "float32")
    return lambda: [left @ right for _ in range(8)]


def cifar_as_in_the_source() -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices(arrays("cifar10")).map(jitter).shuffle(1024).repeat().batch(BATCH)


def cifar_as_an_expert() -> tf.data.Dataset:
    examples = tf.data.Dataset.from_tensor_slices(arrays("cifar10")).cache().shuffle(10_000).repeat()
    return examples.map(jitter, AUTOTUNE).batch(BATCH, drop_remainder=True).prefetch(AUTOTUNE)


if __name__ == "__main__":
    mlp_as_in_the_source(10, "model.h5")
