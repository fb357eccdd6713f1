"""A model in three stages, so that decoding repeats only what it must."""

from collections.abc import Iterable, Mapping, Sequence

import keras
from keras import layers

from ..fields.collection import Packed
from ..keras_fixes.operations import Tensor, take_for_each
from ..keras_fixes.private import GraphNode, maker_of, nodes_in_order

# Each of these works on a position by itself.
BY_POSITION = (layers.Activation, layers.Dense, layers.Dropout)


def tensors_taken(node: GraphNode) -> list[keras.KerasTensor]:
    given = keras.tree.flatten([node.arguments.args, node.arguments.kwargs])
    return [each for each in given if isinstance(each, keras.KerasTensor)]


def run_nodes(nodes: Iterable[GraphNode], known: dict[int, Tensor]) -> None:
    """`known` has a value by the `id` of each symbolic tensor, and gains theirs."""

    def value_of(given: object) -> object:
        return known[id(given)] if isinstance(given, keras.KerasTensor) else given

    for node in nodes:
        given = node.arguments.args, node.arguments.kwargs
        args, kwargs = keras.tree.map_structure(value_of, given)
        results = keras.tree.flatten(node.operation(*args, **kwargs))
        known.update(zip(map(id, node.outputs), results, strict=False))


def by_name(tensors: Packed, name: str) -> Tensor:
    return tensors[name] if isinstance(tensors, Mapping) else tensors


class Stages:
    """The context owes nothing to `previous`, and the head is needed at one position only."""

    def __init__(self, model: keras.Model, previous: str, output: str) -> None:
        graph = getattr(model, "network", model)  # where the model is a subclass
        self.inputs, self.previous = graph.input, by_name(graph.input, previous)
        self.hidden, self.head = by_name(graph.output, output), list[keras.Layer]()
        while type((node := maker_of(self.hidden)).operation) in BY_POSITION:
            self.head.insert(0, node.operation)
            [self.hidden] = tensors_taken(node)
        needed, nodes = {id(self.hidden)}, list[GraphNode]()
        for node in reversed(nodes_in_order(graph)):
            if tensors_taken(node) and needed & set(map(id, node.outputs)):
                nodes.insert(0, node)
                needed.update(map(id, tensors_taken(node)))
        later, taken = {id(self.previous)}, dict[int, keras.KerasTensor]()
        self.encoder, self.decoder = list[GraphNode](), list[GraphNode]()
        for node in nodes:
            given = {id(each): each for each in tensors_taken(node)}
            if later & given.keys():
                self.decoder.append(node)
                taken |= {key: given[key] for key in given if key not in later}
                later.update(map(id, node.outputs))
            else:
                self.encoder.append(node)
        self.context = list(taken.values())

    def encode(self, x: Packed) -> list[Tensor]:
        pairs = zip(keras.tree.flatten(self.inputs), keras.tree.flatten(x), strict=True)
        known = {id(symbol): tensor for symbol, tensor in pairs}
        run_nodes(self.encoder, known)
        return [known[id(symbol)] for symbol in self.context]

    def decode(self, previous: Tensor, at: Tensor, context: Sequence[Tensor]) -> Tensor:
        """What the model gives at each row's position `at`."""
        symbols = map(id, [self.previous, *self.context])
        known = dict(zip(symbols, [previous, *context], strict=True))
        run_nodes(self.decoder, known)
        x = take_for_each(known[id(self.hidden)], at[:, None], 1)
        for layer in self.head:
            x = layer(x)
        return x[:, 0]
