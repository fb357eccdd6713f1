"""What the compiler asks of a source, and what several share."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..catalog import expects as k
from ..catalog.expects import Expects
from ..catalog.slots import Slot, Word
from ..code import Writer, call, unless
from ..plan.expressions import Value
from ..plan.settings import Source


def _is_encoding(name: object) -> bool:
    try:
        return isinstance(name, str) and bool("a".encode(name))
    except (LookupError, ValueError):
        return False


PATH = Slot(k.NAME, tunable=True)
NAME_OR_NONE = k.NAME | k.NONE
COLUMNS = k.list_of(k.NAME)
TABLE_FORMAT = {
    "columns": Slot(COLUMNS | k.NONE, None),
    "encoding": Slot(Expects('an encoding such as "cp1251"', _is_encoding) | k.NONE, None),
    "sheet": Slot(k.NAME | k.COUNT | k.NONE, None),
}


class Known(NamedTuple):
    """What is known of a source before it is read."""

    shape: tuple[int, ...] | None = None  # of the short form's input
    classes: int | None = None
    examples: int | None = None


class Flaw(NamedTuple):
    kind: Literal["missing", "conflict", "wrong value"]
    message: str
    hint: str = ""


class SourceKind:
    """A subclass needs its `word` and `rows`. The defaults suit one for named fields."""

    word: Word | None = None
    is_for_named_fields = True
    is_for_short_form = False
    gives_indices = False  # whether its labels are surely class indices, which need no reading
    counterpart = ""  # the word that does its job in the other form
    shares_arguments = False  # whether a held-out one takes what it leaves out from the training one
    is_ordered = False  # whether a split must take its tail

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        """The call that gives its `Rows`. `files` says what each column's files would be."""
        raise NotImplementedError

    def columns(self, source: Source) -> Sequence[str] | None:
        """All that it has, if that is known before it is read."""
        return stated.value if (stated := source.get("columns")) else None

    def known(self, source: Source) -> Known:
        return Known()

    def flaws(self, source: Source) -> Iterable[Flaw]:
        """Of its own arguments."""
        return ()

    def place(self, source: Source) -> Value[str] | None:
        """The file, folder or glob that it reads whole."""
        return source.get("path") or source.get("glob")

    def overlap(self, first: Source, second: Source) -> bool:
        """Whether two that differ are known to share examples."""
        return False

    def brightest(self, source: Source) -> int | None:
        """The top of its images' range, if that is known."""
        return 255

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        """Those that the short form takes for its input and its output."""
        raise NotImplementedError


def given_code(script: Writer, source: Source, name: str) -> ast.expr | None:
    """An argument, unless it is empty or the source has no such one."""
    value = source.get(name)
    return None if value is None or value.value in (None, ()) else script.value(value)


def format_code(script: Writer, source: Source, is_new: bool = False) -> ast.expr | None:
    stated = {name: script.value(value) for name in TABLE_FORMAT if (value := source.get(name))}
    if "columns" in stated:
        stated["columns"] = script.setting("FILE_COLUMNS", source["columns"])
    return call("TableFormat", **stated, is_new=unless(False, is_new)) if stated else None
