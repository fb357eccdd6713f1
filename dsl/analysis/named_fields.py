"""Lowers `input` and `output` to fields, and holds them to each other and to the sources."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..catalog.field_words import words_for
from ..catalog.records import Map
from ..catalog.slots import OBJECTIVE
from ..catalog.words import BUILTINS
from ..plan import expressions as e
from ..plan.fields import Declaration, InputField, OutputField
from ..plan.settings import Dataset
from . import codes
from .calls import word_argument
from .constants import TopLevel
from .declarations import columns_read, declaration_of, folded
from .model import Head
from .settings import Settings, optional
from .values import Val, blame, show

_BOUNDS = {"sigmoid": (0, 1), "tanh": (-1, 1)}
_FIXED_COLUMNS = {"builtin": ("image", "label"), "folders": ("file", "label"), "text_file": ("text",)}


def named_input(name: str, word: Val, data: Dataset) -> InputField:
    declared, source = declaration_of(word), data.source
    kind: Any = declared.word
    if kind == "category":
        return InputField(name, kind, (), "int32", declared=declared)
    if kind == "array":
        return InputField(name, kind, tuple(declared["shape"].value), declared["dtype"].value, declared=declared)
    if kind == "noise":
        return InputField(name, kind, tuple(declared["shape"].value), declared=declared)
    if kind == "text":
        return InputField(name, kind, (declared["length"].value,), "int32", declared=declared)
    if kind == "audio":
        return InputField(name, kind, (round(declared["rate"].value * declared["seconds"].value),), declared=declared)
    if kind == "past":
        return InputField(name, kind, (declared["steps"].value, declared.size or 0), declared=declared)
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
    if isinstance(loss.expr, e.UserCall) or loss.value is None or getattr(loss.value, "path", "").startswith(OBJECTIVE):
        return False
    name = loss.value if isinstance(loss.value, str) else loss.value.path
    return "sparse" not in name.lower() and "Generalized" not in name


def _of_classes(output: OutputField, declared: Declaration, data: Dataset, inputs: Sequence[InputField]) -> OutputField:
    """Of a word that gives one class, for each example or each position."""
    if declared.word == "next_token":
        [text] = (field for field in inputs if field.name == declared.columns[0])
        return replace(output, positions=text.shape, follows=text.name, skips=True)
    if declared.word == "mask":
        image = next(field for field in inputs if field.kind == "image")
        return replace(output, positions=image.shape[:2], follows=image.name, skips=True)
    positions = tuple(declared["shape"].value)
    texts = [field.name for field in inputs if field.kind == "text" and field.shape == positions]
    skips = declared["missing"].value == "skip" or bool(positions) or declared["ignore"].value is not None
    output = replace(output, positions=positions, follows=texts[0] if len(texts) == 1 else None, skips=skips)
    if output.names or positions or data.source.kind == "builtin":
        return output
    return replace(output, names_from="folders" if data.source.kind == "folders" else "labels")


def named_output(
    name: str, word: Val, data: Dataset, inputs: Sequence[InputField], training: list[Settings], mixes: bool
) -> OutputField:
    """Labels are one-hot where they are mixed, or where the loss takes them so."""
    declared = declaration_of(word)
    kind: Any = declared.word
    size, given = declared.size or 0, {key: value.value for key, value in declared.arguments}
    output = OutputField(name, kind, (size,), "float32", skips=given.get("missing") == "skip", declared=declared)
    output = replace(output, weight=optional(word_argument(word, "weight")))
    if kind in ("image", "array"):
        return replace(output, shape=tuple(given["shape"]))
    if kind in ("number", "future"):
        shape = (given["steps"], size) if kind == "future" else (size,)
        return replace(output, kind="number", shape=shape, names=tuple(declared.columns))
    classes = given.get("classes")
    names = (
        tuple(map(str, dict(classes) if isinstance(classes, Map) else classes)) if isinstance(classes, tuple) else None
    )
    if kind == "labels":
        return replace(output, classes=size, names=names or (tuple(declared.columns) if declared.columns[1:] else None))
    output = _of_classes(replace(output, kind="label", classes=size, names=names), declared, data, inputs)
    if mixes or any(map(_takes_one_hot, [word_argument(word, "loss"), *(each["loss"] for each in training)])):
        return replace(output, shape=(*output.positions, size), one_hot=True)
    return replace(output, shape=output.positions, dtype="int32")


def with_head(output: OutputField, head: Head) -> OutputField:
    """Two classes and a head of one unit are binary, and a forecast of one column needs no axis for it."""
    shape, layer = head.tensor.shape, head.widening.value
    width = shape[-1] if shape else layer.get("units") or layer.get("filters")
    if output.kind == "result":
        return replace(output, shape=shape, bounds=_BOUNDS.get(head.tensor.activation or ""))
    if output.word == "future" and output.shape and output.shape[1] == 1 and len(shape or (1,)) == 1:
        return replace(output, shape=output.shape[:1])
    if output.word in ("label", "mask") and output.classes == 2 and width == 1:
        return replace(output, kind="binary_label", shape=(*output.positions, 1), dtype="float32", one_hot=False)
    return output


def _check_against_source(top: TopLevel, word: Val, data: Dataset) -> None:
    declared = declaration_of(word)
    first = word_argument(word, declared.arguments[0][0])
    for source in data.sources:
        listed = _FIXED_COLUMNS.get(source.kind) or ((stated := source.get("columns")) and stated.value)
        listed = ("id", *dict(source.arguments)) if source.kind == "paired" else listed
        may_lack = source is data.test and word.value.path not in words_for("input")
        absent = [name for name in columns_read(declared) if listed and folded(name) not in map(folded, listed)]
        count = BUILTINS[source["name"].value].classes if source.kind == "builtin" else None
        if listed and not may_lack and [name for name in absent if "*" not in name]:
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
        if shared and declared.word not in ("image", "array", "next_token") and data.source.kind != "series":
            message = f"the target {show(shared[0])} is also in the input `{read[folded(shared[0])]}`"
            report.add(
                codes.FIELD, message, word.span, "the model would only learn to copy it; take it out of the input"
            )


def _misfit(word: Val, inputs: list[Declaration], outputs: list[Declaration], data: Dataset) -> tuple[str, str] | None:
    declared, kinds = declaration_of(word), {source.kind for source in data.sources}
    sides = {each["shape"].value[:2] for each in inputs if each.word == "image"}
    steps = {each["steps"].value for each in outputs if each.word == "future"}
    if declared.word in ("past", "future") and kinds != {"series"}:
        return f"`{declared.word}` needs every source to be a `series(...)`", 'write `series("data.csv", time="date")`'
    if all(each.word == "noise" for each in inputs + outputs):
        return "noise is all that this spec reads", "add an input or an output that comes from the data"
    if "series" in kinds and not any(each.word == "past" for each in inputs):
        return "a series needs a `past(...)` input", ""
    if declared.word == "future" and len(steps) > 1:
        return "every `future` must have the same `steps`", ""
    if declared.word == "mask" and len(sides) != 1:
        return "a mask needs an image input, and all of them at one size", ""
    if declared.word == "next_token" and declared.size is None:
        return "the number of tokens is not known", "state the text's `vocabulary`"
    if "text_file" in kinds and (len(kinds) > 1 or [each.word for each in inputs + outputs] != ["text", "next_token"]):
        return "`text_file(...)` is for one `text` input and its `next_token`, with no other kind of source", ""
    return None


def fit_together(top: TopLevel, inputs: dict[str, Val], outputs: dict[str, Val], data: Dataset) -> bool:
    """Whether each field has the source and the other fields that it needs."""
    declared = [list(map(declaration_of, words.values())) for words in (inputs, outputs)]
    for word in (inputs | outputs).values():
        if problem := _misfit(word, declared[0], declared[1], data):
            top.report.add(codes.FIELD, problem[0], word.span, problem[1])
            return False
    return True
