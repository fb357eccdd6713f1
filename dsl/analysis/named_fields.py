"""Lowers `input` and `output` to fields, and holds them to each other and to the sources."""

from dataclasses import replace
from typing import Any

from ..catalog.words import BUILTINS
from ..plan import expressions as e
from ..plan.fields import InputField, OutputField
from ..plan.settings import Dataset
from . import codes
from .calls import word_argument
from .constants import TopLevel
from .declarations import columns_read, declaration_of, folded
from .model import Head
from .settings import Settings, optional
from .values import Val, blame, show

_FIXED_COLUMNS = {"builtin": ("image", "label"), "folders": ("file", "label")}


def named_input(name: str, word: Val, data: Dataset) -> InputField:
    declared, source = declaration_of(word), data.source
    kind: Any = declared.word
    if kind == "category":
        return InputField(name, kind, (), "int32", declared=declared)
    if kind == "array":
        return InputField(name, kind, tuple(declared["shape"].value), declared["dtype"].value, declared=declared)
    if kind != "image":
        return InputField(name, kind, (declared.size or 0,), declared=declared)
    brightest = BUILTINS[source["name"].value].brightest if source.kind == "builtin" else 255
    return InputField(
        name,
        kind,
        tuple(declared["shape"].value),
        rescale=optional(word_argument(word, "rescale")),
        standardize=bool(declared["standardize"].value),
        brightest=None if source.kind in ("npz", "python") else brightest,
        declared=declared,
    )


def _takes_one_hot(loss: Val) -> bool:
    if isinstance(loss.expr, e.UserCall) or loss.value is None:
        return False
    name = loss.value if isinstance(loss.value, str) else loss.value.path
    return "sparse" not in name.lower() and "Generalized" not in name


def named_output(name: str, word: Val, data: Dataset, training: list[Settings], mixes: bool) -> OutputField:
    """Labels are one-hot where they are mixed, or where the loss takes them so."""
    declared = declaration_of(word)
    kind: Any = declared.word
    weight = optional(word_argument(word, "weight"))
    if kind in ("image", "array"):
        return OutputField(name, kind, tuple(declared["shape"].value), "float32", weight=weight, declared=declared)
    skips, size = declared["missing"].value == "skip", declared.size or 0
    output = OutputField(name, kind, (size,), "float32", skips=skips, weight=weight, declared=declared)
    if kind == "number":
        return replace(output, names=tuple(declared.columns))
    classes = declared["classes"].value
    names = tuple(map(str, classes)) if isinstance(classes, tuple) else None
    if kind == "labels":
        return replace(output, classes=size, names=names or (tuple(declared.columns) if declared.columns[1:] else None))
    positions = tuple(declared["shape"].value)
    output = replace(output, classes=size, names=names, positions=positions)
    output = replace(output, skips=skips or bool(positions) or declared["ignore"].value is not None)
    if not (names or positions) and data.source.kind != "builtin":
        output = replace(output, names_from="folders" if data.source.kind == "folders" else "labels")
    if mixes or any(map(_takes_one_hot, [word_argument(word, "loss"), *(each["loss"] for each in training)])):
        return replace(output, shape=(*positions, size), one_hot=True)
    return replace(output, shape=positions, dtype="int32")


def with_head(output: OutputField, head: Head) -> OutputField:
    """Two classes and a head of one unit are binary."""
    shape, layer = head.tensor.shape, head.widening.value
    width = shape[-1] if shape else layer.get("units") or layer.get("filters")
    if output.declared and output.kind == "label" and output.classes == 2 and width == 1:
        return replace(output, kind="binary_label", shape=(*output.positions, 1), dtype="float32", one_hot=False)
    return output


def _check_against_source(top: TopLevel, word: Val, data: Dataset) -> None:
    declared = declaration_of(word)
    first = word_argument(word, declared.arguments[0][0])
    for source in data.sources:
        listed = _FIXED_COLUMNS.get(source.kind) or ((stated := source.get("columns")) and stated.value)
        absent = [name for name in columns_read(declared) if listed and folded(name) not in map(folded, listed)]
        count = BUILTINS[source["name"].value].classes if source.kind == "builtin" else None
        if listed and [name for name in absent if "*" not in name]:
            message = f"`{source.kind}(...)` has no column {show(absent[0])}"
            blame(top.report, codes.FIELD, message, first, f"it has {', '.join(listed[:20])}")
        elif count and "classes" in word.arguments and declared.size != count:
            message = f"this source has {count} classes, not {declared.size}"
            blame(top.report, codes.CONFLICT, message, word.arguments["classes"])


def check_together(top: TopLevel, inputs: dict[str, Val], outputs: dict[str, Val], data: Dataset) -> None:
    report = top.report
    read = {folded(column): name for name, word in inputs.items() for column in declaration_of(word).columns}
    for name, word in (inputs | outputs).items():
        _check_against_source(top, word, data)
        span = top.spec.definitions[name].name.span
        if name == "x" and name in inputs and len(inputs) > 1:
            report.add(codes.RESERVED, "`x` is the running tensor", span, "pick another name")
        elif name in outputs and (name == "id" or (len(outputs) > 1 and f"{name}_".startswith("val_"))):
            whose = "the prediction file's ids" if name == "id" else "validation's figures"
            report.add(codes.RESERVED, f"this name would clash with {whose}", span, "pick another name")
    for word in outputs.values():
        declared = declaration_of(word)
        shared = [column for column in declared.columns if folded(column) in read]
        if shared and declared.word not in ("image", "array"):
            message = f"the target {show(shared[0])} is also in the input `{read[folded(shared[0])]}`"
            report.add(
                codes.FIELD, message, word.span, "the model would only learn to copy it; take it out of the input"
            )
