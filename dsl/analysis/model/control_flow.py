"""`repeat`, `for` and `if`. With no graph each body is walked once; with one, as often as the values say."""

from dataclasses import replace

from ...catalog import expects as kinds
from ...catalog.records import UNKNOWN, Quantity, Tensor
from ...plan import model as m
from ...syntax import tree
from ..values import codes
from ..values.constants import refuse_layer
from ..values.expressions import evaluate, items_of
from ..values.loader import check_not_reserved
from ..values.values import Val, require, require_fixed, unknown
from .scope import BodyScope

_CONDITION = kinds.Expects("true or false", lambda value: not isinstance(value, Tensor | Quantity))


def _structure(scope: BodyScope, node: tree.Expr, expects: kinds.Expects, what: str) -> Val:
    val = evaluate(scope, node)
    require_fixed(scope.report, val, what)
    return val if require(scope.report, val, expects, what) else unknown(val.span, val.expr)


def run_repeat(scope: BodyScope, node: tree.Repeat) -> m.Repeat:
    count = _structure(
        scope, node.count, replace(kinds.whole(0, 2**64), words=kinds.SIZE.words), "the count of `repeat`"
    )
    if scope.graph is None:
        return m.Repeat(count.expr, scope.statements(node.body), node.comments.all)
    if count.value is UNKNOWN:
        scope.forget(node.body)
    else:
        scope.report.spend(count.span, count.value)
        for _ in range(count.value):
            scope.statements(node.body)
    return m.Repeat(count.expr, ())


def run_for(scope: BodyScope, node: tree.For) -> m.For:
    names = tuple(each.name for each in node.names)
    item = kinds.ANYTHING if len(names) == 1 else kinds.list_of(kinds.ANYTHING, len(names))
    words = "a list" if len(names) == 1 else f"a list of groups of {len(names)}"
    items = _structure(scope, node.items, replace(kinds.list_of(item), words=words), "what `for` goes through")
    items = refuse_layer(scope.report, items, "put the layer in the loop's body, and loop over its arguments")
    if scope.graph is None:
        for name in node.names:
            check_not_reserved(scope.report, name)
            scope.read.add(name.name)
            if name.name == "x":
                scope.report.add(codes.RESERVED, "`x` is the running tensor", name.span, "pick another name")
        scope.forget((node,))
        return m.For(names, items.expr, scope.statements(node.body), node.comments.all)
    if items.value is UNKNOWN or "x" in names:
        scope.forget((node,))
        return m.For(names, items.expr, ())
    for each in items_of(items):
        scope.report.spend(items.span)
        scope.locals.update(zip(names, items_of(each) if len(names) > 1 else (each,), strict=True))
        scope.statements(node.body)
    return m.For(names, items.expr, ())


def run_if(scope: BodyScope, node: tree.If) -> m.If:
    condition = _structure(scope, node.condition, _CONDITION, "the condition of `if`")
    if scope.graph is None:
        return m.If(condition.expr, scope.statements(node.body), scope.statements(node.otherwise), node.comments.all)
    if condition.value is UNKNOWN:
        scope.forget((node,))
    else:
        scope.statements(node.body if condition.value else node.otherwise)
    return m.If(condition.expr, ())
