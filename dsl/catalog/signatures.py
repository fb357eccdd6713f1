"""Keras's classes and their parameters, from the file that tools/extract_catalog.py writes."""

import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from ..plan.expressions import OLDER_PATHS, Made
from .records import REQUIRED, Entry, Kind, Parameter

OLDEST_KERAS = (3, 13)

_BASE_CLASS = "it is a base class; subclass it in Python and use `python(...)`"
_NO_INPUT = "the model's input is `x`, and its shape comes from `dataset`"
_NEEDS_PYTHON = "it wraps Python code; write a layer and use `python(...)`"
_NEEDS_TEXT = "it takes strings, and a model's input is numbers"
_NEEDS_OPTIMIZERS = "give each network its optimizer with `updates`"
_REFUSALS = {
    **dict.fromkeys(["Layer", "Wrapper", "Optimizer", "Loss", "Metric", "Initializer"], _BASE_CLASS),
    **dict.fromkeys(["Regularizer", "Constraint", "Callback", "CallbackList"], _BASE_CLASS),
    **dict.fromkeys(["Input", "InputLayer", "InputSpec"], _NO_INPUT),
    **dict.fromkeys(["Lambda", "FlaxLayer", "JaxLayer", "TorchModuleWrapper"], _NEEDS_PYTHON),
    **dict.fromkeys(["TextVectorization", "StringLookup"], _NEEDS_TEXT),
    **dict.fromkeys(["MultiOptimizer", "OptimizerMap"], _NEEDS_OPTIMIZERS),
    **dict.fromkeys(["MixUp", "CutMix", "Mosaic"], "in a model it can't mix the labels too; use `augment`"),
    **dict.fromkeys(["Mean", "Sum"], "it does not compare predictions with labels"),
    "Equalization": "Keras can't put it in a model: it hands back its own input while the model is built",
    "MeanMetricWrapper": "name the function with `python(...)` instead",
    "LambdaCallback": "write a callback class and use `python(...)`",
    "LossScaleOptimizer": '`precision = "mixed_float16"` adds loss scaling itself',
    "ScheduleFreeAdamW": "its weights must be swapped for every validation and save",
    "EarlyStopping": "it forgets on resuming; use `early_stopping = patience(...)`",
    "ReduceLROnPlateau": "it forgets on resuming; use `schedule = plateau(...)`",
    "LearningRateScheduler": "it would fight the run's own rate; use `schedule`",
    "BackupAndRestore": "use `checkpoints = every(...)` in `save`",
    "OrbaxCheckpoint": "use `checkpoints = every(...)` in `save`",
    "ModelCheckpoint": "it forgets the best score on resuming; use `best` or `checkpoints` in `save`",
    "SwapEMAWeights": "`use_ema=true` alone validates, keeps and ends on the averaged weights",
    "History": "`history.json` is always written",
    "ProgbarLogger": "a progress bar is always shown",
}


@cache
def _data() -> Any:
    with open(os.path.join(os.path.dirname(__file__), "signatures.json"), "rb") as file:
        return json.load(file)


@cache
def _paths() -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for path, entry in _data()["entries"].items():
        for name in [path.partition(".")[2], *entry["aliases"]]:
            paths.setdefault(name, []).append(path)
    return paths


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def parameters_of(found: dict[str, Any]) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(name, _frozen(each.get("default", REQUIRED)), not each.get("named"), each.get("since"))
        for name, each in found.items()
    )


@cache
def entry_at(path: str) -> Entry | None:
    found = _data()["entries"].get(path)
    if found is None:
        return None
    name = path.partition(".")[2]
    return Entry(
        name,
        found["kind"],
        path,
        parameters_of(found["parameters"]) + (Parameter("taps", None, False),) * (found["kind"] == "application"),
        parameters_of(found.get("call", {})),
        found.get("since"),
        found["summary"],
        _REFUSALS.get(name),
    )


def lookup(name: str, kind: Kind | None = None) -> Entry | None:
    """The entry for a name or an alias, of this kind if there is one. Layers come first."""
    entries = [entry for path in _paths().get(name, ()) if (entry := entry_at(path))]
    return next((each for each in entries if each.kind == kind), entries[0] if entries else None)


def names(*kinds: Kind) -> list[str]:
    """The usable names and aliases of these kinds, or of all."""
    entries = _data()["entries"]
    return [
        name
        for name, paths in _paths().items()
        if name not in _REFUSALS and (not kinds or any(entries[path]["kind"] in kinds for path in paths))
    ]


def strings(kind: str) -> tuple[str, ...]:
    """What Keras accepts in quotes for an "activation", "initializer" and so on."""
    return tuple(_data()["strings"][kind])


def _is_default(value: object, default: object) -> bool:
    if isinstance(default, tuple) and default and not isinstance(value, tuple):
        return all(_is_default(value, each) for each in default)
    return value == default and isinstance(value, bool) == isinstance(default, bool)


def make(entry: Entry, arguments: Mapping[str, object]) -> Made:
    """Sort the arguments and drop those at their default."""
    defaults = {each.name: each.default for each in entry.parameters}
    if "pool_size" in defaults and _is_default(
        _one_spelling("strides", arguments.get("strides")), arguments.get("pool_size", defaults["pool_size"])
    ):
        arguments = {**arguments, "strides": None}
    if defaults.get("activation", REQUIRED) is None and arguments.get("activation") == "linear":
        arguments = {**arguments, "activation": None}
    kept = [
        (name, _one_spelling(name, arguments[name]))
        for name in sorted(arguments)
        if not _is_default(arguments[name], defaults.get(name, REQUIRED))
    ]
    return Made(entry.path, tuple(kept))


def _one_spelling(name: str, value: object) -> object:
    """Keras reads a window of `3` as `(3, 3)`."""
    is_window = name in ("kernel_size", "strides", "pool_size", "dilation_rate")
    if is_window and isinstance(value, tuple) and len(set(value)) == 1:
        return value[0]
    return value


def argument(made: Made, name: str) -> Any:
    """An argument's value, else its default, else None."""
    entry = entry_at(made.path)
    parameter = entry.parameter(name) if entry else None
    return made.get(name, parameter.default if parameter else None)


def needed_keras(made: Made, entry: Entry | None = None) -> tuple[int, int]:
    """The oldest Keras that has this class or function, and these arguments."""
    entry = entry or entry_at(made.path)
    if entry is None:
        return OLDEST_KERAS
    used = [each.since for each in entry.parameters if each.name in dict(made.arguments)]
    versions = [each.split(".") for each in [None if made.path in OLDER_PATHS else entry.since, *used] if each]
    return max([OLDEST_KERAS, *((int(major), int(minor)) for major, minor in versions)])
