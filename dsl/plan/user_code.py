"""The user's Python files, as far as they decide a result."""

import ast
import warnings
from collections.abc import Iterable

from .plan import UserModule


def _meaning(node: object) -> object:
    """A syntax tree as plain data, which is the same on every Python."""
    match node:
        case list():
            return [_meaning(item) for item in node if not _is_filler(item)]
        case ast.Constant(value):
            return ascii(value)
        case ast.JoinedStr(values):
            return ["JoinedStr", [_meaning(part) for part in values if getattr(part, "value", None) != ""]]
        case ast.AST():
            stated = {name: _meaning(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
            return [type(node).__name__, sorted(stated.items())]
    return node


def _is_filler(node: object) -> bool:
    """A docstring, or another constant that stands alone."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def code_of(module: UserModule) -> object:
    """Without its comments, docstrings and layout."""
    with warnings.catch_warnings(action="ignore"):
        return _meaning(ast.parse(module.text))


def with_imports(names: Iterable[str], modules: Iterable[UserModule]) -> list[UserModule]:
    """These modules and those that they import, by name."""
    by_name = {module.name: module for module in modules}
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) in by_name and name not in found:
            found.add(name)
            pending += by_name[name].imports
    return [by_name[name] for name in sorted(found)]
