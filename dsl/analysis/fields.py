"""Lowers `task` and its settings to one input and one output."""

from dataclasses import replace

from ..catalog.applications import expected_scaling, is_pretrained
from ..catalog.signatures import argument
from ..plan.fields import InputField, Limit, OutputField
from ..plan.model import Graph
from ..plan.settings import Augmentation, Dataset, Phase, Strategy
from .augment import FOR_ANY_DATA
from .graph import KEEPS_PIXELS
from .model import Model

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


def _id_limit(graph: Graph) -> Limit | None:
    """Past its table, an `Embedding` gives another row's vector or zeros on most devices."""
    whole_input, sizes = {-1}, []
    for index, node in enumerate(graph.nodes):
        name = node.layer.path.removeprefix("layers.")
        if set(node.inputs) <= whole_input and name in _REARRANGING:
            whole_input.add(index)
        elif set(node.inputs) <= whole_input and name == "Embedding":
            sizes.append(node.layer.get("input_dim"))
    if not sizes:
        return None
    top = min(min(size for size in sizes if isinstance(size, int)) - 1, _FLOAT32_WHOLE)
    return Limit(f"the Embedding takes whole numbers {_span(0, top)}", 0, top, whole=True)


def _pixel_limit(data: Dataset, graph: Graph) -> Limit | None:
    """Arrays that `check` knows no range of, where they meet ImageNet's weights or their scaling."""
    if (
        data.brightest
        or data.standardize
        or not any(argument(node.layer, "weights") == "imagenet" for node in graph.nodes)
    ):
        return None
    first = next(node.layer for node in graph.nodes if not KEEPS_PIXELS.fullmatch(node.layer.path))
    if is_pretrained(first):
        takes_raw = expected_scaling(first) == "raw"
    else:
        takes_raw = first.path == "CaffeScaling" or first.get("scale") in (1 / 127.5, 1 / 255)
    return Limit("the pretrained network takes pixels from 0 to 255", 0, 255, reaches=2) if takes_raw else None


def _target_limit(model: Model, phases: tuple[Phase, ...]) -> Limit | None:
    for phase in phases:
        name = phase.loss.value.path.removeprefix("losses.")
        if name in _LOSSES:
            low, high = _LOSSES[name]
            return Limit(f"{name} takes targets {_span(low, high)}", low, high)
    activation = model.output.activation
    is_plain = model.graph.nodes[-1].layer.path != "layers.ReLU" or not argument(model.head.value, "negative_slope")
    if activation in _HEADS and is_plain and not any(":" in phase.loss.value.path for phase in phases):
        low, high = _HEADS[activation]
        return Limit(f"a {activation} head gives only values {_span(low, high)}", low, high, warns=True)
    return None


def _input_limit(data: Dataset, model: Model, phases: tuple[Phase, ...], strategy: Strategy) -> Limit | None:
    if limit := _id_limit(model.graph) or _pixel_limit(data, model.graph):
        return limit
    if data.task == "autoencoder" and (as_target := _target_limit(model, phases)):
        return as_target
    if strategy.precision == "mixed_float16" and data.brightest is None and not data.standardize:
        may_be_ids = any(":" in node.layer.path or "Embedding" in node.layer.path for node in model.graph.nodes)
        return Limit(f"float16 holds only up to {_FLOAT16_TOP:,}", -_FLOAT16_TOP, _FLOAT16_TOP, warns=may_be_ids)
    return None


def lower_input(
    data: Dataset, augment: tuple[Augmentation, ...], model: Model, phases: tuple[Phase, ...], strategy: Strategy
) -> InputField:
    missing = data.source["missing"].value if data.source.kind == "csv" else "error"
    names = {operation.name for operation in augment} - {"python"}
    changes_values = data.standardize or any(operation.effect != "moves" for operation in augment)
    learns_range = bool(data.is_image and data.brightest is None and names and changes_values)
    return InputField(
        name="x",
        kind="image" if data.is_image else "array",
        shape=data.shape,
        dtype="float32",
        rescale=data.rescale,
        standardize=bool(data.standardize),
        unscaled=data.category_columns if data.standardize == "numbers" else 0,
        missing=None if missing == "error" else missing if isinstance(missing, str) else float(missing),
        brightest=data.brightest,
        learns_range=learns_range,
        may_be_numbers=learns_range and names <= set(FOR_ANY_DATA),
        limit=_input_limit(data, model, phases, strategy),
    )


def lower_output(
    data: Dataset, model: Model, phases: tuple[Phase, ...], logits: bool, has_free_head: bool
) -> OutputField:
    """With `has_free_head`, only the user's own code relates the model's outputs to the targets."""
    columns = data.source.label if isinstance(data.source.label, tuple) else None
    if data.task == "autoencoder":
        return OutputField("y", "reconstruction", data.shape, "float32")
    if data.task == "regression":
        shape = model.graph.output_shape
        if has_free_head:
            shape = (len(columns or "y"),) if data.source.is_table else None
        return OutputField("y", "number", shape, "float32", names=columns, limit=_target_limit(model, phases))
    assert data.classes
    names = data.class_names or columns
    output = OutputField("y", "labels", (data.classes,), "float32", data.classes, names, logits=logits)
    if data.task == "multilabel":
        return output
    if not names and data.source.kind != "builtin":
        output = replace(output, names_from="folders" if data.source.kind == "image_folder" else "labels")
    if data.task == "binary":
        return replace(output, kind="binary_label", shape=(1,))
    if data.labels == "one_hot":
        return replace(output, kind="label", one_hot=True)
    return replace(output, kind="label", shape=(), dtype="int32")
