"""Chooses a script's name for each of the user's, so that none hides another."""

import keyword
import symtable
from collections.abc import Callable, Iterable
from typing import TypeVar

from .scopes import Piece, scopes

_Draft = TypeVar("_Draft")
_STAND_IN = "_user_"
_RESERVED = (*keyword.kwlist, "x", "params", "os", "sys", "runpy", "Path", "SPEC", "__debug__", "__file__")


class _StandIns:
    """Renames for a first draft, which shows what the script itself needs."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        return self.names.setdefault(name, f"{_STAND_IN}{len(self.names)}")


def names_taken(pieces: Iterable[Piece]) -> set[str]:
    """What a user's name would hide, or be hidden by."""
    taken = set(_RESERVED)
    for part in pieces:
        taken |= part.defines | part.needs
        if _STAND_IN in part.text:
            for function in symtable.symtable(part.text, "<generated>", "exec").get_children():
                names = {name for scope in scopes(function) for name in scope.get_identifiers()}
                if any(name.startswith(_STAND_IN) for name in names):
                    taken |= names
    return taken


def _renamer(names: Iterable[str], taken: set[str]) -> Callable[[str], str]:
    """A name is a constant's or a block's, or ends in ".local" or ".py"."""
    names, taken, chosen = list(names), set(taken), {}
    for name in sorted(names, key=lambda name: "." in name):  # a local gives way to a constant
        # Python mangles a name that starts with two underscores inside a class.
        wanted = "u" * name.startswith("__") + name.partition(".")[0]
        while wanted in taken or (wanted != name and wanted in names):
            wanted += "_"
        chosen[name] = wanted
        taken.add(wanted)
    return chosen.__getitem__


def with_safe_names(write: Callable[[Callable[[str], str]], _Draft], taken_in: Callable[[_Draft], set[str]]) -> _Draft:
    """Writes twice where the user has names: first with stand-ins, to see which are taken."""
    draft = write(stand_ins := _StandIns())
    return write(_renamer(stand_ins.names, taken_in(draft))) if stand_ins.names else draft
