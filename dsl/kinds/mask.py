"""The output `mask`."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..catalog import expects as k
from ..catalog.records import Map
from ..catalog.slots import CLASSES, Slot, Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, OutputField
from ..plan.settings import Dataset
from .base import (
    COLUMN,
    SCORING,
    Context,
    Kind,
    Misfit,
    Problem,
    first,
    stated,
)
from .classes import class_count, class_names, label_options, names_problem, one_class

_COLOUR = k.Expects('a colour such as "#ff0000"', lambda value: bool(re.fullmatch("#[0-9a-fA-F]{6}", str(value))))
_SHADE = k.whole(0, 65535) | _COLOUR | k.list_of(k.whole(0, 255), 3)
_MOST_CLASSES = 30_000


def _shade(value: Any) -> object:
    return tuple(bytes.fromhex(value[1:])) if isinstance(value, str) else value


class Mask(Kind):
    word = Word(
        "output",
        "A class for each pixel of the image input",
        {
            "column": COLUMN,
            "classes": Slot(CLASSES | k.map_of(_SHADE)),
            "ignore": Slot(_SHADE | k.NONE, None),
            **SCORING,
        },
    )
    takes_patterns = may_stream = True

    def size(self, given: Mapping[str, Any]) -> int | None:
        return class_count(given)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        classes, ignore, size = declared["classes"].value, declared["ignore"].value, declared.size or 0
        if size > _MOST_CLASSES:
            return "classes", f"a mask has at most {_MOST_CLASSES:,} classes", ""
        if problem := names_problem(declared):
            return problem
        shades = [_shade(value) for _, value in classes] if isinstance(classes, Map) else list(range(size))
        if len(set(shades)) < size:
            return "classes", "two classes have the same value", ""
        return ("ignore", "this is also a class", "leave it out of `classes`") if _shade(ignore) in shades else None

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        sides = {other["shape"].value[:2] for other in inputs if other.word == "image"}
        return None if len(sides) == 1 else ("a mask needs an image input, and all of them at one size", "")

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        image = next(field for field in context.inputs if field.kind == "image")
        place = {"positions": image.shape[:2], "follows": image.name}
        return one_class(output, declared, context, names=class_names(declared), **place, skips=True)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        options = label_options(field) | {"column": first(script, declared)} | stated(script, declared, "ignore")
        parts = script.value(declared["classes"]), literal(field.follows), literal(field.positions)
        return call("BinaryMask" if field.kind == "binary_label" else "Mask", *parts, **options)
