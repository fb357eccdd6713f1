"""The `sweep` section."""

import json
from typing import Any

from ...catalog.expects import is_whole
from ...catalog.records import Map, Quantity
from ...catalog.rules import parts
from ...plan.expressions import Made
from ...plan.settings import Monitor, Range, Sweep
from ...syntax import tree
from ..values import codes
from ..values.expressions import items_of
from ..values.report import suggest
from ..values.settings import Settings
from ..values.values import ListValue, Val, blame, show
from .phases import Logged, read_monitor


def as_written(value: Any) -> str:
    """Plain data or a quantity, as a spec has it."""
    if isinstance(value, Quantity):
        return f"{as_written(value.amount)} {value.unit}"
    if isinstance(value, Map):
        return "{" + ", ".join(f"{as_written(key)}: {as_written(each)}" for key, each in value) + "}"
    if isinstance(value, tuple):
        inside = ", ".join(map(as_written, value))
        return f"[{inside}]" if isinstance(value, ListValue) else f"({inside}{',' * (len(value) == 1)})"
    return "none" if value is None else json.dumps(value, ensure_ascii=False)


def _values(settings: Settings, name: str, val: Val) -> Range | tuple[str, ...]:
    report, now = settings.report, settings.top.constant(name).value
    if isinstance(val.value, Made):
        low, high = val.value.get("low"), val.value.get("high")
        if not isinstance(now, int | float) or isinstance(now, bool):
            blame(report, codes.WRONG_VALUE, f"`{name}` is {show(now)}, so it needs a list", val)
        elif not (isinstance(low, int | float) and isinstance(high, int | float) and low < high):
            blame(report, codes.WRONG_VALUE, "a range's `low` must be below its `high`", val)
        else:
            return Range(low, high, val.value.path == "log_range", all(map(is_whole, (low, high, now))))
    elif any(isinstance(part, Made) for part in parts(val.value)):
        hint = 'list words, and choose by them: `Adam() if kind == "adam" else SGD()`'
        blame(report, codes.WRONG_VALUE, "a sweep chooses among plain values", val, hint)
    elif len(choices := tuple(dict.fromkeys(map(as_written, val.value)))) < max(len(val.value), 1):
        blame(report, codes.WRONG_VALUE, f"`{name}` needs one or more values, each once", val)
    else:
        return choices
    return ()


def read_sweep(settings: Settings, logged: Logged, best: Monitor | None) -> Sweep | None:
    """`logged` is of the last phase."""
    if not settings.value("over"):
        if settings.section.settings and "over" not in settings.section.settings:
            settings.missing("over", 'name what varies, as in `over = {"width": [32, 64]}`')
        return None
    constants = [name for name, each in settings.top.spec.definitions.items() if isinstance(each, tree.Let)]
    over = []
    for (name, _), val in zip(settings.value("over"), items_of(settings["over"]), strict=True):
        if name in constants:
            over.append((name, _values(settings, name, val)))
        else:
            hint = suggest(name, constants, val.span, '"')[0] or f"write `let {name} = ...`, and use it"
            settings.report.add(codes.UNKNOWN_NAME, f"there is no constant or param {show(name)}", val.span, hint)
    goal = best or Monitor("val_loss", "lowest")
    if settings.value("goal"):
        goal = read_monitor(settings.report, settings["goal"], logged)
    elif goal.name not in logged:
        settings.missing("goal", "there is no validation data; add some, or state what to compare trials by")
    return Sweep(tuple(over), goal, settings.value("trials"))
