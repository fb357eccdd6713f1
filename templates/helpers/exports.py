"""SavedModel and TFLite files that take raw input, each checked against the model."""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.io import gfile

from .files import writing


def require_agreement(name: str, got: Any, wanted: Any, tolerance: float) -> None:
    if not np.allclose(got, wanted, tolerance, atol=tolerance * np.abs(wanted).max()):
        gap = np.abs(got - wanted).max()
        sys.exit(f"The {name} export differs from the model by {gap:.3g}.")
    print(f"Exported {name}; it agrees with the model.")


def run_tflite(content: bytes, raw: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # it is moving to another package
        interpreter = tf.lite.Interpreter(model_content=content)
    run = interpreter.get_signature_runner()
    return np.concatenate([next(iter(run(raw=each[None]).values())) for each in raw])


def publish(source: str, target: str) -> None:
    """A bucket can't rename a folder, so the file that makes it a model comes last."""
    if gfile.exists(graph := os.path.join(target, "saved_model.pb")):
        gfile.remove(graph)
    paths = filter(Path.is_file, Path(source).rglob("*"))
    files = [each.relative_to(source) for each in paths]
    for file in sorted(files, key=lambda each: each.name == "saved_model.pb"):
        with writing(target, file.as_posix()) as path:
            gfile.makedirs(os.path.dirname(f"{target}/{file.as_posix()}"))
            gfile.copy(os.path.join(source, file), path)


def export(
    folder: str,
    formats: Sequence[str],
    model: keras.Model,
    serve: Callable[[Any], Any],
    raw: Any,
    tolerance: float = 1e-4,
) -> None:
    def write(path: str, batch_size: int | None) -> None:
        archive = keras.export.ExportArchive()
        archive.track(model)
        signature = tf.TensorSpec((batch_size, *raw.shape[1:]), raw.dtype, "raw")
        archive.add_endpoint("serve", serve, [signature])
        archive.write_out(path, verbose=False)

    wanted = np.asarray(serve(tf.constant(raw)))
    if "saved_model" in formats:
        with tempfile.TemporaryDirectory() as scratch:
            write(scratch, None)
            loaded = tf.saved_model.load(scratch)
            got = loaded.serve(raw).numpy()
            require_agreement("saved_model", got, wanted, tolerance)
            publish(scratch, os.path.join(folder, "saved_model"))
    if "tflite" in formats:
        with (
            tempfile.TemporaryDirectory() as scratch,
            writing(folder, "model.tflite") as path,
        ):
            write(scratch, 1)  # TFLite's loops need a fixed batch
            try:
                converter = tf.lite.TFLiteConverter.from_saved_model(scratch, ["serve"])
                content = converter.convert()
            except Exception as error:
                sys.exit(f"TFLite can't convert this model: {str(error)[-600:]}")
            require_agreement("tflite", run_tflite(content, raw), wanted, tolerance)
            with open(path, "wb") as file:
                file.write(content)
