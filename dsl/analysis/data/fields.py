"""What follows for each field from the model, its losses and its augmentation."""

from dataclasses import replace

from ...catalog.applications import expected_scaling, is_pretrained
from ...catalog.hub import takes_raw_pixels
from ...catalog.signatures import argument
from ...diagnostics import Span
from ...plan.expressions import Made
from ...plan.fields import CHATS, InputField, Limit, OutputField
from ...plan.model import Graph
from ...plan.reach import graphs_by_name
from ...plan.settings import Augmentation, Metric, Strategy
from ..model.model import Head
from ..model.pixels import KEEPS_PIXELS
from ..values.values import Flow
from .augment import FOR_ANY_DATA

_REARRANGING = ("Flatten", "Reshape", "Identity", "Permute")
_HEADS = {"sigmoid": (0, 1), "tanh": (-1, 1), "relu": (0, None), "softplus": (0, None), "exponential": (0, None)}
_LOSSES = {
    "BinaryCrossentropy": (0, 1),
    "BinaryFocalCrossentropy": (0, 1),
    "KLDivergence": (0, 1),
    "MeanSquaredLogarithmicError": (0, None),
    "Poisson": (0, None),
}
_FLOAT16_TOP, _FLOAT32_WHOLE = 65504, 2**24


def _span(low: float, high: float | None) -> str:
    return f"from {low:,} up" if high is None else f"from {low:,} to {high:,}"


def _embedding_sizes(graph: Graph, start: int, networks: dict[str, Graph]) -> list[object]:
    whole_input, sizes = {start}, []
    for index, node in enumerate(graph.nodes):
        name = node.layer.path.removeprefix("layers.")
        if set(node.inputs) <= whole_input and name in _REARRANGING:
            whole_input.add(index)
        elif set(node.inputs) <= whole_input and name == "Embedding":
            sizes.append(node.layer.get("input_dim"))
        elif node.network:
            for at in (at for at, source in enumerate(node.inputs) if source in whole_input):
                sizes += _embedding_sizes(networks[node.network], -1 - at, networks)
    return sizes


def _id_limit(graph: Graph, start: int) -> Limit | None:
    """Past its table, an `Embedding` gives another row's vector or zeros on most devices."""
    if not (sizes := _embedding_sizes(graph, start, graphs_by_name(graph))):
        return None
    top = min(min(size for size in sizes if isinstance(size, int)) - 1, _FLOAT32_WHOLE)
    return Limit(f"the Embedding takes whole numbers {_span(0, top)}", 0, top, whole=True)


def _pixel_limit(field: InputField, graph: Graph, start: int) -> Limit | None:
    """Arrays that `check` knows no range of, where they meet ImageNet's weights or their scaling."""
    reached = {start}
    for index, node in enumerate(graph.nodes):
        if reached & set(node.inputs):
            reached.add(index)
    layers = [node.layer for index, node in enumerate(graph.nodes) if index in reached]
    is_fixed = any(argument(layer, "weights") == "imagenet" or takes_raw_pixels(layer) for layer in layers)
    if field.brightest or field.standardize or not is_fixed:
        return None
    first = next(layer for layer in layers if not KEEPS_PIXELS.fullmatch(layer.path))
    if is_pretrained(first):
        takes_raw = expected_scaling(first) == "raw"
    else:
        takes_raw = (
            takes_raw_pixels(first) or first.path == "CaffeScaling" or first.get("scale") in (1 / 127.5, 1 / 255)
        )
    return Limit("the pretrained network takes pixels from 0 to 255", 0, 255, reaches=2) if takes_raw else None


def _limit_of_loss(head: Head, losses: list[Made]) -> Limit | None:
    for loss in losses:
        name = loss.path.removeprefix("losses.")
        if name in _LOSSES:
            low, high = _LOSSES[name]
            return Limit(f"{name} takes targets {_span(low, high)}", low, high)
    activation = head.tensor.activation
    is_plain = head.last.layer.path != "layers.ReLU" or not argument(head.widening.value, "negative_slope")
    if activation in _HEADS and is_plain and not any(":" in loss.path for loss in losses):
        low, high = _HEADS[activation]
        return Limit(f"a {activation} head gives only values {_span(low, high)}", low, high, warns=True)
    return None


def target_limit(output: OutputField, head: Head, losses: list[Made], metrics: list[Metric]) -> Limit | None:
    if output.classes or output.kind == "result":
        return None
    limit = _limit_of_loss(head, losses)
    if not limit and any(each.make.value.path == "Rmsle" and each.output == output.name for each in metrics):
        return Limit('"rmsle" takes targets from 0 up', 0, None)
    return limit


def input_limit(
    field: InputField, index: int, graph: Graph, strategy: Strategy, as_target: Limit | None
) -> Limit | None:
    """`as_target` is an autoencoder's."""
    if field.kind not in ("image", "array", "numbers"):
        return None
    if limit := _id_limit(graph, -1 - index) or _pixel_limit(field, graph, -1 - index) or as_target:
        return limit
    is_scaled = field.standardize or (field.declared and field.kind == "numbers" and field.declared["scale"].value)
    if strategy.precision == "mixed_float16" and field.brightest is None and not is_scaled:
        may_be_ids = any(":" in node.layer.path or "Embedding" in node.layer.path for node in graph.all_nodes())
        return Limit(f"float16 holds only up to {_FLOAT16_TOP:,}", -_FLOAT16_TOP, _FLOAT16_TOP, warns=may_be_ids)
    return None


def augmented(field: InputField, operations: tuple[Augmentation, ...]) -> InputField:
    names = {operation.name for operation in operations} - {"python"}
    changes_values = field.standardize or any(operation.effect != "moves" for operation in operations)
    learns_range = bool(field.kind == "image" and field.brightest is None and names and changes_values)
    may_be_numbers = learns_range and names <= set(FOR_ANY_DATA) and not field.declared
    return replace(field, augment=operations, learns_range=learns_range, may_be_numbers=may_be_numbers)


def model_input(field: InputField, index: int, scaled_at: Span | None) -> Flow:
    """Arrays of images count as 0 to 255 only where `rescale` shows that they are raw."""
    brightest = field.brightest or (255 if field.kind == "image" and field.rescale else None)
    start = Flow(field.shape, -1 - index, scaled_at=scaled_at, dtype="int" if field.dtype == "int32" else "float")
    if field.kind == "category" and field.declared:
        return replace(start, ids=(field.name, field.declared.size or 0))
    if field.kind in ("text", *CHATS) and field.declared:
        return replace(
            start,
            ids=(field.name, field.declared.size or 0),
            tokenizer=field.declared["tokenizer"].value or "",
            along_text=True,
        )
    if field.part_of and field.declared:
        tokenizer = "" if field.kind == "previous" else None  # whose ids are not quite any tokenizer's own
        ids = field.part_of if field.kind == "previous" else field.name, field.declared.size or 0
        return replace(start, ids=ids, tokenizer=tokenizer, along_text=True)
    if field.standardize:
        return replace(start, pixels="standardized")
    return replace(
        start, pixels=(0.0, brightest * (field.rescale.value if field.rescale else 1.0)) if brightest else None
    )
