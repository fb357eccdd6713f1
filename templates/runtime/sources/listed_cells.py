"""Cells that hold a list, which a CSV file or a workbook can only spell."""

import ast
import contextlib
import json
import re
from collections.abc import Iterable

from .arrays import cell_text

# An item of a list as Python or NumPy prints it, which has no commas.
PRINTED_ITEM = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++)"""
PRINTED_LIST = re.compile(rf"\[\s*+(?:{PRINTED_ITEM}(?:[\s,]++|(?=\])))*+\]")


def is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple) or bool(getattr(cell, "ndim", 0))


def listed_in(cell: object) -> list[object] | None:
    """The items of a flat list, or of a text that spells one. None for any other cell."""
    if isinstance(cell, Iterable) and is_list(cell):
        return list(cell)
    if not PRINTED_LIST.fullmatch(text := cell_text(cell)):
        return None
    with contextlib.suppress(ValueError):
        return list(json.loads(text))
    with contextlib.suppress(ValueError, SyntaxError):
        return list(map(ast.literal_eval, re.findall(PRINTED_ITEM, text)))
    return None


def record_in(cell: object) -> object:
    """The record that a text spells, as JSON or as Python prints it. Any other cell stays."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(
                ValueError, SyntaxError, TypeError, RecursionError, MemoryError
            ):
                return parse(cell.strip())
    return cell
