"""Facts about Keras, for a compiler that never imports it.

Values are plain: numbers, strings, booleans, None, tuples for all sequences, tuples of
pairs for maps, `Made` for objects, `Tensor` in calls, and `UNKNOWN`. Binding arguments
to an entry's parameters, and reporting unknown or missing ones, is the caller's job.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..plan.expressions import Made
from .records import (
    REQUIRED,
    UNKNOWN,
    Applied,
    Entry,
    Kind,
    Parameter,
    Problem,
    Scaling,
    Tensor,
)

__all__ = [
    "REQUIRED",
    "UNKNOWN",
    "Applied",
    "Entry",
    "Kind",
    "Parameter",
    "Problem",
    "Scaling",
    "Tensor",
]

OLDEST_KERAS = "3.13"


def lookup(name: str, kind: Kind | None = None) -> Entry | None:
    """The entry for a name or an alias; without a kind, layers come first."""
    raise NotImplementedError


def entries(name: str) -> tuple[Entry, ...]:
    """Every kind that has this name."""
    raise NotImplementedError


def entry_of(made: Made) -> Entry | None:
    """Also knows the helpers "PositionEmbedding" and "caffe_scaling". None for a user's class."""
    raise NotImplementedError


def names(*kinds: Kind) -> tuple[str, ...]:
    """Usable names and aliases of these kinds, or of all."""
    raise NotImplementedError


def make(entry: Entry, arguments: Mapping[str, object]) -> Made:
    """Sort the arguments and drop those at their default."""
    raise NotImplementedError


def argument(made: Made, name: str) -> object:
    """An argument's value, else its default, else None."""
    raise NotImplementedError


def needed_keras(made: Made) -> str:
    """The oldest Keras that has this class and these arguments, such as "3.13"."""
    raise NotImplementedError


def check_arguments(made: Made) -> tuple[Problem, ...]:
    """Wrong types, ranges, choices and conflicts. Nested objects are checked for kind only."""
    raise NotImplementedError


def choices(entry: Entry, parameter: str) -> tuple[str, ...]:
    """The strings that a parameter takes, for completion."""
    raise NotImplementedError


def strings(kind: str) -> tuple[str, ...]:
    """Keras's strings for "activation", "initializer", "regularizer", "constraint", "loss", "metric" or "optimizer"."""
    raise NotImplementedError


def apply(layer: Made, call: Mapping[str, object]) -> Applied:
    """Call a layer or an application. `call` is keyed by the names of `Entry.call_parameters`:
    {"inputs": Tensor}, {"inputs": (Tensor, Tensor)}, {"query": Tensor, "value": Tensor, "use_causal_mask": True}.
    A layer that fails `check_arguments` gives an unknown tensor and no further problem. `trainable=false` is counted.
    """
    raise NotImplementedError


def expected_scaling(application: Made) -> Scaling:
    """The pixels that its pretrained weights expect, `include_preprocessing` considered."""
    raise NotImplementedError


def preprocess_scaling(name: str) -> Scaling | None:
    """What Keras's `preprocess_input` for this application turns raw pixels into."""
    raise NotImplementedError


def is_pretrained(application: Made) -> bool:
    raise NotImplementedError


def torch_class(name: str) -> str | None:
    """Keras's name for a PyTorch class: "Linear" gives "Dense"."""
    raise NotImplementedError


def torch_argument(entry: Entry, name: str) -> Problem | None:
    """Advice on a PyTorch (or old Keras) argument. `choices` holds the Keras name only where renaming it is all that is needed."""
    raise NotImplementedError
