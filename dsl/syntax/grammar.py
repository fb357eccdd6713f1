"""Loads grammar.lark, from stored parser tables where they are current.

Computing the tables takes longer than checking a spec, and an installed package has no
place to cache them, so they are shipped. Tables made from another grammar or by another
release of lark are never used.
"""

import json
import os
import zlib
from functools import cache
from typing import Any

import lark

_GRAMMAR = os.path.join(os.path.dirname(__file__), "grammar.lark")
_TABLES = os.path.join(os.path.dirname(__file__), "tables.json")


def grammar_text() -> str:
    with open(_GRAMMAR, encoding="utf-8") as file:
        return file.read()


def stamp() -> dict[str, object]:
    return {"grammar": zlib.crc32(grammar_text().encode()), "lark": lark.__version__}


def stored_tables() -> Any:
    with open(_TABLES, "rb") as file:
        return json.load(file, object_hook=_restore_number_keys)


def compile_grammar(transformer: Any = None) -> lark.Lark:
    return lark.Lark(
        grammar_text(),
        parser="lalr",
        lexer="basic",
        start=["start", "unparsed"],
        keep_all_tokens=True,
        maybe_placeholders=False,
        transformer=transformer,
    )


@cache
def load(transformer: Any) -> lark.Lark:
    tables = stored_tables()
    if tables["stamp"] != stamp():
        return compile_grammar(transformer)
    # The call that lark's own standalone parsers make.
    restore: Any = lark.Lark._load_from_dict
    parser: lark.Lark = restore(tables["data"], tables["memo"], transformer=transformer)
    return parser


def _restore_number_keys(mapping: dict[str, Any]) -> dict[Any, Any]:
    if next(iter(mapping), "").isdigit():
        return {int(key): value for key, value in mapping.items()}
    return mapping


def write_tables() -> None:
    from lark.grammar import Rule
    from lark.lexer import TerminalDef

    data, memo = compile_grammar().memo_serialize([TerminalDef, Rule])
    tables = {"stamp": stamp(), "data": data, "memo": memo}
    with open(_TABLES, "w", encoding="utf-8") as file:
        json.dump(tables, file, separators=(",", ":"), default=list)
        file.write("\n")
