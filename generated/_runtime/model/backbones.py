"""Opening a pretrained network: from a hub, a folder, a run or a file."""

import functools
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import keras

from ..errors import ScriptError, failing_as, one_line
from ..io.files import reading
from ..io.hub_files import HUB, HubFolder
from ..io.libraries import tensorflow_for
from ..io.quiet import import_quietly
from ..keras_fixes.private import all_layers
from ..runs.identity import samples_behind
from ..runs.record import Record, read_record
from ..runs.weights_metadata import read_weights_metadata, record_of_weights
from .origins import Origin
from .patch_positions import POSITIONS_SHAPE, with_own_positions
from .weights import load_weights

NORM_EPSILON = "layer_norm_epsilon"
EPSILON_KEYS = ("rms_norm_eps", "layer_norm_eps", NORM_EPSILON)
TANH_GELU = "gelu_approximate"
HUB_PACKAGES = '"keras-hub==0.32.*" "keras==3.15.*" huggingface_hub safetensors'


def keras_hub_for(source: str) -> ModuleType:
    try:
        library = import_quietly("keras_hub")
    except Exception as error:  # with another Keras than its own, it raises many kinds
        problem = (
            f"{source} needs KerasHub, which did not load ({one_line(error)[:120]})"
        )
        raise ScriptError(f"{problem}: pip install {HUB_PACKAGES}") from error
    if sys.modules.get("tensorflow"):
        tensorflow_for(source)
    return library


def is_keras_file(source: str) -> bool:
    """Or a run that holds one."""
    return source.endswith(".keras") or os.path.isfile(os.path.join(source, "run.json"))


def whole_models(folder: str, record: Record) -> list[Path]:
    """A run's files of its whole model, and not those of its shared networks."""
    if str(record["weights"]).endswith(".keras"):
        return [Path(folder, record["weights"])]
    others = [
        path
        for path in sorted(Path(folder).glob("*.keras"))
        if path.name not in record.get("made", {})
    ]
    # The user's own files may lie beside it, and only the run's has its fingerprint.
    return sorted(
        others,
        key=lambda path: read_weights_metadata(str(path)).get("fingerprint")
        != record["fingerprint"],
    )


def open_keras_file(source: str) -> keras.Model:
    """A run gives the weights that its own infer.py uses."""
    path, weights = source, None
    if os.path.isdir(source):
        record = read_record(source)
        saved = whole_models(source, record)
        if not (record["finished"] and saved):
            raise ScriptError(f"{source} holds no finished run with a .keras file.")
        path, weights = str(saved[0]), os.path.join(source, record["weights"])
    with reading(path) as local:
        network = keras.models.load_model(local, compile=False)
    if weights:
        load_weights(network, weights)
    return network


def pixel_scaling(library: ModuleType, folder: str) -> dict[str, object]:
    """The `scale` and `offset` that take raw pixels to what the network was trained on."""
    described = Path(folder, "preprocessor_config.json")
    if described.is_file():
        facts = json.loads(described.read_bytes())
        factor = (
            facts.get("rescale_factor", 1 / 255) if facts.get("do_rescale", True) else 1
        )
        pairs = [(0, 1)] * 3
        if facts.get("do_normalize", True):
            pairs = list(zip(facts["image_mean"], facts["image_std"], strict=True))
        return {
            "scale": [factor / std for _, std in pairs],
            "offset": [-mean / std for mean, std in pairs],
        }
    converter = library.layers.ImageConverter.from_preset(folder)
    if converter is None:
        raise ValueError("it does not say how its pixels are scaled")
    config = converter.get_config()
    return {"scale": config["scale"] or 1, "offset": config["offset"] or 0}


def stated_by_makers(folder: str, *keys: str) -> object:
    """A setting of transformers', which KerasHub may not take over."""
    path = Path(folder, "config.json")
    described = json.loads(path.read_bytes()) if path.is_file() else {}
    return next((described[key] for key in keys if key in described), None)


def with_tanh_gelu(network: keras.Model) -> list[keras.Layer]:
    """KerasHub gives its BERT that form, whichever it was trained with."""
    activations = ((x, vars(x).get("activation")) for x in all_layers(network))
    return [x for x, own in activations if getattr(own, "__name__", "") == TANH_GELU]


def with_activation(network: keras.Model, name: str) -> keras.Model:
    """As a plain model, since a file of KerasHub's own class would not store the change."""
    for layer in with_tanh_gelu(network):
        layer.activation = keras.activations.get(name)
    return keras.Model(network.input, network.output, name=network.name)


def sides_of(stored: object) -> tuple[int, ...]:
    """Of a shape as Keras stores it."""
    return tuple(keras.saving.deserialize_keras_object(stored))[:2]


def open_backbone(
    source: str,
    revision: str | None,
    image_shape: tuple[int, ...] | None,
    with_weights: bool,
    stored: Mapping[str, object] | None = None,
) -> tuple[keras.Model, Origin]:
    """The network, and what was found out about it. A text model has no `image_shape`.

    `stored` has the arguments that a run built it with, which it must keep.
    """
    if is_keras_file(source):
        return open_keras_file(source), {
            "samples": samples_behind(record_of_weights(source))
        }
    library, folder = keras_hub_for(source), source
    if source.startswith(HUB):
        fetched = HubFolder(source, "config.json", revision)
        folder, revision = fetched.path, fetched.revision
        described = json.loads(Path(folder, "config.json").read_bytes())
        is_native = "registered_name" in described
        if with_weights:
            fetched.fetch_weights(is_native)
        if (
            image_shape and "pretrained_cfg" not in described
        ):  # where timm has its scaling
            fetched.fetch(
                "image_converter.json" if is_native else "preprocessor_config.json"
            )
    load = functools.partial(library.models.Backbone.from_preset, folder)
    with failing_as(f"Could not load {source}"):
        empty = load(load_weights=False)
        fixed = keras.tree.flatten(empty.input)[0].shape[1:]
        if (len(fixed) == 3) != bool(image_shape):
            raise ScriptError(
                f"{source} takes {'images' if len(fixed) == 3 else 'text'}, but is given another input."
            )
        is_resized = image_shape and None not in fixed and fixed != image_shape
        options: dict[str, object] = {"image_shape": image_shape} if is_resized else {}
        epsilon = (
            stored.get(NORM_EPSILON)
            if stored
            else stated_by_makers(folder, *EPSILON_KEYS)
        )
        if epsilon and NORM_EPSILON in empty.get_config():
            options[NORM_EPSILON] = epsilon
        del empty  # which is as large as the network
        network = load(load_weights=with_weights, **options)
        if image_shape and type(network).__name__ == "DINOV2Backbone":
            stored_sides = stored[POSITIONS_SHAPE] if stored else image_shape
            if sides_of(stored_sides) == image_shape[:2]:
                network = with_own_positions(network)
        scaling = pixel_scaling(library, folder) if image_shape else None
    origin = Origin(revision=revision, scaling=scaling)
    is_exact = stated_by_makers(folder, "hidden_act") == "gelu"
    if is_exact and with_tanh_gelu(network) and not stored:
        origin["activation"] = "gelu"
    return network, origin
