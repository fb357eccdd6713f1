"""Layers that rearrange, pad, crop or repeat a tensor."""

from math import prod

from ..records import Applied, Refused
from .call import Call, gives, rule


@rule("Flatten")
def flatten(call: Call) -> Applied:
    return gives((prod(call.shape),))


@rule("Reshape")
def reshape(call: Call) -> Applied:
    target, size = call["target_shape"], prod(call.shape)
    if target.count(-1) > 1 or any(each < 1 and each != -1 for each in target):
        raise Refused("sizes must be above 0, and at most one may be -1", "target_shape")
    shape = tuple(size // -prod(target) if each == -1 else each for each in target)
    if prod(shape) != size:
        raise Refused(f"{call.shape} has {size:,} values, which do not make {target}", "target_shape")
    return gives(shape)


@rule("Permute")
def permute(call: Call) -> Applied:
    if sorted(call["dims"]) != list(range(1, len(call.shape) + 1)):
        raise Refused(f"for {call.shape}, `dims` must hold each of 1 to {len(call.shape)} once", "dims")
    return gives(tuple(call.shape[axis - 1] for axis in call["dims"]))


@rule("RepeatVector")
def repeat_vector(call: Call) -> Applied:
    return gives((call["n"], *call.with_axes(1, "(features,)")))


@rule("UpSampling{}D")
def upsample(call: Call) -> Applied:
    sides, channels = call.image()
    grown = (side * times for side, times in zip(sides, call.each_side("size"), strict=True))
    return gives(call.join(tuple(grown), channels))


@rule("ZeroPadding{}D Cropping{}D")
def pad_or_crop(call: Call) -> Applied:
    name, sign = ("padding", 1) if call.name.startswith("Zero") else ("cropping", -1)
    sides, channels = call.image()
    amounts = (call[name],) if call.rank == 1 else call.each_side(name)
    totals = [sum(each) if isinstance(each, tuple) else 2 * each for each in amounts]
    changed = tuple(side + sign * total for side, total in zip(sides, totals, strict=True))
    if min(changed) < 1:
        raise Refused(f"this crops away all of an input of {call.shape}", name)
    return gives(call.join(changed, channels))
