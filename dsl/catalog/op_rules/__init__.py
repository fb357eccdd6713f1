"""Shapes and types of `keras.ops`, by family. Unlike a layer's rule, these see the batch's axis."""

from collections.abc import Mapping
from typing import Any

from ..records import Tensor
from ..rules import parts
from . import elementwise, products, reducing, reshaping
from .call import OP_RULES, OpCall, Result

FAMILIES = (elementwise, products, reducing, reshaping)


def apply_op(name: str, arguments: Mapping[str, Any]) -> Result | None:
    """Raises `Refused` where Keras would, or where examples would be mixed. None if it has no rule."""
    if name not in OP_RULES:
        return None
    if any(isinstance(part, Tensor) and part.axes is None for part in parts(tuple(arguments.values()))):
        return Tensor(None, dtype=None)
    return OP_RULES[name](OpCall(name, arguments))
