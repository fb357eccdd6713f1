"""Writes a draft as a spec, for the formatter to lay out."""

import textwrap
from collections.abc import Mapping

import numpy as np

from ..templates.runtime.errors import ScriptError
from .draft_models import (
    batch_size,
    head,
    heads,
    photo_model,
    sound_model,
    table_model,
    tensor_layers,
    text_model,
    training,
)
from .draft_names import FieldNames
from .draft_pretrained import (
    MINILM,
    MOST_TOKENS,
    NOTICE,
    PHOTO_SHAPE,
    RESNET,
    backbone,
    extending_comment,
    pretrained_comment,
)
from .drafts import SPLIT, Columns, Draft, Recipe, Target, Tensor, call, quoted, section

_FEWEST_TO_SPLIT = 3  # of one class
_SQUARABLE = (1e-3, 1e8)  # a target's spread, within which Adam can square the gradient of a squared error


def _settings(**values: object) -> list[str]:
    return [f"{name} = {value}" for name, value in values.items() if value]


def _dataset(draft: Draft, **more: object) -> list[str]:
    sources = _settings(source=draft.source, validation=draft.validation, test=draft.test)
    return section("dataset", sources + _settings(**more, batch=batch_size(draft), last_batch='"keep"'))


def _metrics(target: Target) -> list[str]:
    of_numbers = ["mae", "rmse", *["rmsle"] * target.is_logged]
    return {"regression": of_numbers, "binary": ["accuracy", "auc"]}.get(target.task, ["accuracy"])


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
    for name, case in (("kinds", None), ("exact_kinds", "keep")):
        if sizes := {key: size for key, size in columns.one_hot.items() if (key in columns.keep_case) == bool(case)}:
            lines += [f"input {name} = {call('one_hot', sizes, case=case)}"]
            parts += [name]
    lines += ["", "# Too many values for `one_hot`, so the model embeds them."] * bool(columns.categories)
    for column, size in columns.categories.items():
        field = call("category", column, size=size, case="keep" * (column in columns.keep_case))
        lines += [f"input {(name := names.new(column, 'its'))} = {field}"]
        parts += [f"Embedding({name}.size, 16)({name})"]
    lines += [""]
    for column, date_parts in columns.dates.items():
        lines += [f"input {(name := names.new(column, 'its'))} = {call('date', column, parts=date_parts)}"]
        parts += [name]
    for column, shape in columns.arrays.items():
        lines += [f"input {(name := names.new(column, 'its'))} = array({quoted(column)}, shape={shape})"]
        parts += [f"BatchNormalization(momentum=0.9)({f'Flatten()({name})' if shape[1:] else name})"]
    return lines, parts


def _output(draft: Draft, name: str, target: Target) -> list[str]:
    arguments, remarks = [quoted(target.column)], []
    if target.task == "regression":
        word, remarks = "number", ["# Huber's loss keeps a few wild rows from steering the fit."]
        arguments += ['transform="log"'] * target.is_logged + ["loss=Huber()"]
    else:
        word = "labels" if target.task == "multilabel" else "label"
        arguments += [f"classes={_classes(draft, target)}"] + ['case="keep"'] * target.keeps_case
    arguments += ['missing="skip"'] * target.has_gaps + [f"metrics={quoted(_metrics(target))}"]
    return ["", *remarks, f"output {name} = {word}({', '.join(arguments)})"]


def _table_report(draft: Draft) -> list[str]:
    """With baselines, where scikit-learn's models can take all the inputs."""
    columns = draft.columns
    is_plain = columns.names and not (draft.tensor or draft.sound or columns.texts or columns.arrays)
    if (
        not (is_plain and draft.validation)
        or draft.is_streamed
        or any(own.task == "multilabel" for own in draft.targets)
    ):
        return []
    words = dict.fromkeys(word for target in draft.targets for word in _metrics(target))
    confusion = ["confusion"] * any(target.classes for target in draft.targets)
    return [f"report = {quoted(['loss', *words, *confusion, 'baselines'])}"]


def _infer(draft: Draft, targets: Mapping[str, Target]) -> list[str]:
    contents = draft.submission
    if not contents:
        [target] = draft.targets
        chance = "probabilities" if target.task == "multilabel" else "probability"
        contents = [("id", "id", None), ("prediction", "class_name" if target.classes else "value", target)]
        if target.task == "binary":  # which rows can be ranked by
            contents += [(f"probability_{target.classes[1]}", "positive_probability", target)]
        elif target.classes:
            contents += [("probability", chance, target)]
    prefixes = {id(target): f"{name}." for name, target in targets.items()}
    columns = {heading: prefixes.get(id(target), "") + content for heading, content, target in contents}
    remarks = ["# An empty heading gives each class a column of its own name."] * ("" in columns)
    output = quoted(draft.submission_file) if draft.submission else "true"
    return section("infer", [f"output = {output}", *_table_report(draft), *remarks, f"columns = {quoted(columns)}"])


def _is_photos(draft: Draft) -> bool:
    """Files can be read at any size, whereas arrays have their own."""
    return bool(draft.tensor and draft.tensor.is_bytes and not draft.source.startswith("npz"))


def _with_fields(
    draft: Draft, targets: Mapping[str, Target], names: FieldNames, file: str
) -> tuple[list[str], list[str]]:
    """The statements, and any comment on a pretrained model."""
    inputs, parts = _column_inputs(draft.columns, names)
    is_one_text = len(draft.columns.texts) == 1
    texts = {names.new("words" if is_one_text else text.column, "its"): text for text in draft.columns.texts}
    for name, text in texts.items():
        inputs += [f"input {name} = {call('text', text.column, length=text.length, vocabulary=text.vocabulary)}"]
    parts += [f"GlobalAveragePooling1D()(Embedding({name}.size, 16)({name}))" for name in texts]
    comment = []
    if photo := draft.tensor:
        start = f"input photo = image({quoted(photo.column)}, shape="
        inputs = ["", f"{start}{photo.shape}, {'rescale=1 / 255' if photo.is_bytes else 'standardize=true'})", *inputs]
        model = photo_model(tensor_layers(photo), parts, targets)
        if _is_photos(draft):
            comment = pretrained_comment(
                file, [f"{start}{PHOTO_SHAPE})"], photo_model([backbone(RESNET)], parts, targets)
            )
    elif sound := draft.sound:
        inputs += [f"input clip = audio({quoted(sound.column)}, rate={sound.rate}, seconds={sound.seconds:g})"]
        model = sound_model(sound, targets)
    else:
        model = text_model(list(texts), targets) if draft.columns.are_all_texts else table_model(draft, parts, targets)
        if is_one_text:
            [(name, text)] = texts.items()
            # A word may be several of its tokens.
            field = call("text", text.column, length=min(text.length * 3 // 2, MOST_TOKENS), tokenizer=MINILM)
            layers = [backbone(MINILM), heads(targets)]
            if len(parts) > 1:
                layers = table_model(draft, [*parts[:-1], f"{backbone(MINILM)}({name})"], targets)
            comment = pretrained_comment(file, [f"input {name} = {field}"], layers)
    return [
        *_dataset(draft),
        *inputs,
        *(line for name, target in targets.items() for line in _output(draft, name, target)),
        *section("model", model),
        *section("train", training(draft)),
    ], comment


def _from_recipe(draft: Draft, recipe: Recipe) -> list[str]:
    return [*_dataset(draft), "", *recipe.statements, *section("model", recipe.model), *section("train", recipe.train)]


def _in_short_form(draft: Draft, tensor: Tensor, target: Target) -> list[str]:
    layers, loss = [*tensor_layers(tensor), head(target)], []
    if target.task == "regression":
        spread = target.values.std() or 1
        layers += ["# The target's spread and mean, so that the layers work near 0."]
        layers += [f"Rescaling({spread:.3g}, offset={target.values.mean():.3g})"]
        if not _SQUARABLE[0] < spread < _SQUARABLE[1]:
            if np.abs(target.values).max() > _SQUARABLE[1] ** 2:
                raise ScriptError("The target is too large for float32 to train on; give it in larger units.")
            loss = ["# At this scale, squared errors would be too large or too small for Adam.", 'loss = "mae"']
    scaling = {"rescale": "1 / 255"} if tensor.is_bytes else {"standardize": "true"}
    return [
        f'task = "{target.task}"',
        *_dataset(draft, shape=tensor.shape, classes=target.classes and _classes(draft, target), **scaling),
        *section("model", layers),
        *section("train", [*training(draft), *loss, f"metrics = {quoted(_metrics(target))}"]),
    ]


def spec_text(draft: Draft, file: str) -> str:
    """`file` is the name that the spec will have."""
    largest_class = draft.targets[0].largest_class if draft.targets else 0
    if draft.validation == SPLIT and (largest_class or draft.count) < _FEWEST_TO_SPLIT:
        draft.validation = None
        draft.guesses.append("There are too few examples to hold any out for validation.")
    comment: list[str] = []
    if draft.recipe:
        body = _from_recipe(draft, draft.recipe)
        report = [f"report = [{', '.join(draft.recipe.report)}]"] * bool(draft.recipe.report)
        infer = section("infer", ["output = true", *report]) * draft.recipe.has_predictions
        comment = extending_comment(file, draft.recipe.pretrained) if draft.recipe.pretrained else []
    elif draft.tensor and not draft.has_fields:
        [target] = draft.targets
        body, infer = _in_short_form(draft, draft.tensor, target), _infer(draft, {})
        if _is_photos(draft) and target.classes:
            raw = section("dataset", [f"shape = {PHOTO_SHAPE}", "rescale = none"])
            comment = pretrained_comment(file, raw, [backbone(RESNET), head(target)])
    else:
        names = FieldNames()
        targets = {names.new(target.column, "target"): target for target in draft.targets}
        (body, comment), infer = _with_fields(draft, targets, names, file), _infer(draft, targets)
    wrapped = [
        line for guess in draft.guesses for line in textwrap.wrap(" ".join(guess.split()), 86, break_on_hyphens=False)
    ]
    draft.guesses += [NOTICE] * bool(comment)
    best = f'best = lowest("{"val_loss" if draft.validation else "loss"}")'
    if draft.validation and draft.recipe and draft.recipe.best:
        best = f'best = highest("val_{draft.recipe.best}")'
    save = section("save", [best, *["checkpoints = every(10 minutes)"] * draft.is_streamed])
    return "\n".join([*(f"# {line}" for line in wrapped), "", *body, *save, *infer, *comment, ""])
