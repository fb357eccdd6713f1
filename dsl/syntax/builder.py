"""Makes tree nodes as the parser completes each rule of grammar.lark.

lark calls the method that has the rule's name, innermost rule first, so nothing here
recurses.
"""

from __future__ import annotations

import threading
from bisect import bisect_left
from typing import Any

from lark import Token

from . import limits, tree
from .literals import comment_value, name_value, number_value, string_value
from .report import Report

_CONSTANTS = {"true": True, "false": False, "none": None}


class Piece:
    """A node on the parser's stack, with its brackets and its depth."""

    __slots__ = ("depth", "first", "last", "node")

    def __init__(self, node: Any, first: Token, last: Token, depth: int) -> None:
        self.node, self.first, self.last, self.depth = node, first, last, depth


Parts = list[Any]  # tokens and pieces


def _first(part: Token | Piece) -> Token:
    return part.first if isinstance(part, Piece) else part


def _last(part: Token | Piece) -> Token:
    return part.last if isinstance(part, Piece) else part


def _nodes(parts: Parts) -> tuple[Any, ...]:
    return tuple([part.node for part in parts if isinstance(part, Piece)])


class Builder(threading.local):
    """One serves every file, since lark binds it to the parser; `begin` resets it."""

    def begin(self, tokens: list[Token], report: Report) -> None:
        self._report = report
        self._tokens = tokens
        self._comments: dict[int, str] = {}
        self._first_on_line: dict[int, Token] = {}
        for token in tokens:
            if token.type == "COMMENT":
                self._comments[token.line or 0] = comment_value(token)
            elif token.type != "NEWLINE":
                self._first_on_line.setdefault(token.line or 0, token)

    def _make(self, kind: Any, parts: Parts, *fields: Any) -> Piece:
        first, last = _first(parts[0]), _last(parts[-1])
        span = self._report.span(first, last)
        depth = 1 + max([p.depth for p in parts if isinstance(p, Piece)], default=0)
        if depth > limits.EXPRESSION_DEPTH:
            raise self._report.past_limit(
                f"this is deeper than the limit of {limits.EXPRESSION_DEPTH} operations",
                span,
                "split it up, naming the parts with `let`",
            )
        return Piece(kind(span, *fields), first, last, depth)

    def _name(self, token: Token) -> tree.Name:
        return tree.Name(self._report.span(token), name_value(token))

    def _take_comments(self, first: Token, last: Token) -> tree.Comments:
        top, leading = first.line or 0, []
        if self._first_on_line.get(top) is first:
            above = top - 1
            while above in self._comments and above not in self._first_on_line:
                leading.append(self._comments.pop(above))
                above -= 1
        lines = range(top, (last.end_line or 0) + 1)
        trailing = [self._comments.pop(n) for n in lines if n in self._comments]
        return tree.Comments(tuple(reversed(leading)), tuple(trailing))

    def _commented(self, kind: Any, parts: Parts, *fields: Any) -> Piece:
        openers = [_first(part) for part in parts if _first(part).type == "OPEN"]
        last = openers[0] if openers else _last(parts[-1])
        comments = self._take_comments(_first(parts[0]), last)
        return self._make(kind, parts, *fields, comments)

    def start(self, parts: Parts) -> tuple[tree.Statement, ...]:
        return _nodes(parts)

    def statement(self, parts: Parts) -> Any:
        return parts[0]

    def body(self, parts: Parts) -> Piece:
        depth = max([p.depth for p in parts if isinstance(p, Piece)], default=0)
        return Piece(_nodes(parts), parts[0], parts[-1], depth)

    def let(self, parts: Parts) -> Piece:
        word, name, _, value = parts
        is_param = word.type == "PARAM"
        return self._commented(tree.Let, parts, self._name(name), value.node, is_param)

    def field(self, parts: Parts) -> Piece:
        word, name, _, value = parts
        return self._commented(tree.Field, parts, self._name(name), value.node, str(word))

    def result(self, parts: Parts) -> Piece:
        return self._commented(tree.Return, parts, parts[1].node)

    def include(self, parts: Parts) -> Piece:
        kind = tree.Import if parts[0].type == "IMPORT" else tree.Extends
        return self._commented(kind, parts, self.string(parts[1:]).node)

    def assign(self, parts: Parts) -> Piece:
        return self._commented(tree.Assign, parts, self._name(parts[0]), parts[2].node)

    def unpack(self, parts: Parts) -> Piece:
        names = tuple(self._name(token) for token in parts[:-2:2])
        return self._commented(tree.Unpack, parts, names, parts[-1].node)

    def bare(self, parts: Parts) -> Piece:
        return self._commented(tree.Bare, parts, parts[0].node)

    def repeat(self, parts: Parts) -> Piece:
        return self._commented(tree.Repeat, parts, *_nodes(parts))

    def loop(self, parts: Parts) -> Piece:
        names = tuple(self._name(token) for token in parts[1:-3:2])
        return self._commented(tree.For, parts, names, *_nodes(parts))

    def branch(self, parts: Parts) -> Piece:
        condition, body, *rest = _nodes(parts)
        otherwise = rest[0] if rest else ()
        if isinstance(otherwise, tree.If):
            otherwise = (otherwise,)
        return self._commented(tree.If, parts, condition, body, otherwise)

    def block(self, parts: Parts) -> Piece:
        *parameters, body = _nodes(parts)
        name = self._name(parts[1])
        return self._commented(tree.Block, parts, name, tuple(parameters), body)

    def parameter(self, parts: Parts) -> Piece:
        default = parts[2].node if len(parts) > 1 else None
        return self._make(tree.Parameter, parts, self._name(parts[0]), default)

    def network(self, parts: Parts) -> Piece:
        name, *inputs = (self._name(token) for token in parts[1:-1] if token.type == "NAME")
        return self._commented(tree.Network, parts, name, tuple(inputs), parts[-1].node)

    def section(self, parts: Parts) -> Piece:
        kind, body = self._name(parts[0]), parts[-1].node
        label = self._name(parts[1]) if len(parts) > 2 else None
        if label and kind.name == "objective":  # which is no keyword, as specs may have it as a name
            return self._commented(tree.Objective, parts, label, body)
        return self._commented(tree.Section, parts, kind, label, body)

    def broken(self, parts: Parts) -> Piece:
        start, end = (
            bisect_left(self._tokens, place or 0, key=lambda token: token.start_pos or 0)
            for place in (parts[0].start_pos, _last(parts[-1]).end_pos)
        )
        inside = self._tokens[start:end]
        names = {name_value(each): None for each in inside if each.type == "NAME"}
        if inside and inside[0].type in ("INPUT", "OUTPUT"):
            names[tree.BROKEN_FIELD] = None
        return self._commented(tree.Broken, parts, tuple(names))

    def quantity(self, parts: Parts) -> Piece:
        words = " ".join(name_value(word) for word in parts[1:])
        unit = tree.Name(self._report.span(parts[1], parts[-1]), words)
        return self._make(tree.Quantity, parts, parts[0].node, unit)

    def conditional(self, parts: Parts) -> Piece:
        return self._make(tree.Conditional, parts, *_nodes(parts))

    def bare_tuple(self, parts: Parts) -> Piece:
        return self._make(tree.TupleOf, parts, _nodes(parts))

    def binary(self, parts: Parts) -> Piece:
        left, operator, right = parts
        return self._make(tree.Binary, parts, str(operator), left.node, right.node)

    def unary(self, parts: Parts) -> Piece:
        return self._make(tree.Unary, parts, str(parts[0]), parts[1].node)

    def compare(self, parts: Parts) -> Piece:
        rest = []
        words: list[str] = []
        for part in parts[1:]:
            if isinstance(part, Piece):
                rest.append((" ".join(words), part.node))
                words.clear()
            else:
                words.append(str(part))
        return self._make(tree.Compare, parts, parts[0].node, tuple(rest))

    def call(self, parts: Parts) -> Piece:
        return self._make(tree.Call, parts, parts[0].node, _nodes(parts[1:]))

    def argument(self, parts: Parts) -> Piece:
        name = self._name(parts[0]) if len(parts) > 1 else None
        return self._make(tree.Argument, parts, name, parts[-1].node)

    def index(self, parts: Parts) -> Piece:
        return self._make(tree.Index, parts, parts[0].node, _nodes(parts[1:]))

    def slice_of(self, parts: Parts) -> Piece:
        bounds, at = [None, None, None], 0
        for part in parts:
            if isinstance(part, Piece):
                bounds[at] = part.node
            else:
                at += 1
        return self._make(tree.Slice, parts, *bounds)

    def dots(self, parts: Parts) -> Piece:
        return self._make(tree.Dots, parts)

    def attribute(self, parts: Parts) -> Piece:
        return self._make(tree.Attribute, parts, parts[0].node, self._name(parts[2]))

    def name(self, parts: Parts) -> Piece:
        return Piece(self._name(parts[0]), parts[0], parts[0], 1)

    def number(self, parts: Parts) -> Piece:
        return self._make(tree.Number, parts, number_value(parts[0]))

    def string(self, parts: Parts) -> Piece:
        return self._make(tree.String, parts, string_value(parts[0]))

    def constant(self, parts: Parts) -> Piece:
        return self._make(tree.Constant, parts, _CONSTANTS[parts[0].lower()])

    def parentheses(self, parts: Parts) -> Piece:
        if len(parts) != 3:
            return self._make(tree.TupleOf, parts, _nodes(parts))
        return Piece(parts[1].node, parts[0], parts[2], parts[1].depth)

    def list_of(self, parts: Parts) -> Piece:
        return self._make(tree.ListOf, parts, _nodes(parts))

    def map_of(self, parts: Parts) -> Piece:
        return self._make(tree.MapOf, parts, _nodes(parts))

    def pair(self, parts: Parts) -> Piece:
        key, _, value = parts
        depth = max(key.depth, value.depth)
        return Piece((key.node, value.node), key.first, value.last, depth)
