"""What Keras's callbacks expect of the model that they are given."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence

import keras
import numpy as np

from ..examples.examples import pairs
from ..fields.bare_targets import BareTargets
from ..fields.collection import Fields
from ..fields.input import Input
from ..keras_fixes.private import uncompiled
from ..loading.batches import EvalBatches
from ..runs.record import Logs
from .evaluator import Evaluator
from .state import RunState
from .sums import keeping_sums

TRAIN_BATCH_HOOKS = (
    "on_batch_begin",
    "on_batch_end",
    "on_train_batch_begin",
    "on_train_batch_end",
)
TEST_BATCH_HOOKS = ("on_test_batch_begin", "on_test_batch_end")


def overrides(
    callbacks: Sequence[keras.callbacks.Callback], hooks: Sequence[str]
) -> bool:
    for callback in callbacks:
        for name in hooks:
            function = getattr(getattr(callback, name), "__func__", None)
            if function is not getattr(keras.callbacks.Callback, name):
                return True
    return False


class KeepAddedNumbers(keras.callbacks.Callback):
    """Put what callbacks logged into the history. Only the last of a list sees it all."""

    def __init__(self, history: list[Logs]) -> None:
        super().__init__()
        self.history = history

    def on_epoch_end(self, epoch: int, logs: dict[str, object]) -> None:
        for name, logged in logs.items():
            value = np.asarray(logged)
            if not value.ndim and value.dtype.kind in "biuf":
                self.history[-1].setdefault(name, float(value))


def keep_logged_rows(
    callbacks: Sequence[keras.callbacks.Callback], run: RunState
) -> None:
    """`CSVLogger` would empty its file for each phase, each resumption and a smoke run."""
    for callback in callbacks:
        if isinstance(callback, keras.callbacks.CSVLogger):
            if run.flags.smoke:
                callback.filename = os.path.join(run.folder, "log.csv")
            callback.append |= run.step > 0


@contextlib.contextmanager
def with_methods(
    model: keras.Model, **methods: Callable[..., object]
) -> Iterator[None]:
    """This one model has these methods for a while. Its class is not touched."""
    vars(model).update(methods)
    try:
        yield
    finally:
        for name in methods:
            del vars(model)[name]


def as_the_run_saves(run: RunState, save: Callable[..., None]) -> Callable[..., None]:
    """With no optimizer, as a file can't hold its schedule, and with the run's metadata."""

    @functools.wraps(save)
    def save_alone(
        filepath: str | os.PathLike[str], *args: object, **kwargs: object
    ) -> None:
        with uncompiled(run.model):
            save(filepath, *args, **kwargs)
        if str(filepath).endswith((".keras", ".h5")) and os.path.isfile(filepath):
            run.sign_weights(str(filepath))

    return save_alone


def exact_evaluate(evaluator: Evaluator) -> Callable[..., object]:
    """`model.evaluate`, which leaves training's metrics as they were.

    Plain arrays are scored as validation is, so they need not divide among replicas.
    """
    keras_evaluate, replicas = evaluator.model.evaluate, evaluator.backend.replicas

    def evaluate(
        x: object = None,
        y: object = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        *more: object,
        return_dict: bool = False,
        **options: object,
    ) -> object:
        with keeping_sums(evaluator.metrics):
            if (
                more
                or options
                or not (isinstance(x, np.ndarray) and isinstance(y, np.ndarray))
            ):
                arguments = (x, y, batch_size, verbose, *more)
                return keras_evaluate(*arguments, return_dict=return_dict, **options)
            if len(x) != len(y):
                raise ValueError(f"x has {len(x)} examples, but y has {len(y)}.")
            size = -(-(batch_size or 32) // replicas) * replicas
            y = y.astype("int32" if y.dtype.kind in "iu" else "float32")
            as_given = Fields(input=Input(x.shape[1:]), output=BareTargets())
            logs = evaluator.evaluate(EvalBatches(pairs("x", x, y), as_given, size))
        evaluator.backend.bring_home(evaluator.model.variables)
        if verbose:
            print(" - ".join(f"{name}: {value:.4f}" for name, value in logs.items()))
        if return_dict:
            return logs
        return list(logs.values()) if len(logs) > 1 else logs["loss"]

    return evaluate
