"""Shapes and types of `keras.ops`, by family. Unlike a layer's rule, these see the batch's axis."""

from collections.abc import Mapping
from typing import Any

from ..records import Tensor
from ..rules import parts
from . import elementwise, products, reducing, reshaping, signals
from .call import OP_RULES, OpCall, Result

FAMILIES = (elementwise, products, reducing, reshaping, signals)


_FLATTENING = ("ravel", "vdot", "outer", "nonzero", "histogram", "corrcoef", "vstack", "psnr")


def _require_own_examples(call: OpCall) -> None:
    """Of a function that has no rule, its axes still tell this much."""
    first = next(iter(call.arguments.values()), None)
    if not (isinstance(first, Tensor) and first.axes):
        return
    named = [name for name in ("axis", "axes", "axis1", "axis2") if name in call.arguments]
    for name in named if call.name not in ("cross", "tensordot") else ():
        call.require_own(first.axes, call.places(name, len(first.axes)))
    call.require_own(first.axes, range(len(first.axes) * (call.name in _FLATTENING)))


def apply_op(name: str, arguments: Mapping[str, Any]) -> Result | None:
    """Raises `Refused` where Keras would, or where examples would be mixed. None if it has no rule."""
    if name not in OP_RULES:
        _require_own_examples(OpCall(name, arguments))
        return None
    if any(isinstance(part, Tensor) and part.axes is None for part in parts(tuple(arguments.values()))):
        return Tensor(None, dtype=None)
    return OP_RULES[name](OpCall(name, arguments))
