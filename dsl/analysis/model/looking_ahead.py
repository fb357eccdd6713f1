"""A model that sees the token that it must predict learns only to copy it."""

import re
from collections.abc import Iterator, Mapping

from ...catalog.hub import facts_of
from ...catalog.signatures import argument
from ...plan.model import Graph, Node
from ..values import codes
from ..values.report import Report
from ..values.values import show

_FORWARDS = "use a layer that reads only forwards"
_OTHER_AXIS = "work along another axis than the positions"
_TRANSPOSING = ("layers.Permute", "ops.transpose", "ops.swapaxes", "ops.moveaxis")


def nodes_between(graph: Graph, starts: set[int], end: int) -> set[int]:
    """With those of the inputs `starts` that the end depends on."""
    after, before = set(starts), {end}
    for index, node in enumerate(graph.nodes):
        if after & set(node.inputs):
            after.add(index)
    for index in range(end, -1, -1):
        if index in before:
            before.update(graph.nodes[index].inputs)
    return after & before


def _mixes_positions(node: Node, graph: Graph) -> str | None:
    """By what it takes: a whole text's last state, or a tensor that has its positions last."""
    layer, source = node.layer, graph.nodes[node.inputs[0]] if node.inputs[0] >= 0 else None
    shape = graph.shape_of(node.inputs[0]) or ()
    axes = axis if isinstance(axis := argument(layer, "axis"), tuple) else (axis,)
    if "recurrent" in node.traits and not argument(layer, "return_sequences"):
        return "give it `return_sequences=true`"
    is_along_axis = layer.path.endswith(("Normalization", "Softmax")) or re.match("ops.(?!cum)", layer.path)
    if is_along_axis and {1, -len(shape)} & set(axes) and shape[1:]:
        return _OTHER_AXIS
    if layer.path == "layers.Dense" and source and source.layer.path in _TRANSPOSING and len(shape) == 2:
        return _OTHER_AXIS
    return None


def _takes_a_last_state(node: Node, graph: Graph, of_text: set[int]) -> bool:
    results = dict(node.call_arguments).get("outputs")
    pairs = zip(node.inputs, results if isinstance(results, tuple) else (), strict=False)
    return any(at in of_text and result and "recurrent" in graph.nodes[at].traits for at, result in pairs)


def _remedy(node: Node, graph: Graph, of_text: set[int]) -> str | None:
    """For a layer that lets a position see later ones."""
    layer, name = node.layer, node.layer.path.removeprefix("layers.")
    given = dict(node.call_arguments)
    is_masked = given.get("use_causal_mask") or given.get("attention_mask")
    # Its first input is the query, which alone mixes no positions.
    if "Attention" in name and not is_masked and of_text & set(node.inputs[1:]):
        return "apply it with `use_causal_mask=true`"
    if name.endswith("Conv1D") and argument(layer, "padding") != "causal" and argument(layer, "kernel_size") != 1:
        return 'use `Conv1D` with `padding="causal"`'
    if name.startswith("ops.") and layer.get("axis") == 1 and not name.startswith("ops.cum"):
        return _OTHER_AXIS
    if name in ("Bidirectional", "Flatten") or name.endswith("Pooling1D") or argument(layer, "go_backwards"):
        return _FORWARDS
    if facts_of(layer.get("source")).get("looks_ahead"):
        return "use a model that reads only forwards, such as GPT-2"
    if _takes_a_last_state(node, graph, of_text):
        return "a last state has read the whole text, so take the layer's sequence"
    return _mixes_positions(node, graph) if node.inputs[0] in of_text else None


def _leaks(graph: Graph, starts: set[int], end: int, networks: Mapping[str, Graph]) -> Iterator[tuple[Node, str]]:
    of_text = nodes_between(graph, starts, end)
    for node in (graph.nodes[index] for index in sorted(of_text) if index >= 0):
        if node.network:
            inner = networks[node.network]
            texts = {-1 - at for at, source in enumerate(node.inputs) if source in of_text}
            yield from _leaks(inner, texts, inner.ends[0][0], networks)
        elif remedy := _remedy(node, graph, of_text):
            yield node, remedy


def check_causality(
    report: Report, graph: Graph, start: int, end: int, networks: Mapping[str, Graph], is_refused: bool
) -> None:
    """`next_token` gets only a warning, as such a spec has always built."""
    for node, remedy in _leaks(graph, {start}, end, networks):
        message = f"{show(node.layer)} lets a token see the one that it must predict"
        report.add(codes.MIXES_EXAMPLES if is_refused else codes.DOUBTFUL, message, node.span, remedy)
