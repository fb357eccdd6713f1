"""Operations along axes: those that remove them, and those that keep the shape."""

from ..records import Refused, Tensor
from .call import OpCall, op_rule, promoted, tensor

REDUCING = "sum prod max min amax amin mean std var median logsumexp norm any all argmax argmin count_nonzero"
ALONG = "softmax log_softmax normalize cumsum cumprod sort flip roll"
_OF_FRACTIONS = ("logsumexp", "norm", "softmax", "log_softmax", "normalize")
_ONE_AXIS = ("argmax", "argmin", "cumsum", "cumprod", "sort")
_GIVES = {
    **dict.fromkeys(["mean", "std", "var", "median", *_OF_FRACTIONS], "float"),
    **dict.fromkeys(["any", "all"], "bool"),
    **dict.fromkeys(["argmax", "argmin", "count_nonzero"], "int"),
}


def _places(call: OpCall) -> list[int]:
    axes = call.x.axes
    places = call.places("axis", len(axes))
    call.require_own(axes, places)
    if call.name in _OF_FRACTIONS and call.x.dtype in ("int", "bool"):
        raise Refused(f"`{call.name}` takes fractions", hint='write `ops.cast(..., "float32")` first')
    if call.name == "norm" and len(places) > 2:
        raise Refused("`norm` works along one axis or two", "axis")
    is_over_all = call["axis"] is None and call.name.startswith("arg")
    return [call.place("axis", len(axes))] if call.name in _ONE_AXIS and not is_over_all else places


def _dtype(call: OpCall) -> str | None:
    counts = call.name.endswith(("sum", "prod"))
    return _GIVES.get(call.name) or (promoted(call.x.dtype, "int") if counts else call.x.dtype)


@op_rule(REDUCING)
def reduced(call: OpCall) -> Tensor:
    places = _places(call)
    kept = [1 if at in places else size for at, size in enumerate(call.x.axes) if call["keepdims"] or at not in places]
    return tensor(kept, _dtype(call))


@op_rule(ALONG)
def along(call: OpCall) -> Tensor:
    _places(call)
    return tensor(call.x.axes, None if call["dtype"] else _dtype(call))
