"""Where a model's pretrained parts came from, and how they are built.

A run stores this, so that it goes on with one revision and predicts with no network.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from typing import Any

import keras

from ..keras_fixes.private import all_layers

STORED_ORIGINS: contextvars.ContextVar[Mapping[str, Any]] = contextvars.ContextVar(
    "origins"
)


@contextlib.contextmanager
def recalling_origins(record: Mapping[str, Any]) -> Iterator[None]:
    """A model that is built inside it follows that run's record."""
    before = STORED_ORIGINS.set(record.get("pretrained", {}))
    try:
        yield
    finally:
        STORED_ORIGINS.reset(before)


def origins_in(model: keras.Model) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for layer in all_layers(model):
        found |= vars(layer).get("origin", {})
    return found
