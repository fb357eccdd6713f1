"""The output `tags`."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..catalog.slots import CLASSES, Slot, Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, OutputField, Whole
from ..plan.settings import Dataset
from .base import COLUMN, SCORING, Context, Kind, Misfit, Problem, first, input_named
from .classes import class_count, class_names, classes_code, label_options, names_problem, one_class

ENTITY_TAG = re.compile(r"O|[BIESLU]([-_].+)?")


class Tags(Kind):
    word = Word(
        "output",
        "A class for each word of a text",
        {"column": COLUMN, "of": COLUMN, "classes": Slot(CLASSES), **SCORING},
    )
    naming = "of", ("text",)

    def size(self, given: Mapping[str, Any]) -> int | None:
        return class_count(given)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        if declared.of and declared.of.columns[1:]:
            return "of", "tags go with the words of one text, not of a pair", ""
        return names_problem(declared)

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        if any(other.word != "tags" and other.of == declared.of for other in outputs):
            return (
                "a text with tags is read as words, which its other output can't point into",
                "give that its own input",
            )
        return None

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        text, names = input_named(declared, context), class_names(declared)
        scores = (("entity_f1", "EntityF1"),) if names and all(map(ENTITY_TAG.fullmatch, names)) else ()
        usual = ("accuracy", *dict(scores))
        whole = Whole("a tag for each word", scores, usual, ("class_name", "class_index", "probability"))
        place = {"positions": text.shape, "follows": text.name}
        return one_class(output, declared, context, names=names, **place, skips=True, whole=whole)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        given = classes_code(script, field), literal(field.follows), literal(field.positions[0])
        return call("Tags", *given, column=first(script, declared), **label_options(field))
