"""One of Keras's operations on tensors, as a spec has it."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from ..catalog.ops import op_entry
from ..catalog.records import REQUIRED
from .calls import by_parameter, meaning, snake_case, value_text
from .loading import CannotImport
from .steps import Step

_SIGNS = {"Add": "+", "Subtract": "-", "Multiply": "*", "TrueDivide": "/", "Divide": "/", "Power": "**"}
LARGEST_CONSTANT = 256


def _index_text(part: Any) -> str:
    if isinstance(part, slice):
        bounds = ("" if bound is None else str(bound) for bound in (part.start, part.stop, part.step))
        return ":".join(bounds).removesuffix(":")
    return "..." if part is ... else value_text(part)


def operation_text(step: Step, name_of: Callable[[Any], str]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, keras.KerasTensor):
            return name_of(value)
        if isinstance(value, list | tuple) and any(isinstance(each, keras.KerasTensor) for each in value):
            return f"[{', '.join(map(text, value))}]"
        if not (isinstance(value, np.ndarray) or keras.ops.is_tensor(value)) or not np.ndim(value):
            return value_text(value)
        if np.size(value) > LARGEST_CONSTANT:
            raise CannotImport(f"a constant of {tuple(value.shape)} is too large to write out")
        return f"ops.array({value_text(value)})"

    kind = type(step.operation).__name__
    if kind in _SIGNS:
        first, second = (f"({each})" if each[0] == "-" or " / " in each else each for each in map(text, step.args))
        return f"{first} {_SIGNS[kind]} {second}"
    if kind == "Negative":
        return f"-{text(step.args[0])}"
    if kind == "GetItem":
        key = step.args[1] if isinstance(step.args[1], tuple | list) else [step.args[1]]
        return f"{text(step.args[0])}[{', '.join(map(_index_text, key))}]"
    stem = snake_case(kind)
    entry = op_entry(stem) or op_entry(stem.replace("_", "")) or op_entry(f"image.{stem}")
    if entry is None or entry.refusal:
        raise CannotImport(f"a spec has no way to write the operation `{kind}`")
    config = {name: value for name, value in step.operation.get_config().items() if name != "name"}
    if kind == "Einsum":
        return f"ops.einsum({', '.join(map(text, [config['subscripts'], *step.args]))})"
    # An operation may call its tensors otherwise than its function does.
    free = [each.name for each in entry.parameters if each.name not in config and each.name not in step.kwargs]
    given = config | dict(zip(free, step.args, strict=False)) | by_parameter(step.operation, (), step.kwargs)
    parts, is_in_order = [], True
    for parameter in entry.parameters:
        value = given.get(parameter.name, parameter.default)
        is_tensor = isinstance(value, keras.KerasTensor | np.ndarray) or keras.ops.is_tensor(value)
        if value is REQUIRED:
            raise CannotImport(f"the `{parameter.name}` of the operation `{kind}` is not known")
        if (
            parameter.default is not REQUIRED
            and not is_tensor
            and meaning(value) in (parameter.default, [parameter.default])
        ):
            is_in_order = False
            continue
        is_in_order &= parameter.default is REQUIRED or parameter.name in ("x1", "x2")
        is_one_axis = parameter.name == "axis" and isinstance(value, list | tuple) and len(value) == 1
        parts.append(f"{parameter.name}=" * (not is_in_order) + text(value[0] if is_one_axis else value))
    is_list_of_one = kind in ("Split", "Unstack") and len(step.outputs) == 1
    return f"{entry.path}({', '.join(parts)})" + "[0]" * is_list_of_one
