"""Which weights a phase trains. A name here is a shared network's, or the whole model's."""

from collections import Counter
from collections.abc import Callable, Iterable

from .model import WHOLE_MODEL, Graph, Node


def graphs_by_name(model: Graph) -> dict[str, Graph]:
    return {WHOLE_MODEL: model} | {network.name: network.graph for network in model.networks}


def _closure(model: Graph, names: Iterable[str], nodes_of: Callable[[Graph], Iterable[Node]]) -> list[str]:
    graphs = graphs_by_name(model)
    found: dict[str, None] = {}
    pending = [name for name in names if name in graphs]
    while pending:
        if (name := pending.pop(0)) not in found:
            found[name] = None
            pending += [node.network for node in nodes_of(graphs[name]) if node.network]
    return list(found)


def inside(model: Graph, names: Iterable[str]) -> list[str]:
    """These, and the networks that they apply."""
    return _closure(model, names, lambda graph: graph.nodes)


def reached_from(model: Graph, names: Iterable[str]) -> list[str]:
    """As `inside`, but for those that no gradient comes to."""
    return _closure(model, names, Graph.reached)


def trained_nodes(model: Graph, trains: Iterable[str], freeze: Iterable[str]) -> list[Node]:
    """The layers of what is trained, each once, but for those that are frozen."""
    graphs, frozen = graphs_by_name(model), set(freeze)
    still = inside(model, frozen - {WHOLE_MODEL})
    nodes = (node for name in inside(model, trains) if name not in still for node in graphs[name].nodes)
    return [node for node in nodes if node.layer.get("name") not in frozen]


def applied_at_two_depths(model: Graph) -> str | None:
    """A network that Keras would store twice in one file, and then fail to load."""
    graphs = graphs_by_name(model)
    for root in graphs:
        applied = [
            name for each in inside(model, [root]) for name in {node.network for node in graphs[each].nodes} if name
        ]
        if twice := [name for name, count in Counter(applied).items() if count > 1]:
            return min(twice)
    return None
