"""Jinja and black."""

import ast
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import ClassVar, TypeAlias

import black
import jinja2
from black.mode import TargetVersion

TEMPLATES = Path(import_module("..templates", __package__).__path__[0])


class Template:
    """The base of a frozen dataclass whose fields are all that the file `path` sees."""

    path: ClassVar[str]


class Printed(str):
    """Text that came from syntax trees and templates alone."""


Line: TypeAlias = ast.stmt | Printed


def _unparse(node: ast.AST | Printed) -> str:
    """With black's quotes where no string holds a quote, which spares black a second pass."""
    match node:
        case Printed():
            return node
        case ast.Return(ast.Tuple(items)):  # which would be given brackets
            return f"return {', '.join(map(_unparse, items))}"
        case ast.Assign([target], ast.Tuple([_, _, *_] as items)) if (
            not isinstance(target, ast.Name) or target.id.islower()
        ):
            return f"{_unparse(target).strip('()')} = {', '.join(map(_unparse, items))}"
    text = ast.unparse(ast.fix_missing_locations(node))
    return text if '"' in text or "\\" in text or "#" in text else text.replace("'", '"')


def _lines(statements: Sequence[Line], depth: int = 0) -> Printed:
    """The filter `lines`: statements at an indentation, each with its line end."""
    return Printed("".join(f"{textwrap.indent(_unparse(node), '    ' * depth)}\n" for node in statements))


def _only_code(value: object) -> str:
    if isinstance(value, ast.AST):
        return _unparse(value)
    if not isinstance(value, Printed):
        raise TypeError(f"A template tried to print {value!r}, which is not a syntax tree")
    return value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        finalize=_only_code,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # each template is used once, so folding its constants only costs
    )
    environment.filters["lines"] = _lines
    return environment


def macros_of(path: str) -> Mapping[str, Callable[..., str]]:
    """Like a template, a macro can print nothing but trees."""
    return vars(_environment().get_template(path).module)


def rendered(part: Template | ast.Module | Sequence[Line]) -> str:
    if isinstance(part, ast.Module):
        return ast.unparse(part)
    if isinstance(part, Template):
        return _environment().get_template(part.path).render(vars(part)).strip("\n")
    return _lines(part).strip("\n")


@cache
def formatted(text: str, line_length: int) -> str:
    mode = black.Mode(target_versions={TargetVersion.PY311}, line_length=line_length)
    # With its last newline, text that is already in shape takes one pass, not two.
    return black.format_str(f"{text}\n", mode=mode).strip("\n")
