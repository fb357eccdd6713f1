"""Turns a file, as an editor saved it, into text with LF line ends."""

import json

from ..diagnostics import Diagnostic, Span
from . import limits
from .report import ENCODING, LIMIT


def decode(data: bytes, file: str = "<spec>") -> tuple[str, tuple[Diagnostic, ...]]:
    """With a diagnostic, the text is good for showing only."""
    if len(data) > limits.FILE_BYTES:
        return "", (too_large(file),)
    encoding = json.detect_encoding(data)
    try:
        text = normalize(data.decode(encoding))
    except UnicodeDecodeError as error:
        before = normalize(error.object[: error.start].decode(encoding))
        problem = Diagnostic(
            ENCODING,
            "error",
            f"this file is not valid {encoding[:6].upper().rstrip('-')} text",
            _span_after(before, file),
            label=f"the byte 0x{error.object[error.start]:02X} can't be read",
            hint="save the file as UTF-8",
        )
        return normalize(data.decode(encoding, "replace")), (problem,)
    if "\0" in text:
        problem = Diagnostic(
            ENCODING,
            "error",
            "this file holds binary data, not text",
            _span_after(text[: text.index("\0")], file),
            hint="a spec is a plain text file; save it as UTF-8",
        )
        return "", (problem,)
    return text, ()


def normalize(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def too_large(file: str) -> Diagnostic:
    return Diagnostic(
        LIMIT,
        "error",
        f"this file is larger than the limit of {limits.FILE_BYTES:,} bytes",
        Span(file, 1, 1, 1, 1),
        hint="move constants and blocks to other files and `import` them",
    )


def _span_after(text: str, file: str) -> Span:
    line, column = text.count("\n") + 1, len(text) - text.rfind("\n")
    return Span(file, line, column, line, column + 1)
