"""Plain scripts beside the source examples. They keep no times of their own, so they are watched from outside."""

import json
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

from tpugen.scripts import load

from . import by_hand
from .measure import Outcome, built, example, interleaved, report, require_alike, steady
from .pipelines import drained, mean_brightness

# The sources' figures leave validation out too.
_TRAINING_ALONE = "dataset { validation = none }; infer { report = none }"


def _epochs(script: Any) -> Outcome:
    """It prints its devices, and then a line for each epoch."""
    marks: list[float] = []
    script.print = lambda *_: marks.append(time.perf_counter())
    script.main(["--fresh"])
    return np.diff(marks).tolist(), json.loads(Path("runs/plain/history.json").read_text())["loss"][-1]


def plain_epoch() -> None:
    script = load(built("plain", example("mnist_mlp", f"{_TRAINING_ALONE}; train {{ length = 4 epochs }}"), "none"))
    contenders = {"(a)": lambda: by_hand.mlp_as_in_the_source(4), "plain": lambda: _epochs(script)}
    report("MLP epoch", steady(contenders, 5, 0.15), [("(a)", "plain")])


def _given_to_fit(script: Any) -> tf.data.Dataset:
    with mock.patch("keras.Model.fit", side_effect=InterruptedError) as fit, mock.patch("builtins.print"):
        try:
            script.main([])
        except InterruptedError:
            return fit.call_args.args[0]
    raise SystemExit("The script never called `fit`.")


def plain_pipeline() -> None:
    script = load(built("plain", example("cifar", _TRAINING_ALONE), "none"))
    pipelines = {"(a)": by_hand.cifar_as_in_the_source(), "plain": _given_to_fit(script)}
    require_alike([mean_brightness(each.take(78)) for each in pipelines.values()], 0.02)
    timers = {name: drained(each, 400) for name, each in pipelines.items()}
    report("CIFAR flip, pad and crop, 400 batches", interleaved(timers, 7), [("(a)", "plain")])
