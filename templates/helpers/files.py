"""Reading and writing whole files, on a disk or in a bucket."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.io import gfile


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


@contextlib.contextmanager
def writing(folder: str, name: str) -> Iterator[str]:
    """Yield a scratch path, whose file reaches the folder whole or not at all."""
    path = os.path.join(folder, name)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            yield (local := os.path.join(scratch, os.path.basename(path)))
            gfile.copy(local, f"{path}.partial", overwrite=True)
        gfile.rename(f"{path}.partial", path, overwrite=True)
    except (OSError, tf.errors.OpError) as error:
        with contextlib.suppress(tf.errors.OpError):
            gfile.remove(f"{path}.partial")
        sys.exit(f"Could not write {path}: {error}")


@contextlib.contextmanager
def reading(path: str) -> Iterator[str]:
    """Yield a local copy of a file."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            gfile.copy(path, local := os.path.join(scratch, os.path.basename(path)))
            yield local
    except Exception as error:  # h5py, zipfile and Keras raise many kinds
        sys.exit(f"Could not load {path}: {one_line(error)}")


def write_json(folder: str, name: str, value: Any) -> None:
    with writing(folder, name) as path, open(path, "w") as file:
        file.write(json.dumps(value, indent=2) + "\n")


def read_record(folder: str) -> dict[str, Any]:
    """A run's run.json, or nothing where there is no run."""
    if not gfile.exists(path := os.path.join(folder, "run.json")):
        return {}
    with reading(path) as local, open(local) as file:
        record: dict[str, Any] = json.load(file)
        if record["format"] > 1:
            raise ValueError("a newer script wrote it; upgrade tpugen and rebuild")
        return record


def load_weights(model: keras.Model, path: str) -> None:
    with reading(path) as local:
        model.load_weights(local)


def require_finite(step: int, *values: Any) -> None:
    if not all(np.isfinite(each).all() for each in values):
        sys.exit(
            f"The loss or a weight is not finite at step {step}; nothing of it was "
            "saved. Check the data, or lower the learning rate."
        )
