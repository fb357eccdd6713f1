"""The model, twice: a Program for printing and a Graph for checking."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ..diagnostics import Label, Span
from .expressions import Expr, Made

Shape: TypeAlias = tuple[int | None, ...]  # without the batch axis
Comments: TypeAlias = tuple[str, ...]  # one line each, without the "#"


@dataclass(frozen=True)
class Assign:
    """`target = value`. A bare layer line is `x = Apply(layer, x)`."""

    target: str
    value: Expr
    comments: Comments = ()


@dataclass(frozen=True)
class Repeat:
    count: Expr
    body: tuple[Statement, ...]
    comments: Comments = ()


@dataclass(frozen=True)
class For:
    names: tuple[str, ...]
    items: Expr
    body: tuple[Statement, ...]
    comments: Comments = ()


@dataclass(frozen=True)
class If:
    condition: Expr
    body: tuple[Statement, ...]
    otherwise: tuple[Statement, ...] = ()
    comments: Comments = ()


Statement: TypeAlias = Assign | Repeat | For | If


@dataclass(frozen=True)
class Block:
    """Takes the tensor `x` and its parameters, and returns `x`. Scoping is Python's."""

    name: str
    parameters: tuple[tuple[str, Expr | None], ...]  # (name, default)
    body: tuple[Statement, ...]
    comments: Comments = ()


@dataclass(frozen=True)
class Program:
    """In the sequential style only `x` holds a tensor, and each layer takes just `x`."""

    style: Literal["functional", "sequential", "subclass"]
    blocks: tuple[Block, ...]  # those that the body can reach
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class Node:
    """One applied layer. `None` stands for unknown."""

    layer: Made
    inputs: tuple[int, ...]  # indices of earlier nodes; -1 is the model's input
    shapes: tuple[Shape | None, ...]  # one for each output
    trainable: int | None
    non_trainable: int | None
    flops: int | None  # forward, for one example; a multiply-add counts as two
    # "random": draws numbers while training. "batch_norm": holds batch statistics.
    # "convolution", "recurrent", "no_xla" and "no_tpu" say how it can be compiled.
    traits: frozenset[str]
    call_arguments: tuple[tuple[str, object], ...]  # besides the positional tensors
    span: Span = field(compare=False)
    calls: tuple[Label, ...] = field(compare=False, default=())


@dataclass(frozen=True)
class Graph:
    """The layers that the output depends on, in order. The last one is the output."""

    input_shape: Shape
    nodes: tuple[Node, ...]

    def has(self, trait: str) -> bool:
        return any(trait in node.traits for node in self.nodes)
