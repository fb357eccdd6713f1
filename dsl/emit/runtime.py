"""The runtime's modules: what each defines and imports, and those that a script needs."""

import ast
import re
from collections.abc import Iterable
from functools import cache, cached_property
from importlib.util import resolve_name
from typing import NamedTuple

from ..frozen import frozen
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


@frozen
class Module:
    """A script needs few of them, so each is parsed only when it is asked for its parts."""

    name: str  # dotted, from PACKAGE
    text: str

    @property
    def path(self) -> str:
        return f"{self.name.replace('.', '/')}.py"

    @property
    def defines(self) -> frozenset[str]:
        return frozenset(map("".join, _DEFINITION.findall(self.text)))

    @cached_property
    def _head(self) -> str:
        return self.text[: max(found.end() for found in _HEAD.finditer(self.text))]

    @property
    def body(self) -> str:
        """The text after its docstring and imports."""
        return self.text.removeprefix(self._head).strip("\n")

    @cached_property
    def imports(self) -> tuple[Import, ...]:
        imports = []
        for node in ast.parse(self._head).body:
            if isinstance(node, ast.Import):
                imports += [Import(alias.name, None, alias.asname) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), self.name.rpartition(".")[0])
                imports += [Import(source, alias.name, alias.asname) for alias in node.names]
        return tuple(imports)


@cache
def modules() -> dict[str, Module]:
    root = TEMPLATES / "runtime"
    paths = {(*path.parts[len(root.parts) : -1], path.stem): path for path in root.rglob("*.py")}
    found = (Module(".".join([PACKAGE, *parts]), paths[parts].read_text(encoding="utf-8")) for parts in sorted(paths))
    return {module.name: module for module in found}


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
