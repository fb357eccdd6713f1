"""Telling which of Keras's applications a model is, whatever it has been named."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import keras

from ..catalog import signatures
from ..catalog.applications import apply_application, traced_variants
from ..catalog.records import Refused
from .calls import meaning, value_text
from .steps import graph_of, leaves, steps_of

FEWEST_LAYERS = 18  # VGG16's, with no top


def _structure(model: Any) -> list[Any]:
    """Each step's kind and settings, and the earlier steps that it takes."""
    steps = steps_of(model)
    places = {id(tensor): at for at, step in enumerate(steps) for tensor in step.outputs}
    return [
        (
            type(step.operation).__name__,
            {
                key: value
                for key, value in meaning(step.operation.get_config()).items()
                if key not in ("trainable", "layers")
            },
            [places.get(id(source)) for source in step.sources],
        )
        for step in steps
    ]


def _endings(model: Any) -> Iterator[dict[str, Any]]:
    last, shape = steps_of(model)[-1].operation, graph_of(model).outputs[0].shape
    # ConvNeXt normalizes after it pools.
    pooler = steps_of(model)[-2].operation if isinstance(last, keras.layers.LayerNormalization) else last
    pooling = {"GlobalAveragePooling2D": "avg", "GlobalMaxPooling2D": "max"}.get(type(pooler).__name__)
    yield {"include_top": False} | ({"pooling": pooling} if pooling else {})
    if len(shape) == 2:
        activation = last.get_config().get("activation")
        stated = (
            {} if activation == "softmax" else {"classifier_activation": None if activation == "linear" else activation}
        )
        yield stated | ({} if shape[1] == 1000 else {"classes": shape[1]})


def _candidates(model: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those that the catalog gives as many weights. Only they are worth building."""
    shape, count = graph_of(model).inputs[0].shape[1:], model.count_params()
    sized = (*(size or 224 for size in shape[:2]), shape[2])
    for (name, width), ending in itertools.product(traced_variants(), list(_endings(model))):
        entry = signatures.entry_at(f"applications.{name}")
        assert entry
        for more in [{}, {"include_preprocessing": False}][: 1 + bool(entry.parameter("include_preprocessing"))]:
            try:
                found = apply_application(signatures.make(entry, {"weights": None, **width, **ending, **more}), sized)
            except Refused:
                continue
            # Scaling the input takes a few weights, which the catalog may not count.
            if found.trainable is not None and abs(found.trainable + (found.non_trainable or 0) - count) <= 8:
                yield name, width | ending | more


def _without_second_scaling(structure: list[Any]) -> list[Any]:
    """An EfficientNet has one more `Rescaling` with ImageNet's weights."""
    if [kind for kind, _, _ in structure[:3]] != ["Rescaling", "Normalization", "Rescaling"]:
        return structure
    kept = structure[:2] + structure[3:]
    return [(kind, config, [at and at - (at > 1) for at in sources]) for kind, config, sources in kept]


def application_of(model: Any) -> tuple[str, list[str]] | None:
    """Its name and its arguments' texts, if it is one."""
    graph = graph_of(model)
    if (
        len(graph.inputs) != 1
        or len(graph.outputs) != 1
        or len(graph.inputs[0].shape) != 4
        or len(leaves(model)) < FEWEST_LAYERS
    ):
        return None
    whole = _structure(model)
    structure = _without_second_scaling(whole)
    for name, options in _candidates(model):
        with warnings.catch_warnings(action="ignore"), keras.StatelessScope(initialize_variables=False):
            made = getattr(keras.applications, name)(weights=None, input_shape=graph.inputs[0].shape[1:], **options)
        if _structure(made) == structure:
            stated = options | ({"weights": None} if structure is whole else {})
            return name, [f"{key}={value_text(value)}" for key, value in stated.items()]
    return None
