"""Shared networks, and the tensors of a model that come from no layer of Keras's."""

from collections.abc import Sequence

import keras

from ..keras_fixes.operations import Tensor
from ..keras_fixes.private import count_as_layers
from .draws import DRAW


def with_networks(model: keras.Model, *networks: keras.Model) -> keras.Model:
    """Its weights then include those of networks that only an objective applies."""
    # A weights file follows attributes in the alphabet's order. This one comes after
    # "layers", so that plain Keras finds the networks that the model itself applies.
    model.shared_networks = {network.name: network for network in networks}
    count_as_layers(model, networks)
    return model


class ForEachExample(keras.Layer):
    """Gives a tensor of its own shape. Its input only tells the size of the batch."""

    def __init__(self, shape: Sequence[int], **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.shape = tuple(shape)

    def compute_output_spec(self, inputs: object) -> keras.KerasTensor:
        return keras.KerasTensor((None, *self.shape), self.compute_dtype)

    def repeated(self, value: Tensor, inputs: Tensor) -> Tensor:
        count = keras.ops.shape(keras.tree.flatten(inputs)[0])[0]
        value = keras.ops.cast(value, self.compute_dtype)
        return keras.ops.broadcast_to(value, (count, *self.shape))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "shape": self.shape}


@keras.saving.register_keras_serializable("tpugen")
class LearnedTensor(ForEachExample):
    def __init__(
        self,
        shape: Sequence[int],
        initializer: str | keras.Initializer = "glorot_uniform",
        **kwargs: object,
    ) -> None:
        super().__init__(shape, **kwargs)
        self.initializer = keras.initializers.get(initializer)

    def build(self, input_shape: object) -> None:
        self.tensor = self.add_weight(shape=self.shape, initializer=self.initializer)

    def call(self, inputs: Tensor) -> Tensor:
        return self.repeated(self.tensor, inputs)

    def get_config(self) -> dict[str, object]:
        initializer = keras.initializers.serialize(self.initializer)
        return {**super().get_config(), "initializer": initializer}


@keras.saving.register_keras_serializable("tpugen")
class RandomNormal(ForEachExample):
    """Draws in a training step and in an objective. Elsewhere it gives its mean, 0."""

    draws = True

    def call(self, inputs: Tensor) -> Tensor:
        draw = DRAW.get()
        return self.repeated(draw(self.shape) if draw else keras.ops.zeros(()), inputs)
