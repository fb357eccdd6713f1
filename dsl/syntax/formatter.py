"""The canonical layout. It works on tokens, so it can't lose a comment or change a meaning."""

from __future__ import annotations

from dataclasses import dataclass, field

from lark import Token

from ..diagnostics import Diagnostic
from .layout import CLOSER_OF, CLOSERS, CONSTANTS, VALUE_ENDS
from .parser import parse_with_tokens

WIDTH = 88
_INDENT = "  "


@dataclass
class _Item:
    """A statement, or what stands between two commas."""

    parts: list[str | _Group] = field(default_factory=list)
    above: list[str] = field(default_factory=list)  # comments
    beside: list[str] = field(default_factory=list)


@dataclass
class _Group:
    opener: str
    follows_value: bool  # a call's or an index's brackets
    items: list[_Item] = field(default_factory=lambda: [_Item()])
    closer: str = ""
    has_comma: bool = False
    has_comment: bool = False

    @property
    def is_sequence(self) -> bool:
        """Whether a last comma changes nothing."""
        return self.has_comma or self.opener == "{" or (self.opener == "(") == self.follows_value


def _spelling(token: Token) -> str:
    if token.type in CONSTANTS:
        return token.lower()
    if token.type == "NUMBER" and not token.lower().startswith("0x"):
        return token.lower()
    if token.type == "STRING" and '"' not in token[1:-1]:
        return f'"{token[1:-1]}"'
    return str(token)


def _comment(token: Token) -> str:
    text = token.rstrip()
    return text if text[1:2] in ("", " ", "#", "!") else f"# {text[1:].lstrip()}"


def _statement(tokens: list[Token]) -> _Item:
    groups = [_Group("", False)]
    last: Token | None = None
    is_tight = True  # whether the next token takes no space before it
    for token in tokens:
        group, follows_value = groups[-1], last is not None and last.type in VALUE_ENDS
        item = group.items[-1]
        if token.type == "COMMENT":
            for each in groups:
                each.has_comment = True
            after_comma = last is not None and last == "," and last.line == token.line and len(group.items) > 1
            if after_comma:
                group.items[-2].beside.append(_comment(token))
            else:
                (item.beside if item.parts else item.above).append(_comment(token))
            continue
        is_keyword_sign = token == "=" and len(groups) > 1
        opens_call = follows_value and token in ("(", "[")
        if token == "." and last is not None and last.type == "NUMBER":
            item.parts.append(" ")  # or it would join the number
        if token.type in CLOSERS:
            groups.pop().closer = str(token)
        elif token == "," and len(groups) > 1:
            group.has_comma = True
            group.items.append(_Item())
        else:
            if item.parts and not (is_tight or is_keyword_sign or opens_call or token in (",", ":", ".")):
                item.parts.append(" ")
            if token.type in CLOSER_OF:
                groups.append(_Group(str(token), opens_call))
            item.parts.append(groups[-1] if token.type in CLOSER_OF else _spelling(token))
        is_in_slice = token == ":" and group.opener == "["
        is_sign = token.type == "SIGN" and not follows_value
        is_tight, last = is_keyword_sign or token == "." or is_in_slice or is_sign, token
    return groups[0].items[0]


def _flat(part: str | _Group) -> str:
    if isinstance(part, str):
        return part
    items = ["".join(map(_flat, item.parts)) for item in part.items if item.parts]
    is_single_tuple = len(items) == 1 and part.has_comma and part.opener == "(" and not part.follows_value
    return part.opener + ", ".join(items) + "," * is_single_tuple + part.closer


def _lines(item: _Item, indent: str, ending: str) -> list[str]:
    """Brackets open up, widest first, until the line fits; those with a comment always do."""
    groups = [each for each in item.parts if isinstance(each, _Group)]
    opened = {id(each) for each in groups if each.has_comment}
    if groups and not opened and len(indent + "".join(map(_flat, item.parts)) + ending) > WIDTH:
        widest = max(groups, key=lambda each: len(_flat(each)))
        opened = {id(widest)} if widest.items[0].parts else set()
    lines = [indent + each for each in item.above]
    if not item.parts:
        return lines
    line = indent
    for part in item.parts:
        if isinstance(part, _Group) and id(part) in opened:
            lines.append(line + part.opener)
            for inner in part.items:
                lines += _lines(inner, indent + _INDENT, "," * part.is_sequence)
            line = indent + part.closer
        else:
            line += _flat(part)
    return [*lines, "  ".join([line + ending, *item.beside])]


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = 0
        self.pending: list[Token] = []
        self.prefix = ""  # the "} " before an `else`
        self.wants_gap = self.body_is_new = False

    def write(self, lines: list[str]) -> None:
        if self.wants_gap and self.lines and not self.body_is_new:
            self.lines.append("")
        self.lines += lines
        self.wants_gap = self.body_is_new = False

    def flush(self, ending: str = "") -> None:
        if self.pending:
            item = _statement(self.pending)
            item.parts.insert(0, self.prefix)
            self.write(_lines(item, _INDENT * self.depth, ending))
            self.pending, self.prefix = [], ""

    def open(self) -> None:
        if self.depth == 0:  # a blank line goes above a section and its comments
            start = len(self.lines)
            while not self.wants_gap and start and self.lines[start - 1].startswith("#"):
                start -= 1
            if not self.wants_gap and start and self.lines[start - 1]:
                self.lines.insert(start, "")
        self.flush(" {")
        self.depth += 1
        self.body_is_new = True

    def close(self, before_else: bool) -> None:
        self.flush()
        self.depth -= 1
        is_empty = self.body_is_new and self.lines[-1].endswith("{") and "#" not in self.lines[-1]
        self.wants_gap = self.body_is_new = False
        if before_else:
            self.prefix = "} "
        elif is_empty:
            self.lines[-1] += " }"
        else:
            self.lines.append(_INDENT * self.depth + "}")
        self.wants_gap = self.depth == 0 and not before_else


def formatted(text: str, file: str) -> str | tuple[Diagnostic, ...]:
    """The formatted text, or the syntax errors that stand in the way."""
    _, tokens, problems = parse_with_tokens(text, file)
    if problems:
        return problems
    writer, brackets = _Writer(), 0
    for index, token in enumerate(tokens):
        brackets += (token.type in CLOSER_OF) - (token.type in CLOSERS)
        if token.type == "NEWLINE":
            if not brackets:
                writer.flush()
                writer.wants_gap |= token.count("\n") > 1
        elif token.type == "OPEN":
            writer.open()
        elif token.type == "CLOSE":
            writer.close(index + 1 < len(tokens) and tokens[index + 1].type == "ELSE")
        elif token.type != "COMMENT" or brackets:
            writer.pending.append(token)
        elif index and tokens[index - 1].type != "NEWLINE":
            writer.flush()
            writer.lines[-1] += f"  {_comment(token)}"
        else:
            writer.write([_INDENT * writer.depth + _comment(token)])
    writer.flush()
    return "".join(f"{line}\n" for line in writer.lines)
