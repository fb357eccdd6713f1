"""Shapes, parameter counts and work of Keras's layers, by family."""

import re
from collections.abc import Iterator, Mapping

from ...plan.expressions import Made
from ...plan.model import DECODERS
from ..applications import application_traits, apply_application
from ..hub import PRETRAINED, apply_pretrained, hub_traits, unknown_outputs
from ..records import UNKNOWN, Applied, Refused, Tensor
from ..signatures import argument
from . import attention, convolution, dense, merging, normalization, preprocessing, recurrent, reshaping
from .call import Call, apply_known

FAMILIES = (attention, convolution, dense, merging, normalization, preprocessing, recurrent, reshaping)

# TensorFlow has neither an XLA nor a TPU kernel for these.
_NOT_COMPILED = re.compile(
    r"Random(Rotation|Zoom|Translation|Shear|Perspective|ElasticTransform|Crop)|RandAugment|AugMix"
    r"|Hashing|HashedCrossing|IntegerLookup"
)


def parts(value: object) -> Iterator[object]:
    """A value and all that is nested in it."""
    yield value
    if isinstance(value, Made):
        value = tuple(each for _, each in value.arguments)
    if isinstance(value, tuple):
        for each in value:
            yield from parts(each)


def _without_shape(layer: Made) -> Applied:
    """A `Reshape` that states every size makes a shape known again."""
    sizes = layer.get("target_shape") if layer.path == "layers.Reshape" else None
    if isinstance(sizes, tuple) and all(isinstance(size, int) and size > 0 for size in sizes):
        return Applied((sizes,), 0, 0, 0)
    return unknown_outputs(layer) if layer.path == PRETRAINED or layer.get("taps") else Applied()


def apply(layer: Made, inputs: object, options: Mapping[str, object]) -> Applied:
    """Raises `Refused` where Keras would. Whatever is unknown makes the result unknown."""
    for part in parts((layer, inputs, *options.values())):
        if part is UNKNOWN or (isinstance(part, Tensor) and part.shape is None):
            return _without_shape(layer)
    call = Call(layer, inputs, options)
    if layer.path == PRETRAINED:
        return apply_pretrained(layer, call.shape)
    if layer.path in DECODERS:  # which analysis looks at as a whole
        return Applied()
    if layer.path == "TextMask":
        return Applied((call.shape,), 0, 0, 0)
    if layer.path.startswith("applications."):
        whole = apply_application(layer, call.shape)
        return unknown_outputs(layer) if layer.get("taps") else whole
    if call.name.endswith("Cell") or call.name == "StackedRNNCells":
        raise Refused(f"`{call.name}` is one step of a sequence", hint=f"write `RNN({call.name}(...))`")
    return apply_known(call)


def traits(layer: Made) -> frozenset[str]:
    """See `Node.traits`. A wrapper has those of what it wraps."""
    if layer.path.startswith("applications."):
        return application_traits(layer)
    if layer.path == PRETRAINED:
        return hub_traits(layer)
    found = {"convolution"} if layer.path == "detector" else set()
    for part in parts(layer):
        if not isinstance(part, Made) or not (part.path.startswith("layers.") or ":" in part.path):
            continue
        name = part.path.rpartition(".")[2]
        drops = any(argument(part, each) for each in ("dropout", "recurrent_dropout"))
        resamples = argument(part, "interpolation") not in (None, "nearest", "bilinear")
        facts = {
            "random": drops
            or re.search(r"Dropout|Noise|^Rand|AugMix|Solarization|:", part.path.removeprefix("layers.")),
            "batch_norm": name == "BatchNormalization",
            "convolution": "Conv" in name,
            "recurrent": re.search(r"LSTM|GRU|RNN", name),
            "no_xla": ":" in part.path or resamples or _NOT_COMPILED.fullmatch(name),
            "no_tpu": resamples or _NOT_COMPILED.fullmatch(name),
        }
        found |= {trait for trait, holds in facts.items() if holds}
    return frozenset(found)
