"""Lowers `input` and `output` to fields, and holds them to each other and to the sources."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...catalog.slots import OBJECTIVE
from ...kinds import KINDS
from ...kinds.base import Context, folded
from ...plan import expressions as e
from ...plan.fields import Declaration, InputField, OutputField
from ...plan.model import DECODERS
from ...plan.settings import Dataset
from ...sources import SOURCES
from ..model.model import Head
from ..values import codes
from ..values.calls import word_argument
from ..values.constants import TopLevel
from ..values.declarations import columns_read, declaration_of
from ..values.loader import names_in
from ..values.settings import Settings, optional
from ..values.values import Val, blame, show

_BOUNDS = {"sigmoid": (0, 1), "tanh": (-1, 1)}


def named_input(name: str, word: Val, data: Dataset) -> InputField:
    declared = declaration_of(word)
    return KINDS[declared.word].input(name, declared, Context(data))


def _takes_one_hot(loss: Val) -> bool:
    if isinstance(loss.expr, e.UserCall) or loss.value is None or getattr(loss.value, "path", "").startswith(OBJECTIVE):
        return False
    name = loss.value if isinstance(loss.value, str) else loss.value.path
    return "sparse" not in name.lower() and "Generalized" not in name


def is_ctc(loss: Val) -> bool:
    return str(getattr(loss.value, "path", loss.value)).lower() in ("ctc", "losses.ctc")


def named_output(
    name: str, word: Val, data: Dataset, inputs: Sequence[InputField], training: list[Settings], mixes: bool
) -> OutputField:
    """Labels are one-hot where they are mixed, or where the loss takes them so."""
    declared = declaration_of(word)
    kind: Any = declared.word
    missing = dict(declared.arguments).get("missing")
    skips, weight = bool(missing and missing.value == "skip"), optional(word_argument(word, "weight"))
    output = OutputField(name, kind, (declared.size or 0,), "float32", skips=skips, weight=weight, declared=declared)
    losses = [word_argument(word, "loss"), *(phase["loss"] for phase in training)]
    context = Context(data, inputs, mixes or any(map(_takes_one_hot, losses)), any(map(is_ctc, losses)))
    return KINDS[kind].output(output, declared, context)


def with_head(output: OutputField, head: Head) -> OutputField:
    """Two classes and a head of one unit are binary, and a forecast of one column needs no axis for it."""
    shape, layer = head.tensor.shape, head.widening.value
    width = shape[-1] if shape else layer.get("units") or layer.get("filters")
    if output.kind == "result":
        return replace(output, shape=shape, bounds=_BOUNDS.get(head.tensor.activation or ""))
    if output.kind == "ctc" and shape:
        return replace(output, frames=shape[0])
    if output.word == "future" and output.shape and output.shape[1] == 1:
        flat = (output.shape[0], *output.shape[2:])
        return replace(output, shape=flat) if len(shape or flat) <= len(flat) else output
    if output.word in ("label", "mask") and output.classes == 2 and width == 1:
        return replace(output, kind="binary_label", shape=(*output.positions, 1), dtype="float32", one_hot=False)
    return output


def _check_against_source(top: TopLevel, word: Val, data: Dataset, is_output: bool) -> None:
    declared = declaration_of(word)
    first = word_argument(word, declared.arguments[0][0])
    for source in data.sources:
        listed = SOURCES[source.kind].columns(source)
        may_lack = source is data.test and is_output
        absent = [name for name in columns_read(declared) if listed and folded(name) not in map(folded, listed)]
        count = SOURCES[source.kind].known(source).classes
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
        _check_against_source(top, word, data, name in outputs)
        span = top.spec.definitions[name].name.span if name in top.spec.definitions else word.span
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


def _is_one_decoder(top: TopLevel) -> bool:
    """By the look of `model`, which is analyzed later."""
    body = section.body if (section := top.spec.sections.get(("model", None))) else ()
    names = {each.name for each in names_in(body)} - top.spec.definitions.keys()
    return len(body) == 1 and bool(names & set(DECODERS))


def _misfit(word: Val, inputs: list[Declaration], outputs: list[Declaration], data: Dataset) -> tuple[str, str] | None:
    declared, kinds = declaration_of(word), {source.kind for source in data.sources}
    if misfit := KINDS[declared.word].misfit(declared, inputs, outputs, data):
        return misfit
    if "series" in kinds and not any(other.word == "past" for other in inputs):
        return "a series needs a `past(...)` input", ""
    words = [other.word for other in inputs + outputs]
    if "text_file" in kinds and (len(kinds) > 1 or words != ["text", "next_token"]):
        return "`text_file(...)` is for one `text` input and its `next_token`, with no other kind of source", ""
    return None


def fit_together(top: TopLevel, inputs: dict[str, Val], outputs: dict[str, Val], data: Dataset) -> bool:
    """Whether each field has the source and the other fields that it needs."""
    declared = [list(map(declaration_of, words.values())) for words in (inputs, outputs)]
    for name, word in (inputs | outputs).items():
        problem = _misfit(word, declared[0], declared[1], data)
        is_of_tokens = name in outputs and word.value.path in ("next_token", "text")
        if is_of_tokens and not (declaration_of(word).size or _is_one_decoder(top)):
            problem = "the number of tokens is not known", "state the text's `vocabulary`"
        if problem:
            top.report.add(codes.FIELD, problem[0], word.span, problem[1])
            return False
    return True
