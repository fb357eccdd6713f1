"""Drafts a character model from one file of prose."""

import csv
import io
import os
import unicodedata
from collections import Counter

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.fields.tokenizing import SPECIAL_TOKENS
from ..templates.runtime.sources.text_file import read_text
from .draft_recipes import character_recipe
from .drafts import Draft, call

_JUDGED, _FEWEST_CHARACTERS, _MOST_CHARACTERS = 100_000, 1000, 5000


def _has_even_rows(text: str, separator: str) -> bool:
    """A title or a damaged row does not make a table prose."""
    rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) if any(row)]
    widths = Counter(len(row) for row in rows if any(row[1:]) or len(row) == len(rows[0]) > 2)
    return len(rows) > 1 and max(widths.values(), default=0) >= 0.7 * len(rows)


def is_prose_file(path: str) -> bool:
    if not (os.path.isfile(path) and path.lower().endswith((".txt", ".text", ".md"))):
        return False
    with open(path, "rb") as file:
        start = file.read(_JUDGED).replace(b"\0", b"").decode(errors="replace").lstrip("\ufeff\ufffd \r\n")
    is_mostly_letters = sum(map(str.isalpha, start)) > 2 * sum(map(str.isdigit, start))
    return is_mostly_letters and not start.startswith('{"') and not any(_has_even_rows(start, at) for at in ",\t;|")


def draft_from_prose(path: str) -> Draft:
    text = unicodedata.normalize("NFC", read_text(path))
    if len(text) < _FEWEST_CHARACTERS:
        raise ScriptError(f"{path} is no table, and as prose it needs {_FEWEST_CHARACTERS:,} characters or more.")
    length, kinds = 64 if len(text) > 20 * _FEWEST_CHARACTERS else 16, len(set(text))
    draft = Draft(call("text_file", path), len(text) // length, validation="split(0.1)")
    draft.recipe = character_recipe(draft.count, length, min(kinds + len(SPECIAL_TOKENS), _MOST_CHARACTERS))
    draft.guesses += [
        f"{path} is prose, not a table: {len(text):,} characters, of {kinds:,} kinds.",
        "The model learns which character comes next. To write on from a prompt: infer.py --prompt TEXT",
    ]
    return draft
