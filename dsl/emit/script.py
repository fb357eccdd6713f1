"""A script while it is being written: its sections, and which functions take the params."""

import ast
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..code import call, mentions, statement
from ..frozen import frozen
from ..plan.expressions import Value
from ..plan.plan import Plan
from .printer import Printer
from .rendering import Line, Template, rendered
from .scopes import Piece, piece
from .settings import Settings

PARAMS = ast.Name("params")


@frozen
class Function(Template):
    path = "function.j2"
    name: ast.Name
    parameters: ast.arguments
    returns: ast.expr
    body: Sequence[Line]
    decorator: ast.expr | None = None
    comments: Sequence[ast.stmt] = ()


class Script:
    per_epoch = "batches.per_epoch"
    model_base = "Subclassed"

    def __init__(self, plan: Plan, rename: Callable[[str], str], *, downloads: bool) -> None:
        self.plan, self.downloads = plan, downloads
        self.print = Printer(plan, rename, downloads=downloads)
        self.settings = Settings(plan, self.print, self.per_epoch)
        self._sections: dict[str, list[Piece]] = {}
        self._take_params: set[str] = set()

    def value(self, value: Value[Any]) -> ast.expr:
        return self.print(value.expr)

    def setting(self, name: str, value: Value[Any]) -> ast.expr:
        return self.settings.named(name, value)

    def constant(self, name: str, code: ast.expr) -> ast.expr:
        return self.settings.define(name, code)

    def add(self, section: str, template: Template) -> None:
        self._sections.setdefault(section, []).append(piece(rendered(template)))

    def parameters(self, function: str, parameters: str, body: Iterable[ast.AST | None]) -> ast.arguments:
        """Those of one of the script's functions, and `params` too if its body uses them."""
        made = statement(f"def _({parameters}): pass")
        assert isinstance(made, ast.FunctionDef)
        if mentions(PARAMS.id, body):
            self._take_params.add(function)
            made.args.args.append(ast.arg(PARAMS.id, ast.Name("Params")))
            made.args.defaults.append(ast.Name("PARAMS"))
        return made.args

    def takes_params(self, function: str) -> bool:
        return function in self._take_params

    def call(self, function: str, *arguments: ast.expr) -> ast.Call:
        """A call of a function that was added before."""
        return call(function, *arguments, PARAMS if self.takes_params(function) else None)

    def reference(self, function: str) -> ast.expr:
        """Such a function as a value, with the params bound."""
        name = ast.Name(function)
        return call("functools.partial", name, params=PARAMS) if self.takes_params(function) else name

    def sections(self) -> dict[str, list[Piece]]:
        """With the settings that something uses."""
        needed = {name for section in self._sections.values() for part in section for name in part.needs}
        used: list[Piece] = []
        for setting in reversed(self.settings.pieces()):
            if setting.defines & needed:
                used.append(setting)
                needed |= setting.needs
        return {"Settings": used[::-1], **self._sections}
