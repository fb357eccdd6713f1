"""The model's last layers, which must suit their output."""

import math

from ...diagnostics import Fix
from ...plan import expressions as e
from ...plan.fields import OutputField
from ..values import codes
from ..values.expressions import items_of
from ..values.report import Report
from ..values.settings import Settings
from ..values.values import blame
from .model import Head

_TASKS = {
    "label": "classification",
    "binary_label": "binary",
    "labels": "multilabel",
    "number": "regression",
    "reconstruction": "autoencoder",
}
_KINDS = {
    "label": "one class among several",
    "binary_label": "one of two classes",
    "labels": "any number of classes",
    "number": "a number",
    "image": "an image",
    "array": "an array",
}


def _what(output: OutputField) -> str:
    return output.whole.what if output.whole else _KINDS[output.kind]


def task_of(output: OutputField) -> str:
    """As a message names what something does not suit."""
    if output.kind == "result":
        return "a spec with no `output`"
    if output.declared:
        return f"`{output.name}`, which is {_what(output)}"
    return f'the task "{_TASKS[output.kind]}"'


def task_is(output: OutputField) -> str:
    return f"`{output.name}` is {_what(output)}" if output.declared else f'the task is "{_TASKS[output.kind]}"'


def has_free_head(output: OutputField, training: list[Settings], infer: Settings) -> bool:
    """Whether a regression's outputs meet its targets only in the user's own code."""
    vals = [val for val in items_of(infer["report"]) if val.value != "loss"]
    for settings in training:
        vals += [settings["loss"], *items_of(settings["metrics"])]
    return output.kind == "number" and not output.declared and all(isinstance(val.expr, e.UserCall) for val in vals)


def _wanted_shape(output: OutputField, given: tuple[int, ...] | None) -> tuple[tuple[int, ...], str]:
    if output.kind == "binary_label":
        return (*output.positions, 1), 'end with `Dense(1, activation="sigmoid")`'
    if output.classes:
        count = f"{output.name}.size" if output.declared else "classes"
        layer = f"Conv2D({count}, 1)" if len(output.positions) == 2 else f"Dense({count})"
        return (*output.positions, output.classes), f"end with `{layer}`"
    if output.word == "future" and output.shape:
        hint = f"end with `Dense({math.prod(output.shape)})`"
        return output.shape, hint + f" and `Reshape({output.shape})`" * (len(output.shape) > 1)
    if output.kind == "number":
        [width] = output.shape or (given or (1,))[-1:]
        return (width,), f"end with `Dense({width})`"
    hint = "an autoencoder gives back the shape of its input" if output.is_the_input else "make the two alike"
    return output.shape or (), hint


def check_width(report: Report, output: OutputField, head: Head) -> None:
    if output.kind == "result" or (output.whole and output.whole.loss):
        return
    shape, layer = head.tensor.shape, head.widening
    # A `Dense` has a known width, even where its input has none.
    width = (layer.value.get("units"),) if shape is None and head.last.layer.path == "layers.Dense" else None
    wanted, hint = _wanted_shape(output, shape or width)
    if width:
        shape = (*wanted[:-1], *width)
    if shape is None or shape == wanted:
        return
    needs = f"`{output.name}` needs" if output.declared else "the labels need"
    message = f"the model gives {shape}, but {needs} {wanted}"
    if len(shape) > len(wanted):
        hint = "add `Flatten()` or a global pooling before the last `Dense`"
    elif "units" in layer.arguments and len(shape) == 1:
        blame(report, codes.HEAD, message, layer.arguments["units"], hint)
        return
    report.add(codes.HEAD, message, layer.span, hint)


def gives_logits(report: Report, output: OutputField, head: Head) -> bool | None:
    """Whether a classifier's outputs are logits, or None if that is unknown. Also checks the activation."""
    activation, last = head.tensor.activation, head.last
    right = "softmax" if output.kind == "label" else "sigmoid"
    stated = head.widening.arguments.get("activation")
    span = stated.span if stated and stated.value == activation else last.span
    classifies, hint = output.classes is not None, f'use "{right}", or no activation'
    if classifies and activation in ("softmax", "sigmoid") and activation != right:
        is_certain = stated and span == stated.span and output.kind != "label"
        fix = Fix(f"use {right}", span, f'"{right}"') if is_certain else None
        report.add(codes.HEAD, f"a {activation} head does not suit {task_of(output)}", span, hint, fix=fix)
    elif classifies and activation not in (None, "linear", "log_softmax", right):
        report.add(codes.DOUBTFUL, f"the logits pass through {activation}", span, hint)
    elif output.kind == "number" and activation == "softmax":
        report.add(codes.HEAD, "a softmax head can't give free values", span, "remove the activation")
    elif output.kind == "number" and output.declared and activation not in (None, "linear"):
        message = (
            f"the model must give `{output.name}` standardized, but a {activation} head can't give every such value"
        )
        report.add(codes.HEAD, message, span, 'remove the activation; `transform="log"` keeps a number above 0')
    if last.layer.path == "layers.Dropout" and activation in ("softmax", "sigmoid"):
        report.add(
            codes.DOUBTFUL, "this drops out the probabilities themselves", last.span, "put it before the last layer"
        )
    if not classifies:
        return False
    return None if activation is None else activation not in ("softmax", "sigmoid")
