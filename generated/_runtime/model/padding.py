"""Keeping a text's padding out of everything that a model computes from it."""

import functools
import inspect
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import keras
from keras import KerasTensor, layers

from ..errors import ScriptError
from ..fields.text_masks import ids_for
from ..keras_fixes.layers import recurrent_layers
from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.private import nodes_of, run_graph
from ..keras_fixes.saving import input_like
from .mask_tracker import Given, MaskTracker
from .origins import recalled_now
from .padded_operations import (
    NEUTRAL_VALUES,
    SUMMING_PRODUCTS,
    call_on_text,
    mean_of_text,
    refuse_padding,
)
from .position_masks import (
    Padding,
    Shape,
    after_einsum,
    along_strides,
    along_window,
    axes_named,
    combined,
    concatenated,
    filled,
    fits,
    keras_kind,
    moved_by,
    narrowed,
    reduced,
    text_axes,
    unpadded,
    widened,
)

WINDOWED = re.compile(
    r"(\w*Conv|(Max|Average)Pooling|UpSampling|ZeroPadding|Cropping)\dD(Transpose)?"
)
RESHAPING_LAYERS = (layers.Flatten, layers.Permute, layers.RepeatVector, layers.Reshape)
SUMMING_LAYERS = (layers.Dense, layers.Dot, layers.EinsumDense)
POSITIONS_GIVEN = "gives_positions"  # whether a network's result still has padding
TEXT_AXES = "text_axes"  # and along which axes of each of its outputs


class MaskedNetwork(NamedTuple):
    model: keras.Model
    taken: list[Padding]  # for each of the network's own inputs
    results: Tensor  # as they nest
    masks: list[Padding]  # of each of those


def pooled_axes(layer: keras.Layer, rank: int) -> list[int]:
    first = 1 + (layer.data_format == "channels_first")
    return list(range(first, first + rank - 2))


def stated_mask(
    layer: keras.Layer, inputs: list[Tensor], masks: list[Padding], shape: Shape
) -> Padding:
    """Only a user's layer itself knows whether its new positions have padding."""
    if type(layer).compute_mask is keras.Layer.compute_mask:
        advice = (
            "give it a `compute_mask` that returns the new positions' mask, or None"
        )
        raise ScriptError(
            f"After `{layer.name}`, padding can't be told from text: {advice}."
        )
    given = (inputs, masks) if inputs[1:] else (inputs[0], masks[0])
    stated = keras.tree.flatten(layer.compute_mask(*given))
    return next((x for x in stated if x is not None and fits(x, shape)), None)


class PaddingTracker(MaskTracker):
    """Follows padding through arithmetic and every layer, and stops where it can't."""

    def __init__(self, texts: Sequence[KerasTensor]) -> None:
        super().__init__(texts)
        self.networks: dict[int, MaskedNetwork | None] = {}
        self.ids = set(self.masks)  # these may hold the -1 that stands for a last 0
        # By `id`: the masks that the spec works out itself, and their products.
        self.own_masks: dict[int, KerasTensor] = {}
        self.own_products: set[int] = set()
        self.has_holes = self.has_skipped = False

    def remember(self, results: Tensor, masks: Sequence[Padding]) -> None:
        for result, mask in zip(keras.tree.flatten(results), masks, strict=True):
            if mask is not None:
                self.masks[id(result)] = result, mask

    def with_plain_ids(self, operation: keras.Operation, arguments: Given) -> Given:
        def plain(value: object) -> object:
            if id(value) not in self.ids:
                return value
            ids = ids_for(operation, value)
            self.remember(ids, [self.mask_of(value)])
            return ids

        changed: Given = keras.tree.map_structure(plain, arguments)
        return changed

    def makes_mask(self, step: keras.Operation, given: list[object]) -> bool:
        """Whether it is a step from ids to a mask, as in `text_mask`."""
        tensors = [each for each in given if isinstance(each, KerasTensor)]
        if all(id(each) in self.own_masks for each in tensors):
            return not getattr(step, "weights", None)
        kind, numbers = type(step).__name__, [x for x in given if isinstance(x, int)]
        compares = kind in ("Equal", "NotEqual", "Greater") and numbers == [0]
        return id(tensors[0]) in self.ids and (
            compares or kind in ("OnesLike", "ZerosLike")
        )

    def call(self, layer: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
        given = keras.tree.flatten([args, kwargs])
        if self.makes_mask(layer, given):
            if type(layer).__name__ != "NotEqual":  # by which a length is found
                args, kwargs = self.with_plain_ids(layer, (args, kwargs))
            results = layer(*args, **kwargs)
            self.own_masks |= {id(x): x for x in keras.tree.flatten(results)}
            return results
        has_own_mask = any(id(each) in self.own_masks for each in given)
        if nodes_of(layer) and not (has_own_mask or POSITIONS_GIVEN in vars(layer)):
            inputs = args[0] if args else kwargs["inputs"]
            results = self.through_network(layer, inputs, kwargs.get("training"))
            if results is not None:
                return results
        if self.mask_of(given) is None:
            return layer(*args, **kwargs)
        if isinstance(layer, keras.Layer):
            names = list(inspect.signature(layer.call).parameters)
            named = dict(zip(names, args, strict=False)) | kwargs
            named = self.with_plain_ids(layer, named)
            results = self.call_layer(layer, named, names[0], has_own_mask)
        else:
            results = self.call_operation(layer, *args, **kwargs)
        if has_own_mask and type(layer).__name__ in ("Multiply", "Where"):
            self.own_products.add(id(results))
        return results

    def call_operation(
        self, operation: keras.Operation, *args: Tensor, **kwargs: Tensor
    ) -> Tensor:
        kind, first = type(operation).__name__, next(iter(args), None)
        if kind == "Mean" and id(first) in self.own_products:
            # The spec has masked it, and may divide by the mask's own mean.
            result, rank = operation(first), len(args[0].shape)
            axes, keeps = axes_named(operation.axis, rank), operation.keepdims
            self.remember(result, [reduced(self.mask_of(first), rank, axes, keeps)])
            return result
        is_row = kind == "GetItem" and id(first) in self.ids
        is_row = is_row and len(operation.compute_output_spec(*args).shape) == 2
        if not is_row:
            args, kwargs = self.with_plain_ids(operation, (args, kwargs))
        masks = {key: mask for key, (_, mask) in self.masks.items()}
        results, found = call_on_text(operation, masks, *args, **kwargs)
        self.remember(results, found)
        self.ids |= {id(results)} if is_row else set()
        self.has_holes |= kind in ("Concatenate", "Flip", "Roll", "GetItem")
        # Whether it did more than hand its input's mask on.
        self.has_skipped |= kind in SUMMING_PRODUCTS or found[0] is not self.mask_of(
            [args, kwargs]
        )
        if kind in NEUTRAL_VALUES:
            axes = axes_named(operation.axis, len(args[0].shape))
            self.has_skipped |= bool(text_axes(self.mask_of(args)) & set(axes))
        return results

    def skipping(
        self, layer: keras.Layer, given: dict[str, Tensor], first: str
    ) -> dict[str, Tensor]:
        """The layer's arguments, so that it passes over the padding."""
        x, kind = keras.tree.flatten(given[first])[0], keras_kind(layer)
        mask, rank = self.mask_of(x), len(x.shape)
        if mask is not None and "float" in x.dtype:
            is_last = len(mask.shape) == rank
            axes = axes_named(getattr(layer, "axis", None), rank)
            is_along = bool(text_axes(mask) & set(axes))
            if kind.startswith("Global"):
                axes = pooled_axes(layer, rank)
                if "Max" in kind:
                    return given | {first: filled(x, mask, -math.inf)}
                if is_last or axes != [1]:
                    mean = mean_of_text(x, mask, axes)
                    return given | {first: ops.where(widened(mask, rank), x, mean)}
            elif kind == "Softmax":
                return (
                    given | {first: filled(x, mask, -math.inf)} if is_along else given
                )
            elif kind == "Activation":
                is_along = is_last and "softmax" in layer.activation.__name__
                return (
                    given | {first: filled(x, mask, -math.inf)} if is_along else given
                )
            elif kind in ("LayerNormalization", "RMSNormalization") and is_along:
                refuse_padding(layer, "normalize along the features alone")
            elif (
                WINDOWED.fullmatch(kind)
                or isinstance(layer, RESHAPING_LAYERS)
                or (is_last and isinstance(layer, (layers.RNN, *SUMMING_LAYERS)))
            ):
                return given | {first: filled(x, mask)}
        if kind in ("Dot", "EinsumDense"):
            zeroed = keras.tree.map_structure(self.zeroed, given[first])
            return given | {first: zeroed}
        masks = (self.mask_of(each) for each in keras.tree.flatten(given))
        if all(each is None or len(each.shape) == 2 for each in masks):
            if rank == 3 or kind != "BatchNormalization":
                return self.with_mask(layer, given, first)
        elif "Attention" in kind:
            refuse_padding(layer, "give it tensors that have the positions first")
        return given

    def zeroed(self, x: KerasTensor) -> KerasTensor:
        return filled(x, self.mask_of(x))

    def call_layer(
        self,
        layer: keras.Layer,
        given: dict[str, Tensor],
        first: str,
        has_own_mask: bool,
    ) -> Tensor:
        inputs = keras.tree.flatten(given[first])
        if isinstance(layer, keras.Model):  # one that takes ids finds the mask itself
            changed = dict(given)
        else:
            changed = dict(self.skipping(layer, given, first))
        is_told = any(changed[name] is not given.get(name) for name in changed)
        self.has_skipped |= is_told and not isinstance(layer, layers.TimeDistributed)
        if self.has_holes:  # which cuDNN does not take
            for recurrent in recurrent_layers(layer):
                recurrent.use_cudnn = False
        results = layer(changed.pop(first), **changed)
        shapes = [result.shape for result in keras.tree.flatten(results)]
        is_trusted = is_told or has_own_mask
        masks = [self.mask_after(layer, inputs, shape, is_trusted) for shape in shapes]
        self.remember(results, masks)
        return results

    def mask_after(
        self, layer: keras.Layer, inputs: list[Tensor], shape: Shape, is_trusted: bool
    ) -> Padding:
        """A layer is trusted to merge positions if it has the mask, or zeros."""
        kind, masks = keras_kind(layer), list(map(self.mask_of, inputs))
        x, rank = inputs[0], len(inputs[0].shape)
        mask = masks[0] if "Attention" in kind else combined(masks)
        if mask is None:
            return None
        if isinstance(layer, RESHAPING_LAYERS):
            return moved_by(layer, mask, x, shape)
        if kind == "Concatenate" and layer.axis % rank in text_axes(mask):
            self.has_holes = True
            return concatenated(inputs, masks, layer.axis % rank)
        if kind == "Dot":
            return self.after_dot(layer, inputs)
        if kind.startswith("Global"):
            return reduced(mask, rank, pooled_axes(layer, rank), layer.keepdims)
        if (
            WINDOWED.fullmatch(kind)
            and getattr(layer, "data_format", "") == "channels_first"
        ):
            refuse_padding(layer, "give it tensors that have the channels last")
        if hasattr(layer, "units") or hasattr(layer, "filters"):
            mask = reduced(mask, rank, [rank - 1], keepdims=True)  # features are new
        if mask is not None and WINDOWED.fullmatch(kind) and len(mask.shape) == 2:
            return narrowed(along_window(layer, mask, shape[1]))
        is_network = isinstance(layer, keras.Model)
        gives_positions = vars(layer).get(POSITIONS_GIVEN)
        if (
            is_network
            and "int" in x.dtype
            and (len(shape) < 3 or gives_positions is False)
        ):
            return None
        if mask is None or (fits(mask, shape) and len(shape) >= min(rank, 3)):
            return mask
        if gives_positions and len(shape) > 2:
            refuse_padding(layer, "pool inside it, or change the text's length outside")
        if is_network or "int" in x.dtype:
            return None
        if WINDOWED.fullmatch(kind):
            if not kind.endswith(f"{rank - 2}D") or not hasattr(layer, "strides"):
                refuse_padding(layer)
            return narrowed(along_strides(layer, mask, shape))
        is_own = not type(layer).__module__.startswith("keras")
        if not is_trusted:
            refuse_padding(layer, "give its `call` a `mask` argument" * is_own)
        return (
            stated_mask(layer, inputs, masks, shape) if is_own and shape[2:] else None
        )

    def after_dot(self, layer: keras.Layer, inputs: list[Tensor]) -> Padding:
        axes, terms = (keras.tree.flatten(layer.axes) * 2)[:2], []
        for letters, x, axis in zip(("bcdef", "bghij"), inputs, axes, strict=True):
            term = list(letters[: len(x.shape)])
            term[axis] = "s"
            terms.append("".join(term))
        wanted = (terms[0] + terms[1][1:]).replace("s", "")
        masks, ranks = list(map(self.mask_of, inputs)), list(map(len, terms))
        return after_einsum(f"{','.join(terms)}->{wanted}", masks, ranks)

    def with_mask_inputs(
        self, network: keras.Model, masks: list[Padding]
    ) -> MaskedNetwork | None:
        """The same layers, with masks as further inputs and outputs, if they need any."""
        inner, inputs = PaddingTracker([]), list(map(input_like, network.inputs))
        own = [
            None if mask is None else keras.Input(batch_shape=mask.shape, dtype="bool")
            for mask in masks
        ]
        inner.has_holes = self.has_holes
        inner.remember(inputs, own)
        results = run_graph(network, inputs, inner.call)
        if not inner.has_skipped:
            return None
        outputs = keras.tree.flatten(results)
        found = list(map(inner.mask_of, outputs))
        outputs += [ops.copy(mask) for mask in found if mask is not None]
        inputs += [mask for mask in own if mask is not None]
        model = keras.Model(inputs, outputs, name=network.name)
        return MaskedNetwork(model, own, results, found)

    def through_network(
        self, network: keras.Model, inputs: Tensor, training: bool | None = None
    ) -> Tensor | None:
        """For one that gets an embedded text, and so can't find the mask itself."""
        inputs = keras.tree.flatten(inputs)
        masks = [None if "int" in x.dtype else self.mask_of(x) for x in inputs]
        if not self.networks.get(id(network)) and any(map(text_axes, masks)):
            self.networks[id(network)] = self.with_mask_inputs(network, masks)
        if (masked := self.networks.get(id(network))) is None:
            return None
        for x, mask, taken in list(zip(inputs, masks, masked.taken, strict=True)):
            if text_axes(mask) not in (set(), text_axes(taken)):
                refuse_padding(network, "give it its texts in one order each time")
            if taken is not None:
                inputs.append(unpadded(x, taken) if mask is None else mask)
        self.has_skipped = True
        options = {} if training is None else {"training": training}
        outputs = keras.tree.flatten(masked.model(inputs, **options))
        results, found = outputs[: len(masked.masks)], iter(
            outputs[len(masked.masks) :]
        )
        self.remember(results, [x if x is None else next(found) for x in masked.masks])
        return keras.tree.pack_sequence_as(masked.results, results)


def skipping_padding(model: keras.Model, texts: Sequence[KerasTensor]) -> keras.Model:
    """The same layers. Keras hands a mask on only through some, and few pool with one."""
    tracker = (MaskTracker if recalled_now().has_first_rules else PaddingTracker)(texts)
    rebuild = functools.partial(
        keras.models.clone_model,
        model,
        input_tensors=model.input,
        clone_function=lambda layer: layer,
        call_function=tracker.call,
    )
    clone = rebuild()
    if any(getattr(tracker, "networks", {}).values()):
        clone = rebuild()  # as a network may have been applied before it took masks
    vars(clone)[POSITIONS_GIVEN] = tracker.mask_of(clone.outputs) is not None
    vars(clone)[TEXT_AXES] = [text_axes(tracker.mask_of(x)) for x in clone.outputs]
    return clone
