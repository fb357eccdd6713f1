"""The global names that a stretch of Python defines and needs."""

import ast
import symtable
from collections.abc import Iterable

from ..frozen import frozen


@frozen
class Piece:
    text: str
    defines: frozenset[str]
    needs: frozenset[str]


def scopes(table: symtable.SymbolTable) -> list[symtable.SymbolTable]:
    return [table, *(inner for child in table.get_children() for inner in scopes(child))]


def defined_by(statements: Iterable[ast.stmt]) -> frozenset[str]:
    names = set()
    for node in statements:
        match node:
            case (
                ast.FunctionDef(name)
                | ast.ClassDef(name)
                | ast.AnnAssign(ast.Name(name))
                | ast.Assign([ast.Name(name)])
            ):
                names.add(name)
    return frozenset(names)


def piece(text: str) -> Piece:
    tables = scopes(symtable.symtable(text, "<generated>", "exec"))
    # From Python 3.12 on, a comprehension at the top leaves its variable there.
    symbols = [symbol for symbol in tables[0].get_symbols() if not symbol.is_assigned()]
    symbols += [symbol for table in tables[1:] for symbol in table.get_symbols()]
    used = {symbol.get_name() for symbol in symbols if symbol.is_global() and symbol.is_referenced()}
    defines = defined_by(ast.parse(text).body)
    return Piece(text, defines, frozenset(used - defines - {"__conditional_annotations__"}))  # Python 3.14's own
