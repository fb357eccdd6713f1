"""Fourier transforms along the last axis, and the CTC loss."""

from ..records import Refused, Tensor
from .call import OpCall, op_rule, tensor


@op_rule("rfft stft")
def fourier_transform(call: OpCall) -> list[Tensor]:
    """Its real and imaginary parts."""
    axes = call.x.axes
    if call.x.dtype not in ("float", None) or not axes:
        raise Refused(f"`{call.name}` takes fractions, along an axis", "x")
    call.require_own(axes, [len(axes) - 1])
    if not isinstance(samples := axes[-1], int):
        return [Tensor(None, dtype="float")] * 2
    length, frames = samples if call["fft_length"] is None else call.wholes("fft_length", 1)[0], []
    if call.name == "stft":
        if call.wholes("sequence_length", 1)[0] > length:
            raise Refused("`fft_length` must be at least `sequence_length`", "fft_length")
        padded = samples + (length // 2 * 2 if call["center"] else 0)
        frames = [max(1 + (padded - length) // call.wholes("sequence_stride", 1)[0], 0)]
    return [tensor((*axes[:-1], *frames, length // 2 + 1), "float")] * 2


@op_rule("ctc_loss")
def ctc_loss(call: OpCall) -> Tensor:
    operands = call.operands(4)
    if [len(each.axes) for each in operands] != [2, 3, 1, 1]:
        raise Refused("`ctc_loss` takes ids (batch, letters), logits (batch, frames, classes) and two lengths (batch,)")
    return tensor(operands[1].axes[:1], "float")
