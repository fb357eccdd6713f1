"""Python source that is safe to paste: a spec's text gets here only through `ast.unparse`."""

from __future__ import annotations

import ast
from collections.abc import Iterable


class Code(str):
    """The only text that a template may print."""

    __slots__ = ()


def unparse(node: ast.AST) -> Code:
    """With black's quotes where no string holds a quote, which spares black a second pass."""
    text = ast.unparse(node)
    return Code(text if '"' in text or "\\" in text else text.replace("'", '"'))


def literal(value: object) -> Code:
    """Plain data."""
    return unparse(ast.parse(repr(value), mode="eval"))


def fill(pattern: str, *parts: Code) -> Code:
    """`pattern` is the compiler's own text, with a `{}` for each part."""
    if not all(isinstance(each, Code) for each in parts):
        raise TypeError(f"Only Code can go into {pattern!r}")
    return Code(pattern.format(*parts))


def joined(parts: Iterable[Code]) -> Code:
    parts = list(parts)
    return fill(", ".join("{}" for _ in parts), *parts)


def call(function: str, *positional: Code, **named: Code | None) -> Code:
    """A named argument that is None is left out."""
    given = [fill(f"{name}={{}}", value) for name, value in named.items() if value is not None]
    return fill(f"{function}({{}})", joined([*positional, *given]))


def factor(code: Code) -> Code:
    """In brackets, where it needs them to be multiplied."""
    node = ast.parse(code, mode="eval").body
    is_tight = isinstance(node, ast.Name | ast.Constant | ast.Call | ast.Subscript | ast.Attribute)
    return code if is_tight else fill("({})", code)


def comments(lines: Iterable[str]) -> list[Code]:
    """Words that would steer a formatter or a linter are defused."""
    found = []
    for line in lines:
        text = " ".join("".join(each if each.isprintable() else " " for each in line).split())
        is_directive = (
            text.lower().startswith(("fmt:", "yapf:", "type:", "noqa", "ruff:", "isort:")) or "# fmt:" in text
        )
        found.append(Code(f"# ({text.replace('#', '')})" if is_directive else f"# {text}".rstrip()))
    return found
