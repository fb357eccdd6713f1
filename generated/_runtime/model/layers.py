"""The layers that the language adds to Keras's."""

import keras

from ..keras_fixes.operations import Tensor


@keras.saving.register_keras_serializable("tpugen")
class PositionEmbedding(keras.Layer):
    """Adds a learned vector to each position."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        initializer = keras.initializers.RandomNormal(stddev=0.02)
        self.embedding = self.add_weight(shape=input_shape[1:], initializer=initializer)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs + self.embedding


@keras.saving.register_keras_serializable("tpugen")
class CaffeScaling(keras.Layer):
    """Turns RGB into BGR, less ImageNet's mean colour."""

    def call(self, inputs: Tensor) -> Tensor:
        mean = keras.ops.convert_to_tensor([103.939, 116.779, 123.68], inputs.dtype)
        return keras.ops.flip(inputs, -1) - mean
