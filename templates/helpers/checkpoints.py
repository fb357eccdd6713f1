"""Checkpoints that hold all of a run's state, and stopping on a signal."""

import contextlib
import json
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.io import gfile

from .files import load_weights, reading, require_finite, write_json, writing
from .run_folder import require_same


def sums_of(metrics: list[keras.Metric]) -> dict[str, list[Any]]:
    return {
        metric.name: [each.numpy().tolist() for each in metric.variables]
        for metric in metrics
    }


def set_sums(metrics: list[keras.Metric], sums: dict[str, list[Any]]) -> None:
    for metric in metrics:
        values = sums.get(metric.name, ())
        for variable, value in zip(metric.variables, values, strict=False):
            variable.assign(np.reshape(value, variable.shape))


class Checkpoint(NamedTuple):
    state: dict[str, Any]
    values: list[Any]  # the model's variables, then the optimizer's

    def restore(self, variables: list[keras.Variable]) -> None:
        shapes = [tuple(each.shape) for each in variables]
        if [each.shape for each in self.values] != shapes:
            sys.exit("The checkpoint does not fit this model or optimizer.")
        for variable, value in zip(variables, self.values, strict=True):
            variable.assign(value)


def saved_steps(folder: str) -> list[int]:
    """From the files: the `checkpoint` state file may itself be half-written."""
    names = gfile.listdir(folder) if gfile.exists(folder) else []
    matches = [re.fullmatch(r"ckpt-(\d+)\.index", name) for name in names]
    return sorted(int(each[1]) for each in matches if each)


def read_checkpoint(prefix: str) -> Checkpoint:
    read = tf.compat.v1.train.NewCheckpointReader(prefix).get_tensor
    ending = ".ATTRIBUTES/VARIABLE_VALUE"
    state = json.loads(read(f"state/{ending}"))
    values = [read(f"values/{index}/{ending}") for index in range(state["count"])]
    return Checkpoint(state, values)


def newest_checkpoint(run: str) -> Checkpoint | None:
    folder = os.path.join(run, "checkpoints")
    for step in reversed(steps := saved_steps(folder)):
        prefix = os.path.join(folder, f"ckpt-{step}")
        try:
            return read_checkpoint(prefix)
        except (IndexError, RuntimeError, ValueError, tf.errors.OpError):
            print(f"{prefix} is damaged; falling back to the one before.")
    if steps:
        sys.exit(f"Every checkpoint in {folder} is damaged; --fresh starts again.")
    return None


def take_over(source: str, folder: str, record: dict[str, Any]) -> Checkpoint:
    """Another folder's newest checkpoint. Its best weights are brought along."""
    if not (checkpoint := newest_checkpoint(source)):
        sys.exit(f"{source} has no checkpoint to resume from.")
    require_same(source, checkpoint.state, record)
    write_json(folder, "run.json", record)
    for name in gfile.listdir(source):
        if name.endswith(".weights.h5") and name not in gfile.listdir(folder):
            with reading(f"{source}/{name}") as old, writing(folder, name) as new:
                gfile.copy(old, new)
    return checkpoint


def load_weights_or_checkpoint(model: keras.Model, path: str) -> None:
    prefix = path.removesuffix(".index")
    if not gfile.exists(f"{prefix}.index"):
        return load_weights(model, path)
    with reading(f"{prefix}.index"):
        state, values = read_checkpoint(prefix)
    weights = [values[index] for index in state["weights"]]
    Checkpoint(state, weights).restore(model.weights)


class Checkpoints:
    def __init__(self, run: str, keep: int, record: dict[str, Any]) -> None:
        self.folder, self.keep = os.path.join(run, "checkpoints"), keep
        self.fingerprint, self.saved_at = record["fingerprint"], time.monotonic()
        self.manager: Any = None

    def save(self, state: Any, model: Any, optimizer: Any, metrics: Any) -> None:
        variables = model.variables + optimizer.variables
        values = [each.numpy() for each in variables]
        position = {id(each): index for index, each in enumerate(variables)}
        weights = [position[id(each)] for each in model.weights]
        require_finite(state["step"], *(values[index] for index in weights))
        state |= {"fingerprint": self.fingerprint, "metrics": sums_of(metrics)}
        try:
            self.write(state | {"count": len(values), "weights": weights}, values)
            self.tidy(state["step"])
        except tf.errors.OpError as error:
            sys.exit(f"Could not write a checkpoint in {self.folder}: {error.message}")
        self.saved_at = time.monotonic()

    def write(self, state: dict[str, Any], values: list[Any]) -> None:
        # Copies on this host, which a remote TPU's disk is not.
        job = "/job:localhost/" if tf.config.list_logical_devices("TPU") else ""
        with tf.device(f"{job}CPU:0"):
            if not self.manager:
                if gfile.exists(listing := os.path.join(self.folder, "checkpoint")):
                    gfile.remove(listing)
                root = tf.train.Checkpoint()
                self.manager = tf.train.CheckpointManager(root, self.folder, self.keep)
            self.manager.checkpoint.state = tf.Variable(json.dumps(state))
            self.manager.checkpoint.values = [tf.Variable(each) for each in values]
            self.manager.save(state["step"])

    def tidy(self, step: int) -> None:
        """Remove what killed runs left behind."""
        steps = [each for each in saved_steps(self.folder) if each <= step]
        kept = tuple(f"ckpt-{each}." for each in steps[-self.keep :])
        for name in gfile.listdir(self.folder):
            if name.startswith("ckpt-") and not name.startswith(kept):
                path = os.path.join(self.folder, name)
                (gfile.rmtree if gfile.isdir(path) else gfile.remove)(path)


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect SIGTERM and Ctrl-C, to save before stopping. A second Ctrl-C stops."""
    caught: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in caught:
            raise KeyboardInterrupt
        caught.append(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
