"""Expressions as the user wrote them, with every name resolved. Emit prints these."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field, fields, is_dataclass
from functools import cache
from typing import Generic, TypeAlias, TypeVar

from ..diagnostics import Span
from ..frozen import frozen

# The functions of `ops` that do what the operators do.
OPERATORS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"}
T_co = TypeVar("T_co", covariant=True)


@frozen
class Literal:
    value: bool | int | float | str | None


@frozen
class Global:
    """One of `Plan.constants`."""

    name: str


@frozen
class Local:
    """A block's parameter, a loop variable, a local constant or a tensor such as `x`."""

    name: str


@frozen
class ClassCount:
    """The built-in name `classes`."""


@frozen
class FieldSize:
    """`name.size`."""

    name: str


@frozen
class Unary:
    operator: str  # "-", "+" or "not"
    operand: Expr


@frozen
class Binary:
    operator: str  # arithmetic, "and" or "or", spelt as in Python
    left: Expr
    right: Expr
    place: Span | None = field(default=None, compare=False, kw_only=True)


@frozen
class Compare:
    first: Expr
    rest: tuple[tuple[str, Expr], ...]  # (operator as in Python, operand)


@frozen
class Conditional:
    chosen: Expr
    condition: Expr
    otherwise: Expr


@frozen
class Index:
    container: Expr
    index: Expr


@frozen
class Slice:
    """Only in an index."""

    bounds: tuple[Expr | None, ...]  # the start, the stop and the step


@frozen
class Dots:
    """`...` in an index."""


@frozen
class ShapeOf:
    tensor: Expr


@frozen
class Shared:
    """A shared network, or in an objective the whole model."""

    name: str


@frozen
class ListOf:
    items: tuple[Expr, ...]


@frozen
class TupleOf:
    items: tuple[Expr, ...]


@frozen
class MapOf:
    items: tuple[tuple[Expr, Expr], ...]


@frozen
class Arguments:
    positional: tuple[Expr, ...] = ()
    named: tuple[tuple[str, Expr], ...] = ()


# Renamed classes. Scripts use the name that every supported Keras has.
OLDER_PATHS = {"layers.GroupedQueryAttention": "layers.GroupQueryAttention"}


@frozen
class KerasCall:
    """Constructs a Keras object, or calls one of its `ops`; `path` is below `keras`, as in "layers.Conv2D"."""

    path: str
    arguments: Arguments = Arguments()


@frozen
class Application:
    """Constructs a Keras application. Emit derives `input_shape` where it is absent."""

    name: str
    named: tuple[tuple[str, Expr], ...] = ()


@frozen
class Pretrained:
    """`pretrained(...)`."""

    arguments: Arguments


@frozen
class HelperCall:
    """Calls a class or a function that the runtime defines because Keras has none."""

    name: str
    arguments: Arguments = Arguments()


@frozen
class UserCall:
    """`python("file.py:name", ...)`; `module` is one of `Plan.user_modules`."""

    module: str
    name: str
    is_class: bool
    arguments: Arguments = Arguments()


@frozen
class Apply:
    """Calls a layer on tensors."""

    layer: Expr
    arguments: Arguments


@frozen
class BlockCall:
    name: str
    tensor: Expr
    arguments: Arguments = Arguments()


Expr: TypeAlias = (
    Literal
    | Global
    | Local
    | ClassCount
    | FieldSize
    | Unary
    | Binary
    | Compare
    | Conditional
    | Index
    | Slice
    | Dots
    | ShapeOf
    | Shared
    | ListOf
    | TupleOf
    | MapOf
    | KerasCall
    | Application
    | Pretrained
    | HelperCall
    | UserCall
    | Apply
    | BlockCall
)


@frozen
class Made:
    """What a constructor call evaluates to.

    Arguments are all named and sorted, and those at their default are left out, so two
    spellings of one object are equal. Sequences are tuples; maps are tuples of pairs.
    """

    path: str  # the canonical "layers.Conv2D", a helper's name, or "module:name"
    arguments: tuple[tuple[str, object], ...] = ()

    def get(self, name: str, default: object = None) -> object:
        return dict(self.arguments).get(name, default)


@frozen
class Value(Generic[T_co]):
    """A setting that may name constants. `value` takes each `param` at its default."""

    value: T_co
    expr: Expr
    comments: tuple[str, ...] = field(default=(), compare=False)


@cache
def _fields_last_first(kind: type) -> list[str] | None:
    return [each.name for each in reversed(fields(kind))] if is_dataclass(kind) else None


def walk(root: object) -> Iterator[object]:
    """Yield every part of a plan, or of a piece of one, in reading order."""
    pending = [root]
    while pending:
        kind: type = type(part := pending.pop())
        if isinstance(part, tuple | list):
            pending.extend(reversed(part))
        elif (names := _fields_last_first(kind)) is not None:
            yield part
            pending += [getattr(part, name) for name in names]
