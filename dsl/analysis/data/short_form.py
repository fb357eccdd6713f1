"""Lowers `task` and its settings to one input and one output."""

from dataclasses import replace

from ...plan.fields import UNNAMED_INPUT, UNNAMED_OUTPUT, InputField, OutputField
from ...plan.settings import Dataset


def unnamed_input(data: Dataset) -> InputField:
    missing = data.source["missing"].value if data.source.kind == "csv" else "error"
    return InputField(
        name=UNNAMED_INPUT,
        kind="image" if data.is_image else "array",
        shape=data.shape,
        rescale=data.rescale,
        standardize=bool(data.standardize),
        unscaled=data.category_columns if data.standardize == "numbers" else 0,
        missing=None if missing == "error" else missing if isinstance(missing, str) else float(missing),
        brightest=data.brightest,
    )


def unnamed_output(data: Dataset) -> OutputField:
    columns = data.source.label if isinstance(data.source.label, tuple) else None
    if data.task == "autoencoder":
        return OutputField(UNNAMED_OUTPUT, "reconstruction", data.shape, "float32")
    if data.task == "regression":
        shape = (len(columns),) if columns else (1,) if data.source.is_table else None
        return OutputField(UNNAMED_OUTPUT, "number", shape, "float32", names=columns)
    assert data.classes
    names = data.class_names or columns
    output = OutputField(UNNAMED_OUTPUT, "labels", (data.classes,), "float32", data.classes, names)
    if data.task == "multilabel":
        return output
    if not names and data.source.kind != "builtin":
        output = replace(output, names_from="folders" if data.source.kind == "image_folder" else "labels")
    if data.task == "binary":
        return replace(output, kind="binary_label", shape=(1,))
    if data.labels == "one_hot":
        return replace(output, kind="label", one_hot=True)
    return replace(output, kind="label", shape=(), dtype="int32")
