"""Products that sum over axes."""

import re
from string import ascii_uppercase

from ..records import BATCH, SOME, Axes, Refused, Tensor, spelled
from .call import MixesExamples, OpCall, broadcast, op_rule, promoted, tensor

PRODUCTS = ("matmul", "dot", "einsum")


def _require_summable(call: OpCall, a: int | str, b: int | str) -> None:
    if a != b and SOME not in (a, b):
        shapes = " and ".join(spelled(each.axes) for each in call.operands(2))
        raise Refused(f"{shapes} can't be multiplied: {a} is not {b}")
    if BATCH in (a, b):
        raise MixesExamples(f"`{call.name}` sums over the batch here, and so mixes the examples")


@op_rule("matmul dot")
def matrix_product(call: OpCall) -> Tensor:
    a, b = call.operands(2)
    if not (a.axes and b.axes):
        raise Refused(f"`{call.name}` takes tensors that have axes", hint="use `*` for a number")
    _require_summable(call, a.axes[-1], b.axes[-2 if b.axes[1:] else -1])
    outer: Axes = (*a.axes[:-1], *b.axes[:-2])
    if call.name == "matmul":
        outer = (*broadcast(a.axes[:-2], b.axes[:-2]), *a.axes[-2:-1])
    return tensor((*outer, *b.axes[1:][-1:]), promoted(a.dtype, b.dtype))


@op_rule("einsum")
def einsum(call: OpCall) -> Tensor:
    operands, equation = [call.operand(each, "operands") for each in call["operands"]], call["subscripts"]
    term = r"[a-z]*(\.\.\.)?[a-z]*"
    if not (
        isinstance(equation, str) and re.fullmatch(f"{term}(,{term})*->{term}", equation := equation.replace(" ", ""))
    ):
        raise Refused('an equation looks like "bi,bj->bij", in small letters', "subscripts")
    *terms, wanted = re.split(",|->", equation)
    if len(terms) != len(operands):
        raise Refused(f"the equation is for {len(terms)} tensors, not {len(operands)}", "subscripts")
    sizes: dict[str, int | str] = {}
    for letters, operand in zip(terms, operands, strict=True):
        hidden = max(len(operand.axes) - len(letters) + 3, 0)
        if len(letters := letters.replace("...", ascii_uppercase[:hidden][::-1])) != len(operand.axes):
            raise Refused(f"the equation does not fit a tensor of {spelled(operand.axes)}", "subscripts")
        for letter, size in zip(letters, operand.axes, strict=True):
            if sizes.setdefault(letter, size) != size and SOME not in (size, sizes[letter]):
                raise Refused(f"an axis of the equation is both {sizes[letter]} and {size}", "subscripts")
    wanted = wanted.replace("...", "".join(sorted(filter(str.isupper, sizes), reverse=True)))
    if len(set(wanted) & sizes.keys()) < len(wanted):
        raise Refused("each letter after `->` must come before it, and only once", "subscripts")
    if any(size == BATCH and letter not in wanted for letter, size in sizes.items()):
        raise MixesExamples("`einsum` sums over the batch here, and so mixes the examples")
    return tensor([sizes[letter] for letter in wanted], promoted(*(each.dtype for each in operands)))
