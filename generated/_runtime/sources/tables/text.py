"""A table's bytes as UTF-8, which is what pyarrow reads."""

import codecs
import json
import mmap
import re
from typing import TypeAlias

import pyarrow as pa
from bs4 import UnicodeDammit

from ...account import tell
from ...errors import ScriptError
from .header import TableFormat

SAMPLED_LETTERS = 4000
Contents: TypeAlias = bytes | mmap.mmap  # a file's
# What Windows-1252 makes of another alphabet, and of a part that is in UTF-8.
NOT_WESTERN = re.compile("(?<![A-Za-zÀ-ÿ])[À-ÿ]{3,}|[ÂÃ][\xa1-\xbf]|Ã[‰œ–„Ÿ]|â€")


def require_text(path: str, start: str) -> None:
    if len(re.findall("[\0-\x08\x0e-\x19]", start)) > 4 + len(start) / 100:
        raise ScriptError(
            f"{path} is not text. If it is a table, state its `encoding`."
        )


def table_text(path: str, data: bytes, form: TableFormat) -> str:
    """In its stated encoding, or else Unicode or Windows-1252. A new file may be Unicode."""
    allowed = [json.detect_encoding(data), form.encoding or "cp1252"]
    allowed = allowed[1:] if form.encoding and not form.is_new else allowed
    decoded = UnicodeDammit(data, user_encodings=allowed)
    text, found = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    require_text(path, text[:SAMPLED_LETTERS])
    advice = 'state its encoding, as in encoding="cp1251"'
    expected = [*allowed, decoded.detector.sniffed_encoding or allowed[0]]
    is_expected = codecs.lookup(found) in map(codecs.lookup, expected)
    if text and (not is_expected or decoded.contains_replacement_characters):
        kinds = form.encoding or f"UTF-8 or Windows-1252; {advice}"
        raise ScriptError(f"Could not read {path} as {kinds}.")
    if form.encoding or found.startswith("utf-8"):
        return text
    if found.startswith("utf"):
        tell(f"{path} is not UTF-8: took it as {found[:6].upper()}.")
    elif odd := NOT_WESTERN.search(text):
        where = f"{path}, line {text.count(chr(10), 0, odd.start()) + 1}"
        problem = "this is not UTF-8 or Windows-1252"
        raise ScriptError(f"{where}: {problem}; {advice}, or save all of it as UTF-8.")
    else:
        tell(f"{path} is not UTF-8: took it as Windows-1252. If it is not, {advice}.")
    return text


def is_plain_utf8(data: Contents) -> bool:
    """With no mark at its start. Arrow checks it where it lies, with no copy."""
    ends = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(data))
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return json.detect_encoding(data[:4]) == "utf-8"


def as_utf8(path: str, data: Contents, form: TableFormat) -> Contents:
    if form.encoding or not is_plain_utf8(data):
        text = table_text(path, data[:], form)
        return text.lstrip("\ufeff").encode(errors="replace")
    start = data[: 4 * SAMPLED_LETTERS].decode(errors="ignore")
    require_text(path, start[:SAMPLED_LETTERS])
    return data
