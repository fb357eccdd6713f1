"""Where a model's pretrained parts came from, and by which rules it is built.

A run stores this, so that it goes on with one revision and predicts with no network.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypedDict

import keras

from ..keras_fixes.private import all_layers
from ..runs.record import Record, has_first_rules


class Origin(TypedDict, total=False):
    config: str  # the network's, as JSON
    revision: str | None
    scaling: dict[str, object] | None  # the arguments of a `Rescaling`
    samples: list[str]  # of the rows that it was trained on, where it is a run's
    run: str  # the folder of that run, where the source is its export
    tokens: int  # a digest of a language model's vocabulary
    activation: str  # its makers', where KerasHub has another


class Recalled(NamedTuple):
    origins: Mapping[str, Origin]
    has_first_rules: bool  # which let some of a text's padding count


RECALLED: contextvars.ContextVar[Recalled | None] = contextvars.ContextVar(
    "recalled", default=None
)


@contextlib.contextmanager
def building_as(recalled: Recalled) -> Iterator[None]:
    before = RECALLED.set(recalled)
    try:
        yield
    finally:
        RECALLED.reset(before)


def recalling_origins(
    record: Record, keeps_rules: bool = True
) -> contextlib.AbstractContextManager[None]:
    """A model that is built inside it follows that run's record."""
    is_early = has_first_rules(record)
    return building_as(Recalled(record.get("pretrained", {}), is_early and keeps_rules))


def recalled_now() -> Recalled:
    return RECALLED.get() or Recalled({}, False)


def origins_in(model: keras.Model) -> dict[str, Origin]:
    found: dict[str, Origin] = {}
    for layer in all_layers(model):
        found |= vars(layer).get("origin", {})
    return found
