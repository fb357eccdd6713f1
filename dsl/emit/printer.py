"""Prints a Plan's expressions as Python."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ..code import call, expression
from ..plan import expressions as e
from ..plan.model import WHOLE_MODEL, Assign, For, Unpack
from ..plan.plan import Plan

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
        case For(names) | Unpack(names):
            return names
    return ()


class Printer:
    """`rename` gives the script's name for each of the user's."""

    def __init__(self, plan: Plan, rename: Callable[[str], str], *, downloads: bool) -> None:
        self.rename, self._downloads = rename, downloads
        self._params = {constant.name for constant in plan.constants if constant.is_param}
        # A constant that holds an object is written out where it is used, and a local there
        # may have the name of a constant inside it.
        self._networks = [network.name for network in plan.program.networks]
        self._as_functions = plan.program.as_functions
        self._blocks = {block.name: block for block in plan.program.blocks}
        self._hiding = set(self._networks)
        own_code = [*plan.program.networks, *filter(None, (each.code for each in plan.objectives))]
        for function in (
            (plan.program.body, *(e.Local(field.name) for field in plan.inputs)),
            *(
                (block.body, block.result, *(e.Local(name) for name, _ in block.parameters))
                for block in plan.program.blocks
            ),
            *((each, *map(e.Local, each.inputs)) for each in own_code),
        ):
            parts = list(e.walk(function))
            own = {name for part in parts for name in _locals_of(part)}
            self._hiding |= own & {part.name for part in parts if isinstance(part, e.Global)}
        # Constants that follow from a param are functions, as flags are read after import.
        self.late: set[str] = set()
        self.late_blocks: set[str] = set()  # those that need the params, or call one that does
        for constant in plan.constants:
            if not constant.is_param and self.is_late(constant.expr):
                self.late.add(constant.name)
        pending = list(plan.program.blocks)
        while found := [block for block in pending if self.is_late((block.body, block.result))]:
            self.late_blocks.update(block.name for block in found)
            pending = [block for block in pending if block.name not in self.late_blocks]

    def is_late(self, code: object) -> bool:
        """Whether an expression, or a body of statements, waits for the flags."""
        for part in e.walk(code):
            match part:
                case e.Global(name) if name in self.late or name in self._params:
                    return True
                case e.BlockCall(name) if name in self.late_blocks:
                    return True
        return False

    def networks_in(self, code: object) -> list[str]:
        """The shared networks that some code applies, itself or in its blocks."""
        found, seen, pending = set(), set(), [code]
        while pending:
            for part in e.walk(pending.pop()):
                if isinstance(part, e.Shared):
                    found.add(part.name)
                elif isinstance(part, e.BlockCall) and part.name not in seen:
                    seen.add(part.name)
                    pending.append(self._blocks[part.name])
        return [name for name in (*self._networks, WHOLE_MODEL) if name in found]

    def network(self, name: str) -> ast.Name:
        """One that is named only in a branch that is not taken is never built."""
        return ast.Name(
            self.rename(name) if name in self._networks else name if name == WHOLE_MODEL else "NotImplemented"
        )

    def local(self, name: str) -> str:
        return name if name == "x" else self.rename(f"{name}.local" if name in self._hiding else name)

    def __call__(self, expr: e.Expr) -> ast.expr:
        match expr:
            case e.Literal(value):
                return number_or_text(value)
            case e.Global(name) if name in self._params:
                return ast.Subscript(ast.Name("params"), ast.Constant(name))
            case e.Global(name):
                constant = ast.Name(self.rename(name))
                return ast.Call(constant, [ast.Name("params")], []) if name in self.late else constant
            case e.Local(name):
                return ast.Name(self.local(name))
            case e.ClassCount():
                return ast.Name("CLASSES")
            case e.FieldSize(name):
                return ast.Subscript(ast.Name("SIZES"), ast.Constant(name))
            case e.Unary(operator, operand):
                return ast.UnaryOp(_SIGNS[operator](), self(operand))
            case e.Binary("and" | "or" as operator, left, right):
                return ast.BoolOp(_OPERATORS[operator](), [self(left), self(right)])
            case e.Binary(operator, left, right) if expr.place in self._as_functions:
                return call(f"ops.{e.OPERATORS[operator]}", self(left), self(right))
            case e.Binary(operator, left, right):
                return ast.BinOp(self(left), _OPERATORS[operator](), self(right))
            case e.Compare(first, rest):
                return ast.Compare(
                    self(first), [_OPERATORS[sign]() for sign, _ in rest], [self(operand) for _, operand in rest]
                )
            case e.Conditional(chosen, condition, otherwise):
                return ast.IfExp(self(condition), self(chosen), self(otherwise))
            case e.Slice(bounds):
                return ast.Slice(*(self(bound) if bound else None for bound in bounds))
            case e.Dots():
                return ast.Constant(...)
            case e.Index(e.ShapeOf(tensor), e.Literal() | e.Unary() as index):
                return ast.Subscript(ast.Attribute(self(tensor), "shape"), self(index))
            case e.ShapeOf(tensor):  # TensorFlow's own is no tuple
                return call("tuple", ast.Attribute(self(tensor), "shape"))
            case e.Shared(name):
                return self.network(name)
            case e.Index(container, index):
                return ast.Subscript(self(container), self(index))
            case e.ListOf(items):
                return ast.List(list(map(self, items)))
            case e.TupleOf(items):
                return ast.Tuple(list(map(self, items)))
            case e.MapOf(pairs):
                return ast.Dict([self(key) for key, _ in pairs], [self(value) for _, value in pairs])
            case e.KerasCall(path, arguments):
                path = e.OLDER_PATHS.get(path, path)
                return self.call(
                    expression(path if path.startswith(("layers.", "ops.")) else f"keras.{path}"), arguments
                )
            case e.HelperCall(name, arguments):
                return self.call(ast.Name(name), arguments)
            case e.Pretrained(arguments):
                made = self.call(ast.Name("Pretrained"), arguments)
                made.keywords += [] if self._downloads else [ast.keyword("weights", ast.Constant(False))]
                return made
            case e.UserCall():
                return self.call(self.user_name(expr), expr.arguments)
            case e.Application():
                return self.application(expr, None)
            case e.Apply(e.Application() as layer, arguments):
                tensor = arguments.positional[0] if arguments.positional else dict(arguments.named)["inputs"]
                shape = ast.Subscript(ast.Attribute(self(tensor), "shape"), ast.Slice(ast.Constant(1)))
                return self.call(self.application(layer, shape), arguments)
            case e.Apply(layer, arguments):
                return self.call(self(layer), arguments)
            case e.BlockCall():
                return self.block_call(expr, self(expr.tensor))

    def call(self, callee: ast.expr, arguments: e.Arguments) -> ast.Call:
        keywords = [ast.keyword(name, self(value)) for name, value in arguments.named]
        return ast.Call(callee, list(map(self, arguments.positional)), keywords)

    def user_name(self, expr: e.UserCall) -> ast.Attribute:
        return ast.Attribute(ast.Name(self.rename(f"{expr.module}.py")), expr.name)

    def bound(self, expr: e.UserCall) -> ast.expr:
        """A user's function, with the arguments that the spec gives it."""
        made = self.call(expression("functools.partial"), expr.arguments)
        made.args.append(self.user_name(expr))
        return made if made.keywords else made.args[0]

    def block_call(self, expr: e.BlockCall, first: ast.expr) -> ast.Call:
        named = tuple((self.local(name), value) for name, value in expr.arguments.named)
        made = self.call(ast.Name(self.rename(expr.name)), e.Arguments(expr.arguments.positional, named))
        networks = map(self.network, self.networks_in(self._blocks[expr.name]))
        made.args[:0] = [first, *[ast.Name("params")] * (expr.name in self.late_blocks), *networks]
        return made

    def application(self, expr: e.Application, shape: ast.expr | None) -> ast.expr:
        named = {name: self(value) for name, value in expr.named}
        weights = named.get("weights", ast.Constant("imagenet"))
        if shape is not None and dict(expr.named).get("input_shape") in (None, e.Literal(None)):
            named["input_shape"] = shape
        if not self._downloads:
            named["weights"] = ast.Constant(None)
        name, taps = named.pop("name", None), named.pop("taps", None)
        made = call(f"keras.applications.{expr.name}", **named)
        is_pretrained = dict(expr.named).get("weights") != e.Literal(None)
        if is_pretrained and not self._downloads and expr.name in _RESCALED_IF_PRETRAINED:
            made = call("as_if_pretrained", made, weights)
        made = call("named", name, made) if name else made
        return call("tapped", made, taps) if taps and dict(expr.named)["taps"] != e.Literal(None) else made
