"""Checkpoints that hold all of a run's state, and stopping on a signal."""

import contextlib
import json
import os
import re
import signal
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow.io import gfile

from .files import load_weights, reading, writing


class Checkpoint(NamedTuple):
    state: dict[str, Any]
    values: list[Any]  # the model's variables, then the optimizer's

    def restore(self, variables: list[keras.Variable]) -> None:
        if [each.shape for each in self.values] != [
            tuple(each.shape) for each in variables
        ]:
            raise SystemExit(
                "The checkpoint does not fit this model and optimizer; pass --fresh."
            )
        for variable, value in zip(variables, self.values, strict=True):
            variable.assign(value)


def saved_steps(folder: str) -> list[int]:
    """From the files: the `checkpoint` state file may itself be half-written."""
    names = gfile.listdir(folder) if gfile.exists(folder) else []
    return sorted(
        int(found[1])
        for name in names
        if (found := re.fullmatch(r"ckpt-(\d+)\.index", name))
    )


def read_checkpoint(prefix: str) -> Checkpoint:
    reader = tf.compat.v1.train.NewCheckpointReader(prefix)
    state = json.loads(reader.get_tensor("state/.ATTRIBUTES/VARIABLE_VALUE"))
    keys = (
        f"values/{index}/.ATTRIBUTES/VARIABLE_VALUE" for index in range(state["count"])
    )
    return Checkpoint(state, [reader.get_tensor(key) for key in keys])


def newest_checkpoint(run: str, required: bool = False) -> Checkpoint | None:
    folder = os.path.join(run, "checkpoints")
    for step in reversed(steps := saved_steps(folder)):
        prefix = os.path.join(folder, f"ckpt-{step}")
        try:
            return read_checkpoint(prefix)
        except (IndexError, RuntimeError, ValueError, tf.errors.OpError):
            print(f"{prefix} is damaged; falling back to the one before.")
    if steps:
        raise SystemExit(
            f"Every checkpoint in {folder} is damaged; pass --fresh to start again."
        )
    if required:
        raise SystemExit(f"{run} has no checkpoint to resume from.")
    return None


def copy_weights(source: str, folder: str) -> None:
    """Bring along the best weights of a run that is continued elsewhere."""
    for name in gfile.listdir(source):
        if name.endswith(".weights.h5") and not gfile.exists(
            os.path.join(folder, name)
        ):
            with (
                reading(os.path.join(source, name)) as old,
                writing(folder, name) as new,
            ):
                gfile.copy(old, new)


def load_weights_or_checkpoint(model: keras.Model, path: str) -> None:
    if not gfile.exists(path.removesuffix(".index") + ".index"):
        return load_weights(model, path)
    with reading(path.removesuffix(".index") + ".index"):
        state, values = read_checkpoint(path.removesuffix(".index"))
    weights = [values[index] for index in state["weights"]]
    Checkpoint(state, weights).restore(model.weights)


class Checkpoints:
    def __init__(self, run: str, keep: int) -> None:
        self.folder, self.keep, self.manager = (
            os.path.join(run, "checkpoints"),
            keep,
            None,
        )

    def save(self, step: int, state: dict[str, Any], values: list[Any]) -> None:
        try:
            # Copies on this host, which a remote TPU's disk is not.
            with tf.device(
                "/job:localhost/CPU:0"
                if tf.config.list_logical_devices("TPU")
                else "CPU:0"
            ):
                manager = self.manager = self.manager or self.start()
                manager.checkpoint.state = tf.Variable(
                    json.dumps({**state, "count": len(values)})
                )
                manager.checkpoint.values = [tf.Variable(each) for each in values]
                manager.save(step)
            kept = [
                f"ckpt-{each}." for each in saved_steps(self.folder) if each <= step
            ][-self.keep :]
            for name in gfile.listdir(self.folder):  # what killed runs left behind
                if name.startswith("ckpt-") and not name.startswith(tuple(kept)):
                    path = os.path.join(self.folder, name)
                    (gfile.rmtree if gfile.isdir(path) else gfile.remove)(path)
        except tf.errors.OpError as error:
            raise SystemExit(
                f"Could not write a checkpoint in {self.folder}: {error.message}"
            ) from None

    def start(self) -> Any:
        if gfile.exists(listing := os.path.join(self.folder, "checkpoint")):
            gfile.remove(listing)
        return tf.train.CheckpointManager(tf.train.Checkpoint(), self.folder, self.keep)


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect SIGTERM and Ctrl-C, so that the run can save first. A second Ctrl-C stops it."""
    caught: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in caught:
            raise KeyboardInterrupt
        caught.append(number)

    numbers = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
