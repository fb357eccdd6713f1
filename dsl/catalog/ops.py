"""The functions of `keras.ops`, from the file that tools/extract_catalog.py writes."""

import json
import os
from functools import cache
from typing import Any

from ..plan.expressions import Made
from .records import Entry
from .signatures import needed_keras, parameters_of

OPS = "ops."
_TAKES_CODE = "it takes a Python function; write a layer or an objective, and use `python(...)`"
_REFUSALS = {
    **dict.fromkeys(["cond", "switch", "map", "vectorize", "vectorized_map", "custom_gradient", "jvp"], _TAKES_CODE),
    **dict.fromkeys(["scan", "associative_scan", "fori_loop", "while_loop", "grad"], _TAKES_CODE),
    **dict.fromkeys(["shape", "ndim", "size"], "write `x.shape`"),
    **dict.fromkeys(["convert_to_numpy", "is_tensor", "dtype"], "it does not give a tensor"),
    **dict.fromkeys(["empty", "empty_like"], "its values are not defined; use `ops.zeros_like`"),
    "get_item": "write `x[...]`",
}


@cache
def _data() -> Any:
    with open(os.path.join(os.path.dirname(__file__), "ops.json"), "rb") as file:
        return json.load(file)["entries"]


def op_names() -> list[str]:
    """Such as "exp" and "image.resize"."""
    return [name for name in _data() if name not in _REFUSALS]


def op_entry(name: str) -> Entry | None:
    if (found := _data().get(name)) is None:
        return None
    parameters = parameters_of(found["parameters"])
    return Entry(OPS + name, "op", OPS + name, parameters, (), found.get("since"), refusal=_REFUSALS.get(name))


def op_needs_keras(made: Made) -> tuple[int, int]:
    return needed_keras(made, op_entry(made.path.removeprefix(OPS)))
