"""The values of names, numbers and strings, and what can be wrong with one."""

import math
import re
import unicodedata

from lark import Token

from ..diagnostics import Fix, Span
from . import limits
from .report import CHARACTER, NUMBER, STRING, Report

_ESCAPE = r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[ -z]*\}|[0-7]{1,3}|.)"
_PLAIN_ESCAPES = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True))
_SPELLINGS = {"&&": "and", "||": "or", "!": "not ", "^": "**"}
_LOOKALIKES = {"−": "-", "–": "-", "—": "-", "‑": "-", "‐": "-", "×": "*", "÷": "/"}
_HINTS = {
    ";": "a statement ends at the end of its line",
    "\\": "to go on to the next line, put the value in brackets",
}


def name_value(text: str) -> str:
    return unicodedata.normalize("NFKC", str(text))


def number_value(text: str) -> int | float:
    try:
        return int(text, 0)
    except ValueError:
        if not any(mark in text for mark in ".eE"):
            raise
    return float(text)


def string_value(text: str) -> str:
    """Raises ValueError with the offset and the text of an unknown escape."""
    return re.sub(_ESCAPE, _unescape, text[1:-1]) if "\\" in text else text[1:-1]


def comment_value(text: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in text[1:])
    return printable.removeprefix(" ").rstrip()


def is_sound(token: Token, report: Report) -> bool:
    """Report the token if it is not a valid one of its kind."""
    before = len(report.diagnostics)
    if check := _CHECKS.get(token.type):
        check(token, report)
    return len(report.diagnostics) == before


def _unescape(match: re.Match[str]) -> str:
    body = match[1]
    if body in _PLAIN_ESCAPES:
        return _PLAIN_ESCAPES[body]
    try:
        if body.startswith("N{"):
            return unicodedata.lookup(body[2:-1])
        character = chr(int(body[1:], 16) if body[0] in "xuU" else int(body, 8))
        character.encode()  # refuses half a surrogate pair
    except (KeyError, ValueError, OverflowError):
        raise ValueError(match.start() + 1, match[0]) from None
    return character


def _part(token: Token, offset: int, length: int, report: Report) -> Span:
    line, column = token.line or 1, (token.column or 1) + offset
    return Span(report.file, line, column, line, column + length)


def _check_length(token: Token, what: str, most: int, report: Report) -> None:
    if len(token) > most:
        raise report.past_limit(
            f"this {what} is longer than the limit of {most:,} characters",
            report.span(token),
            f"write a shorter {what}",
        )


def _check_name(token: Token, report: Report) -> None:
    _check_length(token, "name", limits.NAME_LENGTH, report)
    if token.isidentifier():
        return
    offset = next(i for i in range(len(token)) if not token[: i + 1].isidentifier())
    _report_character(token[offset], _part(token, offset, 1, report), report)


def _check_number(token: Token, report: Report) -> None:
    _check_length(token, "number", limits.NUMBER_LENGTH, report)
    try:
        value = number_value(token)
    except ValueError:
        _report_bad_number(token, report)
        return
    if isinstance(value, int):
        fits, hint = value <= limits.INTEGER, "a whole number must be below 2 ** 64"
    else:
        vanished = value == 0 and re.match(r"[0._]*[1-9]", token)
        fits = math.isfinite(value) and not vanished
        hint = "a number must lie between 1e-308 and 1e308, or be 0"
    if not fits:
        size = "large" if value else "small"
        report.error(NUMBER, f"`{token}` is too {size}", report.span(token), hint)


def _report_bad_number(token: Token, report: Report) -> None:
    span, fix = report.span(token), None
    hint = "numbers look like `10`, `0.5`, `1e-3` or `60_000`; a name can't start with a digit"
    if unit := re.fullmatch(r"([0-9.]+)((?:epoch|step|minute|degree)s?|per)", token):
        hint = "put a space between a number and its unit"
        fix = Fix("add a space", span, f"{unit[1]} {unit[2]}")
    elif token.isdigit():
        hint = "a whole number can't start with 0"
        fix = Fix("remove the leading zeros", span, token.lstrip("0"))
    report.error(NUMBER, f"`{token}` is not a number", span, hint, fix=fix)


def _check_string(token: Token, report: Report) -> None:
    _check_length(token, "string", limits.STRING_LENGTH + 2, report)
    try:
        string_value(token)
    except ValueError as error:
        offset, escape = error.args
        report.error(
            STRING,
            f"`{escape}` is not an escape that a string can hold",
            _part(token, offset, len(escape), report),
            "write `\\\\` for a backslash; in a path, `/` works on Windows too",
        )


def _report_curly_string(token: Token, report: Report) -> None:
    span, inner, fix = report.span(token), token[1:-1], None
    if len(token) > 1 and token[-1] in "“”»\"‘’'" and '"' not in inner:
        fix = Fix("use straight quotes", span, f'"{inner}"')
    hint = 'word processors and blogs curl quotes; a string takes straight ones: "..."'
    report.error(CHARACTER, "this string has curly quotes", span, hint, fix=fix)


def _report_unclosed_string(token: Token, report: Report) -> None:
    hint = f"close it with `{token[0]}` on the same line"
    if any(quote in token for quote in "“”‘’"):
        hint += "; a curly quote does not close a string"
    elif "\\" + token[0] in token:
        hint += f"; `\\{token[0]}` is a quote inside the string"
    span = _part(token, 0, 1, report)
    report.error(STRING, "this string is never closed", span, hint, label="opens here")


def _report_stray(token: Token, report: Report) -> None:
    _report_character(str(token), report.span(token), report)


def _report_character(text: str, span: Span, report: Report) -> None:
    shown, fix = f"`{text}`", None
    hint = _HINTS.get(text, "remove it, or put it in a string or a comment")
    plain = _LOOKALIKES.get(text) or unicodedata.normalize("NFKC", text)
    if not (text.isascii() and text.isprintable()):
        named = f"U+{ord(text):04X} {unicodedata.name(text, '')}".rstrip()
        shown = f"{shown} ({named})" if text.isprintable() else named
    if text in _SPELLINGS:
        hint = f"this language spells it `{_SPELLINGS[text].strip()}`"
    elif plain != text and plain in "-+*/=,:()[]{}#":
        hint = f"it only looks like `{plain}`"
        fix = Fix(f"write `{plain}`", span, plain)
    elif not text.isprintable():
        hint, fix = "it is invisible in most editors", Fix("remove it", span, "")
    report.error(CHARACTER, f"{shown} can't be used here", span, hint, fix=fix)


_CHECKS = {
    "NAME": _check_name,
    "NUMBER": _check_number,
    "STRING": _check_string,
    "CURLY_STRING": _report_curly_string,
    "UNCLOSED_STRING": _report_unclosed_string,
    "STRAY": _report_stray,
}
