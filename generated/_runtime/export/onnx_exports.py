"""The exports `onnx` and `service`."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from ..errors import ScriptError
from ..io.ledger import write_folder, writing
from ..io.libraries import is_installed
from ..keras_fixes.private import uncompiled
from ..runs.record import Record
from ..training.state import RunState
from .named import SAMPLE_ROWS, Choosing, NamedExports, Signature
from .onnx_files import CONVERTED_FILE, RAW_SAMPLE_FILE, WEIGHTS_TO_CONVERT
from .onnx_graph import onnx_names, with_signature
from .onnx_nodes import run_onnx

CONVERTER = "to_onnx.py"
SERVICE_SOURCES = {"predictor.py": "service_predictor.py", "app.py": "service_app.py"}
SERVICE_REQUIREMENTS = "service_requirements.txt"
MOST_ONNX_BYTES = 2**31 - 2**24  # as a protocol buffer holds 2 GB
# A service needs none of these, which tell of the training rows or of where they lie.
PRIVATE_FACTS = ("sample", "validation_sample", "source", "shards", "contents")
DOCKERFILE = """\
FROM python:{}.{}-slim
WORKDIR /service
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY . .
USER nobody
EXPOSE 8000
CMD ["python", "app.py", "--host", "0.0.0.0", "--port", "8000"]
"""


def pinned(requirement: str) -> str:
    """To the version that read the training data. One that is not installed keeps its range."""
    [package] = re.findall(r"^[\w.-]+", requirement)
    try:
        return f"{package}=={importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return requirement


def core_arrays(raw: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Pixels are floats, as new ones may have more than 8 bits."""
    return [own if own.dtype == np.int32 else own.astype("float32") for own in raw]


class OnnxExports(NamedExports):
    """`script` is train.py, beside which the build put the converter and the service's code.

    With `rehearses`, the model is also converted before it trains, as `check` can't vouch for its layers.
    """

    def __init__(
        self,
        formats: Sequence[str],
        script: str,
        tolerance: float = 1e-4,
        threshold: Choosing | None = None,
        rehearses: bool = False,
    ) -> None:
        super().__init__(formats, tolerance, threshold)
        self.beside, self.rehearses = Path(script).absolute().parent, rehearses

    def on_run_begin(self, run: RunState) -> None:
        super().on_run_begin(run)
        if not is_installed("tf2onnx"):
            raise ScriptError("`export` needs a library: pip install tf2onnx")
        for_service = [*SERVICE_SOURCES.values(), SERVICE_REQUIREMENTS] * (
            "service" in self.formats
        )
        for name in (CONVERTER, *for_service):
            if not (self.beside / name).is_file():
                raise ScriptError(
                    f"`export` needs {name} beside train.py: copy the whole generated folder."
                )
        if 4 * run.model.count_params() > MOST_ONNX_BYTES:
            raise ScriptError("An ONNX file holds 2 GB, and this model is larger.")
        if self.rehearses and not run.earlier_record:
            self.converted(run, core_arrays(Signature(run).raw))

    def converted(self, run: RunState, raw: Sequence[np.ndarray]) -> onnx.ModelProto:
        """In a process of its own, as only TensorFlow's graphs convert, and on the CPU."""
        variables = {key: own for key, own in os.environ.items() if key != "TF_CONFIG"}
        variables |= {
            "CUDA_VISIBLE_DEVICES": "",
            "TPU_LOAD_LIBRARY": "0",
            "JAX_PLATFORMS": "cpu",
        }
        with tempfile.TemporaryDirectory() as scratch:
            with uncompiled(run.model):
                run.model.save_weights(
                    weights := os.path.join(scratch, WEIGHTS_TO_CONVERT)
                )
            run.sign_weights(weights)
            np.savez(os.path.join(scratch, RAW_SAMPLE_FILE), *raw)
            command = [sys.executable, str(self.beside / CONVERTER), scratch]
            done = subprocess.run(
                command, env=variables, capture_output=True, text=True, errors="replace"
            )
            if done.returncode:
                reason = done.stderr.strip().rpartition("\n")[2][-600:]
                raise ScriptError(f"Could not convert the model to ONNX: {reason}")
            return onnx.load(os.path.join(scratch, CONVERTED_FILE))

    def description(
        self, signature: Signature, wanted: Mapping[str, np.ndarray]
    ) -> Record:
        found, names = super().description(signature, wanted), onnx_names(signature)
        for output in found["outputs"]:
            if names[output["name"]] != output["name"]:
                output["onnx_name"] = names[output["name"]]
        return found

    def write_more(
        self,
        signature: Signature,
        formats: Sequence[str],
        wanted: Mapping[str, np.ndarray],
    ) -> None:
        if not {"onnx", "service"} & set(formats):
            return
        run, raw = signature.run, core_arrays(signature.raw)
        core = self.converted(run, raw)
        whole = with_signature(core, signature, [own.dtype.name for own in raw], wanted)
        for rows in (slice(SAMPLE_ROWS), slice(1)):  # as a converter may fix the batch
            found = run_onnx(whole, [own[rows] for own in signature.sample.values()])
            some = {key: own[rows] for key, own in wanted.items()}
            self.compare(signature, "onnx", dict(zip(wanted, found, strict=True)), some)
        if "onnx" in formats:
            with writing(run.folder, "model.onnx") as path:
                Path(path).write_bytes(whole.SerializeToString())
            print("Exported onnx; it agrees with the model.")
        if "service" in formats:
            self.write_service(run, core)
            print("Exported service; it agrees with the model.")

    def write_service(self, run: RunState, core: onnx.ModelProto) -> None:
        data, outputs = run.record["data"], run.fields.outputs
        learned = {
            "params": run.record.get("params", {}),
            "learned": run.record.get("learned", {}),
            "data": {key: data[key] for key in data if key not in PRIVATE_FACTS},
            "thresholds": {name: own.threshold for name, own in outputs.items()},
        }
        lines = (self.beside / SERVICE_REQUIREMENTS).read_text().splitlines()
        texts = {
            "learned.json": json.dumps(learned),
            "requirements.txt": "".join(
                f"{pinned(line)}\n" for line in lines if line[:1].isalpha()
            ),
            "Dockerfile": DOCKERFILE.format(*sys.version_info),
        }
        with tempfile.TemporaryDirectory() as scratch:
            for name, source in SERVICE_SOURCES.items():
                shutil.copyfile(self.beside / source, Path(scratch, name))
            for name, text in texts.items():
                Path(scratch, name).write_text(text, "utf-8")
            Path(scratch, "model.onnx").write_bytes(core.SerializeToString())
            write_folder(run.folder, "service", scratch, last="model.onnx")
