"""Writing and running SavedModel and TFLite files."""

import contextlib
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .interface import Tensor


@contextlib.contextmanager
def on_the_cpu() -> Iterator[None]:
    """Accelerators round their products, so an export is compared with the CPU's."""
    rounds = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        with tf.device("CPU:0"):
            yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(rounds)


def write_saved_model(
    folder: str,
    model: keras.Model,
    serve: Callable[[Tensor], Tensor],
    raw: Any,
    batch_size: int | None = None,
) -> None:
    """`raw` is a batch of what `serve` takes."""
    archive = keras.export.ExportArchive()
    archive.track(model)
    signature = tf.TensorSpec((batch_size, *raw.shape[1:]), raw.dtype, "raw")
    archive.add_endpoint("serve", serve, [signature])
    archive.write_out(folder, verbose=False)


def run_saved_model(folder: str, raw: Any) -> Any:
    loaded = tf.saved_model.load(folder)
    return loaded.serve(raw).numpy()


def as_tflite(model: keras.Model, serve: Callable[[Tensor], Tensor], raw: Any) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        write_saved_model(scratch, model, serve, raw, 1)  # its loops need a fixed batch
        try:
            converter = tf.lite.TFLiteConverter.from_saved_model(scratch, ["serve"])
            return bytes(converter.convert())
        except Exception as error:
            sys.exit(f"TFLite can't convert this model: {str(error)[-600:]}")


def run_tflite(content: bytes, raw: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # it is moving to another package
        interpreter = tf.lite.Interpreter(model_content=content)
    serve = interpreter.get_signature_runner()
    outputs = [next(iter(serve(raw=example[None]).values())) for example in raw]
    return np.concatenate(outputs)
