"""Layers that join tensors."""

from math import prod

from ...plan.model import Shape
from ..records import Applied, Refused
from .call import Call, gives, rule


def _listed(shapes: list[Shape]) -> str:
    return " and ".join(map(str, shapes))


@rule("Add Average Maximum Minimum Multiply Subtract")
def elementwise_merge(call: Call) -> Applied:
    shapes = call.shapes(2, 2) if call.name == "Subtract" else call.shapes(1)
    rank = max(map(len, shapes))
    columns = list(zip(*((1,) * (rank - len(each)) + each for each in shapes), strict=True))
    if any(len(set(sizes) - {1}) > 1 for sizes in columns):
        hint = "give the branches the same shape, with a 1 x 1 convolution or a `Dense` on the shortcut"
        raise Refused(f"`{call.name}` can't join {_listed(shapes)}", hint=hint)
    return gives(tuple(map(max, columns)))


@rule("Concatenate")
def concatenate(call: Call) -> Applied:
    shapes = call.shapes(1)
    [axis] = call.axes(shape=shapes[0])
    if len({(len(each), each[:axis], each[axis + 1 :]) for each in shapes}) > 1:
        hint = "every axis but the joined one must have the same size"
        raise Refused(f"`Concatenate` can't join {_listed(shapes)}", hint=hint)
    return gives((*shapes[0][:axis], sum(each[axis] for each in shapes), *shapes[0][axis + 1 :]))


@rule("Dot")
def dot(call: Call) -> Applied:
    shapes = call.shapes(2, 2)
    axes = call["axes"] if isinstance(call["axes"], tuple) else (call["axes"],) * 2
    kept: list[int] = []
    summed = set()
    for shape, given in zip(shapes, axes, strict=True):
        axis = given - 1 if given >= 0 else len(shape) + given
        if not 0 <= axis < len(shape):
            raise Refused(f"axis {given} does not fit an input of {shape}", "axes")
        summed.add(shape[axis])
        kept += shape[:axis] + shape[axis + 1 :]
    if len(summed) > 1:
        raise Refused(f"`Dot` needs these axes of {_listed(shapes)} to have one size", "axes")
    return gives(tuple(kept) or (1,), products=prod(kept) * summed.pop())
