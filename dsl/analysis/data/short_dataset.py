"""The `dataset` section of the short form, where `task` and its settings stand for the fields."""

from dataclasses import replace
from typing import Any

from ...catalog.records import UNKNOWN
from ...language.words import WORDS
from ...plan import expressions as e
from ...plan.settings import Dataset, Source, Task
from ...sources import SOURCES
from ...sources.base import TABLE_FORMAT
from ..values import codes
from ..values.calls import word_argument
from ..values.settings import Settings
from ..values.values import Val, blame, show
from .dataset import batch_of, known_of, report_flaws, split_of, training_examples, warn_of_overlap

_LABEL_ARGUMENTS = ("y", "label", "target")
_CLASSIFIES = ("classification", "binary", "multilabel")


def _source(val: Val, task: Task, like: Val | None = None) -> Source:
    """A second table takes what it leaves out from `like`, the training table."""
    kind = val.value.path
    if kind not in WORDS:
        return Source("python", (("call", val.setting()),), task != "autoencoder")
    if like and kind == "csv" == like.value.path:
        val = replace(val, arguments={**like.arguments, **val.arguments})
    found = {name: word_argument(val, name).setting() for name in WORDS[kind].slots}
    # Left out unless stated, so that a spec without them is stored and shown as it always was.
    found = {name: value for name, value in found.items() if name not in TABLE_FORMAT or value.value is not None}
    if task == "autoencoder":
        found |= {name: e.Value(None, e.Literal(None)) for name in _LABEL_ARGUMENTS if name in found}
    labelled = all(found[name].value is not None for name in _LABEL_ARGUMENTS if name in found)
    return Source(kind, tuple(found.items()), labelled and task != "autoencoder")


def _gives(source: Source, shape: tuple[int, ...]) -> bool:
    """A built-in's grey images may be given a channel axis."""
    own = known_of(source).shape
    return own is None or own == shape or (source.kind == "builtin" and len(own) == 2 and (*own, 1) == shape)


def _classes(settings: Settings, task: Task, source: Source | None) -> tuple[Any, tuple[str, ...] | None]:
    stated = settings.value("classes")
    if task not in _CLASSIFIES:
        settings.no_effect("classes", f'the task is "{task}"')
        return None, None
    if settings.in_doubt("classes"):
        return UNKNOWN, None
    names = tuple(map(str, stated)) if isinstance(stated, tuple) else None
    count = stated if names is None else len(names)
    wanted = 2 if task == "binary" else known_of(source).classes if source else None
    if names is not None and (len(names) < 2 or len({each.strip() for each in names}) < len(names)):
        settings.complain(codes.WRONG_VALUE, "classes", "`classes` needs two or more different names")
    elif count is not None and wanted not in (None, count):
        whose = "a binary task" if task == "binary" else "this source"
        settings.complain(codes.CONFLICT, "classes", f"{whose} has {wanted} classes, not {count}")
    elif count or wanted:
        return count or wanted, names
    elif source:
        settings.missing("classes", 'give a count, or names such as ["cat", "dog"]')
    return UNKNOWN, None


def _shape(settings: Settings, source: Source) -> tuple[int, ...] | None:
    stated, own = settings.value("shape"), known_of(source).shape
    if settings.in_doubt("shape") or own == (0,):
        return None
    if stated is None:
        if own is None:
            settings.missing("shape", "give one example's shape, such as (224, 224, 3)")
        return own
    if not _gives(source, tuple(stated)):
        hint = "remove `shape`; to change it, start the model with `Reshape` or `Resizing`"
        settings.complain(codes.CONFLICT, "shape", f"this source gives {own}, not {tuple(stated)}", hint)
    elif not stated or (source.is_streamed and not (len(stated) == 2 or tuple(stated[2:]) in ((1,), (3,), (4,)))):
        settings.complain(
            codes.WRONG_VALUE, "shape", "an image's shape is (height, width), or that with 1, 3 or 4 channels"
        )
    else:
        return tuple(stated)
    return None


def _unlisted(source: Source, columns: tuple[str, ...]) -> list[str]:
    """The columns that a source reads, but that `columns` does not name."""
    used: list[str] = []
    for name, given in source.arguments:
        if name in ("target", "label", "numbers", "id", "file") and given.value:
            used += [given.value] if isinstance(given.value, str) else given.value
        elif name == "categories":
            used += dict(given.value)
    listed = {column.strip().casefold() for column in columns}
    return [column for column in used if column.strip().casefold() not in listed]


def _check_source(settings: Settings, name: str, source: Source, data: Dataset) -> None:
    task, label, val = data.task, source.label, settings[name]
    report_flaws(settings, name, source)
    if (columns := source.get("columns")) and (absent := _unlisted(source, columns.value)):
        settings.complain(codes.CONFLICT, name, f"{show(absent[0])} is not among `columns`")
    if isinstance(val.expr, e.UserCall) and val.expr.is_class:
        settings.complain(codes.PYTHON, name, "a source is a function that returns (x, y), not a class")
    elif not source.labelled and name != "test" and task != "autoencoder":
        settings.complain(codes.MISSING, name, f"`{name}` needs labels", "name the `target` or `label`")
    elif (known_of(source).classes and task not in ("classification", "autoencoder")) or (
        source.kind == "image_folder" and source.labelled and task in ("multilabel", "regression")
    ):
        settings.complain(codes.CONFLICT, name, f'this source gives one class an example, which does not suit "{task}"')
    elif isinstance(label, tuple) and (
        task not in ("multilabel", "regression") or len(label) != (data.classes or len(label) or 1)
    ):
        settings.complain(
            codes.CONFLICT, name, "several label columns need a regression, or a multilabel task with a column a class"
        )
    elif not _gives(source, data.shape) or (source.is_streamed and not data.is_image):
        settings.complain(codes.CONFLICT, name, f"this source does not give the training data's shape, {data.shape}")
    elif (
        name != "source"
        and "csv" in (source.kind, data.source.kind)
        and (
            source.kind != data.source.kind
            or any(source[each].value != data.source[each].value for each in ("numbers", "categories", "missing"))
        )
    ):
        settings.complain(
            codes.CONFLICT,
            name,
            "every table must have the same inputs",
            "give only the path: the rest comes from `source`",
        )
    elif name != "source":
        warn_of_overlap(settings, name, source, data.source)


def _held_out(settings: Settings, name: str, task: Task) -> Any:
    val = settings[name]
    if val.value is None:
        return None
    if val.value.path not in ("split", "folds"):
        return _source(val, task, settings["source"])
    if name == "test":
        settings.complain(codes.FIELD, name, "a test split needs named inputs and outputs", "add `input` and `output`")
        return None
    by = word_argument(val, "by")
    if by.value not in (None, "order") and settings.value("source").path not in ("csv", "image_csv"):
        blame(
            settings.report,
            codes.CONFLICT,
            "only a table has columns to split by",
            by,
            'use by="order", or leave it out',
        )
    return split_of(settings.report, val, by.value)


def _has_short_sources(settings: Settings) -> bool:
    hint = "add `input` and `output`"
    if settings.value("weights"):
        settings.complain(codes.FIELD, "weights", "row weights need named inputs and outputs", hint)
    kinds = {name: getattr(settings.value(name), "path", "") for name in ("source", "validation", "test")}
    for name, kind in kinds.items():
        if kind in SOURCES and not SOURCES[kind].is_for_short_form:
            message = f"`{kind}(...)` only gives columns, and the spec names none"
            other = SOURCES[kind].counterpart
            settings.complain(codes.FIELD, name, message, hint + f", or use `{other}(...)`" * bool(other))
            return False
    return True


def read_short_dataset(settings: Settings, task: Task | None, mixes_labels: bool) -> Dataset | None:
    """Also tells the top level what `classes` is. `task` is None where it is in doubt."""
    if not _has_short_sources(settings):
        task = None
    source = None if settings.in_doubt("source") or task is None else _source(settings["source"], task)
    classes: Any
    classes, names = _classes(settings, task, source) if task else (UNKNOWN, None)
    settings.top.set_classes(classes)
    settings.read_all()
    shape = _shape(settings, source) if source else None
    if task is None or source is None or shape is None or classes is UNKNOWN:
        if source:
            report_flaws(settings, "source", source)
        return None
    validation = _held_out(settings, "validation", task)
    data = Dataset(
        task,
        source,
        validation,
        _held_out(settings, "test", task),
        shape,
        classes,
        names,
        training_examples(source, validation),
        SOURCES[source.kind].brightest(source),
        (
            "one_hot"
            if mixes_labels and task == "classification" and not settings.is_stated("labels")
            else settings.value("labels")
        ),
        settings.optional("rescale"),
        settings.value("standardize") or False,
        bool(settings.value("shuffle")),
        settings.value("cache") or False,
        batch_of(settings["batch"]),
        None if settings.value("validation_batch") is None else batch_of(settings["validation_batch"]),
        settings.value("last_batch"),
    )
    for name in ("source", "validation", "test"):
        if isinstance(each := getattr(data, name), Source):
            _check_source(settings, name, each, data)
    _warn_of_no_effect(settings, data)
    return data


def _warn_of_no_effect(settings: Settings, data: Dataset) -> None:
    if data.task != "classification":
        settings.no_effect("labels", f'the task is "{data.task}"')
    if not any(each.is_streamed for each in data.sources):
        settings.no_effect("cache", "this data is in memory already")
        if not isinstance(settings.value("shuffle"), bool):
            settings.no_effect("shuffle", "data in memory is shuffled whole, with no buffer")
    if data.standardize is True and data.category_columns:
        message = "this also scales the categories' 0s and 1s, which makes a rare one huge"
        settings.complain(codes.SCALED_CATEGORIES, "standardize", message, 'use `standardize = "numbers"`')
    if data.standardize:
        settings.no_effect("rescale", "`standardize` undoes it")
    if data.validation is None and data.test is None and not settings.in_doubt("validation", "test"):
        settings.no_effect("validation_batch", "there is no validation or test data")
