"""The output `boxes`."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import CLASSES, Slot, Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, OutputField, Whole
from ..plan.settings import Dataset
from ..sources import SOURCES
from ..sources.annotations import Annotations
from .base import COLUMN, SCORING, Context, Kind, Misfit, Problem, first, stated
from .classes import class_count, class_names, classes_code

_FORMATS = [start + name for start in ("", "rel_") for name in ("xyxy", "xywh", "cxcywh", "yxyx")]
_SCORES = (("map", "MeanAp"), ("map50", "MeanAp50"))
_COLUMNS = (("class", "class_name"), ("score", "probability"), ("box", "value"), ("picture", "picture"))


class Boxes(Kind):
    word = Word(
        "output",
        "The objects in a photo, each with a box and a class",
        {
            "column": COLUMN,
            "labels": COLUMN,
            "of": COLUMN,
            "classes": Slot(k.COUNT | CLASSES),
            "most": Slot(k.whole(1, 10_000)),
            "format": Slot(k.one_of(*_FORMATS), "xyxy"),
            **SCORING,
        },
    )
    naming = "of", ("image",)

    def size(self, given: Mapping[str, Any]) -> int | None:
        return class_count(given)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        names = class_names(declared)
        if names is not None and len({" ".join(name.split()) for name in names}) < max(len(names), 1):
            return "classes", "`classes` needs one or more different names", ""
        return None

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        if sum(other.word == "boxes" for other in outputs) > 1:
            return "a prediction file has a row for each box, so there is one `boxes`", "merge their classes"
        layouts = [source.kind for source in data.sources if isinstance(SOURCES[source.kind], Annotations)]
        if layouts and "format" in declared.stated:
            return f'`{layouts[0]}(...)` gives its boxes as "xyxy", however its files have them', "remove `format`"
        return None

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        whole = Whole(
            "boxes",
            _SCORES,
            tuple(dict(_SCORES)),
            (*(content for _, content in _COLUMNS), "class_index"),
            "BoxLoss",
            (None, None, (declared.size or 0) + 4),
            f"end with `detector({output.name})`",
            _COLUMNS,
            "report_boxes",
        )
        shape = (declared["most"].value, 5)
        return replace(output, shape=shape, names=class_names(declared), follows=declared["of"].value, whole=whole)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        given = first(script, declared), script.value(declared["labels"]), literal(field.follows)
        classes = classes_code(script, field) if field.names else literal(declared.size)
        return call("Boxes", *given, classes, **stated(script, declared, "most", "format"))
