"""The values that a script names at its top."""

import ast
from typing import Any

from ..code import assign, comments, expression, literal, statement
from ..frozen import frozen
from ..plan import expressions as e
from ..plan.plan import Plan
from ..plan.settings import Duration
from .printer import Printer
from .rendering import Template, rendered
from .scopes import Piece, piece


@frozen
class _Param:
    name: ast.expr
    default: ast.expr
    comments: list[ast.stmt]


@frozen
class _Params(Template):
    path = "script/params.j2"
    params: list[_Param]


class Settings:
    def __init__(self, plan: Plan, printer: Printer, per_epoch: str) -> None:
        """`per_epoch` is the script's name for the number of steps in an epoch."""
        self._plan, self._print, self.per_epoch = plan, printer, expression(per_epoch)
        self._defined: dict[str, tuple[ast.expr, tuple[str, ...]]] = {}

    def define(self, name: str, code: ast.expr, notes: tuple[str, ...] = ()) -> ast.expr:
        """Name a value. The name appears only if something uses it."""
        if not (name.isascii() and name.isidentifier()):
            return code
        first, _ = self._defined.setdefault(name, (code, notes))
        return ast.Name(name) if ast.dump(first) == ast.dump(code) else code

    def named(self, name: str, value: e.Value[Any]) -> ast.expr:
        """As `define`, unless the value has a name already or waits for the flags."""
        code = self._print(value.expr)
        if self._print.is_late(value.expr) or (isinstance(value.expr, e.Global) and not value.comments):
            return code
        return self.define(name, code, value.comments)

    def amount(self, time: Duration, prefix: str) -> ast.expr:
        """A duration in its own unit, with a name such as EPOCHS."""
        return self.named(f"{prefix}{time.unit.upper()}", time.amount)

    def steps(self, time: Duration, prefix: str | None = None) -> ast.expr:
        """A duration in steps. With a prefix, its amount gets a name."""
        amount = self._print(time.amount.expr) if prefix is None else self.amount(time, prefix)
        if time.unit != "epochs":
            return amount
        if isinstance(amount, ast.Constant) and amount.value == 1:
            return self.per_epoch
        return expression("amount * per_epoch", amount=amount, per_epoch=self.per_epoch)

    def _constants(self) -> list[list[ast.stmt]]:
        found = []
        for constant in self._plan.constants:
            name, value = self._print.rename(constant.name), self._print(constant.expr)
            if constant.name in self._print.late:
                function = statement("def _(params: Params) -> Any: return value", value=value)
                assert isinstance(function, ast.FunctionDef)
                function.name = name
                found.append([*comments(constant.comments), function])
            elif not constant.is_param:
                found.append([*comments(constant.comments), assign(name, value)])
        return found

    def pieces(self) -> list[Piece]:
        """Everything that the section may hold, each after what it needs."""
        params = [
            _Param(literal(constant.name), self._print(constant.expr), comments(constant.comments))
            for constant in self._plan.constants
            if constant.is_param
        ]
        named = {name: [*comments(notes), assign(name, code)] for name, (code, notes) in self._defined.items()}
        # A constant may use these.
        sizes = {part.name for part in e.walk(self._plan) if isinstance(part, e.FieldSize)}
        of_fields = {
            each.name: each.declared.size for each in self._plan.fields if each.declared and each.name in sizes
        }
        first = [[assign("SIZES", literal(of_fields))]]
        if any(isinstance(part, e.ClassCount) for part in e.walk(self._plan.constants)):
            first.append(named.pop("CLASSES"))
        parts: list[Template | list[ast.stmt]] = [*first, *self._constants(), _Params(params), *named.values()]
        return [piece(rendered(part)) for part in parts]
