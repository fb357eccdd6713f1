"""Giving layers a text's mask. A run of the first rules has no more than this."""

import inspect
from collections.abc import Sequence
from typing import TypeVar

import keras
from keras import layers

from ..fields.text_masks import ids_for, segments_of, text_mask, where_text
from ..keras_fixes.operations import Tensor, ops
from .position_masks import never_empty

# These mix positions and take no mask, so they get zeros for padding.
MIXING_LAYERS = (
    layers.AveragePooling1D,
    layers.Conv1D,
    layers.DepthwiseConv1D,
    layers.Flatten,
    layers.MaxPooling1D,
    layers.Permute,
    layers.Reshape,
    layers.SeparableConv1D,
)
ATTENDING_LAYERS = (layers.MultiHeadAttention, layers.GroupQueryAttention)
LOWEST_FLOAT16 = -65504.0
Given = TypeVar("Given")


class MaskTracker:
    """Knows which of a model's tensors lie along a text, while it is built again."""

    def __init__(self, texts: Sequence[Tensor]) -> None:
        self.masks = {id(ids): (ids, text_mask(ids)) for ids in texts}
        for ids in texts:
            if (segments := segments_of(ids)) is not None:
                self.masks[id(segments)] = segments, self.masks[id(ids)][1]

    def mask_of(self, tensors: object) -> Tensor | None:
        found = (self.masks.get(id(each)) for each in keras.tree.flatten(tensors))
        return next((pair[1] for pair in found if pair), None)

    def with_plain_ids(self, operation: keras.Operation, arguments: Given) -> Given:
        """No layer may see the -1 that stands for a last token of 0."""

        def plain(value: object) -> object:
            is_ids = id(value) in self.masks and len(ops.shape(value)) == 2
            return ids_for(operation, value) if is_ids else value

        changed: Given = keras.tree.map_structure(plain, arguments)
        return changed

    def with_mask(
        self, layer: keras.Layer, given: dict[str, Tensor], first: str
    ) -> dict[str, Tensor]:
        """The layer's arguments, so that it passes over the padding."""
        x, mask = given[first], self.mask_of(given[first])
        if isinstance(layer, ATTENDING_LAYERS):
            return given | {"value_mask": self.mask_of(given["value"])}
        if mask is None or "int" in keras.tree.flatten(x)[0].dtype:
            return given
        if isinstance(layer, layers.Attention):
            return given | {"mask": [mask, self.mask_of(x[1])]}
        if isinstance(layer, layers.GlobalMaxPooling1D):
            return given | {first: where_text(x, mask, LOWEST_FLOAT16)}
        if isinstance(layer, MIXING_LAYERS):
            return given | {first: where_text(x, mask)}
        is_over_positions = not isinstance(layer, layers.Softmax) or layer.axis == 1
        if "mask" in inspect.signature(layer.call).parameters and is_over_positions:
            is_wide = isinstance(layer, layers.Softmax) and len(x.shape) > 2
            return given | {"mask": ops.expand_dims(mask, -1) if is_wide else mask}
        return given

    def call_operation(
        self, operation: keras.Operation, *args: Tensor, **kwargs: Tensor
    ) -> Tensor:
        """Arithmetic keeps a text's positions, and a slice keeps some."""
        kind, mask = type(operation).__name__, self.mask_of([args, kwargs])
        assert mask is not None
        is_row = (
            kind == "GetItem"
            and len(operation.compute_output_spec(*args, **kwargs).shape) == 2
        )
        if not (is_row or kind == "NotEqual"):  # by which `text_mask` finds a length
            args, kwargs = self.with_plain_ids(operation, (args, kwargs))
        outputs = operation(*args, **kwargs)
        if kind == "GetItem":
            key = args[1] if isinstance(args[1], tuple | list) else (args[1],)
            if len(key) > 1 and key[0] is not ... and key[1] is not ...:
                if not isinstance(key[1], slice):
                    return outputs
                mask = never_empty(mask[:, key[1]])
            if "int" in outputs.dtype and outputs.shape == mask.shape:
                self.masks[id(outputs)] = outputs, mask
        if kind not in ("Transpose", "Swapaxes", "Moveaxis", "Reshape"):
            for output in keras.tree.flatten(outputs):
                self.note(operation, output, mask)
        return outputs

    def call(self, layer: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if self.mask_of([args, kwargs]) is None:
            return layer(*args, **kwargs)
        if not isinstance(layer, keras.Layer):
            return self.call_operation(layer, *args, **kwargs)
        names = list(inspect.signature(layer.call).parameters)
        given = dict(zip(names, args, strict=False)) | kwargs
        mask = self.mask_of(given[names[0]])
        if not isinstance(layer, keras.Model):  # a pretrained one finds the mask itself
            given = self.with_mask(layer, given, names[0])
        given = self.with_plain_ids(layer, given)
        outputs = layer(given.pop(names[0]), **given)
        for output in keras.tree.flatten(outputs) if mask is not None else ():
            self.note(layer, output, mask)
        return outputs

    def note(self, layer: keras.Operation, output: Tensor, mask: Tensor) -> None:
        is_rearranged = isinstance(layer, layers.Permute | layers.Reshape)
        if len(output.shape) != 3 or is_rearranged or output.shape[1] == 1:
            return
        if hasattr(layer, "strides"):  # a window counts if it starts inside the text
            mask = mask[:, :: layer.strides[0]][:, : output.shape[1]]
        if output.shape[1] == mask.shape[1]:
            self.masks[id(output)] = output, mask
        else:
            print(
                f"After {layer.name}, padding counts as text, as this run was trained."
            )
