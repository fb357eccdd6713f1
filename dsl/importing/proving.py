"""Moving the weights into the spec's own model, and proving that it computes the same."""

import re
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ..plan.plan import Plan
from ..scripts import built, for_reading, load
from ..templates.runtime.keras_fixes.private import all_layers
from ..templates.runtime.runs.weights_metadata import add_weights_metadata
from .loading import CannotImport
from .steps import graph_of, leaves, steps_of

TOLERANCE, MIXED_TOLERANCE = 1e-4, 5e-2  # as a share of the largest output


def _is_adapted(layers: list[Any]) -> bool:
    return any(isinstance(layer, keras.layers.Normalization) for layer in layers)


def _move_weights(old: Any, new: Any, plan: Plan) -> None:
    # Keras sorts named outputs, and the spec has them in the old model's order.
    ends = [new._outputs_struct[field.name] for field in plan.outputs] if plan.outputs[1:] else []
    sources, targets = ([layer for layer in found if layer.weights] for found in (leaves(old), leaves(new, ends)))
    for at in range(len(sources)):  # the spec states an adapted `Normalization`'s figures, but in an application
        while _is_adapted(sources[at : at + 1]) and not _is_adapted(targets[at : at + 1]):
            del sources[at]
    shapes = [[[tuple(weight.shape) for weight in layer.weights] for layer in each] for each in (sources, targets)]
    if shapes[0] != shapes[1]:
        raise CannotImport("the spec's model would have other weights than this one")
    for source, target in zip(sources, targets, strict=True):
        target.set_weights(source.get_weights())


def _batches(old: Any, plan: Plan) -> list[list[Any]]:
    """Fractions, and whole numbers that suit pixels and every `Embedding`."""
    dice = np.random.RandomState(0)
    top = min([256, *(layer.input_dim for layer in all_layers(old) if isinstance(layer, keras.layers.Embedding))])
    fractions = [dice.rand(3, *field.shape).astype(field.dtype) for field in plan.inputs]
    return [fractions, [dice.randint(0, top, (3, *field.shape)).astype(field.dtype) for field in plan.inputs]]


def _own_outputs(old: Any, plan: Plan) -> list[tuple[list[Any], list[Any]]]:
    """Each batch that the model can take, with what it gives."""
    graph, found, reason = graph_of(old), [], ""
    for batch in _batches(old, plan):
        try:
            outputs = graph(keras.tree.pack_sequence_as(graph._inputs_struct, batch), training=False)
            found.append((batch, keras.tree.flatten(outputs)))
        except Exception as error:  # each backend has its own
            reason = re.sub(r"\x1b\[\dm", "", str(error))[:300]
    if not found:
        raise CannotImport(f"the model itself fails on random input: {reason}")
    return found


def _gap(new: Any, plan: Plan, batch: list[Any], before: list[Any]) -> float:
    named = {field.name: values for field, values in zip(plan.inputs, batch, strict=True)}
    after = new(named if len(batch) > 1 else batch[0], training=False)
    after = [after[field.name] for field in plan.outputs] if isinstance(after, dict) else [after]
    gaps = [0.0]
    for wanted, got in zip(before, after, strict=True):
        wanted, got = (np.asarray(keras.ops.cast(each, "float32")) for each in (wanted, got))
        if wanted.shape != got.shape or (np.isfinite(wanted) != np.isfinite(got)).any():
            return np.inf
        is_finite = np.isfinite(wanted)
        gaps.append(
            np.abs(wanted - got).max(initial=0, where=is_finite) / np.abs(wanted).max(initial=1e-30, where=is_finite)
        )
    return float(max(gaps))


def write_weights(old: Any, plan: Plan, path: Path) -> float:
    """Gives how far the outputs differ, once that file is loaded into a new model."""
    with built(for_reading(plan)) as folder:
        script = load(folder / "train.py")
    _move_weights(old, model := script.build_model(), plan)
    model.save_weights(path)
    add_weights_metadata(str(path), {})  # which says that a spec made its layers
    (model := script.build_model()).load_weights(path)
    with np.errstate(all="ignore"):
        gap = max(_gap(model, plan, *pair) for pair in _own_outputs(old, plan))
    is_short = any(layer.compute_dtype.endswith("float16") for layer in leaves(old))
    if gap > (MIXED_TOLERANCE if is_short else TOLERANCE):
        random = [step.operation.name for step in steps_of(old) if step.kwargs.get("training")]
        cause = f", as `{random[0]}` is applied with `training=True`" if random else ""
        raise CannotImport(f"the spec's model would give other outputs, by {gap:.2g} of their size{cause}")
    return gap
