"""The runtime's modules: what each defines and imports, and those that a script needs."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from typing import NamedTuple

from .rendering import TEMPLATES

PACKAGE = "_runtime"
LINE_LENGTH = 88
# A script runs the first, which imports the second, before it imports anything else.
START, QUIET = f"{PACKAGE}.start", f"{PACKAGE}.io.quiet"
# Parsing the whole runtime would take a fifth of a build. It is black-formatted, so patterns can find its top level.
_HEAD = re.compile(r'\A"""(?s:.*?)"""|\n(?:import|from \S+ import) (?:\([^)]*\)|.*)')
_DEFINITION = re.compile(r"\n(?:(?:def|class) (\w+)|(\w+)(?:: | = ))")


class Import(NamedTuple):
    """`import module`, or `from module import member`."""

    module: str
    member: str | None = None
    alias: str | None = None

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def name(self) -> str:
        """That which it binds."""
        return self.alias or self.member or self.package


@dataclass(frozen=True)
class Module:
    name: str  # dotted, from PACKAGE
    text: str
    body: str  # the text after its docstring and imports
    defines: frozenset[str]
    imports: tuple[Import, ...]

    @property
    def path(self) -> str:
        return f"{self.name.replace('.', '/')}.py"


def _module(name: str, text: str) -> Module:
    head = text[: max(found.end() for found in _HEAD.finditer(text))]
    imports = []
    for node in ast.parse(head).body:
        if isinstance(node, ast.Import):
            imports += [Import(alias.name, None, alias.asname) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
            imports += [Import(source, alias.name, alias.asname) for alias in node.names]
    body = text.removeprefix(head)
    return Module(name, text, body.strip("\n"), frozenset(map("".join, _DEFINITION.findall(body))), tuple(imports))


@cache
def modules() -> dict[str, Module]:
    root, found = TEMPLATES / "runtime", {}
    for path in sorted(root.rglob("*.py"), key=lambda path: path.parts):
        name = ".".join([PACKAGE, *path.relative_to(root).with_suffix("").parts])
        found[name] = _module(name, path.read_text(encoding="utf-8"))
    return found


@cache
def homes() -> dict[str, str]:
    """The module of each top-level name. No two share a name, as one file may hold them all."""
    return {name: module.name for module in modules().values() for name in module.defines}


def needed_by(imports: Iterable[Import]) -> list[Module]:
    """Each module comes after those that it imports."""
    ordered: dict[str, Module] = {}

    def visit(wanted: Iterable[Import]) -> None:
        for name in sorted({entry.module for entry in wanted if entry.package == PACKAGE}):
            if name not in ordered:
                visit(modules()[name].imports)
                ordered[name] = modules()[name]

    visit(imports)
    return list(ordered.values())


def runtime_files(needed: Iterable[Module] | None = None) -> dict[str, str]:
    """Texts by path: these modules and all that importing them takes, or else the whole runtime."""
    names = set(modules()) if needed is None else {START, QUIET, *(module.name for module in needed)}
    names |= {f"{name[:at]}.__init__" for name in names for at, letter in enumerate(name) if letter == "."}
    return {module.path: module.text for module in modules().values() if module.name in names}
