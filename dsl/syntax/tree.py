"""A spec as it was written.

The grammar lets any statement stand in any body and any name be a section or a unit,
so that analysis, which knows the words, can say what is wrong with them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias, TypeVar, dataclass_transform

from ..diagnostics import Span

T = TypeVar("T")


@dataclass_transform(frozen_default=True)
def node(kind: type[T]) -> type[T]:
    """Frozen for the type checker only: making real frozen classes takes a tenth of a `check`."""
    kind.__doc__ = kind.__doc__ or kind.__name__  # or `dataclass` works one out, slowly
    return dataclass(kind, eq=False, repr=False, match_args=True)


@node
class Name:
    span: Span
    name: str  # NFKC-normalised, as Python does; "per replica" is one name


@node
class Number:
    span: Span
    value: int | float  # finite and never negative; a sign is a Unary


@node
class String:
    span: Span
    value: str


@node
class Constant:
    """`true`, `false` or `none`, in either spelling."""

    span: Span
    value: bool | None


@node
class Unary:
    span: Span
    operator: str  # - + not
    operand: Expr


@node
class Binary:
    span: Span
    operator: str  # + - * / // % ** and or
    left: Expr
    right: Expr


@node
class Compare:
    span: Span
    first: Expr
    rest: tuple[tuple[str, Expr], ...]  # == != < <= > >= "in" "not in"


@node
class Conditional:
    """`chosen if condition else otherwise`."""

    span: Span
    chosen: Expr
    condition: Expr
    otherwise: Expr


@node
class Slice:
    span: Span
    start: Expr | None
    stop: Expr | None
    step: Expr | None


@node
class Dots:
    """`...`, which stands for the axes that an index leaves out."""

    span: Span


@node
class Index:
    span: Span
    container: Expr
    indices: tuple[Expr | Slice | Dots, ...]  # what stands between the commas


@node
class Attribute:
    span: Span
    owner: Expr
    name: Name


@node
class ListOf:
    span: Span
    items: tuple[Expr, ...]


@node
class TupleOf:
    span: Span
    items: tuple[Expr, ...]


@node
class MapOf:
    span: Span
    items: tuple[tuple[Expr, Expr], ...]


@node
class Argument:
    span: Span
    name: Name | None
    value: Expr


@node
class Call:
    """`Dense(4)(y)` is a Call of a Call. Argument order and repeats are not checked."""

    span: Span
    callee: Expr
    arguments: tuple[Argument, ...]


@node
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
    | Conditional
    | Index
    | Attribute
    | ListOf
    | TupleOf
    | MapOf
    | Call
    | Quantity
)


@node
class Comments:
    """One line each, without the "#" and the space after it."""

    leading: tuple[str, ...] = ()  # the lines directly above, with no blank between
    trailing: tuple[str, ...] = ()  # on the statement's lines (a body's: after its "{")

    @property
    def all(self) -> tuple[str, ...]:
        return self.leading + self.trailing


NO_COMMENTS = Comments()


@node
class Let:
    """`let name = value`, or `param name = value`."""

    span: Span
    name: Name
    value: Expr
    is_param: bool = False
    comments: Comments = NO_COMMENTS


@node
class Field:
    """`input name = value`, or `output name = value`."""

    span: Span
    name: Name
    value: Expr
    role: str  # "input" or "output"
    comments: Comments = NO_COMMENTS


@node
class Return:
    span: Span
    value: Expr
    comments: Comments = NO_COMMENTS


@node
class Import:
    span: Span
    path: String
    comments: Comments = NO_COMMENTS


@node
class Extends:
    span: Span
    path: String
    comments: Comments = NO_COMMENTS


@node
class Assign:
    """`target = value`: a setting, or a tensor in a model."""

    span: Span
    target: Name
    value: Expr
    comments: Comments = NO_COMMENTS


@node
class Unpack:
    """`a, b = value`."""

    span: Span
    targets: tuple[Name, ...]
    value: Expr
    comments: Comments = NO_COMMENTS


@node
class Bare:
    """An expression on a line of its own, such as `Dense(4)`."""

    span: Span
    value: Expr
    comments: Comments = NO_COMMENTS


@node
class Repeat:
    span: Span
    count: Expr
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@node
class For:
    span: Span
    names: tuple[Name, ...]
    items: Expr
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@node
class If:
    """`else if` is an `otherwise` that holds one If."""

    span: Span
    condition: Expr
    body: tuple[Statement, ...]
    otherwise: tuple[Statement, ...] = ()
    comments: Comments = NO_COMMENTS


@node
class Parameter:
    span: Span
    name: Name
    default: Expr | None


@node
class Block:
    span: Span
    name: Name
    parameters: tuple[Parameter, ...]
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@node
class Network:
    """`shared name { }`, or `shared name(a, b) { }`."""

    span: Span
    name: Name
    inputs: tuple[Name, ...]
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@node
class Objective:
    span: Span
    name: Name
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


@node
class Section:
    """`kind { }` or `kind label { }`, such as `model sequential { }`."""

    span: Span
    kind: Name
    label: Name | None
    body: tuple[Statement, ...]
    comments: Comments = NO_COMMENTS


BROKEN_FIELD = "input or output"  # among the `names` of such a statement


@node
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
    | Field
    | Return
    | Import
    | Extends
    | Assign
    | Unpack
    | Bare
    | Repeat
    | For
    | If
    | Block
    | Network
    | Objective
    | Section
    | Broken
)


@node
class Module:
    """One file. A file that could not be parsed at all holds a single Broken."""

    file: str
    statements: tuple[Statement, ...]
