"""A script's imports, which follow from the names that it uses."""

import ast
import builtins
import sys
from collections.abc import Iterable, Mapping

from .runtime import PACKAGE, Import, homes

_KNOWN = (
    Import("functools"),
    Import("keras"),
    Import("keras", "layers"),
    Import("keras", "ops"),
    Import("os"),
    Import("pathlib", "Path"),
    Import("runpy"),
    Import("sys"),
    Import("tensorflow", alias="tf"),
    Import("typing", "Any"),
)


def imports_of(names: Iterable[str], user_modules: Mapping[str, str]) -> set[Import]:
    """`user_modules` has each of the user's modules by its name in the script."""
    known, found = {entry.name: entry for entry in _KNOWN}, set()
    for name in names:
        if name in user_modules:
            found.add(Import(user_modules[name], alias=None if user_modules[name] == name else name))
        elif name in known:
            found.add(known[name])
        elif name in homes():
            found.add(Import(homes()[name], name))
        elif not hasattr(builtins, name) and name != "__file__":
            raise NameError(f"The generated script would use the undefined name {name!r}")
    return found


def _member_order(entry: Import) -> tuple[bool, bool, str]:
    member = entry.member or ""
    return not member.isupper(), not member[:1].isupper(), member.lower()


def _statements(imports: Iterable[Import]) -> list[ast.stmt]:
    """Sorted as isort would."""
    plain: list[ast.stmt] = []
    members: dict[str, list[ast.alias]] = {}
    for entry in sorted(imports, key=lambda entry: (entry.module.lower(), _member_order(entry), entry.name)):
        if entry.member:
            members.setdefault(entry.module, []).append(ast.alias(entry.member, entry.alias))
        else:
            plain.append(ast.Import([ast.alias(entry.module, entry.alias)]))
    return [*plain, *(ast.ImportFrom(module, names, 0) for module, names in members.items())]


def import_groups(imports: set[Import]) -> list[list[ast.stmt]]:
    """The standard library's, other packages', and the runtime's."""
    standard = {entry for entry in imports if entry.package in sys.stdlib_module_names}
    own = {entry for entry in imports if entry.package == PACKAGE}
    return [_statements(group) for group in (standard, imports - standard - own, own)]
