"""Where a language model's weights come from: the hub, a folder in that layout, or a run."""

import abc
import glob
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors

from ..errors import ScriptError, failing_as
from ..io.files import file_checksum, reading
from ..io.hub_files import HUB, HubFolder
from ..model.divided import whole_value
from ..model.origins import Origin
from ..model.weights import load_weights
from ..runs.identity import checksum_of_values, samples_behind
from ..runs.record import read_record
from ..runs.weights_metadata import read_weights_metadata
from .architecture import UNTIED_HEAD, Architecture, architecture_of
from .configs import Config

# Tables that older files hold beside the weights, and that follow from the config.
STORED_TABLES = re.compile(r".*\.(attn\.(masked_)?bias|rotary_emb\.inv_freq)")


def vocabulary_digest(tokenizer: str) -> int:
    """Of a tokenizer.json's own tokens. Those that were added later may differ."""
    tokens = json.loads(tokenizer)["model"]["vocab"]
    return zlib.crc32(json.dumps(tokens, sort_keys=True).encode())


class ModelFiles(abc.ABC):
    config: Config
    origin: Origin  # its revision is the hub's, or else a checksum

    @abc.abstractmethod
    def read(self, name: str, part: tuple[slice, ...]) -> np.ndarray: ...


class SafetensorsFiles(ModelFiles):
    def __init__(self, source: str, folder: str, revision: str | None = None) -> None:
        self.source, self.config = source, config_in(source, folder)
        names = ["model.safetensors"]
        with failing_as(f"Could not read {source}", "It needs safetensors weights."):
            if not Path(folder, names[0]).exists():
                listing = Path(folder, "model.safetensors.index.json").read_bytes()
                names = sorted(set(json.loads(listing)["weight_map"].values()))
            paths = [os.path.join(folder, name) for name in names]
            files: list[Any] = [safetensors.safe_open(path, "numpy") for path in paths]
        listed = ((file, file.keys()) for file in files)
        self.places = {key: (file, key) for file, keys in listed for key in keys}
        self.require_fitting(architecture_of(self.config, source))
        paths.append(os.path.join(folder, "config.json"))
        self.origin = {"revision": revision or " ".join(map(file_checksum, paths))}
        if (tokenizer := Path(folder, "tokenizer.json")).exists():
            with failing_as(f"Could not read {tokenizer}"):
                self.origin["tokens"] = vocabulary_digest(tokenizer.read_text("utf-8"))

    def require_fitting(self, plan: Architecture) -> None:
        """A file that was saved with no head has no first part to its names."""
        shapes, stem = plan.shapes(), plan.embedding.partition(".")[0]
        if plan.embedding not in self.places:
            self.places = {f"{stem}.{key}": own for key, own in self.places.items()}
        for name, shape in shapes.items():
            if name not in self.places:
                raise ScriptError(f"{self.source} lacks the weight {name}.")
            file, key = self.places[name]
            stored = file.get_slice(key)
            found, kind = tuple(stored.get_shape()), stored.get_dtype()
            if found != shape or kind not in ("F32", "F16", "BF16"):
                problem = f"{self.source} has {name} as {kind} of {found}"
                raise ScriptError(f"{problem}, but its config needs floats of {shape}.")
        for name in sorted(self.places.keys() - shapes.keys()):
            some = (slice(None, None, max(plan.vocabulary // 64, 1)), slice(None))
            is_a_copy = name == UNTIED_HEAD and np.array_equal(
                self.read(name, some), self.read(plan.embedding, some)
            )
            if not (is_a_copy or STORED_TABLES.fullmatch(name)):
                raise ScriptError(
                    f"{self.source} has {name}, but its config has no use for it."
                )

    def read(self, name: str, part: tuple[slice, ...]) -> np.ndarray:
        file, key = self.places[name]
        return np.asarray(file.get_slice(key)[part])


class RunFiles(ModelFiles):
    """The weights that its infer.py uses, with any adapters merged in."""

    def __init__(self, folder: str) -> None:
        record = read_record(folder)
        saved = glob.glob(os.path.join(glob.escape(folder), "*.keras"))
        if not (record["finished"] and record["weights"] and len(saved) == 1):
            raise ScriptError(f"{folder} must be a finished run with one .keras file.")
        with reading(saved[0]) as local:
            read_weights_metadata(local)  # which sees damage
            model = keras.models.load_model(local, compile=False)
        if (weights := os.path.join(folder, record["weights"])) != saved[0]:
            load_weights(model, weights)
        self.layer = model.layers[-1]
        if not hasattr(self.layer, "merged"):
            raise ScriptError(f"{folder} is no run of `language_model` or `decoder`.")
        self.config = json.loads(self.layer.origin[self.layer.source]["config"])
        fields = record["learned"]["fields"].values()
        [tokenizer] = (own["tokenizer"] for own in fields if "tokenizer" in own)
        self.origin = {
            "revision": str(checksum_of_values(map(whole_value, model.weights))),
            "samples": samples_behind(record),
            "tokens": vocabulary_digest(tokenizer),
        }

    def read(self, name: str, part: tuple[slice, ...]) -> np.ndarray:
        return np.asarray(self.layer.merged(name)[part])


def config_in(source: str, folder: str) -> Config:
    advice = (
        "A language model is an hf:// name, a local folder in that layout, or a run."
    )
    with failing_as(f"Could not read the config of {source}", advice):
        return dict(json.loads(Path(folder, "config.json").read_bytes()))


def open_model_files(source: str, revision: str | None) -> ModelFiles:
    """With a `revision`, they must be those that a run began with."""
    if source.startswith(HUB):
        hub = HubFolder(source, "config.json", revision)
        architecture_of(config_in(source, hub.path), source)  # before a long download
        hub.fetch_weights(is_native=False)
        hub.fetch("tokenizer.json")
        return SafetensorsFiles(source, hub.path, hub.revision)
    if revision and not os.path.isdir(source):
        problem = f"This run began from {source}, which is not there"
        raise ScriptError(
            f"{problem}. A run does not store frozen weights: restore it."
        )
    is_run = os.path.exists(os.path.join(source, "run.json"))
    files = RunFiles(source) if is_run else SafetensorsFiles(source, source)
    home, name = os.path.split(os.path.normpath(source))
    if name == "transformers" and (record := read_record(home)):
        files.origin |= {"run": home or ".", "samples": samples_behind(record)}
    if revision not in (None, files.origin["revision"]):
        problem = f"{source} has changed since this run began from it"
        raise ScriptError(f"{problem}: restore it, or train again with --fresh.")
    return files
