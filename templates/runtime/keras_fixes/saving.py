"""Saving a mended model so that plain Keras computes the same from the file.

A file holds a graph and each layer's arguments, and none of what `fix_layers` has set.
So the mends are spelt out in a second graph, of the same layers and weights.
"""

import contextlib
import functools
import inspect
import os
from collections.abc import Iterator, Sequence

import keras
from keras import KerasTensor, layers

from .operations import Tensor, ops
from .private import all_layers, attach_mask, forces_training, keras_mask, run_graph

NO_FLOOR = 1e9  # in decibels
# In Keras 3.16 these do not hand a mask on.
MASK_LOSING_LAYERS = (layers.RNN, layers.Bidirectional, layers.TimeDistributed)
# These pass over masked positions, and take no mask as an argument.
MASKED_MERGES = (layers.Maximum, layers.Minimum, layers.Multiply)


def is_plain_graph(layer: object) -> bool:
    return type(layer).__name__ == "Functional"


def implied_masks(
    layer: keras.Layer, args: Sequence[Tensor], kwargs: dict[str, Tensor]
) -> dict[str, Tensor]:
    """The arguments that Keras would fill in from the masks that its inputs carry."""
    names = inspect.signature(layer.call).parameters
    given = dict(zip(names, args, strict=False)) | kwargs
    tensors = {
        f"{name}_mask": value
        for name, value in given.items()
        if any(isinstance(each, KerasTensor) for each in keras.tree.flatten(value))
    }
    if len(tensors) == 1:
        tensors = dict.fromkeys(["mask"], *tensors.values())
    masks = {
        name: keras.tree.map_structure(keras_mask, value)
        for name, value in tensors.items()
        if name in names and given.get(name) is None
    }
    return {
        name: mask
        for name, mask in masks.items()
        if any(each is not None for each in keras.tree.flatten(mask))
    }


class SpeltOut:
    """Makes the second graph. `differs` tells whether the file needs it."""

    def __init__(self, model: keras.Model) -> None:
        # In Keras 3.16 one layer's training=True holds for all later ones.
        self.pins_flags = self.differs = any(map(forces_training, all_layers(model)))
        self.has_lost_mask = False
        self.networks: dict[object, tuple[keras.Model, Tensor]] = {}

    def call(self, layer: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if not isinstance(layer, keras.Layer):
            return layer(*args, **kwargs)
        if isinstance(layer, layers.MelSpectrogram) and layer.power_to_db:
            return self.with_own_floors(layer, *args)
        if self.pins_flags and "training" in inspect.signature(layer.call).parameters:
            kwargs["training"] = bool(kwargs.get("training"))
        if is_plain_graph(layer):
            return self.through_network(layer, args[0], kwargs)
        if self.has_lost_mask and (masks := implied_masks(layer, args, kwargs)):
            kwargs, self.differs = kwargs | masks, True
            if "query_mask" in masks:  # attention heeds only one that its input carries
                rows = ops.expand_dims(masks["query_mask"], -1)
                stated = kwargs.get("attention_mask")
                both = rows if stated is None else ops.logical_and(rows, stated)
                kwargs["attention_mask"] = both
        if self.has_lost_mask and isinstance(layer, MASKED_MERGES):
            args = (list(map(self.carrying_its_mask, args[0])),)
        outputs = layer(*args, **kwargs)
        if isinstance(layer, MASK_LOSING_LAYERS):
            self.has_lost_mask |= keras_mask(keras.tree.flatten(outputs)[0]) is not None
        return outputs

    def carrying_its_mask(self, tensor: KerasTensor) -> KerasTensor:
        """A model puts the mask that it is given on its input."""
        if (mask := keras_mask(tensor)) is None:
            return tensor
        self.differs = True
        carried = keras.Sequential([layers.Identity()])(tensor, mask=mask)
        attach_mask(carried, mask)
        return carried

    def with_own_floors(self, layer: keras.Layer, clips: KerasTensor) -> KerasTensor:
        self.differs = True
        unfloored = type(layer).from_config(layer.get_config() | {"top_db": NO_FLOOR})
        loudness = unfloored(clips)
        axes = list(range(1, len(loudness.shape)))
        loudest = ops.max(loudness, axes, keepdims=True)
        return ops.maximum(loudness, loudest - layer.top_db)

    def network_for(
        self, network: keras.Model, masks: Sequence[KerasTensor | None]
    ) -> tuple[keras.Model, Tensor]:
        """It takes and gives masks as further tensors. Its outputs come too, as they nest."""
        key = id(network), tuple(mask is None for mask in masks)
        if key not in self.networks:
            inputs, more_inputs = list(map(input_like, network.inputs)), []
            for tensor, mask in zip(inputs, masks, strict=True):
                if mask is not None:
                    more_inputs.append(
                        keras.Input(batch_shape=mask.shape, dtype="bool")
                    )
                    attach_mask(tensor, more_inputs[-1])
            outputs = run_graph(network, inputs, self.call)
            flat = keras.tree.flatten(outputs)
            found = (mask for mask in map(keras_mask, flat) if mask is not None)
            more_outputs = [ops.copy(mask) for mask in found]
            copy = keras.Model(
                inputs + more_inputs, flat + more_outputs, name=network.name
            )
            self.networks[key] = copy, outputs
        return self.networks[key]

    def through_network(
        self, network: keras.Model, inputs: Tensor, kwargs: dict[str, Tensor]
    ) -> Tensor:
        flat, stated = keras.tree.flatten(inputs), kwargs.pop("mask", None)
        masks = keras.tree.flatten(stated) if stated is not None else []
        masks = masks if len(masks) == len(flat) else list(map(keras_mask, flat))
        copy, nested = self.network_for(network, masks)
        given = flat + [mask for mask in masks if mask is not None]
        results = keras.tree.flatten(copy(given, **kwargs))
        inner = keras.tree.flatten(nested)
        outputs, their_masks = results[: len(inner)], iter(results[len(inner) :])
        for output, original in zip(outputs, inner, strict=True):
            if keras_mask(original) is not None:
                attach_mask(output, next(their_masks))
        return keras.tree.pack_sequence_as(nested, outputs)


def input_like(tensor: KerasTensor) -> KerasTensor:
    return keras.Input(batch_shape=tensor.shape, dtype=tensor.dtype, name=tensor.name)


def exact_layers(model: keras.Model) -> list[keras.Layer]:
    """Those that mixed precision may not round the input of, as it may hold ids."""
    found = all_layers(model)
    if not any(isinstance(layer, layers.Embedding) for layer in found):
        return []
    return [
        layer
        for layer in found
        if not layer.autocast and layer.compute_dtype != "float32"
        if not isinstance(layer, layers.Embedding) and not is_plain_graph(layer)
        if inspect.getfullargspec(type(layer).__init__).varkw or layer is model
    ]


@contextlib.contextmanager
def stating_autocast(exact: Sequence[keras.Layer]) -> Iterator[None]:
    """Keras takes it as an argument, and leaves it out of a layer's config."""
    for layer in exact:
        config = layer.get_config() | {"autocast": False}
        vars(layer)["get_config"] = functools.partial(dict, config)
    try:
        yield
    finally:
        for layer in exact:
            del vars(layer)["get_config"]


def spelt_out(model: keras.Model) -> keras.Model:
    """The model itself, if plain Keras computes the same from that."""
    speller = SpeltOut(model)
    speller.differs |= model in exact_layers(model)  # a Sequential can't store that
    mended = (*MASK_LOSING_LAYERS, layers.MelSpectrogram)
    if not (speller.differs or any(isinstance(x, mended) for x in all_layers(model))):
        return model
    shaped = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    inputs = keras.tree.map_structure(input_like, shaped)
    outputs = run_graph(model, keras.tree.flatten(inputs), speller.call)
    if not speller.differs:
        return model
    copy = keras.Model(inputs, outputs, name=model.name)
    if networks := getattr(model, "shared_networks", None):
        copy.shared_networks = dict(networks)
    return copy


def save_mended(
    model: keras.Model,
    filepath: str | os.PathLike[str],
    *args: object,
    **kwargs: object,
) -> None:
    """As `model.save`. A subclass is saved as it is, and mends itself when it is loaded."""
    has_graph = is_plain_graph(model) or isinstance(model, keras.Sequential)
    saved = (
        spelt_out(model) if has_graph and str(filepath).endswith(".keras") else model
    )
    exact = [each for each in exact_layers(model) if not isinstance(each, keras.Model)]
    with stating_autocast(exact):
        # Not `saved.save`, which is this very function while callbacks run.
        type(saved).save(saved, filepath, *args, **kwargs)
