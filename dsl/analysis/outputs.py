"""The `save`, `log` and `infer` sections."""

from typing import Any

from ..plan.settings import Checkpoints, Dataset, Infer, Log, Metric, Phase, Save, TensorBoard
from . import codes
from .calls import word_argument
from .expressions import items_of
from .objectives import Objectives
from .phases import read_monitor
from .settings import Settings, duration
from .values import Val, blame, constant, show

_CLASS_COLUMNS = ("id", "class_index", "class_name", "probabilities")
_COLUMNS = {
    "classification": (*_CLASS_COLUMNS, "probability"),
    "binary": (*_CLASS_COLUMNS, "probability", "positive_probability"),
    "multilabel": _CLASS_COLUMNS,
    "regression": ("id", "value"),
    "autoencoder": ("id", "error"),
}
_ONE_CLASS = (("id", "id"), ("prediction", "class_name"), ("probability", "probability"))
_DEFAULT_COLUMNS = {
    "classification": _ONE_CLASS,
    "binary": _ONE_CLASS,
    "multilabel": (("id", "id"), ("prediction", "class_name"), ("probability", "probabilities")),
    "regression": (("id", "id"), ("prediction", "value")),
    "autoencoder": (("id", "id"), ("error", "error")),
}


def _every(settings: Settings, name: str, foreign: str) -> Val | None:
    word = settings[name]
    if word.value is None:
        return None
    if foreign in word.arguments:
        settings.report.add(
            codes.UNKNOWN_ARGUMENT, f"`{name}` takes no `{foreign}`", word.arguments[foreign].span, "remove it"
        )
    return word


def read_save(settings: Settings, data: Dataset, logged: list[list[str] | None]) -> Save:
    best = None
    if settings.value("best") is not None and all(logged):
        in_all = [name for name in logged[0] or () if all(name in (each or ()) for each in logged)]
        best = read_monitor(settings.report, settings["best"], in_all)
    word = _every(settings, "checkpoints", "images")
    checkpoints = (
        Checkpoints(duration(word_argument(word, "interval")), word_argument(word, "keep").setting()) if word else None
    )
    return Save(settings.value("model"), best, checkpoints, tuple(dict.fromkeys(settings.value("export") or ())))


def read_log(settings: Settings, data: Dataset) -> Log:
    tensorboard = None
    if word := _every(settings, "tensorboard", "keep"):
        interval, images = word_argument(word, "interval"), word_argument(word, "images")
        tensorboard = TensorBoard(duration(interval), images.value)
        if tensorboard.every.unit == "minutes":
            blame(settings.report, codes.UNIT, "TensorBoard is written by steps or epochs", interval)
        if images.value and not data.is_image:
            blame(
                settings.report, codes.CONFLICT, f"examples of {data.shape} are not images", images, "remove `images`"
            )
    if settings.value("preview") and not data.is_image:
        settings.complain(codes.CONFLICT, "preview", f"examples of {data.shape} are not images", "remove `preview`")
    summary, preview, curves = (bool(settings.value(each)) for each in ("summary", "preview", "curves"))
    return Log(duration(settings["every"]), summary, preview, curves, tensorboard)


def _weights(settings: Settings, save: Save) -> Any:
    stated = settings.value("weights")
    if stated == "best" and save.best is None:
        settings.complain(
            codes.CONFLICT, "weights", "no best weights are kept", 'add `best = lowest("val_loss")` to `save`'
        )
    elif stated == "final" and save.model is None:
        settings.complain(
            codes.CONFLICT, "weights", "the final model is not saved", "remove `model = none` from `save`"
        )
    return stated or ("best" if save.best else "final")


def _report(settings: Settings, data: Dataset, last: Phase, objectives: Objectives) -> tuple[Metric, ...]:
    if settings.value("report") is not None:
        return objectives.metrics(
            tuple(each for each in items_of(settings["report"]) if each.value not in ("loss", "confusion"))
        )
    lacks_accuracy = data.classes is not None and all(each.name != "accuracy" for each in last.metrics)
    return last.metrics + objectives.metrics((constant("accuracy", settings.section.span),) * lacks_accuracy)


def read_infer(settings: Settings, data: Dataset, save: Save, last: Phase, objectives: Objectives) -> Infer:
    on: Any = settings.value("on") or ("test" if data.test else "validation" if data.validation else None)
    if on and getattr(data, on) is None:
        settings.complain(codes.CONFLICT, "on", f"there is no {on} data", f"add `{on}` to `dataset`")
    elif on is None or not (getattr(getattr(data, on), "labelled", True) or data.task == "autoencoder"):
        settings.no_effect("report", "there are no labels to compare with")
    stated = settings.value("report")
    confusion = "confusion" in (stated or ())
    if confusion and data.task not in ("classification", "binary"):
        settings.complain(codes.METRIC, "report", f'"confusion" does not suit the task "{data.task}"', "remove it")
    for val in items_of(settings["columns"]):
        if val.value not in _COLUMNS[data.task]:
            message = f'{show(val.value)} does not suit the task "{data.task}"'
            blame(settings.report, codes.CONFLICT, message, val, f"it has {', '.join(_COLUMNS[data.task])}")
    return Infer(
        _weights(settings, save),
        on,
        stated is None or "loss" in stated,
        _report(settings, data, last, objectives),
        confusion,
        settings.optional("output"),
        tuple(settings.value("columns") or _DEFAULT_COLUMNS[data.task]),
    )
