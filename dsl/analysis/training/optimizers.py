"""A phase's optimizer, or that of one of its updates."""

from ...catalog import expects as kinds
from ...catalog.signatures import argument
from ...plan import expressions as e
from ..values import codes
from ..values.report import Report
from ..values.values import Val, blame, constant, require
from .scoring import class_named

_NEEDS = {"nesterov": "momentum", "ema_momentum": "use_ema", "ema_overwrite_frequency": "use_ema"}


def rate_of(optimizer: Val) -> Val:
    return optimizer.arguments.get("learning_rate") or constant(
        argument(optimizer.value, "learning_rate"), optimizer.span
    )


def read_optimizer(report: Report, val: Val) -> Val | None:
    if isinstance(val.value, str):
        return class_named(report, val, "optimizer", "optimizers")
    if isinstance(val.expr, e.UserCall):
        if "learning_rate" in val.arguments:
            return val if require(report, rate_of(val), kinds.NOT_NEGATIVE, "`learning_rate`") else None
        report.add(codes.PYTHON, "an optimizer of your own needs its rate stated", val.span, "add `learning_rate=`")
        return None
    clips = [each for each in ("clipnorm", "clipvalue", "global_clipnorm") if val.value.get(each) is not None]
    if len(clips) > 1:
        blame(report, codes.CONFLICT, f"`{clips[0]}` and `{clips[1]}` can't both be set", val.arguments[clips[1]])
    if val.value.path == "optimizers.AdamW" and argument(val.value, "weight_decay") is None:
        blame(report, codes.WRONG_VALUE, "`AdamW` needs a `weight_decay`", val.arguments["weight_decay"], "use `Adam`")
    for name, needed in _NEEDS.items():
        if val.value.get(name) and not argument(val.value, needed):
            blame(report, codes.NO_EFFECT, f"`{name}` has no effect without `{needed}`", val.arguments[name])
    if argument(val.value, "learning_rate") == 0:
        blame(report, codes.DOUBTFUL, "with a rate of 0 nothing is learned", val.arguments["learning_rate"])
    return val
