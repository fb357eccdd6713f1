"""Writes a draft as a spec, for the formatter to lay out."""

import textwrap
from collections.abc import Mapping

import numpy as np

from .draft_models import head, photo_model, table_model, table_pace, tensor_layers, training
from .draft_names import FieldNames
from .drafts import SPLIT, Columns, Draft, Target, Tensor, call, quoted

_FEWEST_TO_SPLIT = 3  # of one class
_SQUARABLE = (1e-3, 1e8)  # a target's spread, within which Adam can square the gradient of a squared error


def _section(name: str, lines: list[str]) -> list[str]:
    return [f"{name} {{", *lines, "}"]


def _settings(**values: object) -> list[str]:
    return [f"{name} = {value}" for name, value in values.items() if value]


def _dataset(draft: Draft, **more: object) -> list[str]:
    batch = 32 if draft.tensor else table_pace(draft.count)[0]
    sources = _settings(source=draft.source, validation=draft.validation, test=draft.test)
    return _section("dataset", sources + _settings(**more, batch=batch, last_batch='"keep"'))


def _metrics(target: Target) -> str:
    of_numbers = ["mae", "rmse", *["rmsle"] * target.is_logged]
    return quoted({"regression": of_numbers, "binary": ["accuracy", "auc"]}.get(target.task, ["accuracy"]))


def _classes(draft: Draft, target: Target) -> str:
    """A count where the labels are indices, which the names of folders never are."""
    is_indexed = target.classes == [str(each) for each in range(len(target.classes))]
    return str(len(target.classes)) if is_indexed and not draft.source.startswith("folders") else quoted(target.classes)


def _column_inputs(columns: Columns, names: FieldNames) -> tuple[list[str], list[str]]:
    """Their statements, and the tensor that each gives the model."""
    lines, parts = [], []
    if columns.numbers:
        listed = columns.patterns[0] if len(columns.patterns) == 1 else columns.patterns or columns.numbers
        count = len(columns.numbers) if columns.patterns else None
        lines += ["", "# Scaled by rank, so that outliers and long tails do no harm."]
        lines += ["# A `*` passes over the columns that are named elsewhere."] * bool(count)
        lines += [f"input measures = {call('numbers', listed, count=count, missing='median', scale='quantile')}"]
        parts += ["measures"]
    if columns.one_hot:
        lines += ["", "# Each size counts the values that were seen at least twice."]
        if columns.one_hot.keys() & columns.numbers:
            lines += ["# Whole numbers with few values are here too, as they may be codes."]
        lines += [f"input kinds = {call('one_hot', columns.one_hot)}"]
        parts += ["kinds"]
    lines += ["", "# Too many values for `one_hot`, so the model embeds them."] * bool(columns.categories)
    for column, size in columns.categories.items():
        lines += [f"input {(name := names.new(column, 'its'))} = {call('category', column, size=size)}"]
        parts += [f"Embedding({name}.size, 16)({name})"]
    lines += [""]
    for column, date_parts in columns.dates.items():
        lines += [f"input {(name := names.new(column, 'its'))} = {call('date', column, parts=date_parts)}"]
        parts += [name]
    return lines, parts


def _output(draft: Draft, name: str, target: Target) -> list[str]:
    arguments, remarks = [quoted(target.column)], []
    if target.task == "regression":
        word, remarks = "number", ["# Huber's loss keeps a few wild rows from steering the fit."]
        arguments += ['transform="log"'] * target.is_logged + ["loss=Huber()"]
    else:
        word = "labels" if target.task == "multilabel" else "label"
        arguments += [f"classes={_classes(draft, target)}"]
    arguments += ['missing="skip"'] * target.has_gaps + [f"metrics={_metrics(target)}"]
    return ["", *remarks, f"output {name} = {word}({', '.join(arguments)})"]


def _infer(draft: Draft, targets: Mapping[str, Target]) -> list[str]:
    contents = draft.submission
    if not contents:
        [target] = draft.targets
        chance = "probabilities" if target.task == "multilabel" else "probability"
        contents = [("id", "id", None), ("prediction", "class_name" if target.classes else "value", target)]
        contents += [("probability", chance, target)] * bool(target.classes)
    prefixes = {id(target): f"{name}." for name, target in targets.items()}
    columns = {heading: prefixes.get(id(target), "") + content for heading, content, target in contents}
    remarks = ["# An empty heading gives each class a column of its own name."] * ("" in columns)
    output = '"submission.csv"' if draft.submission else "true"
    return _section("infer", [f"output = {output}", *remarks, f"columns = {quoted(columns)}"])


def _with_fields(draft: Draft, targets: Mapping[str, Target], names: FieldNames) -> list[str]:
    inputs, parts = _column_inputs(draft.columns, names)
    if photo := draft.tensor:
        scaling = "rescale=1 / 255" if photo.is_bytes else "standardize=true"
        inputs = ["", f"input photo = image({quoted(photo.column)}, shape={photo.shape}, {scaling})", *inputs]
    return [
        *_dataset(draft),
        *inputs,
        *(line for name, target in targets.items() for line in _output(draft, name, target)),
        *_section("model", photo_model(photo, parts, targets) if photo else table_model(draft, parts, targets)),
        *_section("train", training(draft)),
    ]


def _in_short_form(draft: Draft, tensor: Tensor, target: Target) -> list[str]:
    layers, loss = [*tensor_layers(tensor), head(target)], []
    if target.task == "regression":
        spread = target.values.std() or 1
        layers += ["# The target's spread and mean, so that the layers work near 0."]
        layers += [f"Rescaling({spread:.3g}, offset={target.values.mean():.3g})"]
        if not _SQUARABLE[0] < spread < _SQUARABLE[1]:
            if np.abs(target.values).max() > _SQUARABLE[1] ** 2:
                raise SystemExit("The target is too large for float32 to train on; give it in larger units.")
            loss = ["# At this scale, squared errors would be too large or too small for Adam.", 'loss = "mae"']
    scaling = {"rescale": "1 / 255"} if tensor.is_bytes else {"standardize": "true"}
    return [
        f'task = "{target.task}"',
        *_dataset(draft, shape=tensor.shape, classes=target.classes and _classes(draft, target), **scaling),
        *_section("model", layers),
        *_section("train", [*training(draft), *loss, f"metrics = {_metrics(target)}"]),
    ]


def spec_text(draft: Draft) -> str:
    if draft.validation == SPLIT and (draft.targets[0].largest_class or draft.count) < _FEWEST_TO_SPLIT:
        draft.validation = None
        draft.guesses.append("There are too few examples to hold any out for validation.")
    targets = {}
    if draft.tensor and not draft.has_fields:
        body = _in_short_form(draft, draft.tensor, *draft.targets)
    else:
        names = FieldNames()
        targets = {names.new(target.column, "target"): target for target in draft.targets}
        body = _with_fields(draft, targets, names)
    remarks = (textwrap.wrap(" ".join(guess.split()), 86, break_on_hyphens=False) for guess in draft.guesses)
    save = _section("save", [f'best = lowest("{"val_loss" if draft.validation else "loss"}")'])
    return "\n".join(
        [*(f"# {line}" for lines in remarks for line in lines), "", *body, *save, *_infer(draft, targets), ""]
    )
