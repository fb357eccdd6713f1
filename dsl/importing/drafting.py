"""The whole spec, whose dataset is a placeholder."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

import keras

from .. import api
from ..analysis.training.sweep import as_written
from ..plan.plan import Plan
from .bodies import Writer
from .calls import value_text
from .loading import CannotImport, Loaded
from .remarks import held_in_prediction, remarks
from .steps import graph_of, leaves
from .training import loss_text, metric_texts, of_output, optimizer_text

_DATASET = """dataset {
# PLACEHOLDER: name your own data here, and its columns in the inputs and outputs above.
source = npz("data.npz")
validation = split(0.2)
batch = 32
}"""
_ANY_SIDE, _ANY_LENGTH = 224, 32
_SIMPLER_IN_TURN: list[dict[str, Any]] = [
    {},
    {"metrics": []},
    {"loss": None},
    {"loss": None, "metrics": []},
    {"loss": None, "metrics": [], "is_plain": True},
]


@dataclass
class Draft:
    text: str
    plan: Plan
    notes: list[str] = field(default_factory=list)


@dataclass
class _Output:
    name: str
    tensor: Any
    shape: tuple[int, ...]
    loss: str | None
    metrics: list[str]
    weight: Any
    is_plain: bool = False

    def declaration(self) -> str:
        """By its loss or its last activation, or else as a plain array."""
        shape, column = self.shape, as_written(self.name)
        activation = getattr(getattr(self.tensor._keras_history.operation, "activation", None), "__name__", "")
        loss = self.loss or ""
        is_one_class = "Categorical" in loss or (not loss and activation == "softmax")
        is_yes_or_no = "Binary" in loss or (not loss and activation == "sigmoid" and len(shape) == 1)
        if self.is_plain or not shape or not (is_one_class or is_yes_or_no):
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


def _stated_shape(tensor: Any) -> tuple[int, ...]:
    return tuple(size or (_ANY_SIDE if len(tensor.shape) > 3 else _ANY_LENGTH) for size in tensor.shape[1:])


def _output_shapes(graph: Any) -> list[tuple[int, ...]]:
    """For inputs of the shapes that the spec states."""
    found = graph.outputs
    if any(None in tensor.shape[1:] for tensor in found):
        given = [keras.KerasTensor((None, *_stated_shape(each)), each.dtype) for each in graph.inputs]
        with contextlib.suppress(ValueError):  # `check` then names the layer that the guess does not suit
            found = keras.tree.flatten(
                graph.compute_output_spec(keras.tree.pack_sequence_as(graph._inputs_struct, given))
            )
    return [tuple(size or 1 for size in tensor.shape[1:]) for tensor in found]


def _input(name: str, tensor: Any, notes: list[str]) -> str:
    shape = _stated_shape(tensor)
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
    tuned = [model for name, model in writer.applications.items() if name not in frozen]
    held = [model for model in held_in_prediction(loaded) if model in tuned]
    # `batch_norm` speaks for the whole model.
    inside = [layer for model in held for layer in leaves(model)]
    norms = [layer for layer in leaves(loaded.model) if isinstance(layer, keras.layers.BatchNormalization)]
    if held and all(layer in inside or not layer.trainable for layer in norms):
        lines += ['batch_norm = "frozen"']
    else:
        held = []
        lines += ['batch_norm = "train"'] * any(
            each and "weights=none" not in each[1] for each in map(writer.application, tuned)
        )
    notes += remarks(loaded, [*held, *(writer.applications[name] for name in frozen if name in writer.applications)])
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
    for index, (key, tensor, shape) in enumerate(zip(keys, graph.outputs, _output_shapes(graph), strict=True)):
        loss, metrics, weight = (
            of_output(loaded.compiled.get(part), keys, index) for part in ("loss", "metrics", "loss_weights")
        )
        name = writer.free_name(key if keys[1:] else "", "target")
        if loaded.compiled.get("loss") and not loss and keys[1:]:
            notes.append(f"`{name}` had no loss, so its weight is 0.")
            weight = 0
        outputs.append(_Output(name, tensor, shape, loss_text(loss, notes), metric_texts(metrics, notes), weight))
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

    def checked(stated: list[_Output]) -> tuple[str, api.Analysis]:
        fields = [*declared, *(each.declaration() for each in stated)]
        text = "\n".join([f"# {title}", *(f"# {note}" for note in notes), "", *fields, *rest])
        return text, api.check(text=text)

    text, analysis = checked(outputs)
    if analysis.plan is None:
        # From the model alone, each output gets back as much as `check` accepts.
        kept = [replace(each, loss=None, metrics=[], is_plain=True) for each in outputs]
        for at, output in enumerate(outputs if checked(kept)[1].plan else ()):
            reason = None
            for lost in _SIMPLER_IN_TURN:
                if errors := _errors(checked([*kept[:at], less := replace(output, **lost), *kept[at + 1 :]])[1]):
                    reason = reason or errors[0]
                    continue
                kept[at] = less
                if parts := " and ".join(
                    part for part in ("loss", "metrics") if part in lost and getattr(output, part)
                ):
                    usual = ", and it has the usual loss" * ("loss" in parts)
                    notes.append(f"The {parts} of `{output.name}` could not be kept{usual}: {reason}.")
                break
        text, analysis = checked(kept)
    if analysis.plan is None:
        raise CannotImport(*_errors(analysis))
    return Draft(api.format_spec(text), analysis.plan, notes)
