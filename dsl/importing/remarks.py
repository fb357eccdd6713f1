"""What bears on how a model trains, and a spec leaves out. Comparing outputs can't show it."""

from collections.abc import Iterator
from typing import Any

import keras

from .loading import Loaded
from .steps import Step, leaves, steps_of


def _steps_within(model: Any) -> Iterator[Step]:
    for step in steps_of(model):
        yield step
        if isinstance(step.operation, keras.Model):
            yield from _steps_within(step.operation)


def _trains_otherwise(layer: Any) -> bool:
    if isinstance(layer, keras.Model):
        return any(map(_trains_otherwise, leaves(layer)))
    if isinstance(layer, keras.layers.BatchNormalization):
        return bool(layer.trainable)
    return "Dropout" in type(layer).__name__ or bool(getattr(layer, "dropout", 0))


def held_in_prediction(loaded: Loaded) -> list[Any]:
    """The layers and models that are applied with `training=False`, where that matters."""
    major, minor = (int(part) for part in loaded.keras_version.split(".")[:2])
    is_always_noted = major == 3 and minor < 16  # these add it to every layer that has it as its default
    held = (step.operation for step in _steps_within(loaded.model) if step.kwargs.get("training") is False)
    meant = (each for each in held if isinstance(each, keras.Model) or not is_always_noted)
    return list({id(each): each for each in meant if _trains_otherwise(each)}.values())


def remarks(loaded: Loaded, stated: list[Any]) -> Iterator[str]:
    """The spec keeps the BatchNorm statistics of the models in `stated`."""
    if held := [f"`{each.name}`" for each in held_in_prediction(loaded) if each not in stated]:
        yield f"`training=False` is left out for {', '.join(held)}: dropout there is on, and BatchNorm learns."
    for layer in leaves(loaded.model):
        fixed = [
            weight.name for weight in layer.non_trainable_weights if weight.name in ("kernel", "bias", "embeddings")
        ]
        if fixed and all(inner.trainable for inner in layer._flatten_layers()):
            yield f"The {fixed[0]} of `{layer.name}` was frozen alone; in the spec it trains."
    optimizer = getattr(loaded.model, "optimizer", None)
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    if any(getattr(optimizer, f"_exclude_from_weight_decay{end}", None) for end in ("", "_pattern")):
        yield "The optimizer's `exclude_from_weight_decay` is left out."
