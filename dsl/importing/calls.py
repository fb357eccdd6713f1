"""A Keras object as the shortest call that makes an equal one."""

import copy
import inspect
import json
import re
import warnings
from functools import cache
from typing import Any

import keras
import numpy as np

from ..analysis.training.sweep import as_written
from ..catalog import signatures
from ..catalog.records import REQUIRED, Entry
from .loading import CannotImport

_MODULES = ("layers", "initializers", "regularizers", "constraints", "optimizers", "losses", "metrics")
# These say nothing of what an object computes.
_IGNORED = ("name", "dtype", "module", "registered_name", "shared_object_id", "build_config", "quantization_config")


def meaning(config: Any) -> Any:
    """A stored form, as far as it matters."""
    if isinstance(config, dict):
        if config.get("class_name") == "__tuple__":
            return meaning(config["config"]["value"])
        return {key: meaning(value) for key, value in config.items() if key not in _IGNORED}
    if isinstance(config, list | tuple):
        return [meaning(each) for each in config]
    return plain_number(config) if isinstance(config, float) else config


def plain_number(value: float) -> float:
    """0.0010000000474974513 is 0.001 that went through float32."""
    short = np.float32(value) if abs(value) < 1e38 else value
    return float(str(short)) if float(short) == value else value


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


def entry_of(thing: Any) -> Entry:
    kind = type(thing)
    module = next((name for name in _MODULES if getattr(getattr(keras, name), kind.__name__, None) is kind), None)
    if (entry := signatures.entry_at(f"{module}.{kind.__name__}")) is None:
        raise CannotImport(
            f"`{kind.__name__}` is not one of Keras's own classes; a spec can use it through `python(...)`"
        )
    if entry.refusal:
        raise CannotImport(f"a spec can't use `{entry.name}`: {entry.refusal}")
    return entry


def value_text(value: Any) -> str:
    if isinstance(value, dict) and "class_name" in value:
        return _stored_text(value)
    if isinstance(value, np.ndarray | np.generic) or keras.ops.is_tensor(value):
        return value_text(np.asarray(value).tolist())
    if isinstance(value, list | tuple):
        inside = ", ".join(map(value_text, value))
        return f"({inside}{',' * (len(value) == 1)})"
    if isinstance(value, float) and np.isfinite(value):
        divisor = round(1 / value, 1) if 0 < value < 1 and len(repr(plain_number(value))) > 12 else 0
        if divisor and 1 / divisor == value:
            return f"1 / {divisor:.15g}"
        return repr(plain_number(value)).replace("e-0", "e-")
    if value is None or isinstance(value, int | str):
        return as_written(value)
    raise CannotImport(f"a spec has no way to write {value!r:.60}")


def _stored_text(stored: dict[str, Any]) -> str:
    if stored["class_name"] == "function":
        raise CannotImport(f"the function `{stored.get('config')}` is not Keras's own")
    made = keras.saving.deserialize_keras_object(stored)
    return call_text(made) if hasattr(made, "get_config") else value_text(made)


def _shorter_forms(value: Any) -> list[Any]:
    if isinstance(value, list | tuple) and value and all(each == value[0] for each in value):
        return [*_shorter_forms(value[0]), value[0]]
    return [snake_case(value["class_name"])] if isinstance(value, dict) and "class_name" in value else []


@cache
def _fewest_arguments(kind: Any, stored: str) -> dict[str, Any]:
    """Each is left out, or shortened, if Keras then makes the same."""
    config = json.loads(stored)

    def made_of(arguments: dict[str, Any]) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return meaning(
                    keras.saving.serialize_keras_object(kind.from_config(copy.deepcopy(arguments)))["config"]
                )
        except Exception:  # each class refuses in its own way
            return None

    wanted = made_of(config)
    for name in reversed(list(config)) if wanted is not None else ():
        rest = {key: value for key, value in config.items() if key != name}
        tries = [rest, *(config | {name: short} for short in _shorter_forms(config[name]))]
        config = next((each for each in tries if made_of(each) == wanted), config)
    return dict(config)


def _short_numbers(values: Any) -> Any:
    return [*map(_short_numbers, values)] if np.ndim(values) else plain_number(float(values))


def call_text(thing: Any) -> str:
    entry, config = entry_of(thing), keras.saving.serialize_keras_object(thing)["config"]
    kept = {name: value for name, value in config.items() if name not in ("name", "dtype")}
    if isinstance(thing, keras.layers.Normalization) and thing.weights:  # which `adapt` has set
        kept |= {name: _short_numbers(getattr(thing, f"adapt_{name}").numpy()) for name in ("mean", "variance")}
    kind: Any = type(thing)
    arguments = dict(_fewest_arguments(kind, json.dumps(kept)))
    if entry.kind == "layer" and not thing.weights:
        arguments.pop("trainable", None)
    parts, is_in_order = [], True
    for index, parameter in enumerate(entry.parameters):
        if arguments.get(parameter.name, REQUIRED) == parameter.default:
            arguments.pop(parameter.name, None)
        if parameter.name in arguments:
            # As people write them: `Conv2D(32, 3)`, `MaxPooling2D(3)`, `Adam(0.01)`.
            is_usual = index == 0 and parameter.name in ("pool_size", "learning_rate", "size", "l1", "l2")
            is_in_order &= parameter.positional and (parameter.default is REQUIRED or is_usual)
            parts.append(f"{parameter.name}=" * (not is_in_order) + value_text(arguments.pop(parameter.name)))
        else:
            is_in_order = False
    if arguments:
        raise CannotImport(f"a spec's `{entry.name}` has no argument `{next(iter(arguments))}`")
    return f"{entry.name}({', '.join(parts)})"


def by_parameter(operation: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """What a layer or an operation was applied to, without what is at its default."""
    signature = inspect.signature(operation.call)
    given = dict(zip(signature.parameters, args, strict=False)) | kwargs
    return {
        name: value
        for name, value in given.items()
        if name not in signature.parameters or value is not signature.parameters[name].default
    }
