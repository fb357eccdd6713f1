"""Which layers an ONNX file can hold. A test holds both lists to the converter."""

import re

from .model import Graph, Node

_ALWAYS = re.compile(
    r"layers\.(Add|BatchNormalization|Concatenate|Dense|Dropout|EinsumDense|Embedding|Flatten|Permute|Reshape"
    r"|Global(Average|Max)Pooling[12]D)"
)
_NEVER = re.compile(r"layers\.(Discretization|Hashing|HashedCrossing)")


def never_converts(node: Node) -> bool:
    return bool(_NEVER.fullmatch(node.layer.path))


def surely_converts(graph: Graph) -> bool:
    """Whatever the layers' other arguments are."""
    usual = (None, "linear", "relu", "sigmoid", "softmax", "tanh")
    return all(
        _ALWAYS.fullmatch(node.layer.path) and node.layer.get("activation") in usual for node in graph.all_nodes()
    )
