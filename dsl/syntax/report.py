"""Collects the syntax errors of one file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..diagnostics import Diagnostic, Fix, Label, Span
from . import limits

if TYPE_CHECKING:
    from lark import Token

SYNTAX = "E001"
BRACKET = "E002"
CHARACTER = "E003"
STRING = "E004"
NUMBER = "E005"
ENCODING = "E006"
LIMIT = "E007"


class GiveUp(Exception):
    """The rest of the file is not worth reading; the reason is already reported."""


class Report:
    def __init__(self, file: str) -> None:
        self.file = file
        self.diagnostics: list[Diagnostic] = []

    def span(self, first: Token, last: Token | None = None) -> Span:
        last = first if last is None else last
        return Span(self.file, first.line or 1, first.column or 1, last.end_line or 1, last.end_column or 1)

    def after(self, token: Token) -> Span:
        """The empty span where something is missing."""
        line, column = token.end_line or 1, token.end_column or 1
        return Span(self.file, line, column, line, column)

    def error(
        self,
        code: str,
        message: str,
        span: Span,
        hint: str = "",
        *,
        label: str = "",
        related: tuple[Label, ...] = (),
        fix: Fix | None = None,
    ) -> None:
        if len(self.diagnostics) >= limits.ERRORS:
            raise self.past_limit(
                f"stopped after {limits.ERRORS} syntax errors", span, "fix the errors above and check again"
            )
        self.diagnostics.append(Diagnostic(code, "error", message, span, label, hint, related, fix=fix))

    def past_limit(self, message: str, span: Span, hint: str) -> GiveUp:
        self.diagnostics.append(Diagnostic(LIMIT, "error", message, span, hint=hint))
        return GiveUp()
