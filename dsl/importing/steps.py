"""A Functional model's graph, as the steps that lead to its outputs."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras

from .loading import CannotImport


class Step(NamedTuple):
    """One application of a layer, a model or an operation."""

    operation: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: list[Any]

    @property
    def sources(self) -> list[Any]:
        """In the order of its parameters, however they were given."""
        given = keras.tree.flatten([self.args, list(self.kwargs.values())])
        return [each for each in given if isinstance(each, keras.KerasTensor)]


def graph_of(model: Any) -> Any:
    """The Functional model that it is, or that a Sequential one holds."""
    graph = getattr(model, "_functional", None) if isinstance(model, keras.Sequential) else model
    if not isinstance(graph, keras.Function):
        if isinstance(model, keras.Sequential):
            raise CannotImport("this Sequential model does not know its input's shape: begin it with `keras.Input`")
        raise CannotImport(
            f"`{type(model).__name__}` is a subclass of `keras.Model`, whose `call` is Python and no graph"
        )
    return graph


def _step_behind(tensor: Any) -> Step:
    operation, index, _ = tensor._keras_history
    node = operation._inbound_nodes[index]
    # Keras itself notes the masks that it hands on, and will do so again.
    kwargs = {name: value for name, value in node.arguments.kwargs.items() if not _is_handed_on(name, value, node)}
    order = {name: at for at, name in enumerate(inspect.signature(operation.call).parameters)}
    kwargs = dict(sorted(kwargs.items(), key=lambda pair: order.get(pair[0], len(order))))
    return Step(operation, tuple(node.arguments.args), kwargs, list(node.outputs))


def _is_handed_on(name: str, value: Any, node: Any) -> bool:
    if not name.endswith("mask"):
        return False
    given = keras.tree.flatten([node.arguments.args, node.arguments.kwargs])
    own = {id(getattr(tensor, "_keras_mask", None)) for tensor in given}
    return all(each is None or id(each) in own for each in keras.tree.flatten(value))


def steps_of(model: Any, ends: Sequence[Any] = (), *, longest_first: bool = False) -> list[Step]:
    """Each after those that it needs. With `longest_first`, a main path comes before a shortcut."""
    graph = graph_of(model)
    depths: dict[int, int] = {}
    for step in steps_of(model) if longest_first else ():
        depth = 1 + max((depths.get(id(source), 0) for source in step.sources), default=0)
        depths |= dict.fromkeys(map(id, step.outputs), depth)
    done, steps, pending = set(map(id, graph.inputs)), [], list(reversed(ends or graph.outputs))
    while pending:
        if id(pending[-1]) in done:
            pending.pop()
            continue
        step = _step_behind(pending[-1])
        if lacking := [source for source in step.sources if id(source) not in done]:
            pending.append(max(lacking, key=lambda source: depths.get(id(source), 0)))
        else:
            steps.append(step)
            done.update(map(id, step.outputs))
    return steps


def leaves(model: Any, ends: Sequence[Any] = ()) -> list[Any]:
    """Its layers at every depth, each once, in an order that depends only on what it computes."""

    def inside(outer: Any) -> Iterator[Any]:
        for step in steps_of(outer, ends if outer is model else ()):
            if isinstance(step.operation, keras.Model):
                yield from inside(step.operation)
            elif isinstance(step.operation, keras.Layer):
                yield step.operation

    return list({id(layer): layer for layer in inside(model)}.values())
