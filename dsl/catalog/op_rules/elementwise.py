"""Operations on each number by itself, with broadcasting, and those that make constants."""

import math
from typing import Any

from ..expects import is_number
from ..records import Refused, Tensor
from .call import OpCall, broadcast, kind_of, op_rule, promoted, tensor

ACTIVATIONS = (
    "sigmoid tanh relu relu6 leaky_relu elu selu celu gelu silu swish softplus softsign "
    "log_sigmoid hard_sigmoid hard_silu hard_swish hard_tanh"
)
# Nothing is learned through these.
FLAT = ("stop_gradient", "sign", "round", "floor", "ceil", "trunc", "zeros_like", "ones_like", "full_like")


@op_rule("abs absolute negative square sign round trunc stop_gradient copy nan_to_num")
def same_type(call: OpCall) -> Tensor:
    if call.x.dtype == "bool" and call.name not in ("stop_gradient", "copy"):
        raise Refused(f"`{call.name}` does not work on true and false alone", hint="use `ops.cast` first")
    return tensor(call.x.axes, call.x.dtype)


@op_rule(ACTIVATIONS + " erf erfinv rsqrt reciprocal floor ceil")
def of_fractions(call: OpCall) -> Tensor:
    """What these give for whole numbers differs between the backends."""
    if call.x.dtype in ("int", "bool"):
        raise Refused(f"`{call.name}` takes fractions", hint='write `ops.cast(..., "float32")` first')
    return tensor(call.x.axes, "float")


@op_rule("exp exp2 expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh arcsin arccos arctan arcsinh arccosh arctanh")
def to_fractions(call: OpCall) -> Tensor:
    return tensor(call.x.axes, "float")


@op_rule("isnan isinf isfinite logical_not")
def test(call: OpCall) -> Tensor:
    return tensor(call.x.axes, "bool")


@op_rule("add subtract multiply power maximum minimum mod floor_divide")
def arithmetic(call: OpCall) -> Tensor:
    a, b = call.operands(2)
    if a.dtype == b.dtype == "bool":
        raise Refused(f"`{call.name}` does not work on true and false alone", hint="use `ops.logical_and` and its kin")
    return tensor(broadcast(a.axes, b.axes), promoted(a.dtype, b.dtype))


@op_rule("divide true_divide divide_no_nan arctan2 logaddexp hypot")
def quotient(call: OpCall) -> Tensor:
    return tensor(broadcast(*(each.axes for each in call.operands(2))), "float")


@op_rule("equal not_equal greater greater_equal less less_equal logical_and logical_or logical_xor")
def comparison(call: OpCall) -> Tensor:
    return tensor(broadcast(*(each.axes for each in call.operands(2))), "bool")


@op_rule("where")
def where(call: OpCall) -> Tensor:
    condition, a, b = call.operands(3)
    return tensor(broadcast(condition.axes, a.axes, b.axes), promoted(a.dtype, b.dtype))


@op_rule("clip")
def clip(call: OpCall) -> Tensor:
    if not (is_number(call["x_min"]) and is_number(call["x_max"])):
        raise Refused("the bounds of `clip` are numbers", hint="use `ops.maximum` and `ops.minimum`")
    return tensor(call.x.axes, None if call.x.dtype == "bool" else call.x.dtype)


@op_rule("cast")
def cast(call: OpCall) -> Tensor:
    return tensor(call.x.axes, kind_of(call["dtype"]))


@op_rule("zeros_like ones_like full_like")
def filled_like(call: OpCall) -> Tensor:
    return tensor(call.x.axes, kind_of(call["dtype"]) if call["dtype"] else call.x.dtype)


@op_rule("one_hot")
def one_hot(call: OpCall) -> Tensor:
    if call.x.dtype == "float":
        raise Refused("`one_hot` takes whole numbers", "x", 'write `ops.cast(..., "int32")` first')
    axes, at = call.x.axes, call.place("axis", len(call.x.axes) + 1)
    return tensor((*axes[:at], call.wholes("num_classes", 1)[0], *axes[at:]), kind_of(call["dtype"] or "float32"))


@op_rule("zeros ones full")
def filled(call: OpCall) -> Tensor:
    usual = "float32" if call.name != "full" or isinstance(call["fill_value"], float) else None
    return tensor(call.wholes("shape", 1), kind_of(call["dtype"] or usual) if call["dtype"] or usual else None)


@op_rule("eye")
def eye(call: OpCall) -> Tensor:
    sides = call.wholes("N", 1) + call.wholes("N" if call["M"] is None else "M", 1)
    return tensor(sides, kind_of(call["dtype"] or "float32"))


@op_rule("arange")
def arange(call: OpCall) -> Tensor:
    start, stop = (0, call["start"]) if call["stop"] is None else (call["start"], call["stop"])
    step = 1 if call["step"] is None else call["step"]
    if not (all(map(is_number, (start, stop, step))) and step and math.isfinite((stop - start) / step)):
        raise Refused("`arange` takes numbers, with a step that is not 0")
    kind = kind_of(call["dtype"]) if call["dtype"] else promoted(*(type(each).__name__ for each in (start, stop, step)))
    return tensor((max(math.ceil((stop - start) / step), 0),), kind)


def _shape_and_kind(value: Any) -> tuple[tuple[int, ...], str | None]:
    if isinstance(value, int | float):
        return (), type(value).__name__
    inner = list(map(_shape_and_kind, value)) if isinstance(value, tuple) else []
    if len({shape for shape, _ in inner}) != 1:
        raise Refused("`array` takes numbers, in lists of equal lengths", "x")
    return (len(value), *inner[0][0]), promoted(*(kind for _, kind in inner))


@op_rule("array")
def array(call: OpCall) -> Tensor:
    shape, kind = _shape_and_kind(call["x"])
    return tensor(shape, kind_of(call["dtype"]) if call["dtype"] else kind)
