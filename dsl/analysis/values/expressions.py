"""Evaluates expressions, giving each its value and the form in which the script has it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from ...catalog.expects import is_number
from ...catalog.records import UNKNOWN, Map, Quantity, Tensor
from ...catalog.rules import parts
from ...diagnostics import Span
from ...language.words import UNITS
from ...plan import expressions as e
from ...syntax import tree
from . import codes, limits, operators
from .report import Report, suggest
from .values import ListValue, Val, constant, require_fixed, show, unknown


class Tensors(Protocol):
    """Adds arithmetic to a graph."""

    def operator(self, symbol: str, operands: list[Val], span: Span) -> Any: ...

    def indexed(self, tensor: Val, key: list[Any], span: Span) -> Any: ...


class Scope(Protocol):
    report: Report

    @property
    def tensors(self) -> Tensors | None:
        """None where no tensor has a value."""

    def name(self, node: tree.Name) -> Val: ...

    def call(self, node: tree.Call, kind: Any) -> Val: ...

    def attribute(self, node: tree.Attribute) -> Val: ...


def evaluate(scope: Scope, node: tree.Expr, kind: str | None = None) -> Val:
    """`kind` settles a name that Keras has twice, such as a loss and a metric."""
    scope.report.spend(node.span)
    match node:
        case tree.Number() | tree.String() | tree.Constant():
            return Val(node.value, e.Literal(node.value), node.span)
        case tree.Name():
            return scope.name(node)
        case tree.Call():
            return scope.call(node, kind)
        case tree.Attribute():
            return scope.attribute(node)
        case tree.ListOf() | tree.TupleOf():
            items = tuple(evaluate(scope, each, kind) for each in node.items)
            is_list = isinstance(node, tree.ListOf)
            value = (ListValue if is_list else tuple)(each.value for each in items)
            expr = (e.ListOf if is_list else e.TupleOf)(tuple(each.expr for each in items))
            return holding(scope.report, Val(value, expr, node.span, items=items), items)
        case tree.MapOf():
            return _map(scope, node)
        case tree.Quantity():
            return _quantity(scope, node)
        case tree.Index():
            return _index(scope, node)
        case tree.Unary():
            operand = evaluate(scope, node.operand)
            unary = e.Unary(node.operator, operand.expr)
            if isinstance(operand.value, Tensor) and scope.tensors:
                return Val(scope.tensors.operator(node.operator, [operand], node.span), unary, node.span)
            return _compute(scope, node.span, unary, [operand], lambda: operators.unary(node.operator, operand.value))
        case tree.Binary() if node.operator in ("and", "or"):
            return _either(scope, node)
        case tree.Binary():
            left, right = evaluate(scope, node.left), evaluate(scope, node.right)
            binary = e.Binary(node.operator, left.expr, right.expr, place=node.span)
            if any(isinstance(each.value, Tensor) for each in (left, right)) and scope.tensors:
                return Val(scope.tensors.operator(node.operator, [left, right], node.span), binary, node.span)
            if node.operator == "+" and _join_tensors(left, right):
                items = left.items + right.items
                joined = Val(ListValue(left.value + right.value), binary, node.span, items=items)
                return holding(scope.report, joined, items)
            return _compute(
                scope,
                node.span,
                binary,
                [left, right],
                lambda: operators.binary(node.operator, left.value, right.value),
            )
        case tree.Compare():
            return _compare(scope, node)
        case tree.Conditional():
            return _conditional(scope, node, kind)


def _join_tensors(*lists: Val) -> bool:
    """Only lists that the spec wrote: several results of a layer may be a tuple in the script."""
    are_written = all(isinstance(val.value, ListValue) and len(val.items) == len(val.value) for val in lists)
    return are_written and any(isinstance(item.value, Tensor) for val in lists for item in val.items)


def _params(vals: Iterable[Val]) -> frozenset[str]:
    return frozenset().union(*(each.params for each in vals))


def holding(report: Report, val: Val, inner: Sequence[Val]) -> Val:
    """Account for what a list or an object holds, so that none can grow without bound."""
    val.params = _params(inner)
    val.size = 1 + sum(each.size for each in inner)
    val.depth = 1 + max((each.depth for each in inner), default=0)
    if val.size > limits.VALUE_SIZE + 1 or val.depth > limits.NESTING:
        message = f"this holds more than the limit of {limits.VALUE_SIZE:,} items, {limits.NESTING} deep"
        raise report.past_limit(message, val.span)
    report.spend(val.span, val.size // 4)
    return val


def _compute(scope: Scope, span: Span, expr: e.Expr, operands: list[Val], compute: Callable[[], Any]) -> Val:
    result = replace(unknown(span, expr), params=_params(operands))
    scope.report.spend(span, sum(each.size for each in operands) // 2)
    if not all(each.is_known for each in operands):
        return result
    try:
        result.value = compute()
    except operators.Impossible as problem:
        scope.report.add(codes.LIMIT if problem.too_large else codes.ARITHMETIC, problem.message, span, problem.hint)
        return result
    if isinstance(result.value, tuple):
        result.size, result.depth = sum(1 for _ in parts(result.value)), max(each.depth for each in operands)
        scope.report.spend(span, result.size // 2)
    if max(result.size - 1, len(result.value) if isinstance(result.value, str) else 0) > limits.VALUE_SIZE:
        raise scope.report.past_limit(f"this is longer than the limit of {limits.VALUE_SIZE:,}", span)
    return result


def items_of(val: Val) -> tuple[Val, ...]:
    """A list's items or a map's values, also where arithmetic made the list."""
    if val.items or not isinstance(val.value, tuple):
        return val.items
    pairs = val.value if isinstance(val.value, Map) else enumerate(val.value)
    return tuple(
        Val(each, e.Index(val.expr, constant(key, val.span).expr), val.span, val.origin, val.params)
        for key, each in pairs
    )


class _Unreached:
    """What Python will skip, such as the right side of a settled `and`: names count, values don't."""

    tensors = None

    def __init__(self, scope: Scope) -> None:
        self.report, self._scope = scope.report, scope

    def attribute(self, node: tree.Attribute) -> Val:
        return unknown(node.span) if self._scope.tensors else replace(self._scope.attribute(node), value=UNKNOWN)

    def name(self, node: tree.Name) -> Val:
        return replace(self._scope.name(node), value=UNKNOWN, items=())

    def call(self, node: tree.Call, kind: Any) -> Val:
        """While a graph is built, it must add no layer. An earlier walk has checked it."""
        return unknown(node.span) if self._scope.tensors else self._scope.call(node, kind)


def _is_object(val: Val) -> bool:
    return any(isinstance(part, e.Made | Quantity) for part in parts(val.value))


def _conditional(scope: Scope, node: tree.Conditional, kind: str | None) -> Val:
    condition = evaluate(scope, node.condition)
    truth = _compute(scope, condition.span, condition.expr, [condition], lambda: bool(operators.plain(condition.value)))
    is_settled = truth.value is not UNKNOWN and not condition.params
    chosen, otherwise = (
        evaluate(_Unreached(scope) if is_settled and truth.value is not when else scope, branch, kind)
        for branch, when in ((node.chosen, True), (node.otherwise, False))
    )
    taken = chosen if truth.value else otherwise
    expr = e.Conditional(chosen.expr, condition.expr, otherwise.expr)
    params = condition.params | (taken.params if is_settled else chosen.params | otherwise.params)
    held = parts((chosen.value, otherwise.value))
    if condition.params and any(isinstance(part, e.Made | Quantity | Tensor) for part in held):
        scope.report.add(codes.PARAM, "a param can only pick among plain values", condition.span, "make it a `let`")
    elif truth.value is not UNKNOWN:
        is_local = any(isinstance(part, e.Local) for part in e.walk(condition.expr))
        is_plain = not (_is_object(chosen) or _is_object(otherwise)) and chosen.is_known and otherwise.is_known
        if is_local or is_plain or not is_settled:
            return replace(taken, expr=expr, span=node.span, params=params, items=())
        return taken  # the script gets only the branch that is taken
    return Val(UNKNOWN, expr, node.span, params=params)


def _either(scope: Scope, node: tree.Binary) -> Val:
    left = evaluate(scope, node.left)
    truth = _compute(scope, node.left.span, left.expr, [left], lambda: bool(operators.plain(left.value)))
    is_settled = truth.value is (node.operator == "or")
    right = evaluate(_Unreached(scope) if is_settled else scope, node.right)
    expr, params = e.Binary(node.operator, left.expr, right.expr), left.params | right.params
    chosen = left if is_settled else right
    if truth.value is UNKNOWN:
        return Val(UNKNOWN, expr, node.span, params=params)
    result = _compute(scope, node.span, expr, [chosen], lambda: (operators.plain(chosen.value), chosen.value)[1])
    return replace(result, params=params)


def _compare(scope: Scope, node: tree.Compare) -> Val:
    operands = [evaluate(scope, each) for each in (node.first, *(each for _, each in node.rest))]
    links = list(zip((symbol for symbol, _ in node.rest), operands, operands[1:], strict=False))
    expr = e.Compare(operands[0].expr, tuple((symbol, right.expr) for symbol, _, right in links))
    return _compute(
        scope,
        node.span,
        expr,
        operands,
        lambda: all(operators.binary(symbol, a.value, b.value) for symbol, a, b in links),
    )


def _subscript(scope: Scope, node: tree.Expr | tree.Slice | tree.Dots) -> tuple[Any, e.Expr, list[Val]]:
    """One part of an index: as a tensor's rule takes it, as it is printed, and the values in it."""
    if isinstance(node, tree.Dots):
        return ..., e.Dots(), []
    if not isinstance(node, tree.Slice):
        return (val := evaluate(scope, node)).value, val.expr, [val]
    bounds = [bound and evaluate(scope, bound) for bound in (node.start, node.stop, node.step)]
    expr = e.Slice(tuple(bound.expr if bound else None for bound in bounds))
    return slice(*(bound.value if bound else None for bound in bounds)), expr, [bound for bound in bounds if bound]


def _index(scope: Scope, node: tree.Index) -> Val:
    container = evaluate(scope, node.container)
    key, written, held = map(list, zip(*(_subscript(scope, part) for part in node.indices), strict=True))
    expr = e.Index(container.expr, e.TupleOf(tuple(written)) if written[1:] else written[0])
    vals = [val for part in held for val in part]
    if isinstance(container.value, Tensor) and scope.tensors:
        for val in vals:
            require_fixed(scope.report, val, "an index")
        is_known = all(val.is_known for val in vals)
        return Val(scope.tensors.indexed(container, key, node.span) if is_known else UNKNOWN, expr, node.span)
    if len(key) == 1 and not isinstance(node.indices[0], tree.Slice | tree.Dots):
        return _item(scope, node, container, vals[0])

    def sliced() -> Any:
        if len(key) > 1 or not isinstance(cut := key[0], slice):
            raise operators.Impossible(f"only a tensor has several axes to index, not {show(container.value)}")
        return operators.sliced(container.value, [cut.start, cut.stop, cut.step])

    return _compute(scope, node.span, expr, [container, *vals], sliced)


def _item(scope: Scope, node: tree.Index, container: Val, index: Val) -> Val:
    expr = e.Index(container.expr, index.expr)
    at = _compute(scope, node.span, expr, [container, index], lambda: operators.position(container.value, index.value))
    if at.value is UNKNOWN:
        return at
    if isinstance(container.value, str):
        return replace(at, value=container.value[at.value])
    item: Val = items_of(container)[at.value]
    if isinstance(item.value, Tensor):
        require_fixed(scope.report, index, "an index")
    if _is_object(item) and not isinstance(container.expr, e.Local):
        if index.params:
            scope.report.add(codes.PARAM, "a param can only pick among plain values", index.span, "make it a `let`")
        if not any(isinstance(part, e.Local) for part in e.walk(index.expr)):
            return replace(item, span=node.span)
    return replace(item, expr=expr, span=node.span, origin=item.origin or item.span, params=at.params, items=())


def _map(scope: Scope, node: tree.MapOf) -> Val:
    keys = [evaluate(scope, key) for key, _ in node.items]
    values = tuple(evaluate(scope, value) for _, value in node.items)
    expr = e.MapOf(tuple((key.expr, value.expr) for key, value in zip(keys, values, strict=True)))
    seen = set()
    for key in keys:
        if key.value is UNKNOWN:
            return unknown(node.span, expr)
        if not isinstance(key.value, str | int | float) or key.value in seen:
            problem = "appears twice" if key.value in seen else "must be a string or a number"
            scope.report.add(codes.WRONG_VALUE, f"the key {show(key.value)} {problem}", key.span)
            return unknown(node.span, expr)
        seen.add(key.value)
    value = Map((key.value, each.value) for key, each in zip(keys, values, strict=True))
    return holding(scope.report, Val(value, expr, node.span, items=values), [*keys, *values])


def _quantity(scope: Scope, node: tree.Quantity) -> Val:
    amount, unit = evaluate(scope, node.amount), node.unit
    if unit.name not in UNITS:
        hint, fix = suggest(unit.name, UNITS, unit.span)
        hint = hint or "the units are epochs, steps, minutes, degrees and per replica"
        scope.report.add(codes.UNIT, f"`{unit.name}` is not a unit", unit.span, hint, fix=fix)
    elif amount.value is not UNKNOWN and not is_number(amount.value):
        scope.report.add(codes.UNIT, f"a unit goes after a number, not after {show(amount.value)}", node.span)
    else:
        return Val(
            Quantity(amount.value, UNITS[unit.name]), amount.expr, node.span, params=amount.params, items=(amount,)
        )
    return unknown(node.span)
