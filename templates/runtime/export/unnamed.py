"""SavedModel and TFLite files that take raw input, each checked against the model."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from ..errors import ScriptError
from ..io.ledger import write_folder, writing
from ..keras_fixes.layers import without_cudnn
from ..keras_fixes.operations import Tensor
from ..training.state import RunState
from .formats import (
    as_tflite,
    export_obstacle,
    on_the_cpu,
    run_saved_model,
    run_tflite,
    write_with_offset,
)
from .listener import ExportListener

EXPORT_FILES = {
    "saved_model": "saved_model/saved_model.pb",
    "tflite": "model.tflite",
    "onnx": "model.onnx",
    "service": "service/model.onnx",
}


def require_agreement(
    name: str, got: np.ndarray, wanted: np.ndarray, tolerance: float
) -> None:
    if not np.allclose(got, wanted, tolerance, atol=tolerance * np.abs(wanted).max()):
        gap = np.abs(got - wanted).max()
        raise ScriptError(f"The {name} export differs from the model by {gap:.3g}.")


class Exports(ExportListener):
    marks = EXPORT_FILES

    def __init__(self, formats: Sequence[str], tolerance: float = 1e-4) -> None:
        super().__init__(formats)
        self.tolerance = tolerance

    def on_run_begin(self, run: RunState) -> None:
        if obstacle := export_obstacle():  # said now, and not after hours of training
            raise ScriptError(obstacle)

    def export(self, run: RunState, formats: Sequence[str]) -> None:
        with without_cudnn(run.model), on_the_cpu(run.model):
            super().export(run, formats)

    def write(self, run: RunState, formats: Sequence[str]) -> None:
        model, fields = run.model, run.fields

        def serve(raw: Tensor) -> Tensor:
            outputs = model(fields.input.prepare(raw), training=False)
            return fields.output.activate(outputs)

        raw = np.asarray(run.batches.examples.x[:8])
        left, offset = raw, fields.input.learned.get("offset")
        if offset:
            raw, left = raw.astype("float64"), np.asarray(fields.input.as_array(raw))
        wanted = np.asarray(serve(keras.ops.convert_to_tensor(left)))
        if "saved_model" in formats:
            with tempfile.TemporaryDirectory() as scratch:
                write_with_offset(scratch, model, serve, raw, offset)
                require_agreement(
                    "saved_model", run_saved_model(scratch, raw), wanted, self.tolerance
                )
                self.keep_saved_model(run, scratch)
        if "tflite" in formats:
            content = as_tflite(model, serve, raw, offset)
            require_agreement(
                "tflite", run_tflite(content, raw), wanted, self.tolerance
            )
            self.keep_tflite(run, content)

    def keep_saved_model(self, run: RunState, scratch: str) -> None:
        write_folder(run.folder, "saved_model", scratch, last="saved_model.pb")
        print("Exported saved_model; it agrees with the model.")

    def keep_tflite(self, run: RunState, content: bytes) -> None:
        with writing(run.folder, "model.tflite") as path:
            Path(path).write_bytes(content)
        print("Exported tflite; it agrees with the model.")
