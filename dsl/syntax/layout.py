"""Cuts the lexer's tokens into statements and bodies, whatever is wrong with them.

What leaves here has balanced brackets and an END after each statement. A statement with
a bad token or bracket leaves as one BROKEN token. Indentation means nothing in a valid
spec; after a mistake it is the best evidence of where a bracket should have closed.
"""

from typing import NamedTuple

from lark import Token

from ..diagnostics import Label
from . import limits
from .literals import is_sound
from .report import BRACKET, SYNTAX, Report

CLOSER_OF = {"LPAR": "RPAR", "LSQB": "RSQB", "LBRACE": "RBRACE"}
CLOSERS = frozenset(CLOSER_OF.values())
CONSTANTS = frozenset({"TRUE", "FALSE", "NONE", "PYTHON_TRUE", "PYTHON_FALSE", "PYTHON_NONE"})
VALUE_ENDS = CLOSERS | CONSTANTS | {"NAME", "NUMBER", "STRING"}
OPERATORS = frozenset({"POWER", "PRODUCT", "COMPARE", "SIGN", "AND", "OR", "NOT", "IN"})
# These are keywords only as the first word of a statement.
SOFT_KEYWORDS = frozenset(
    {"LET", "PARAM", "INPUT", "OUTPUT", "RETURN", "IMPORT", "EXTENDS", "REPEAT", "BLOCK", "SHARED"}
)
KEYWORDS = SOFT_KEYWORDS | CONSTANTS | {"FOR", "IN", "IF", "ELSE", "OR", "AND", "NOT"}
_CLOSING_TEXT = {"(": ")", "[": "]", "{": "}"}


class _Body(NamedTuple):
    opener: Token
    indent: int  # of the line that opens it
    is_indented: bool


def lay_out(tokens: list[Token], report: Report) -> list[Token]:
    """Also corrects the types of `tokens` in place, for the formatter."""
    return _Layout([each for each in tokens if each.type != "COMMENT"], report).run()


def stand_in(kind: str, first: Token, last: Token) -> Token:
    return Token(kind, "", first.start_pos, first.line, first.column, last.end_line, last.end_column, last.end_pos)


class _Layout:
    def __init__(self, tokens: list[Token], report: Report) -> None:
        self.tokens = tokens
        self.kinds = [each.type for each in tokens] + ["EOF"]
        self.report = report
        self.out: list[Token] = []
        self.bodies: list[_Body] = []
        self.missing_braces = self.kinds.count("LBRACE") - self.kinds.count("RBRACE")
        self.indents: dict[int | None, int] = {}
        for token in reversed(tokens):
            self.indents[token.line] = token.column or 1
        # A string that is never closed may have swallowed the missing brace.
        self.may_hide_brace = any(each.type == "UNCLOSED_STRING" and "}" in each for each in tokens)

    def run(self) -> list[Token]:
        at = 0
        while (at := self.skip_lines(at)) < len(self.tokens):
            self.close_outdented_bodies(at)
            at = self.close_body(at) if self.kinds[at] == "RBRACE" else self.line(at)
        while self.bodies:
            self.abandon_body()
        self.end_statement()
        return self.out

    def skip_lines(self, at: int) -> int:
        while self.kinds[at] == "NEWLINE":
            at += 1
        return at

    def indent(self, at: int) -> int:
        return self.indents[self.tokens[at].line] if at < len(self.tokens) else 0

    def retype(self, at: int, kind: str) -> None:
        self.kinds[at] = self.tokens[at].type = kind

    def end_statement(self) -> None:
        if self.out and self.out[-1].type not in ("END", "OPEN"):
            self.out.append(stand_in("END", self.out[-1], self.out[-1]))

    def line(self, start: int) -> int:
        """Pass on the tokens up to the end of a statement or the start of its body."""
        end, unmatched = self.find_end(start)
        kept = [i for i in range(start, end) if self.kinds[i] != "NEWLINE"]
        self.find_names(kept)
        tokens = [self.tokens[i] for i in kept]
        if not self.are_sound(tokens) or self.report_bracket(unmatched):
            tokens = [stand_in("BROKEN", tokens[0], tokens[-1])]
        self.out += tokens
        following = self.skip_lines(end)
        if self.kinds[following] != "LBRACE":
            self.end_statement()
            return end
        if following > end:
            self.report_own_line(following, "`{` must be on the line that it opens")
        return self.open_body(following, self.indent(start))

    def are_sound(self, tokens: list[Token]) -> bool:
        sound = True
        for token in tokens:
            # Each pair of curly quotes has a fix of its own; the rest would be echoes.
            if sound or token.type == "CURLY_STRING":
                sound = is_sound(token, self.report) and sound
        return sound

    def find_names(self, statement: list[int]) -> None:
        depth = 0
        for place, at in enumerate(statement):
            kind = self.kinds[at]
            depth += (kind in CLOSER_OF) - (kind in CLOSERS)
            if kind not in KEYWORDS:
                continue
            is_assigned = self.kinds[self.skip_lines(at + 1)] == "EQUAL"
            if kind in SOFT_KEYWORDS:
                is_name = place > 0 or is_assigned or self.kinds[at + 1] == "COMMA"
            else:
                is_name = depth > 0 and is_assigned
            if is_name:
                self.retype(at, "NAME")

    def find_end(self, start: int) -> tuple[int, list[int]]:
        """Where the statement ends, and any unclosed bracket with what follows it."""
        opened: list[int] = []
        too_deep, previous, at = None, "", start
        while (kind := self.kinds[at]) != "EOF":
            if kind in ("NEWLINE", "RBRACE") and not opened:
                break
            # A body's `else` starts its line, and a value's does not.
            is_value = previous == ("RETURN" if at == start + 1 else "ELSE")
            if kind == "LBRACE" and not is_value and self.opens_body(previous, bool(opened)):
                break
            if kind in CLOSER_OF:
                opened.append(at)
                if len(opened) > limits.BRACKET_DEPTH and too_deep is None:
                    too_deep = at
            elif kind in CLOSERS:
                if not opened:
                    return self.recover_end(start, at, at), [at]
                if not self.closes(at, opened[-1], start):
                    break
                opened.pop()
            if kind != "NEWLINE":
                previous = kind
            at += 1
        end = self.recover_end(start, opened[0], at) if opened else at
        if too_deep is not None and too_deep < end:
            raise self.report.past_limit(
                f"brackets nest deeper than the limit of {limits.BRACKET_DEPTH}",
                self.report.span(self.tokens[too_deep]),
                "name the inner parts with `let`",
            )
        if not opened:
            return end, []
        opener = max(each for each in opened if each < end)
        return end, [opener, at] if at < end else [opener]

    @staticmethod
    def opens_body(previous: str, in_brackets: bool) -> bool:
        if in_brackets:
            return previous in VALUE_ENDS or previous in SOFT_KEYWORDS
        return previous not in OPERATORS and previous != "EQUAL"

    def closes(self, at: int, opener: int, start: int) -> bool:
        if CLOSER_OF[self.kinds[opener]] != self.kinds[at]:
            return False
        is_outdented = self.indent(at) < self.indent(start)
        if self.kinds[at] == "RBRACE" and self.missing_braces > 0 and is_outdented:
            self.missing_braces -= 1
            return False
        return True

    def recover_end(self, start: int, opener: int, failure: int) -> int:
        """Guess where a statement with a bad bracket was meant to end."""
        for at in range(opener + 1, len(self.tokens)):
            kind = self.kinds[at]
            if at >= failure and kind == "LBRACE" and self.kinds[at - 1] in VALUE_ENDS:
                return at
            if at >= failure and kind == "RBRACE" and self.closes_body(at, start):
                return at
            if kind == "NEWLINE" and self.kinds[at + 1] != "NEWLINE":
                deeper = self.indent(at + 1) > self.indent(start)
                if not deeper and self.kinds[at + 1] not in ("RPAR", "RSQB"):
                    return at
        return len(self.tokens)

    def closes_body(self, at: int, start: int) -> bool:
        on_one_line = self.bodies and self.bodies[-1].opener.line == self.tokens[at].line
        return bool(on_one_line) or self.indent(at) < self.indent(start)

    def report_bracket(self, unmatched: list[int]) -> bool:
        if not unmatched:
            return False
        token, span = self.tokens[unmatched[0]], self.report.span
        if token.type in CLOSERS:
            hint = "remove it, or add the bracket that it should close"
            self.report.error(BRACKET, f"this `{token}` closes nothing", span(token), hint)
            return True
        self.report.error(
            BRACKET,
            f"this `{token}` is never closed",
            span(token),
            f"add the missing `{_CLOSING_TEXT[token]}`",
            label="opens here",
            related=tuple(
                Label(span(self.tokens[at]), f"this `{self.tokens[at]}` does not match") for at in unmatched[1:]
            ),
        )
        return True

    def report_own_line(self, at: int, message: str) -> None:
        hint = "move it to the end of the line above"
        self.report.error(SYNTAX, message, self.report.span(self.tokens[at]), hint)

    def open_body(self, at: int, indent: int) -> int:
        if len(self.bodies) >= limits.BODY_DEPTH:
            raise self.report.past_limit(
                f"`{{ }}` nest deeper than the limit of {limits.BODY_DEPTH}",
                self.report.span(self.tokens[at]),
                "move the inner part to a `block`",
            )
        self.retype(at, "OPEN")
        is_indented = self.indent(self.skip_lines(at + 1)) > indent
        self.bodies.append(_Body(self.tokens[at], indent, is_indented))
        self.out.append(self.tokens[at])
        return at + 1

    def close_body(self, at: int) -> int:
        self.end_statement()
        if not self.bodies:
            self.report_bracket([at])
            self.out.append(stand_in("BROKEN", self.tokens[at], self.tokens[at]))
        else:
            self.bodies.pop()
            self.retype(at, "CLOSE")
            self.out.append(self.tokens[at])
        following = self.skip_lines(at + 1)
        if following > at + 1:
            if self.kinds[following] == "ELSE":
                self.report_own_line(following, "`else` must be on the line of its `}`")
            else:
                self.end_statement()
        return following

    def close_outdented_bodies(self, at: int) -> None:
        while self.missing_braces > 0 and self.bodies:
            body = self.bodies[-1]
            if self.tokens[at].column != self.indent(at):
                return
            least = body.indent + (self.kinds[at] != "RBRACE" and body.is_indented)
            if self.indent(at) >= least:
                return
            self.abandon_body()

    def abandon_body(self) -> None:
        opener = self.bodies.pop().opener
        self.missing_braces -= 1
        if not self.may_hide_brace:
            span, hint = self.report.span(opener), "add the missing `}`"
            message = "this `{` is never closed"
            self.report.error(BRACKET, message, span, hint, label="opens here")
        self.end_statement()
        self.out.append(stand_in("CLOSE", self.out[-1], self.out[-1]))
        self.end_statement()
