"""Whether a script has TensorFlow use oneDNN, which is decided as TensorFlow is imported.

Most of its convolutions are quicker than TensorFlow's own. For the others it has only a
kernel that is tens or hundreds of times slower.
"""

import ast
import re

from ..code import comments, literal, statement
from ..plan.model import Graph, Node
from ..plan.plan import Plan

_WIDEST_FILTER = 13
# A backbone's last maps are 32 times smaller. A ResNet's filters there are 3 high, and others' up to 7.
_LEAST_RESNET_SIDE, _LEAST_APPLICATION_SIDE = 96, 224


def _has_quick_gradient(graph: Graph, node: Node) -> bool:
    """False too where that is not known."""
    given, result = graph.shape_of(node.inputs[0]), node.shapes[0]
    if not given or not result or None in (*given, *result):
        return False
    if re.search(r"[./]resnet", f"{node.layer.path} {node.layer.get('source')}".lower()):
        return min(given[:2]) >= _LEAST_RESNET_SIDE
    if node.layer.path.startswith("applications."):
        return min(given[:2]) >= _LEAST_APPLICATION_SIDE
    if not (node.layer.path.startswith("layers.") and node.weights):
        return False
    match node.weights[0][:-2]:
        case [width]:
            return width <= _WIDEST_FILTER
        case [height, width] if min(len(given), len(result)) >= 3:
            return width <= _WIDEST_FILTER and height <= max(given[-3], result[-3])
    return False


def _setting(plan: Plan, is_plain: bool) -> tuple[str, str] | None:
    """The value and its reason. None leaves it to TensorFlow."""
    if plan.strategy.backend != "tensorflow":
        return None
    graphs = [plan.graph, *(network.graph for network in plan.graph.networks)]
    nodes = [(graph, node) for graph in graphs for node in graph.nodes if not node.network]
    if any("transpose" in node.layer.path.lower() and node.layer.get("dilation_rate") for _, node in nodes):
        return "1", "On a CPU, only oneDNN has a dilated transposed convolution."
    if not (convolutions := [(graph, node) for graph, node in nodes if "convolution" in node.traits]):
        return None
    batches = filter(None, (plan.dataset.batch, plan.dataset.validation_batch))
    if any(batch.size.value == 1 for batch in batches):
        return "0", "oneDNN's convolutions are very slow on a batch of one."
    if not is_plain and all(_has_quick_gradient(*each) for each in convolutions):
        return "1", "Quicker convolutions, which TensorFlow leaves off on many CPUs."
    return None


def onednn_lines(plan: Plan, is_plain: bool) -> list[ast.stmt]:
    if not (setting := _setting(plan, is_plain)):
        return []
    value, reason = setting
    line = statement('os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", value)', value=literal(value))
    return [*comments([reason]), line]
