"""Making a model compute one thing, on every device and every supported Keras."""

import contextlib
import functools
import warnings
from collections.abc import Iterator

import keras
from keras import layers

from .operations import Tensor
from .private import (
    all_layers,
    confine_training_flags,
    scale_each_clip_alone,
    turn_off_flash_attention,
    widen_float16_attention,
)
from .tensors import IS_JAX

# Keras 3.16 says so while the model is built, before `fix_layers` has put it right.
warnings.filterwarnings(
    "ignore",
    r"Layer .* type (LSTM|GRU|\w*RNN|Bidirectional|TimeDistributed)\) was passed .* mask",
)
# These hand their input's values on as they are.
REARRANGING_LAYERS = (
    keras.Model,
    layers.Cropping1D,
    layers.Cropping2D,
    layers.Flatten,
    layers.Identity,
    layers.Masking,
    layers.Permute,
    layers.Reshape,
    layers.TimeDistributed,
    layers.ZeroPadding1D,
)
ROW_REGULARIZERS = keras.regularizers.L1, keras.regularizers.L2, keras.regularizers.L1L2


@functools.cache
def sums_activity_over_the_batch() -> bool:
    """Keras 3.13 does, where later ones take the mean."""
    probe = layers.ActivityRegularization(l1=1.0, name="probe", dtype="float32")
    probe(keras.ops.ones((2, 1)))
    return float(probe.losses[0]) > 1.5


def make_per_example(regularizer: keras.Regularizer) -> None:
    """Its class keeps its name, so that a saved model is as it would have been.

    Keras's L1 and L2 give each row's part, so that padding can be left out of the sum.
    """
    kind, sums = type(regularizer), sums_activity_over_the_batch()
    by_rows = kind in ROW_REGULARIZERS

    def mean_penalty(self: keras.Regularizer, outputs: Tensor) -> Tensor:
        count = keras.ops.shape(outputs)[0]
        if by_rows:
            rows = keras.ops.reshape(outputs, (count, -1))
            l1, l2 = (float(getattr(self, name, 0)) for name in ("l1", "l2"))
            penalty = keras.ops.sum(l1 * keras.ops.abs(rows) + l2 * rows * rows, 1)
        else:
            penalty = kind.__call__(self, outputs)
        return penalty / keras.ops.cast(count, penalty.dtype) if sums else penalty

    if (by_rows or sums) and not hasattr(kind, "is_per_example"):
        members = {
            "__call__": mean_penalty,
            # Keras loads its own classes only from their public module.
            "__module__": kind.__module__.replace(".src.regularizers", ""),
            "is_per_example": True,
        }
        regularizer.__class__ = type(kind.__name__, (kind,), members)


def keep_ids_exact(model: keras.Model, blank_inputs: object) -> None:
    """Mixed precision rounds a layer's input, which turns the id 2909 into 2912."""
    mixed = [layer for layer in all_layers(model) if layer.compute_dtype != "float32"]
    own = [
        layer
        for layer in mixed
        if layer.autocast and not type(layer).__module__.startswith("keras")
    ]
    own = [layer for layer in own if not isinstance(layer, keras.Model)]
    for layer in mixed:
        if isinstance(layer, REARRANGING_LAYERS) or layer in own:
            layer.autocast = False
    if own:
        try:
            with keras.StatelessScope():
                model(blank_inputs)
        except Exception:  # one of them needs 16-bit input, so it takes no ids
            for layer in own:
                layer.autocast = True


def recurrent_layers(model: keras.Model) -> list[keras.Layer]:
    return [
        layer
        for layer in all_layers(model)
        if isinstance(layer, layers.LSTM | layers.GRU)
    ]


@contextlib.contextmanager
def without_cudnn(model: keras.Model) -> Iterator[None]:
    """A graph that is traced inside it also runs where there is no GPU."""
    before = [(layer, layer.use_cudnn) for layer in recurrent_layers(model)]
    for layer, _ in before:
        layer.use_cudnn = False
    try:
        yield
    finally:
        for layer, use_cudnn in before:
            layer.use_cudnn = use_cudnn


def fails_in_cudnn_of_jax(layer: keras.Layer) -> bool:
    """It takes only float32, and Keras gives its backward steps in the wrong order."""
    is_turned = layer.go_backwards and layer.return_sequences
    return bool(IS_JAX and (layer.compute_dtype != "float32" or is_turned))


def fix_layers(
    model: keras.Model,
    blank_inputs: object,
    device: str,
    jit: bool,
    as_stored: bool = False,
) -> None:
    """`as_stored` is for a run of the first rules, which must predict as it did."""
    has_masks = False
    for layer in all_layers(model):
        has_masks |= isinstance(layer, layers.Masking) or getattr(
            layer, "mask_zero", False
        )
        if isinstance(layer, layers.RNN | layers.Bidirectional):
            layer.supports_masking = True  # Keras 3.16's do not hand a mask on
        if isinstance(layer, layers.TimeDistributed) and not as_stored:
            layer.supports_masking = True  # nor does this
        if isinstance(layer.activity_regularizer, keras.Regularizer):
            make_per_example(layer.activity_regularizer)
        scale_each_clip_alone(layer)
        confine_training_flags(layer)
        if (device, keras.backend.backend()) != ("gpu", "jax"):
            turn_off_flash_attention(layer)
        if IS_JAX and device == "cpu":
            widen_float16_attention(layer)
    # cuDNN can't be compiled by XLA, and stops at a mask that has holes.
    for layer in recurrent_layers(model):
        if device != "gpu" or jit or has_masks or fails_in_cudnn_of_jax(layer):
            layer.use_cudnn = False
    keep_ids_exact(model, blank_inputs)
