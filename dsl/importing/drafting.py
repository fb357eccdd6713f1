"""The whole spec, whose dataset is a placeholder."""

from dataclasses import dataclass, field
from typing import Any

from .. import api
from ..analysis.sweep import as_written
from ..plan.plan import Plan
from .bodies import Writer
from .calls import value_text
from .loading import CannotImport, Loaded
from .steps import graph_of, leaves
from .training import loss_text, metric_texts, of_output, optimizer_text

_DATASET = """dataset {
# PLACEHOLDER: name your own data here, and its columns in the inputs and outputs above.
source = npz("data.npz")
validation = split(0.2)
batch = 32
}"""
_ANY_SIDE, _ANY_LENGTH = 224, 32


@dataclass
class Draft:
    text: str
    plan: Plan
    notes: list[str] = field(default_factory=list)


@dataclass
class _Output:
    name: str
    tensor: Any
    loss: str | None
    metrics: list[str]
    weight: Any

    def declaration(self, *, is_plain: bool) -> str:
        """By its loss or its last activation, or else as a plain array."""
        shape, column = tuple(size or 1 for size in self.tensor.shape[1:]), as_written(self.name)
        activation = getattr(getattr(self.tensor._keras_history.operation, "activation", None), "__name__", "")
        loss = self.loss or ""
        is_one_class = "Categorical" in loss or (not loss and activation == "softmax")
        is_yes_or_no = "Binary" in loss or (not loss and activation == "sigmoid" and len(shape) == 1)
        if is_plain or not shape or not (is_one_class or is_yes_or_no):
            parts, word = [f"shape={value_text(shape)}"], "array"
            loss = loss or "MeanSquaredError()"
        elif is_yes_or_no and shape[-1] > 1:
            parts, word = (
                ([f"classes={shape[0]}"], "labels") if len(shape) == 1 else ([f"shape={value_text(shape)}"], "array")
            )
        else:
            parts, word = [
                f"classes={max(shape[-1], 2)}",
                *[f"shape={value_text(shape[:-1])}"] * (len(shape) > 1),
            ], "label"
        parts += [f"loss={loss}"] * bool(loss) + [f"metrics=[{', '.join(self.metrics)}]"] * bool(self.metrics)
        parts += [f"weight={value_text(self.weight)}"] * (self.weight not in (None, 1))
        return f"output {self.name} = {word}({', '.join([column, *parts])})"


def _keys(struct: Any, tensors: list[Any]) -> list[str]:
    """What `compile` and `fit` call each of these tensors."""
    by_key = {id(tensor): str(key) for key, tensor in struct.items()} if isinstance(struct, dict) else {}
    return [by_key.get(id(tensor)) or tensor._keras_history.operation.name for tensor in tensors]


def _input(name: str, tensor: Any, notes: list[str]) -> str:
    shape = tuple(size or (_ANY_SIDE if len(tensor.shape) > 3 else _ANY_LENGTH) for size in tensor.shape[1:])
    if None in tensor.shape[1:]:
        notes.append(f"`{name}` took any size, but a spec states one: {shape} is a guess.")
    if tensor.dtype == "string":
        raise CannotImport(
            f"`{name}` takes strings; import the model after its `TextVectorization`, and use `text(...)`"
        )
    dtype = ', dtype="int32"' * ("int" in tensor.dtype and tensor.dtype != "uint8")
    return f"input {name} = array({as_written(name)}, shape={value_text(shape)}{dtype})"


def _training(loaded: Loaded, writer: Writer, notes: list[str]) -> list[str]:
    optimizer, frozen = optimizer_text(loaded.compiled.get("optimizer"), notes), writer.frozen()
    lines = ["train {", "length = 10 epochs  # PLACEHOLDER", *[f"optimizer = {optimizer}"] * bool(optimizer)]
    lines += [f"freeze = [{', '.join(map(as_written, frozen))}]"] * bool(frozen)
    found = (writer.application(model) for name, model in writer.applications.items() if name not in frozen)
    lines += ['batch_norm = "train"'] * any(each and "weights=none" not in each[1] for each in found)
    policies = {layer.dtype_policy.name for layer in leaves(loaded.model)} - {"float32"}
    if policies - {"mixed_float16", "mixed_bfloat16"} or len(policies) > 1:
        notes.append(f"Its layers compute in {' and '.join(sorted(policies))}; the spec's are float32.")
    elif policies:
        lines += ["}", "strategy {", f"precision = {as_written(policies.pop())}"]
    return [*lines, "}"]


def _errors(analysis: api.Analysis) -> list[str]:
    return [each.message for each in analysis.diagnostics if each.severity == "error"]


def draft(loaded: Loaded, title: str) -> Draft:
    model, notes = loaded.model, list[str]()
    graph, writer = graph_of(model), Writer(model)
    inputs = [writer.free_name(key, "data") for key in _keys(graph._inputs_struct, graph.inputs)]
    keys, outputs = _keys(graph._outputs_struct, graph.outputs), []
    for index, (key, tensor) in enumerate(zip(keys, graph.outputs, strict=True)):
        loss, metrics, weight = (
            of_output(loaded.compiled.get(part), keys, index) for part in ("loss", "metrics", "loss_weights")
        )
        name = writer.free_name(key if keys[1:] else "", "target")
        outputs.append(_Output(name, tensor, loss_text(loss, notes), metric_texts(metrics, notes), weight))
    if loaded.compiled.get("weighted_metrics"):
        notes.append("Its `weighted_metrics` are left out.")
    declared = [_input(name, tensor, notes) for name, tensor in zip(inputs, graph.inputs, strict=True)]
    is_application = writer.application(model)
    body = (
        [writer.application_call(model)]
        if is_application
        else writer.lines(model, inputs if inputs[1:] else ["x"], [each.name for each in outputs])
    )
    if writer.problems:
        raise CannotImport(*writer.problems)
    rest = [_DATASET, *writer.definitions, "model {", *body, "}", *_training(loaded, writer, notes)]

    def checked(*, is_plain: bool = False) -> tuple[str, api.Analysis]:
        fields = [*declared, *(each.declaration(is_plain=is_plain) for each in outputs)]
        text = "\n".join([f"# {title}", *(f"# {note}" for note in notes), "", *fields, *rest])
        return text, api.check(text=text)

    text, analysis = checked()
    # What `check` refuses is left out in turn, until the model alone is left.
    for part, is_plain in (("metrics", False), ("loss", False), ("loss", True)):
        if not (errors := _errors(analysis)):
            break
        if stated := [each for each in outputs if getattr(each, part)]:
            notes.append(f"The {part} could not be kept: {errors[0]}.")
        for each in stated:
            setattr(each, part, [] if part == "metrics" else None)
        text, analysis = checked(is_plain=is_plain)
    if analysis.plan is None:
        raise CannotImport(*_errors(analysis))
    return Draft(api.format_spec(text), analysis.plan, notes)
