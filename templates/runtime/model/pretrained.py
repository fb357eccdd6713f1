"""The layer `pretrained`."""

import dataclasses
import json
from collections.abc import Sequence

import keras
from keras import layers

from ..errors import ScriptError, one_line
from ..fields.text_masks import ids_for, segments_of, text_mask
from ..keras_fixes.operations import Tensor, ops
from .applications import layer_outputs
from .backbones import keras_hub_for, open_backbone, with_activation
from .origins import Origin, recalled_now


def backbone_inputs(
    network: keras.Model, x: Tensor, mask: Tensor | None, segments: Tensor | None
) -> Tensor:
    """KerasHub's text models want a dict."""
    # Keras refuses an input that nothing takes, and some models have no segments.
    segments = None if segments is None else ops.copy(segments)
    if not isinstance(network.input, dict) or len(network.input) == 1:
        return keras.tree.pack_sequence_as(network.input, [x])
    given = {"token_ids": x}
    given["segment_ids"] = ops.zeros_like(x) if segments is None else segments
    if mask is not None:
        given["padding_mask"] = ops.cast(mask, "int32")
    if absent := network.input.keys() - given.keys():
        raise ScriptError(
            f"{network.name} also needs the input {min(absent)!r}, which a spec can't give."
        )
    return {name: given[name] for name in network.input}


def pooled(x: Tensor, how: str | None, mask: Tensor | None) -> Tensor:
    if how is None:
        return x
    if len(x.shape) == 4 and how == "mean":
        return layers.GlobalAveragePooling2D()(x)
    if len(x.shape) != 3:
        raise ScriptError(f'pooling="{how}" does not suit an output of {x.shape[1:]}.')
    return x[:, 0] if how == "first" else layers.GlobalAveragePooling1D()(x, mask=mask)


@dataclasses.dataclass
class Pretrained:
    """Applied like a layer, it adds one inner model. infer.py passes `weights=False`."""

    source: str
    name: str | None = None
    pooling: str | None = None
    taps: Sequence[str] | None = None
    lora: int | None = None
    revision: str | None = None
    output_shape: Sequence[int] | Sequence[Sequence[int]] = ()
    weights: bool = True

    def opened(self, x: Tensor) -> tuple[keras.Model, dict[str, Origin]]:
        """The network, and what a run must store to build it again."""
        image_shape = None if "int" in x.dtype else x.shape[1:]
        key = " ".join(
            map(str, filter(None, [self.source, self.revision, image_shape]))
        )
        origin = recalled_now().origins.get(key)
        if origin and not self.weights:
            if "keras_hub" in origin["config"]:
                keras_hub_for(self.source)
            return keras.saving.deserialize_keras_object(
                json.loads(origin["config"])
            ), {key: origin}
        revision = (origin or {}).get("revision") or self.revision
        stored = json.loads(origin["config"])["config"] if origin else None
        network, facts = open_backbone(
            self.source, revision, image_shape, self.weights, stored
        )
        facts["config"] = json.dumps(keras.saving.serialize_keras_object(network))
        return network, {key: (origin or Origin()) | facts}

    def adapt(self, network: keras.Model) -> None:
        """Only small added matrices are left to train."""
        if hasattr(network, "enable_lora"):
            network.enable_lora(self.lora)
        if not any("lora" in weight.name for weight in network.trainable_weights):
            raise ScriptError(
                f"{self.source} has no attention layers of KerasHub's for `lora`."
            )
        for weight in network.weights:
            weight.trainable = "lora" in weight.name

    def __call__(self, x: Tensor) -> Tensor:
        network, origin = self.opened(x)
        [facts] = origin.values()
        if self.lora:
            self.adapt(network)
        if "activation" in facts:
            network = with_activation(network, facts["activation"])
        if self.taps:
            network = keras.Model(network.input, layer_outputs(network, self.taps))
        inner = given = keras.Input(x.shape[1:], dtype=x.dtype)
        mask = text_mask(given) if "int" in x.dtype else None
        if mask is not None:
            inner = ids_for(network, given)
        if scaling := facts.get("scaling"):
            inner = layers.Rescaling(**scaling)(given)
        own_segments = None
        if (segments := segments_of(x)) is not None:
            own_segments = keras.Input(x.shape[1:], dtype=x.dtype)
        try:
            outputs = network(backbone_inputs(network, inner, mask, own_segments))
        except ValueError as error:
            raise ScriptError(
                f"{self.source} can't take an input of {x.shape[1:]}: {one_line(error)}"
            ) from error
        if isinstance(outputs, dict):
            outputs = outputs.get("sequence_output", outputs)
        parts = [
            pooled(part, self.pooling, mask) for part in keras.tree.flatten(outputs)
        ]
        if len(parts) > 1 and not self.taps:
            raise ScriptError(
                f"{self.source} has several outputs: pick layers with `taps`."
            )
        shapes = [part.shape[1:] for part in parts]
        stated = self.output_shape if self.taps else [self.output_shape]
        if self.output_shape and json.dumps(stated) != json.dumps(shapes):
            found = shapes if self.taps else shapes[0]
            raise ScriptError(f"{self.source} gives {found}, not its `output_shape`.")
        if segments is not None:
            given, x = [given, own_segments], [x, segments]
        whole = keras.Model(
            given, parts if len(parts) > 1 else parts[0], name=self.name
        )
        vars(whole)["origin"] = origin
        return keras.tree.flatten(whole(x)) if self.taps else whole(x)
