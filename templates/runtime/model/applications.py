"""Building Keras's applications."""

import contextlib
import difflib
import math
from collections.abc import Callable, Iterator, Sequence

import keras
from keras import layers

from ..errors import ScriptError
from ..keras_fixes.private import last_output


def named(name: str | None, network: keras.Model) -> keras.Model:
    """Name an application afterwards: some pick their weights file by their name."""
    network.name = name or network.name
    return network


def layer_outputs(
    network: keras.Model, names: Sequence[str]
) -> list[keras.KerasTensor]:
    known = {layer.name: layer for layer in network.layers}
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, 8, 0)
            raise ScriptError(
                f"{network.name} has no layer {name!r} to tap; it has such as {near}."
            )
    return [last_output(known[name]) for name in names]


def tapped(
    network: keras.Model, names: Sequence[str]
) -> Callable[..., list[keras.KerasTensor]]:
    """Applied like a layer, it gives a list of those layers' outputs."""
    part = keras.Model(network.input, layer_outputs(network, names), name=network.name)
    return lambda inputs, **options: keras.tree.flatten(part(inputs, **options))


def as_if_pretrained(network: keras.Model, weights: str | None) -> keras.Model:
    """Put back the Rescaling that EfficientNet has only with ImageNet's weights."""

    def call(layer: keras.Layer, *args: object, **kwargs: object) -> keras.KerasTensor:
        outputs = layer(*args, **kwargs)
        if isinstance(layer, layers.Normalization):
            scales = [1 / math.sqrt(scale) for scale in (0.229, 0.224, 0.225)]
            return layers.Rescaling(scales)(outputs)
        return outputs

    if weights != "imagenet":
        return network
    return keras.models.clone_model(
        network, clone_function=lambda layer: layer, call_function=call
    )


@contextlib.contextmanager
def downloading() -> Iterator[None]:
    """A download that fails inside it is one line."""
    try:
        yield
    except Exception as error:  # Keras raises nothing more specific
        if "URL fetch failure" not in str(error):
            raise
        hint = "put the file in ~/.keras/models, or give its path as `weights`"
        raise ScriptError(
            f"Could not download pretrained weights ({error}): {hint}."
        ) from error
