"""What the compiler asks of a kind of field, and what several share."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..catalog import expects as k
from ..catalog.slots import LOSS, METRICS, Slot, Word
from ..code import Writer, call, list_of, literal, unless
from ..plan.fields import Declaration, InputField, OutputField
from ..plan.settings import Dataset

# What only an output takes.
SCORING = {"loss": LOSS, "metrics": METRICS, "weight": Slot(k.NOT_NEGATIVE | k.NONE, None, True)}
COLUMN, COLUMNS, SHAPE = Slot(k.NAME), Slot(k.one_or_list(k.NAME)), Slot(k.list_of(k.COUNT))
CASE = Slot(k.one_of("join", "keep"), "join")
MISSING = Slot(k.one_of("error", "skip"), "error")

Problem = tuple[str, str, str]  # the argument at fault, a message and a hint
Misfit = tuple[str, str]  # a message and a hint
Options = dict[str, ast.expr | None]


class Context(NamedTuple):
    """The rest of the spec, as a field is lowered."""

    data: Dataset
    inputs: Sequence[InputField] = ()  # for an output
    wants_one_hot: bool = False  # whether the loss or the mixing takes labels so
    wants_ctc: bool = False


class Kind:
    """A subclass needs its `word`, and for each role the method that lowers it and the one that prints it."""

    word: Word
    files: str | None = None  # what the files that its cells name would be
    takes_patterns = False  # whether its column may be a path such as "photos/{id}.jpg"
    may_stream = False  # whether batches may read it, so that `cache` has a use
    naming: tuple[str, tuple[str, ...]] | None = None  # an argument that names an input, and that input's words

    def size(self, given: Mapping[str, Any]) -> int | None:
        """`NAME.size`: its classes or columns, from its arguments."""
        return None

    def parts(self, declared: Declaration, role: str) -> tuple[str, ...]:
        """What a model may read of it after a dot, each of which is then an input."""
        return ()

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        """With its own arguments."""
        return None

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        """With the sources or the other fields."""
        return None

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        """By default it is `size` floats."""
        return InputField(name, declared.word, (declared.size or 0,), declared=declared)

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        """`output` is `size` floats, with what every output has."""
        return output

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        """The call of its class in the runtime."""
        raise NotImplementedError

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        raise NotImplementedError

    def raw_input(self, field: InputField) -> tuple[tuple[int, ...], str, object]:
        """For `verify`: one example's shape and type as the runtime reads it, and a value to fill it with."""
        return (field.shape, "uint8", 255) if field.brightest else (field.shape, field.dtype, 1)


def input_named(declared: Declaration, context: Context) -> InputField:
    return next(field for field in context.inputs if field.name == declared["of"].value)


def folded(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def format_problem(format: str | None) -> tuple[str, str] | None:
    """Of a date's format, with a hint."""
    if format is None:
        return None
    found, hint = re.findall("%(.)", format.replace("%%", "")), 'write it as Python does, such as "%d.%m.%Y %H:%M"'
    if not found or set(found) - set("aAwdbBmyYHIpMSfzZjUWcxXGuV"):
        return "this is not a date's format", hint
    if len(set(found)) < len(found) or ("M" in found and not {"H", "I"} & set(found)):
        return "`%m` is the month and `%M` the minute, and each part comes once", hint
    return None


def first(script: Writer, declared: Declaration) -> ast.expr:
    return script.value(declared.arguments[0][1])


def column_list(script: Writer, declared: Declaration) -> ast.expr:
    code = first(script, declared)
    return list_of([code]) if isinstance(declared.arguments[0][1].value, str) else code


def stated(script: Writer, declared: Declaration, *names: str) -> Options:
    """Those of these arguments that are not at their default."""
    return {name: script.value(declared[name]) for name in names if name in declared.stated}


def setting_name(field: InputField | OutputField, what: str, unnamed: str) -> str:
    return f"{field.name}_{what}".upper() if field.declared else unnamed


def limit_code(script: Writer, field: InputField | OutputField) -> ast.expr | None:
    if (limit := field.limit) is None:
        return None
    options = {"whole": unless(False, limit.whole), "warns": unless(False, limit.warns)}
    high, reaches = unless(None, limit.high), unless(None, limit.reaches)
    made = call("Limit", literal(limit.why), literal(limit.low), high, reaches=reaches, **options)
    name = setting_name(field, "limit", "INPUT_LIMIT" if isinstance(field, InputField) else "TARGET_LIMIT")
    return script.constant(name, made)
