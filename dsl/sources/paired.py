"""The source `paired`."""

import ast
from collections.abc import Mapping, Sequence

from ..catalog.slots import Word
from ..code import Writer, call, dict_of, unless
from ..plan.settings import Source
from .base import PATH, SourceKind


def paired_code(folders: Mapping[str, ast.expr], files: Mapping[str, str]) -> ast.expr:
    kinds = {column: files.get(column.casefold(), "images") for column in folders}
    others = {column: kind for column, kind in kinds.items() if kind != "images"}
    return call("paired_rows", dict_of(folders), unless({}, others))


class Paired(SourceKind):
    word = Word("source", "A folder for each argument, whose files are matched by name", {}, any_name=PATH)

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        return paired_code({column: script.value(folder) for column, folder in source.arguments}, files)

    def columns(self, source: Source) -> Sequence[str]:
        return "id", *dict(source.arguments)
