"""The model's last layers, which must suit the task."""

from ..diagnostics import Fix
from ..plan import expressions as e
from ..plan.settings import Dataset
from . import codes
from .expressions import items_of
from .model import Model
from .report import Report
from .settings import Settings
from .values import blame


def has_free_head(data: Dataset, training: list[Settings], infer: Settings) -> bool:
    """Whether a regression's outputs meet its targets only in the user's own code."""
    vals = [val for val in items_of(infer["report"]) if val.value != "loss"]
    for settings in training:
        vals += [settings["loss"], *items_of(settings["metrics"])]
    return data.task == "regression" and all(isinstance(val.expr, e.UserCall) for val in vals)


def check_width(report: Report, data: Dataset, model: Model) -> None:
    shape = model.output.shape
    label = data.source.label
    wanted, hint = (data.classes,), "end with `Dense(classes)`"
    if data.task == "binary":
        wanted, hint = (1,), 'end with `Dense(1, activation="sigmoid")`'
    elif data.task == "autoencoder":
        wanted, hint = data.shape, "an autoencoder gives back the shape of its input"  # type: ignore[assignment]
    elif data.task == "regression":
        width = len(label) if isinstance(label, tuple) else 1 if data.source.is_table or not shape else shape[-1]
        wanted, hint = (width,), f"end with `Dense({width})`"
    if shape is None and model.graph.nodes[-1].layer.path == "layers.Dense":
        shape = (*wanted[:-1], model.head.value.get("units"))  # its width is known all the same
    if shape is None or shape == wanted:
        return
    head, message = model.head, f"the model gives {shape}, but the labels need {wanted}"
    if len(shape) > len(wanted):
        hint = "add `Flatten()` or a global pooling before the last `Dense`"
    elif "units" in head.arguments and len(shape) == 1:
        blame(report, codes.HEAD, message, head.arguments["units"], hint)
        return
    report.add(codes.HEAD, message, head.span, hint)


def gives_logits(report: Report, data: Dataset, model: Model) -> bool | None:
    """Whether a classifier's outputs are logits, or None if that is unknown. Also checks the activation."""
    task, activation = data.task, model.output.activation
    right = "softmax" if task == "classification" else "sigmoid"
    last = model.graph.nodes[-1]
    stated = model.head.arguments.get("activation")
    span = stated.span if stated and stated.value == activation else last.span
    classifies = data.classes is not None
    if classifies and activation in ("softmax", "sigmoid") and activation != right:
        fix = (
            Fix(f"use {right}", span, f'"{right}"')
            if stated and span == stated.span and task != "classification"
            else None
        )
        report.add(
            codes.HEAD,
            f'a {activation} head does not suit the task "{task}"',
            span,
            f'use "{right}", or no activation',
            fix=fix,
        )
    elif classifies and activation not in (None, "linear", "log_softmax", right):
        report.add(codes.DOUBTFUL, f"the logits pass through {activation}", span, f'use "{right}", or no activation')
    elif task == "regression" and activation == "softmax":
        report.add(codes.HEAD, "a softmax head can't give free values", span, "remove the activation")
    if last.layer.path == "layers.Dropout" and activation in ("softmax", "sigmoid"):
        report.add(
            codes.DOUBTFUL, "this drops out the probabilities themselves", last.span, "put it before the last layer"
        )
    if not classifies:
        return False
    return None if activation is None else activation not in ("softmax", "sigmoid")
