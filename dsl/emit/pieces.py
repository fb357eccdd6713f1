"""Top-level definitions with the names that they define and need, and the helpers among them."""

from __future__ import annotations

import ast
import os
import re
import symtable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

TEMPLATES = str(import_module("..templates", __package__).__path__[0])
# In the order in which a reader meets them.
_HELPERS = (
    "aliases examples arrays labels decoding images records tables batching geometry "
    "colours mixing networks schedules scores hardware {backend}_backend flags files "
    "run_folder progress checkpoints best profiling pictures exports reports"
)


@dataclass(frozen=True)
class Piece:
    text: str
    defines: frozenset[str]
    needs: frozenset[str]
    needs_first: frozenset[str]  # while it is being defined: annotations, decorators, bases
    is_formatted: bool = False


def scopes(table: symtable.SymbolTable) -> list[symtable.SymbolTable]:
    return [table, *(inner for child in table.get_children() for inner in scopes(child))]


def _globals_of(tables: list[symtable.SymbolTable]) -> frozenset[str]:
    symbols = (each for table in tables for each in table.get_symbols())
    names = {each.get_name() for each in symbols if each.is_global() and each.is_referenced()}
    return frozenset(names - {"__conditional_annotations__"})  # Python 3.14's own


def _run_at_once(table: symtable.SymbolTable) -> list[symtable.SymbolTable]:
    """Annotations count: Python 3.14 defers them, but scripts must also run on 3.11."""
    eager = [
        each for each in table.get_children() if isinstance(each, symtable.Class) or each.get_name() == "__annotate__"
    ]
    return [table, *(inner for each in eager for inner in _run_at_once(each))]


def piece(text: str, *, is_formatted: bool = False) -> Piece:
    top = symtable.symtable(text, "<generated>", "exec")
    own = {each.get_name() for each in top.get_symbols() if each.is_assigned() or each.is_namespace()}
    # From Python 3.12 those include a comprehension's variables, which don't start a line.
    defines = frozenset(own.intersection(re.findall(r"^(?:def |class )?([^\s(:]+)", text, re.MULTILINE)))
    needs, needs_first = _globals_of(scopes(top)) - own, _globals_of(_run_at_once(top)) - own
    return Piece(text.strip("\n"), defines, needs, needs_first, is_formatted)


class Helpers:
    """Each definition is analysed only when a script asks for it."""

    def __init__(self, backend: str) -> None:
        self.texts: dict[str, str] = {}
        self.imports: dict[str, tuple[str, str | None]] = {}  # a name's (module, member)
        self._pieces: dict[str, Piece] = {}
        for name in _HELPERS.format(backend=backend).split():
            with open(os.path.join(TEMPLATES, "helpers", f"{name}.py"), encoding="utf-8") as file:
                self._read(file.read())

    def _read(self, source: str) -> None:
        lines, end = source.split("\n"), 0
        for node in ast.parse(source).body:
            text, end = "\n".join(lines[end : node.end_lineno]), node.end_lineno or 0
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self.imports[alias.asname or alias.name.partition(".")[0]] = (ast.unparse(alias), None)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                self.imports |= {alias.name: (node.module or "", alias.name) for alias in node.names}
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self.texts[node.name] = text
            elif isinstance(node, ast.AnnAssign):
                self.texts[ast.unparse(node.target)] = text
            elif isinstance(node, ast.Assign):
                self.texts[ast.unparse(node.targets[0])] = text

    def __getitem__(self, name: str) -> Piece:
        if name not in self._pieces:
            self._pieces[name] = piece(self.texts[name], is_formatted=True)
        return self._pieces[name]


@cache
def helpers(backend: str) -> Helpers:
    return Helpers(backend)
