"""What models need that Keras lacks."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

import keras
from keras import layers


@keras.saving.register_keras_serializable("tpugen")
class PositionEmbedding(keras.Layer):
    """Adds a learned vector to each position."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        initializer = keras.initializers.RandomNormal(stddev=0.02)
        self.embedding = self.add_weight(shape=input_shape[1:], initializer=initializer)

    def call(self, inputs: Any) -> Any:
        return inputs + self.embedding


@keras.saving.register_keras_serializable("tpugen")
class CaffeScaling(keras.Layer):
    """Turns RGB into BGR, less ImageNet's mean colour."""

    def call(self, inputs: Any) -> Any:
        mean = keras.ops.convert_to_tensor([103.939, 116.779, 123.68], inputs.dtype)
        return keras.ops.flip(inputs, -1) - mean


def as_if_pretrained(network: keras.Model, weights: str | None) -> keras.Model:
    """Put back the Rescaling that EfficientNet has only with ImageNet's weights."""

    def call(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        outputs = layer(*args, **kwargs)
        if isinstance(layer, layers.Normalization):
            scales = [1 / math.sqrt(each) for each in (0.229, 0.224, 0.225)]
            return layers.Rescaling(scales)(outputs)
        return outputs

    if weights != "imagenet":
        return network
    return keras.models.clone_model(
        network, clone_function=lambda layer: layer, call_function=call
    )


@contextlib.contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


@contextlib.contextmanager
def downloading() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Keras raises nothing more specific
        if "URL fetch failure" not in str(error):
            raise
        hint = "put the file in ~/.keras/models, or give its path as `weights`"
        sys.exit(f"Could not download pretrained weights ({error}): {hint}.")


@contextlib.contextmanager
def frozen(model: keras.Model, names: Any, batch_norm: bool) -> Iterator[None]:
    """A frozen BatchNormalization also keeps its statistics."""
    before = [(layer, layer.trainable) for layer in model._flatten_layers()]
    for layer, _ in before:
        is_norm = isinstance(layer, layers.BatchNormalization)
        if layer.name in names or (batch_norm and is_norm):
            layer.trainable = False
    yield
    for layer, trainable in before:
        layer.trainable = trainable
