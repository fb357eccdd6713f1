"""Places in a spec, and what the compiler has to say about them."""

import json
from typing import Literal

from .frozen import frozen

Severity = Literal["error", "warning", "note"]


@frozen
class Span:
    """Lines and columns count characters from 1; the end column is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


@frozen
class Label:
    span: Span
    text: str


@frozen
class Fix:
    """An edit that is certainly what the user meant."""

    title: str
    span: Span
    replacement: str


@frozen
class Diagnostic:
    code: str
    severity: Severity
    message: str
    span: Span  # where the user would make the edit
    label: str = ""
    hint: str = ""
    related: tuple[Label, ...] = ()
    calls: tuple[Label, ...] = ()  # block calls with their arguments, innermost first
    fix: Fix | None = None


def in_quotes(text: str) -> str:
    """As a spec would have it, cut short."""
    return json.dumps(text[:60] + "..." * (len(text) > 60), ensure_ascii=False)
