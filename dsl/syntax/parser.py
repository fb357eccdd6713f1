"""Parses a file, carrying on after each syntax error."""

from typing import Any

from lark import Token, UnexpectedToken

from ..diagnostics import Diagnostic, Span
from . import grammar, limits, mistakes
from .builder import Builder
from .encoding import normalize, too_large
from .layout import lay_out, stand_in
from .report import GiveUp, Report
from .tree import Broken, Module, Statement

_BUILDER = Builder()


def parse(text: str, file: str = "<spec>") -> tuple[Module, tuple[Diagnostic, ...]]:
    """A statement with an error is a `Broken` in the tree. Never raises."""
    module, _, diagnostics = parse_with_tokens(text, file)
    return module, diagnostics


def parse_with_tokens(text: str, file: str) -> tuple[Module, list[Token], tuple[Diagnostic, ...]]:
    report = Report(file)
    tokens: list[Token] = []
    statements: tuple[Statement, ...] = (Broken(Span(file, 1, 1, 1, 1)),)
    if len(text) > limits.FILE_BYTES:
        return Module(file, statements), tokens, (too_large(file),)
    try:
        tokens = _lex(normalize(text), report)
        laid_out = lay_out(tokens, report)
        _BUILDER.begin(tokens, report)
        statements = _feed(laid_out, report)
    except GiveUp:
        last = [report.diagnostics.pop()]
    else:
        last = []
    found = sorted(report.diagnostics, key=lambda d: (d.span.line, d.span.column))
    return Module(file, statements), tokens, (*found, *last)


def _lex(text: str, report: Report) -> list[Token]:
    tokens: list[Token] = []
    for token in grammar.load(_BUILDER).lex(text):
        if len(tokens) == limits.TOKENS:
            raise report.past_limit(
                f"this file has more than the limit of {limits.TOKENS:,} words and symbols",
                report.span(token),
                "write repeated layers with `repeat`, `for` or a `block`",
            )
        tokens.append(token)
    return tokens


def _feed(tokens: list[Token], report: Report) -> tuple[Statement, ...]:
    parser: Any = grammar.load(_BUILDER).parse_interactive("", start="start")
    starts = [0]  # where the statement began, for each open body
    told: set[int] = set()  # the statements whose error is reported
    at = 0
    while at < len(tokens):
        token = tokens[at]
        try:
            parser.feed_token(token)
        except UnexpectedToken:
            at = _recover(parser, tokens, starts[-1], at, starts[-1] in told, report)
            told.add(starts[-1])
            continue
        at += 1
        if token.type == "OPEN":
            starts.append(at)
        elif token.type == "CLOSE":
            starts.pop()
        elif token.type == "END":
            starts[-1] = at
    statements: tuple[Statement, ...] = parser.feed_eof()
    return statements


def _is_token(value: object, kind: str) -> bool:
    return isinstance(value, Token) and value.type == kind


def _recover(parser: Any, tokens: list[Token], start: int, at: int, is_told: bool, report: Report) -> int:
    """Replace the statement by BROKEN, and say where its body or its end is."""
    before, expected = tokens[start:at], set(filter(str.isupper, parser.choices()))
    if not is_told and all(each.type != "BROKEN" for each in [*before, tokens[at]]):
        mistakes.explain(before, tokens[at], expected, report)
    state = parser.parser_state
    if _is_token(state.value_stack[-1] if state.value_stack else None, "CLOSE"):
        while not _is_token(state.value_stack.pop(), "OPEN"):  # that body is over
            state.state_stack.pop()
        state.state_stack.pop()
    while "BROKEN" not in parser.choices():
        state.state_stack.pop()
        state.value_stack.pop()
    while tokens[at].type not in ("END", "OPEN"):
        at += 1
    parser.feed_token(stand_in("BROKEN", tokens[start], tokens[max(start, at - 1)]))
    return at
