"""Lowers `task` and its settings to one input and one output."""

from dataclasses import replace

from ..plan.fields import InputField, OutputField
from ..plan.model import Graph
from ..plan.settings import Augmentation, Dataset


def lower_input(data: Dataset, augment: tuple[Augmentation, ...]) -> InputField:
    missing = data.source["missing"].value if data.source.kind == "csv" else "error"
    is_augmented = any(operation.name != "python" for operation in augment)
    changes_values = data.standardize or any(operation.effect != "moves" for operation in augment)
    return InputField(
        name="x",
        kind="image" if data.is_image else "array",
        shape=data.shape,
        dtype="float32",
        rescale=data.rescale,
        standardize=data.standardize,
        missing=None if missing == "error" else missing if isinstance(missing, str) else float(missing),
        brightest=data.brightest,
        learns_range=data.is_image and data.brightest is None and is_augmented and changes_values,
    )


def lower_output(data: Dataset, graph: Graph, logits: bool) -> OutputField:
    columns = data.source.label if isinstance(data.source.label, tuple) else None
    if data.task == "autoencoder":
        return OutputField("y", "reconstruction", data.shape, "float32")
    if data.task == "regression":
        return OutputField("y", "number", graph.output_shape, "float32", names=columns)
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
