"""From either way of stating inputs and outputs to fields, with their augmentation and tensors."""

from dataclasses import dataclass, field, replace
from typing import Any

from ...catalog.records import UNKNOWN
from ...diagnostics import Span
from ...plan import expressions as e
from ...plan.fields import UNNAMED_INPUT, UNNAMED_OUTPUT, InputField, OutputField
from ...plan.settings import Dataset
from ..model.objectives import has_objective
from ..values import codes
from ..values.constants import TopLevel
from ..values.declarations import declaration_of
from ..values.loader import Section
from ..values.settings import Settings
from ..values.values import Val, constant
from .augment import Subject, mixes_labels, moves_pixels, owner_of, read_augment
from .fields import augmented, model_input
from .named_dataset import read_named_dataset
from .named_fields import check_together, fit_together, named_input, named_output
from .parts import find_parts, part_inputs, with_segments
from .short_dataset import read_short_dataset
from .short_form import unnamed_input, unnamed_output

_CLASSIFYING = ("label", "labels", "mask", "next_token", "tags", "boxes")


@dataclass
class Lowered:
    """After a mistake there is no `data` and there are no fields, but names are still known."""

    starts: dict[str, Any]  # each input's tensor
    output_names: list[str]
    words: dict[str, Val] = field(default_factory=dict)  # the call of each named field
    data: Dataset | None = None
    inputs: tuple[InputField, ...] = ()
    outputs: tuple[OutputField, ...] = ()


def _short_form(general: Settings, dataset: Settings, mixes: bool) -> Lowered:
    data = read_short_dataset(dataset, None if general.in_doubt("task") else general.value("task"), mixes)
    if data is None:
        return Lowered({UNNAMED_INPUT: UNKNOWN}, [UNNAMED_OUTPUT])
    scaled_by = next((each for each in ("standardize", "rescale") if dataset.value(each)), None)
    start = model_input(only := unnamed_input(data), 0, dataset.span(scaled_by) if scaled_by else None)
    if dataset.in_doubt("rescale", "standardize"):
        start = replace(start, pixels=None)
    return Lowered({UNNAMED_INPUT: start}, [UNNAMED_OUTPUT], {}, data, (only,), (unnamed_output(data),))


def _scaled_at(word: Val) -> Span | None:
    stated = (word.arguments.get(name) for name in ("standardize", "rescale"))
    return next((val.span for val in stated if val and val.value), None)


def _answer_to_preference(top: TopLevel, inputs: dict[str, Val]) -> dict[str, Val]:
    """A preference needs no `output`, but its model answers as a chat's does."""
    for name, word in inputs.items():
        if getattr(word.value, "path", "") == "preference":
            made, arguments = e.Made("next_token", (("input", name),)), {"input": constant(name, word.span)}
            output = Val(made, e.Literal(None), word.span, arguments=arguments, items=(word,))
            return {"answer" + "_" * (name == "answer"): output}
    return {}


def _named_form(top: TopLevel, general: Settings, dataset: Settings, training: list[Settings], mixes: bool) -> Lowered:
    inputs, outputs = top.fields("input"), top.fields("output")
    outputs = outputs or _answer_to_preference(top, inputs)
    words = inputs | outputs
    is_known = all(word.value is not UNKNOWN for word in words.values()) and not top.spec.has_broken_field
    counts = [declaration_of(word).size for word in outputs.values() if is_known and word.value.path in _CLASSIFYING]
    top.set_classes(UNKNOWN if not is_known else counts[0] if len(counts) == 1 else None)
    data = read_named_dataset(dataset, general, list(words.values()))
    has_targets = bool(outputs) or has_objective(top, training)
    if not (inputs and has_targets) and top.spec.is_whole and not top.spec.has_broken_field:
        lacking, span = "output" if inputs else "input", top.spec.definitions[next(iter(words))].name.span
        top.report.add(codes.MISSING, f"the spec has no `{lacking}`", span, "name both, or use `task` and name neither")
    find_parts(top, inputs, "input")
    find_parts(top, outputs, "output")
    starts = dict.fromkeys([*(inputs or [UNNAMED_INPUT]), *top.parts.values()], UNKNOWN)
    lowered = Lowered(starts, list(outputs) or [UNNAMED_OUTPUT], words)
    if data and is_known and inputs and has_targets and fit_together(top, inputs, outputs, data):
        check_together(top, inputs, outputs, data)
        lowered.data = data
        lowered.inputs = tuple(named_input(name, word, data) for name, word in inputs.items())
        lowered.inputs += part_inputs(top, words, data)
        lowered.outputs = tuple(
            named_output(name, word, data, lowered.inputs, training, mixes) for name, word in outputs.items()
        ) or (
            OutputField(UNNAMED_OUTPUT, "result", None, "float32"),
        )
        for index, each in enumerate(lowered.inputs):
            lowered.starts[each.name] = model_input(each, index, _scaled_at(words[each.part_of or each.name]))
        lowered.starts = with_segments(top, lowered.starts)
    return lowered


def _add_augmentation(top: TopLevel, sections: list[Section], lowered: Lowered) -> None:
    inputs, moved = {each.name: each for each in lowered.inputs}, set()
    for section in sections:
        owner = owner_of(top, section, lowered.inputs) if lowered.data else None
        weighs_rows = bool(lowered.data and lowered.data.weights)
        subject = Subject(owner, lowered.inputs, lowered.outputs, weighs_rows) if owner else None
        operations = read_augment(top, section.body, subject)
        if not (subject and operations):
            continue
        if inputs[name := subject.field.name].augment:
            top.report.add(codes.REPEATED, f"`{name}` has two `augment` sections", section.span, "merge the two")
        inputs[name] = augmented(subject.field, operations)
        moved |= {output.name for output in subject.followers if any(map(moves_pixels, operations))}
    lowered.inputs = tuple(inputs.values())
    lowered.outputs = tuple(replace(output, is_moved=output.name in moved) for output in lowered.outputs)


def lower(top: TopLevel, general: Settings, dataset: Settings, training: list[Settings]) -> Lowered:
    sections = [section for section in top.spec.sections.values() if section.kind == "augment"]
    mixes = any(mixes_labels(section.body) for section in sections)
    top.wait_for_classes()
    if top.fields("input") or top.fields("output"):
        lowered = _named_form(top, general, dataset, training, mixes)
    elif top.spec.has_broken_field:  # so it is not known which form was meant
        top.set_classes(UNKNOWN)
        lowered = Lowered({UNNAMED_INPUT: UNKNOWN}, [UNNAMED_OUTPUT])
    else:
        lowered = _short_form(general, dataset, mixes)
    top.finish()
    _add_augmentation(top, sections, lowered)
    return lowered
