"""Expressions as the user wrote them, with every name resolved. Emit prints these."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Generic, TypeAlias, TypeVar

from ..diagnostics import Span

# The functions of `ops` that do what the operators do.
OPERATORS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"}
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Literal:
    value: bool | int | float | str | None


@dataclass(frozen=True)
class Global:
    """One of `Plan.constants`."""

    name: str


@dataclass(frozen=True)
class Local:
    """A block's parameter, a loop variable, a local constant or a tensor such as `x`."""

    name: str


@dataclass(frozen=True)
class ClassCount:
    """The built-in name `classes`."""


@dataclass(frozen=True)
class FieldSize:
    """`name.size`."""

    name: str


@dataclass(frozen=True)
class Unary:
    operator: str  # "-", "+" or "not"
    operand: Expr


@dataclass(frozen=True)
class Binary:
    operator: str  # arithmetic, "and" or "or", spelt as in Python
    left: Expr
    right: Expr
    place: Span | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class Compare:
    first: Expr
    rest: tuple[tuple[str, Expr], ...]  # (operator as in Python, operand)


@dataclass(frozen=True)
class Conditional:
    chosen: Expr
    condition: Expr
    otherwise: Expr


@dataclass(frozen=True)
class Index:
    container: Expr
    index: Expr


@dataclass(frozen=True)
class Slice:
    """Only in an index."""

    bounds: tuple[Expr | None, ...]  # the start, the stop and the step


@dataclass(frozen=True)
class Dots:
    """`...` in an index."""


@dataclass(frozen=True)
class ShapeOf:
    tensor: Expr


@dataclass(frozen=True)
class Shared:
    """A shared network, or in an objective the whole model."""

    name: str


@dataclass(frozen=True)
class ListOf:
    items: tuple[Expr, ...]


@dataclass(frozen=True)
class TupleOf:
    items: tuple[Expr, ...]


@dataclass(frozen=True)
class MapOf:
    items: tuple[tuple[Expr, Expr], ...]


@dataclass(frozen=True)
class Arguments:
    positional: tuple[Expr, ...] = ()
    named: tuple[tuple[str, Expr], ...] = ()


# Renamed classes. Scripts use the name that every supported Keras has.
OLDER_PATHS = {"layers.GroupedQueryAttention": "layers.GroupQueryAttention"}


@dataclass(frozen=True)
class KerasCall:
    """Constructs a Keras object, or calls one of its `ops`; `path` is below `keras`, as in "layers.Conv2D"."""

    path: str
    arguments: Arguments = Arguments()


@dataclass(frozen=True)
class Application:
    """Constructs a Keras application. Emit derives `input_shape` where it is absent."""

    name: str
    named: tuple[tuple[str, Expr], ...] = ()


@dataclass(frozen=True)
class Pretrained:
    """`pretrained(...)`."""

    arguments: Arguments


@dataclass(frozen=True)
class HelperCall:
    """Calls a class or a function that the runtime defines because Keras has none."""

    name: str
    arguments: Arguments = Arguments()


@dataclass(frozen=True)
class UserCall:
    """`python("file.py:name", ...)`; `module` is one of `Plan.user_modules`."""

    module: str
    name: str
    is_class: bool
    arguments: Arguments = Arguments()


@dataclass(frozen=True)
class Apply:
    """Calls a layer on tensors."""

    layer: Expr
    arguments: Arguments


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Made:
    """What a constructor call evaluates to.

    Arguments are all named and sorted, and those at their default are left out, so two
    spellings of one object are equal. Sequences are tuples; maps are tuples of pairs.
    """

    path: str  # the canonical "layers.Conv2D", a helper's name, or "module:name"
    arguments: tuple[tuple[str, object], ...] = ()

    def get(self, name: str, default: object = None) -> object:
        return dict(self.arguments).get(name, default)


@dataclass(frozen=True)
class Value(Generic[T_co]):
    """A setting that may name constants. `value` takes each `param` at its default."""

    value: T_co
    expr: Expr
    comments: tuple[str, ...] = field(default=(), compare=False)


def walk(root: object) -> Iterator[object]:
    """Yield every part of a plan, or of a piece of one, in reading order."""
    pending = [root]
    while pending:
        part = pending.pop()
        if isinstance(part, tuple | list):
            pending.extend(reversed(part))
        elif is_dataclass(part):
            yield part
            pending.extend(getattr(part, each.name) for each in reversed(fields(part)))
