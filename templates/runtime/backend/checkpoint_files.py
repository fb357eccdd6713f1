"""TensorFlow's checkpoint format: one JSON text, and a list of arrays."""

import glob
import json
import os
import re
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from .files import copy_file, list_folder, remove_path

DAMAGE_ERRORS = (LookupError, RuntimeError, ValueError, tf.errors.OpError)


class Checkpoint(NamedTuple):
    state: dict[str, Any]
    values: list[Any]  # the model's variables, then the optimizer's


def saved_steps(folder: str) -> list[int]:
    """From the files: the `checkpoint` state file may itself be half-written."""
    matches = [re.fullmatch(r"ckpt-(\d+)\.index", name) for name in list_folder(folder)]
    return sorted(int(match[1]) for match in matches if match)


def read_checkpoint(prefix: str) -> Checkpoint:
    if glob.escape(prefix) == prefix:
        return read_plain_path(prefix)
    # TensorFlow's reader takes the path for a pattern, and has no way to escape it.
    folder, stem = os.path.split(prefix)
    with tempfile.TemporaryDirectory() as scratch:
        for name in list_folder(folder or "."):
            if name.startswith(f"{stem}."):
                copy = "ckpt" + name.removeprefix(stem)
                copy_file(os.path.join(folder, name), scratch, copy)
        return read_plain_path(os.path.join(scratch, "ckpt"))


def read_plain_path(prefix: str) -> Checkpoint:
    read = tf.compat.v1.train.NewCheckpointReader(prefix).get_tensor
    ending = ".ATTRIBUTES/VARIABLE_VALUE"
    state = json.loads(read(f"state/{ending}"))
    values = [read(f"values/{index}/{ending}") for index in range(state["count"])]
    return Checkpoint(state, values)


def write_checkpoint(folder: str, step: int, state: str, values: Sequence[Any]) -> None:
    # Copies on this host, which a remote TPU's disk is not.
    job = "/job:localhost/" if tf.config.list_logical_devices("TPU") else ""
    with tf.device(f"{job}CPU:0"):
        variables = [tf.Variable(value) for value in values]
        root = tf.train.Checkpoint(state=tf.Variable(state), values=variables)
        root.write(os.path.join(folder, f"ckpt-{step}"))


def keep_newest(folder: str, step: int, count: int) -> None:
    """Remove all but `count` checkpoints up to `step`, and what killed runs left."""
    steps = [saved for saved in saved_steps(folder) if saved <= step][-count:]
    kept = [f"ckpt-{saved}" for saved in steps]
    # The index goes first, so that a kill leaves nothing that looks like a checkpoint.
    for name in sorted(list_folder(folder), key=lambda name: ".index" not in name):
        if name.startswith("ckpt-") and name.partition(".")[0] not in kept:
            remove_path(os.path.join(folder, name))
    # For `tf.train.latest_checkpoint`.
    listing = tf.compat.v1.train.generate_checkpoint_state_proto(os.sep, kept[-1], kept)
    with tf.io.gfile.GFile(os.path.join(folder, "checkpoint"), "w") as file:
        file.write(str(listing))
