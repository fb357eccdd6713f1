"""Prints a Plan's expressions as Python."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ..plan import expressions as e
from ..plan.model import Assign, For
from ..plan.plan import Plan
from .code import Code, unparse

_OPERATORS: dict[str, Any] = {
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "/": ast.Div,
    "//": ast.FloorDiv,
    "%": ast.Mod,
    "**": ast.Pow,
    "and": ast.And,
    "or": ast.Or,
    "==": ast.Eq,
    "!=": ast.NotEq,
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
    "in": ast.In,
    "not in": ast.NotIn,
}
_SIGNS: dict[str, Any] = {"-": ast.USub, "+": ast.UAdd, "not": ast.Not}
_RESCALED_IF_PRETRAINED = tuple(f"EfficientNetB{size}" for size in range(8))


def dotted(path: str) -> ast.expr:
    return ast.parse(path, mode="eval").body


def number_or_text(value: bool | int | float | str | None) -> ast.expr:
    """`4 / 3` reads better than its sixteen digits, and is the same float."""
    if isinstance(value, float) and 0 < value < 256 and len(repr(value)) > 16:
        for divisor in range(2, 256):
            if round(value * divisor) / divisor == value:
                return ast.BinOp(ast.Constant(round(value * divisor)), ast.Div(), ast.Constant(divisor))
    return ast.Constant(value)


def _locals_of(part: object) -> tuple[str, ...]:
    match part:
        case e.Local(name) | Assign(name):
            return (name,)
        case For(names):
            return names
    return ()


class Printer:
    """`rename` gives the script's name for each of the user's."""

    def __init__(self, plan: Plan, rename: Callable[[str], str], *, downloads: bool) -> None:
        self.rename, self._downloads = rename, downloads
        self._params = {each.name for each in plan.constants if each.is_param}
        # A constant that holds an object is written out where it is used, and a local there
        # may have the name of a constant inside it.
        self._hiding: set[str] = set()
        for function in (
            plan.program.body,
            *((each.body, *(e.Local(name) for name, _ in each.parameters)) for each in plan.program.blocks),
        ):
            parts = list(e.walk(function))
            own = {name for part in parts for name in _locals_of(part)}
            self._hiding |= own & {part.name for part in parts if isinstance(part, e.Global)}
        # Constants that follow from a param are functions, as flags are read after import.
        self.late: set[str] = set()
        for constant in plan.constants:
            if not constant.is_param and self.is_late(constant.expr):
                self.late.add(constant.name)

    def is_late(self, expr: e.Expr) -> bool:
        return any(
            isinstance(part, e.Global) and (part.name in self.late or part.name in self._params)
            for part in e.walk(expr)
        )

    def __call__(self, expr: e.Expr) -> Code:
        return unparse(self.node(expr))

    def local(self, name: str) -> str:
        return name if name == "x" else self.rename(f"{name}.local" if name in self._hiding else name)

    def node(self, expr: e.Expr) -> ast.expr:
        node = self.node
        match expr:
            case e.Literal(value):
                return number_or_text(value)
            case e.Global(name) if name in self._params:
                return ast.Subscript(ast.Name("params"), ast.Constant(name))
            case e.Global(name):
                return (
                    ast.Call(ast.Name(self.rename(name)), [], []) if name in self.late else ast.Name(self.rename(name))
                )
            case e.Local(name):
                return ast.Name(self.local(name))
            case e.ClassCount():
                return ast.Name("CLASSES")
            case e.Unary(operator, operand):
                return ast.UnaryOp(_SIGNS[operator](), node(operand))
            case e.Binary("and" | "or" as operator, left, right):
                return ast.BoolOp(_OPERATORS[operator](), [node(left), node(right)])
            case e.Binary(operator, left, right):
                return ast.BinOp(node(left), _OPERATORS[operator](), node(right))
            case e.Compare(first, rest):
                return ast.Compare(
                    node(first), [_OPERATORS[each]() for each, _ in rest], [node(each) for _, each in rest]
                )
            case e.Index(container, index):
                return ast.Subscript(node(container), node(index))
            case e.ListOf(items):
                return ast.List(list(map(node, items)))
            case e.TupleOf(items):
                return ast.Tuple(list(map(node, items)))
            case e.MapOf(pairs):
                return ast.Dict([node(key) for key, _ in pairs], [node(value) for _, value in pairs])
            case e.KerasCall(path, arguments):
                return self.call(dotted(path if path.startswith("layers.") else f"keras.{path}"), arguments)
            case e.HelperCall(name, arguments):
                return self.call(ast.Name(name), arguments)
            case e.UserCall():
                return self.call(self.user_name(expr), expr.arguments)
            case e.Application():
                return self.application(expr, None)
            case e.Apply(e.Application() as layer, arguments):
                tensor = arguments.positional[0] if arguments.positional else dict(arguments.named)["inputs"]
                shape = ast.Subscript(ast.Attribute(node(tensor), "shape"), ast.Slice(ast.Constant(1)))
                return self.call(self.application(layer, shape), arguments)
            case e.Apply(layer, arguments):
                return self.call(node(layer), arguments)
            case e.BlockCall():
                return self.block_call(expr, node(expr.tensor))

    def call(self, callee: ast.expr, arguments: e.Arguments) -> ast.Call:
        keywords = [ast.keyword(name, self.node(value)) for name, value in arguments.named]
        return ast.Call(callee, list(map(self.node, arguments.positional)), keywords)

    def user_name(self, expr: e.UserCall) -> ast.expr:
        return ast.Attribute(ast.Name(self.rename(f"{expr.module}.py")), expr.name)

    def block_call(self, expr: e.BlockCall, first: ast.expr) -> ast.Call:
        named = tuple((self.local(name), value) for name, value in expr.arguments.named)
        made = self.call(ast.Name(self.rename(expr.name)), e.Arguments(expr.arguments.positional, named))
        made.args.insert(0, first)
        return made

    def application(self, expr: e.Application, shape: ast.expr | None) -> ast.expr:
        named = {name: self.node(value) for name, value in expr.named}
        weights = named.get("weights", ast.Constant("imagenet"))
        if shape is not None and dict(expr.named).get("input_shape") in (None, e.Literal(None)):
            named["input_shape"] = shape
        if not self._downloads:
            named["weights"] = ast.Constant(None)
        made = ast.Call(dotted(f"keras.applications.{expr.name}"), [], [ast.keyword(*each) for each in named.items()])
        if (
            self._downloads
            or expr.name not in _RESCALED_IF_PRETRAINED
            or dict(expr.named).get("weights") == e.Literal(None)
        ):
            return made
        return ast.Call(ast.Name("as_if_pretrained"), [made, weights], [])
