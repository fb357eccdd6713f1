"""The `dataset` section of a spec that names its inputs and outputs."""

from dataclasses import replace
from typing import Any

from ...kinds import KINDS
from ...kinds.base import format_problem
from ...language.words import WORDS
from ...plan import expressions as e
from ...plan.settings import Dataset, Source, Split
from ...sources import SOURCES
from ...sources.base import TABLE_FORMAT
from ..values import codes
from ..values.calls import word_argument
from ..values.settings import Settings
from ..values.values import Val, blame
from .dataset import batch_of, check_test_split, report_flaws, split_of, training_examples, warn_of_overlap

# Arguments that pick columns, which the fields now do.
_PICKING = ("x", "y", "image", "label")
# Left out unless stated, so that a spec without them keeps its fingerprint.
_IF_STATED = (*TABLE_FORMAT, "step")
_SHORT_SETTINGS = {
    "shape": "an input states its own",
    "classes": "an output states its own",
    "labels": "labels take the form that their loss needs",
    "rescale": "an image input states its own",
    "standardize": "an input states its own scaling",
}


def _mix(settings: Settings, name: str, val: Val) -> Source | None:
    if name != "source":
        settings.complain(
            codes.CONFLICT, name, "held-out rows count once each, so they can't be a `mix`", "name one source"
        )
        return None
    listed = val.arguments["sources"]
    parts = tuple(_source(settings, name, item) for item in listed.items)
    if None in parts:
        return None
    arguments = {"sources": e.Value(parts, e.Literal(None)), "weights": word_argument(val, "weights").setting()}
    report_flaws(settings, name, source := Source("mix", tuple(arguments.items()), True))
    return source


def _check_split_of_stream(settings: Settings, name: str, source: Source) -> None:
    val, hint = settings[name], "hold out shards of their own"
    if source.kind == "mix":
        settings.complain(codes.CONFLICT, name, "a `mix` can't be split", "give `validation` a source of its own")
    elif val.value.path == "folds":
        settings.complain(codes.CONFLICT, name, "shards have no folds", f"use `split(0.01)`, or {hint}")
    elif (by := word_argument(val, "by")).value == "order":
        blame(settings.report, codes.CONFLICT, "shards are split by a hash, and not by order", by, hint)


def _source(settings: Settings, name: str, part: Val | None = None) -> Source | None:
    """That of a setting, or one `part` of its mix."""
    val, first = part or settings[name], settings["source"]
    kind = val.value.path
    if kind == "mix":
        return _mix(settings, name, val)
    if isinstance(val.expr, e.UserCall):
        return Source("python", (("call", val.setting()),), True)
    if not SOURCES[kind].is_for_named_fields:
        message = f"`{kind}(...)` picks its own columns, but the spec names its inputs and outputs"
        settings.complain(codes.FIELD, name, message, f"use `{SOURCES[kind].counterpart}(...)`")
        return None
    if kind == "paired":
        return Source(kind, tuple((column, folder.setting()) for column, folder in val.arguments.items()), True)
    for argument in val.arguments.keys() & _PICKING:
        message = f"`{argument}` picks a column, which `input` and `output` do here"
        blame(settings.report, codes.FIELD, message, val.arguments[argument], "remove it")
    if kind == first.value.path and SOURCES[kind].shares_arguments:
        shared = {key: each for key, each in first.arguments.items() if key not in ("start", "end")}
        val = replace(val, arguments={**shared, **val.arguments})
    if kind == "series" and (problem := format_problem(word_argument(val, "format").value)):
        blame(settings.report, codes.WRONG_VALUE, problem[0], val.arguments["format"], problem[1])
    found = {slot: word_argument(val, slot).setting() for slot in WORDS[kind].slots if slot not in _PICKING}
    stated = ((slot, value) for slot, value in found.items() if slot not in _IF_STATED or value.value is not None)
    report_flaws(settings, name, source := Source(kind, tuple(stated), True))
    return source


def _held_out(settings: Settings, name: str, source: Source | None) -> Any:
    val = settings[name]
    if val.value is None:
        return None
    if val.value.path in ("split", "folds"):
        by, kind = word_argument(val, "by"), source.kind if source else ""
        is_ordered = bool(source) and SOURCES[kind].is_ordered
        if source and source.is_fed and name == "validation":
            _check_split_of_stream(settings, name, source)
        elif kind == "text_file" and val.value.path == "folds":
            settings.complain(codes.CONFLICT, name, "one running text has no folds", "use `split(0.1)`")
        elif is_ordered and by.value not in (None, "order"):
            blame(settings.report, codes.CONFLICT, f"`{kind}(...)` is always split by order", by, "remove `by`")
        return split_of(settings.report, val, "order" if is_ordered else by.value)
    if (found := _source(settings, name)) and source:
        for part in source.parts:
            warn_of_overlap(settings, name, found, part)
    return found


def read_named_dataset(settings: Settings, general: Settings, fields: list[Val]) -> Dataset | None:
    settings.read_all()
    if general.is_stated("task"):
        general.complain(codes.FIELD, "task", "a spec that names its outputs has no `task`", "remove it")
    for name, why in _SHORT_SETTINGS.items():
        if settings.is_stated(name) and settings.value(name) is not None:
            settings.complain(
                codes.FIELD, name, f"with named inputs and outputs there is no `{name}`: {why}", "remove it"
            )
    failures = settings.report.failures
    if settings.in_doubt("source"):
        return None
    source = _source(settings, "source")
    validation, test = (_held_out(settings, name, source) for name in ("validation", "test"))
    if source and isinstance(test, Split):
        check_test_split(settings, source, validation, test)
    if source is None or settings.report.failures > failures:
        return None
    if source.is_fed:
        settings.no_effect("cache", "a stream is decoded as it is read")
    elif not any(KINDS[getattr(word.value, "path", "image")].may_stream for word in fields):
        settings.no_effect("cache", "this data is in memory already")
    if source.kind == "text_file" and settings.value("weights"):
        settings.complain(codes.FIELD, "weights", "a text file has no column of weights", "remove it")
    if not isinstance(settings.value("shuffle"), bool):
        settings.no_effect(
            "shuffle",
            "a stream sizes its own buffers" if source.is_fed else "every source is shuffled whole, with no buffer",
        )
    if validation is None and test is None and not settings.in_doubt("validation", "test"):
        settings.no_effect("validation_batch", "there is no validation or test data")
    return Dataset(
        task=None,
        source=source,
        validation=validation,
        test=test,
        shape=(),
        classes=None,
        class_names=None,
        examples=training_examples(source, validation, test),
        brightest=None,
        labels="sparse",
        rescale=None,
        standardize=False,
        shuffle=bool(settings.value("shuffle")),
        cache=settings.value("cache") or False,
        batch=batch_of(settings["batch"]),
        validation_batch=None if settings.value("validation_batch") is None else batch_of(settings["validation_batch"]),
        last_batch=settings.value("last_batch"),
        weights=settings.value("weights"),
    )
