"""A spec as it was written.

The grammar lets any statement stand in any body and any name be a section or a unit,
so that analysis, which knows the words, can say what is wrong with them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from ..diagnostics import Span


@dataclass(frozen=True, slots=True)
class Name:
    span: Span
    name: str  # NFKC-normalised, as Python does; "per replica" is one name


@dataclass(frozen=True, slots=True)
class Number:
    span: Span
    value: int | float  # finite and never negative; a sign is a Unary


@dataclass(frozen=True, slots=True)
class String:
    span: Span
    value: str


@dataclass(frozen=True, slots=True)
class Constant:
    """`true`, `false` or `none`, in either spelling."""

    span: Span
    value: bool | None


@dataclass(frozen=True, slots=True)
class Unary:
    span: Span
    operator: str  # - + not
    operand: Expr


@dataclass(frozen=True, slots=True)
class Binary:
    span: Span
    operator: str  # + - * / // % ** and or
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Compare:
    span: Span
    first: Expr
    rest: tuple[tuple[str, Expr], ...]  # == != < <= > >= "in" "not in"


@dataclass(frozen=True, slots=True)
class Index:
    span: Span
    container: Expr
    index: Expr


@dataclass(frozen=True, slots=True)
class ListOf:
    span: Span
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class TupleOf:
    span: Span
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class MapOf:
    span: Span
    items: tuple[tuple[Expr, Expr], ...]


@dataclass(frozen=True, slots=True)
class Argument:
    span: Span
    name: Name | None
    value: Expr


@dataclass(frozen=True, slots=True)
class Call:
    """`Dense(4)(y)` is a Call of a Call. Argument order and repeats are not checked."""

    span: Span
    callee: Expr
    arguments: tuple[Argument, ...]


@dataclass(frozen=True, slots=True)
class Quantity:
    """`10 epochs` or `32 per replica`."""

    span: Span
    amount: Expr
    unit: Name


Expr: TypeAlias = (
    Name
    | Number
    | String
    | Constant
    | Unary
    | Binary
    | Compare
    | Index
    | ListOf
    | TupleOf
    | MapOf
    | Call
    | Quantity
)


@dataclass(frozen=True, slots=True)
class Comments:
    """One line each, without the "#" and the space after it."""

    leading: tuple[str, ...] = ()  # the lines directly above, with no blank between
    trailing: tuple[str, ...] = ()  # on the statement's lines (a body's: after its "{")

    @property
    def all(self) -> tuple[str, ...]:
        return self.leading + self.trailing


NO_COMMENTS = Comments()


@dataclass(frozen=True, slots=True)
class Let:
    """`let name = value`, or `param name = value`."""

    span: Span
    name: Name
    value: Expr
    is_param: bool = False
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Import:
    span: Span
    path: String
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Extends:
    span: Span
    path: String
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Assign:
    """`target = value`: a setting, or a tensor in a model."""

    span: Span
    target: Name
    value: Expr
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Bare:
    """An expression on a line of its own, such as `Dense(4)`."""

    span: Span
    value: Expr
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Repeat:
    span: Span
    count: Expr
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class For:
    span: Span
    names: tuple[Name, ...]
    items: Expr
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class If:
    """`else if` is an `otherwise` that holds one If."""

    span: Span
    condition: Expr
    body: tuple[Statement, ...]
    otherwise: tuple[Statement, ...] = ()
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Parameter:
    span: Span
    name: Name
    default: Expr | None


@dataclass(frozen=True, slots=True)
class Block:
    span: Span
    name: Name
    parameters: tuple[Parameter, ...]
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Section:
    """`kind { }` or `kind label { }`, such as `model sequential { }`."""

    span: Span
    kind: Name
    label: Name | None
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@dataclass(frozen=True, slots=True)
class Broken:
    """Stands where a statement had a syntax error, which is already reported.

    `names` are the words in it, any of which it may have defined or used. What follows
    from not knowing the statement (an unknown shape or name, a missing setting, an
    unused constant) would be an echo.
    """

    span: Span
    names: tuple[str, ...] = ()
    comments: Comments = NO_COMMENTS


Statement: TypeAlias = (
    Let
    | Import
    | Extends
    | Assign
    | Bare
    | Repeat
    | For
    | If
    | Block
    | Section
    | Broken
)


@dataclass(frozen=True, slots=True)
class Module:
    """One file. A file that could not be parsed at all holds a single Broken."""

    file: str
    statements: tuple[Statement, ...]
