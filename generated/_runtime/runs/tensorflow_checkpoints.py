"""TensorFlow's checkpoint format: one JSON text, and a list of arrays."""

import contextlib
import glob
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType

import numpy as np

from ..io.files import copy_bytes, is_local, list_folder, publish, put_text, reaching
from ..io.libraries import tensorflow_for
from .record import Record


@contextlib.contextmanager
def as_os_errors(tf: ModuleType) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(error.message) from error


def read_bundle(prefix: str) -> tuple[Record, list[np.ndarray]]:
    tf = tensorflow_for(f"Reading {prefix}, which is in TensorFlow's format,")
    with as_os_errors(tf), tempfile.TemporaryDirectory() as scratch:
        # Its reader takes the path for a pattern, and has no way to escape it.
        if glob.escape(prefix) != prefix or not is_local(prefix):
            folder, stem = os.path.split(prefix)
            for name in list_folder(folder or "."):
                if name.startswith(f"{stem}."):
                    copy = "ckpt" + name.removeprefix(stem)
                    with reaching(path := os.path.join(folder, name)):
                        copy_bytes(path, os.path.join(scratch, copy))
            prefix = os.path.join(scratch, "ckpt")
        read = tf.compat.v1.train.NewCheckpointReader(prefix).get_tensor
        ending = ".ATTRIBUTES/VARIABLE_VALUE"
        state = json.loads(read(f"state/{ending}"))
        return state, [read(f"values/{at}/{ending}") for at in range(state["count"])]


def write_bundle(prefix: str, state: str, values: Iterable[np.ndarray]) -> None:
    tf, (folder, stem) = tensorflow_for("Writing a checkpoint"), os.path.split(prefix)
    # Copies on this host, which a remote TPU's disk is not.
    job = "/job:localhost/" if tf.config.list_logical_devices("TPU") else ""
    with as_os_errors(tf), tf.device(f"{job}CPU:0"):
        variables = [tf.Variable(value) for value in values]
        bundle = tf.train.Checkpoint(state=tf.Variable(state), values=variables)
        if is_local(prefix):
            bundle.write(prefix)
            return
        with tempfile.TemporaryDirectory() as scratch:
            bundle.write(os.path.join(scratch, stem))
            publish(scratch, folder, last=f"{stem}.index")


def list_for_tensorflow(folder: str, names: Sequence[str]) -> None:
    """The file that `tf.train.latest_checkpoint` reads."""
    train = tensorflow_for("Writing a checkpoint").compat.v1.train
    listing = train.generate_checkpoint_state_proto(os.sep, names[-1], list(names))
    put_text(os.path.join(folder, "checkpoint"), str(listing))
