"""Gives each layer its own weights, where an edit has changed Keras's order of layers.

A file holds weights by class and position, and Keras orders layers by their distance from
the output. So a Dropout in one of two branches can make the two swap weights.
"""

import collections
import contextlib
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import h5py
import keras

from ..io.files import reading
from ..keras_fixes.private import snake_case, uncompiled
from ..runs.weights_metadata import metadata_text


class Level(NamedTuple):
    """The layers of a model, or of a model inside it, beside those in a file."""

    path: str
    moves: dict[str, str]  # from a slot in the file to the one that should get it
    names: list[str]  # of the layers that move
    is_edited: bool  # whether layers were added or removed


def slots_of(model: keras.Model) -> dict[str, keras.Layer]:
    """Its layers, by what a weights file calls their places."""
    slots, counts = {}, collections.Counter[str]()
    for layer in model.layers:
        kind = snake_case(type(layer).__name__)
        slots[f"{kind}_{counts[kind]}".removesuffix("_0")] = layer
        counts[kind] += 1
    return slots


def without_number(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def identities(names: dict[str, str]) -> dict[str | int, str]:
    """Slots of one class, each by the name that its layer was given, or else by its turn."""
    turns, found = {}, dict[str | int, str]()
    for slot, name in names.items():
        stem = without_number(name)
        if stem == without_number(slot):  # Keras numbered it as it was made
            turns[slot] = int(name.removeprefix(stem).lstrip("_") or 0)
        else:
            found[name] = slot
    found.update(enumerate(sorted(turns, key=turns.__getitem__)))
    return found


def misplaced(stored: Any, slots: dict[str, keras.Layer]) -> dict[str, str]:
    classes, moves = collections.defaultdict(list), dict[str, str]()
    for slot, layer in slots.items():
        is_named = "name" in getattr(stored.get(f"{slot}/vars"), "attrs", {})
        if is_named and layer.weights:
            classes[without_number(slot)].append(slot)
    for group in classes.values():
        old = identities({slot: stored[slot]["vars"].attrs["name"] for slot in group})
        new = identities({slot: slots[slot].name for slot in group})
        if old.keys() == new.keys():
            moves |= {old[key]: new[key] for key in old if old[key] != new[key]}
    return moves


def levels_of(group: Any, model: keras.Model, path: str = "") -> Iterator[Level]:
    """Outermost first. A path is where that level lies once those above it have moved."""
    if (stored := group.get("layers")) is None:
        return
    slots, path = slots_of(model), f"{path}/layers"
    moves = misplaced(stored, slots)
    names = [slots[slot].name for slot in moves]
    yield Level(path, moves, names, set(stored) != set(slots))
    for old in stored:
        if isinstance(inner := slots.get(new := moves.get(old, old)), keras.Model):
            yield from levels_of(stored[old], inner, f"{path}/{new}")


@contextlib.contextmanager
def in_order_for(model: keras.Model, path: str) -> Iterator[str]:
    """Yield that local file's weights, where this model looks for them."""
    with tempfile.TemporaryDirectory() as scratch:
        weights = path
        if path.endswith(".keras"):
            with zipfile.ZipFile(path) as archive:
                weights = archive.extract("model.weights.h5", scratch)
        with h5py.File(weights) as file:
            levels = list(levels_of(file, model))
        names = [name for level in levels for name in level.names]
        # Only a spec's layers are known to be made in the same turn after an edit.
        if names and any(level.is_edited for level in levels) and metadata_text(path):
            if weights == path:
                weights = shutil.copyfile(
                    path, os.path.join(scratch, "moved.weights.h5")
                )
            with h5py.File(weights, "a") as file:
                for level in levels:
                    for old, new in level.moves.items():
                        file[level.path].move(old, f"moved-{new}")
                    for new in level.moves.values():
                        file[level.path].move(f"moved-{new}", new)
        elif names:
            print(
                f"Warning: {os.path.basename(path)} has {', '.join(names)} in another "
                "order. Weights are loaded by position, so check that none are swapped."
            )
        yield weights


def load_weights_in_order(model: keras.Model, path: str, advice: str = "") -> None:
    """From a file that another spec may have made."""
    with reading(path, advice) as local, uncompiled(model):
        if not local.endswith((".keras", ".h5")):  # such as a sharded file's index
            model.load_weights(local)
            return
        with in_order_for(model, local) as ordered:
            model.load_weights(ordered)
