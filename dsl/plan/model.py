"""The model, twice: a Program for printing and a Graph for checking."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ..diagnostics import Label, Span
from .expressions import Application, Apply, Arguments, Expr, Local, Made, Pretrained, walk

Shape: TypeAlias = tuple[int, ...]  # without the batch axis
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
    has_text: bool = False  # so that it is built a second time, with masks

    @property
    def is_chain(self) -> bool:
        """Whether it is a plain list of layers, each of which takes the one before."""
        x = Local("x")
        return not self.has_text and all(
            isinstance(each, Assign)
            and each.target == "x"
            and isinstance(each.value, Apply)
            and each.value.arguments == Arguments((x,))
            and not any(isinstance(part, Application | Pretrained | Local) for part in walk(each.value.layer))
            for each in self.body
        )

    @property
    def layout(self) -> str:
        """How a weights file is arranged. Files move only between models of one layout."""
        if self.style != "subclass":
            return "layers"
        return "attributes" if self.is_chain else "inner network"


@dataclass(frozen=True)
class Node:
    """One applied layer. `None` stands for unknown."""

    layer: Made
    inputs: tuple[int, ...]  # indices of earlier nodes; -1 is the model's first input, -2 its second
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
    """The layers that the outputs depend on, in order."""

    input_shapes: tuple[Shape, ...]
    nodes: tuple[Node, ...]
    ends: tuple[tuple[int, int], ...]  # for each output: a node, and which of its results

    @property
    def input_shape(self) -> Shape:
        """Of the first input."""
        return self.input_shapes[0]

    @property
    def output_shape(self) -> Shape | None:
        """Of the first output."""
        node, result = self.ends[0]
        return self.nodes[node].shapes[result]

    def shape_of(self, index: int) -> Shape | None:
        """Of a node's first result, or of an input."""
        return self.nodes[index].shapes[0] if index >= 0 else self.input_shapes[-1 - index]

    def total(self, count: Literal["trainable", "non_trainable", "flops"]) -> int | None:
        counts = [getattr(node, count) for node in self.nodes]
        return None if None in counts else sum(counts)

    def has(self, trait: str) -> bool:
        return any(trait in node.traits for node in self.nodes)
