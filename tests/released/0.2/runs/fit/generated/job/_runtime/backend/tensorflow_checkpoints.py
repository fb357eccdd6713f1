"""TensorFlow's checkpoint format: one JSON text, and a list of arrays."""

import glob
import json
import os
import tempfile
from collections.abc import Sequence
from typing import Any

from .files import copy_file, list_folder, write_text
from .optional import tensorflow_for


def read_bundle(prefix: str) -> tuple[dict[str, Any], list[Any]]:
    job = f"Reading {prefix}, which is in TensorFlow's format,"
    tensorflow = tensorflow_for(job)
    with tempfile.TemporaryDirectory() as scratch:
        # Its reader takes the path for a pattern, and has no way to escape it.
        if glob.escape(prefix) != prefix:
            folder, stem = os.path.split(prefix)
            for name in list_folder(folder or "."):
                if name.startswith(f"{stem}."):
                    copy = "ckpt" + name.removeprefix(stem)
                    copy_file(os.path.join(folder, name), scratch, copy)
            prefix = os.path.join(scratch, "ckpt")
        read = tensorflow.compat.v1.train.NewCheckpointReader(prefix).get_tensor
        ending = ".ATTRIBUTES/VARIABLE_VALUE"
        state = json.loads(read(f"state/{ending}"))
        return state, [read(f"values/{at}/{ending}") for at in range(state["count"])]


def write_bundle(prefix: str, state: str, values: Sequence[Any]) -> None:
    tf = tensorflow_for("Writing a checkpoint")
    # Copies on this host, which a remote TPU's disk is not.
    job = "/job:localhost/" if tf.config.list_logical_devices("TPU") else ""
    with tf.device(f"{job}CPU:0"):
        variables = [tf.Variable(value) for value in values]
        tf.train.Checkpoint(state=tf.Variable(state), values=variables).write(prefix)


def list_for_tensorflow(folder: str, names: Sequence[str]) -> None:
    """The file that `tf.train.latest_checkpoint` reads."""
    train = tensorflow_for("Writing a checkpoint").compat.v1.train
    listing = train.generate_checkpoint_state_proto(os.sep, names[-1], list(names))
    write_text(folder, "checkpoint", str(listing))
