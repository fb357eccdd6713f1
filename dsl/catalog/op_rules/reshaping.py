"""Operations that rearrange, cut and join tensors."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ..expects import is_whole
from ..records import BATCH, SOME, Axes, Refused, Tensor, spelled
from .call import MixesExamples, OpCall, op_rule, promoted, tensor

INDEXING = "index"  # `x[...]`, whose key holds whole numbers, none, "..." and (start, stop, step)
REARRANGING = (INDEXING, "reshape", "transpose", "swapaxes", "moveaxis", "expand_dims", "squeeze", "stop_gradient")


def _count(sizes: Sequence[int | str]) -> int:
    return math.prod(size for size in sizes if isinstance(size, int))


def _longer(size: int | str, times: int = 1, more: int = 0) -> int | str:
    if isinstance(size, int):
        return size * times + more
    if (times, more) != (1, 0) and size == BATCH:
        raise MixesExamples("this changes the number of examples")
    return size if (times, more) == (1, 0) else SOME


@op_rule("reshape")
def reshape(call: OpCall) -> Tensor:
    axes, hint = call.x.axes, "write -1 for the batch, as in `(-1, 7, 7, 8)`"
    if not isinstance(call["newshape"], tuple) or None in call["newshape"]:
        raise Refused("`newshape` is a list of whole numbers", "newshape", hint)
    new = call.wholes("newshape", -1)
    stated, open_sizes = _count([size for size in new if size != -1]), [size for size in axes if isinstance(size, str)]
    if BATCH in axes and (axes[0] != BATCH or new[:1] != [-1]):
        raise Refused("the batch must stay the first axis", "newshape", hint)
    fits = stated == _count(axes) or (
        -1 in new and BATCH not in axes and (open_sizes or not _count(axes) % (stated or 1))
    )
    if not (fits and stated) or new.count(-1) > 1 or (open_sizes and -1 not in new):
        raise Refused(f"a tensor of {spelled(axes)} can't be reshaped to {spelled(new)}", "newshape")
    rest: int | str = _count(axes) // stated
    if open_sizes:
        rest = open_sizes[0] if len(open_sizes) == 1 and stated == _count(axes) else SOME
    return tensor([rest if size == -1 else size for size in new], call.x.dtype)


@op_rule("transpose")
def transpose(call: OpCall) -> Tensor:
    axes = call.x.axes
    order = call.places("axes", len(axes))[:: -1 if call["axes"] is None else 1]
    if len(order) != len(axes):
        raise Refused(f"`axes` must list all of {spelled(axes)}", "axes", "axis 0 is the batch")
    return tensor([axes[at] for at in order], call.x.dtype)


@op_rule("swapaxes")
def swapaxes(call: OpCall) -> Tensor:
    axes = list(call.x.axes)
    a, b = (call.place(name, len(axes)) for name in ("axis1", "axis2"))
    axes[a], axes[b] = axes[b], axes[a]
    return tensor(axes, call.x.dtype)


@op_rule("moveaxis")
def moveaxis(call: OpCall) -> Tensor:
    axes = list(call.x.axes)
    source, destination = (call.place(name, len(axes)) for name in ("source", "destination"))
    axes.insert(destination, axes.pop(source))
    return tensor(axes, call.x.dtype)


@op_rule("expand_dims")
def expand_dims(call: OpCall) -> Tensor:
    axes = list(call.x.axes)
    for at in sorted(call.places("axis", len(axes) + len(call.wholes("axis")))):
        axes.insert(at, 1)
    return tensor(axes, call.x.dtype)


@op_rule("squeeze")
def squeeze(call: OpCall) -> Tensor:
    axes = call.x.axes
    if call["axis"] is None:
        raise Refused("`squeeze` needs an `axis`, or it would also remove a batch of one")
    places = call.places("axis", len(axes))
    if any(axes[at] != 1 for at in places):
        raise Refused(f"only an axis of size 1 can be removed from {spelled(axes)}", "axis")
    return tensor([size for at, size in enumerate(axes) if at not in places], call.x.dtype)


@op_rule("tile")
def tile(call: OpCall) -> Tensor:
    axes, times = call.x.axes, call.wholes("repeats", 1)
    axes, times = (1,) * (len(times) - len(axes)) + axes, [1] * (len(axes) - len(times)) + times
    return tensor([_longer(size, count) for size, count in zip(axes, times, strict=True)], call.x.dtype)


@op_rule("repeat")
def repeat(call: OpCall) -> Tensor:
    axes = list(call.x.axes)
    at, times = call.place("axis", len(axes)), call.wholes("repeats", 0)
    if len(times) not in (1, axes[at]):
        raise Refused(f"`repeats` is one number, or one for each of {axes[at]}", "repeats")
    axes[at] = _longer(axes[at], times[0]) if len(times) == 1 else sum(times)
    return tensor(axes, call.x.dtype)


@op_rule("pad")
def pad(call: OpCall) -> Tensor:
    axes, widths = call.x.axes, call["pad_width"]

    def is_pair(pair: Any) -> bool:
        return isinstance(pair, tuple) and len(pair) == 2 and all(is_whole(side) and side >= 0 for side in pair)

    if not (isinstance(widths, tuple) and len(widths) == len(axes) and all(map(is_pair, widths))):
        raise Refused(f"`pad_width` needs a pair for each of {spelled(axes)}", "pad_width", "the batch's is (0, 0)")
    return tensor([_longer(size, more=sum(pair)) for size, pair in zip(axes, widths, strict=True)], call.x.dtype)


def _cut_at(call: OpCall) -> tuple[Axes, int, int]:
    axes = call.x.axes
    call.require_own(axes, [at := call.place("axis", len(axes))])
    if not isinstance(size := axes[at], int) or (size > 1_000 and call.name == "unstack"):
        raise Refused(f"`{call.name}` can't cut an axis of {size}", "axis")
    return axes, at, size


@op_rule("split")
def split(call: OpCall) -> list[Tensor]:
    (axes, at, size), cuts = _cut_at(call), call.wholes("indices_or_sections", 1)
    if not isinstance(call["indices_or_sections"], tuple):
        if size % cuts[0] or cuts[0] > 1_000:
            raise Refused(f"an axis of {size} can't be cut into {cuts[0]} equal parts", "indices_or_sections")
        cuts = list(range(0, size, size // cuts[0]))[1:]
    sizes = [max(end - start, 0) for start, end in pairwise([0, *cuts, size])]
    return [tensor((*axes[:at], part, *axes[at + 1 :]), call.x.dtype) for part in sizes]


@op_rule("unstack")
def unstack(call: OpCall) -> list[Tensor]:
    axes, at, size = _cut_at(call)
    return [tensor((*axes[:at], *axes[at + 1 :]), call.x.dtype)] * size


@op_rule("concatenate stack")
def join(call: OpCall) -> Tensor:
    operands, adds_axis = call.listed(), call.name == "stack"
    at = call.place("axis", len(operands[0].axes) + adds_axis)
    shapes = [(*each.axes[:at], *[1] * adds_axis, *each.axes[at:]) for each in operands]
    if len({(len(shape), shape[:at], shape[at + 1 :]) for shape in shapes}) > 1:
        listed = " and ".join(spelled(each.axes) for each in operands)
        raise Refused(f"{listed} can't be joined along axis {call['axis']}")
    sizes = [shape[at] for shape in shapes]
    if BATCH in sizes:
        raise MixesExamples(f"`{call.name}` works along the batch here, and so mixes the examples")
    total = SOME if any(isinstance(size, str) for size in sizes) else sum(map(int, sizes))
    return tensor((*shapes[0][:at], total, *shapes[0][at + 1 :]), promoted(*(each.dtype for each in operands)))


def _sliced(size: int | str, bounds: tuple[int | None, ...]) -> int | str:
    if bounds[:2] == (None, None) and bounds[2] in (None, 1):
        return size
    if size == BATCH:
        raise MixesExamples("this picks among the examples")
    if isinstance(size, str):
        return SOME
    if not all(bound is None or -size <= bound <= size for bound in bounds[:2]) or not range(size)[slice(*bounds)]:
        written = ":".join("" if bound is None else str(bound) for bound in bounds).removesuffix(":")
        raise Refused(f"the slice {written} is out of range for an axis of {size}")
    return len(range(size)[slice(*bounds)])


@op_rule(INDEXING)
def index(call: OpCall) -> Tensor:
    axes, key = list(call.x.axes), list(call["key"])
    unnamed = len(axes) - sum(part not in (None, "...") for part in key)
    if unnamed < 0 or key.count("...") > 1:
        raise Refused(f"this index does not fit a tensor of {spelled(axes)}", hint="its first part is the batch's")
    at = key.index("...") if "..." in key else len(key)
    key[at : at + 1] = [(None, None, None)] * unnamed
    found: list[int | str] = []
    for part in key:
        size = 1 if part is None else axes.pop(0)
        if not isinstance(part, int):
            found.append(1 if part is None else _sliced(size, part))
        elif size == BATCH:
            raise MixesExamples("this picks among the examples")
        elif isinstance(size, int) and not -size <= part < size:
            raise Refused(f"the index {part} is out of range for an axis of {size}", hint="items count from 0")
    return tensor(found, call.x.dtype)
