"""Python's operators on a spec's values, refusing whatever Python would or what is too large."""

import math
import operator
from collections.abc import Callable
from typing import Any

from ...catalog.expects import is_number, is_whole
from ...catalog.records import Map, Quantity, Tensor
from ...catalog.rules import parts
from ...plan.expressions import Made
from ...syntax.limits import INTEGER
from . import limits
from .values import ListValue, show

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}


class Impossible(Exception):
    def __init__(self, message: str, hint: str = "", *, too_large: bool = False) -> None:
        self.message, self.hint, self.too_large = message, hint, too_large


def plain(value: Any) -> Any:
    """The value as the script will hold it."""
    for part in parts(value):
        if isinstance(part, Tensor):
            hint = "a tensor takes `+ - * / **`; for the rest there are `ops.greater`, `ops.where` and their kin"
            if part is not value:
                hint = "`+` joins lists in brackets, as in `skips + [x]`; give a layer's results names first"
            raise Impossible("this does not work on tensors", hint)
        if isinstance(part, Quantity):
            raise Impossible("operators don't work on quantities", "put the unit last: `width * 2 epochs`")
        if isinstance(part, Made):
            raise Impossible(f"operators don't work on {show(part)}")
    return _to_python(value)


def _to_python(value: Any) -> Any:
    if isinstance(value, Map):
        return {key: _to_python(each) for key, each in value}
    if isinstance(value, tuple):
        return (list if isinstance(value, ListValue) else tuple)(map(_to_python, value))
    return value


def _from_python(value: Any) -> Any:
    if isinstance(value, dict):
        return Map((key, _from_python(each)) for key, each in value.items())
    if isinstance(value, list | tuple):
        return (ListValue if isinstance(value, list) else tuple)(map(_from_python, value))
    return value


def _bound_in_advance(symbol: str, left: Any, right: Any) -> None:
    if (
        symbol == "**"
        and is_number(left)
        and is_number(right)
        and abs(left) > 1
        and right > 1100 / math.log2(abs(left))
    ):
        raise OverflowError
    for items, times in ((left, right), (right, left)):
        if symbol == "*" and isinstance(items, str | tuple) and isinstance(times, int):
            size = len(items) if isinstance(items, str) else sum(1 for _ in parts(items)) - 1
            if size * times > limits.VALUE_SIZE:
                raise Impossible(f"this is longer than the limit of {limits.VALUE_SIZE:,}", too_large=True)
    if symbol == "%" and isinstance(left, str):
        raise TypeError


def binary(symbol: str, left: Any, right: Any) -> Any:
    operands = plain(left), plain(right)
    try:
        _bound_in_advance(symbol, left, right)
        result = _OPERATORS[symbol](*operands)
        if isinstance(result, complex):
            raise Impossible("this has no real value")
        if (isinstance(result, int) and abs(result) > INTEGER) or (
            isinstance(result, float) and not math.isfinite(result)
        ):
            raise OverflowError
    except ZeroDivisionError:
        raise Impossible("this divides by zero") from None
    except OverflowError:
        raise Impossible(
            "this number is too large", "whole numbers end at 2 ** 64, and others at 1e308", too_large=True
        ) from None
    except TypeError:
        raise Impossible(f"`{symbol}` does not work on {show(left)} and {show(right)}") from None
    return _from_python(result)


def unary(symbol: str, value: Any) -> Any:
    operand = plain(value)
    if symbol == "not":
        return not operand
    if not isinstance(operand, int | float):
        raise Impossible(f"`{symbol}` does not work on {show(value)}")
    return -operand if symbol == "-" else +operand


def sliced(container: Any, bounds: list[Any]) -> Any:
    if not isinstance(container, tuple | str) or isinstance(container, Map):
        raise Impossible(f"{show(container)} can't be sliced")
    if not all(bound is None or is_whole(bound) for bound in bounds) or bounds[2] == 0:
        raise Impossible("a slice takes whole numbers, and its step is not 0")
    if any(isinstance(part, Made | Quantity) for part in parts(container)):
        raise Impossible("only a list of plain values or tensors can be sliced")
    return type(container)(container[slice(*bounds)])


def position(container: Any, index: Any) -> int:
    """Where `container[index]` is among the container's items."""
    if isinstance(container, Map):
        keys = [key for key, _ in container]
        if index not in keys:
            raise Impossible(f"this map has no key {show(index)}", f"it has {show(ListValue(keys))}")
        return keys.index(index)
    if not isinstance(container, tuple | str) or not isinstance(index, int):
        raise Impossible(f"{show(container)} can't be indexed by {show(index)}")
    if not -len(container) <= index < len(container):
        raise Impossible(f"there is no item {index} in {show(container)}", "items count from 0")
    return int(index)
