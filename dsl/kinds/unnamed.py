"""The two fields that the short form is lowered to."""

import ast
from typing import Any

from ..code import Writer, call, literal, unless
from ..plan.fields import UNNAMED_INPUT, UNNAMED_OUTPUT, InputField, OutputField
from ..plan.settings import Source
from ..sources import SOURCES
from .base import (
    limit_code,
)
from .classes import classes_code, label_options
from .image import scaling


def short_columns(source: Source, output: OutputField) -> dict[str, Any]:
    """What each field reads from a source. A list is of columns that hold numbers or flags."""
    given, wanted = SOURCES[source.kind].short_columns(source)
    is_listed = output.kind == "labels" or (output.kind == "number" and source.is_table)
    if wanted and is_listed:
        wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    found = {UNNAMED_INPUT: given, UNNAMED_OUTPUT: wanted if output.has_labels else None}
    return {name: column for name, column in found.items() if column}


def _own_column(script: Writer, name: str, default: str | None = None) -> ast.expr | None:
    return unless(default, short_columns(script.plan.dataset.source, script.plan.outputs[0])[name])


def unnamed_input_code(field: InputField, script: Writer) -> ast.expr:
    data, options = script.plan.dataset, scaling(script, field)
    if data.source.kind == "csv":
        names = [name for name in ("numbers", "categories") if data.source[name].value]
        listed = {name: script.setting(name.upper(), data.source[name]) for name in names}
        options |= {"missing": unless(None, field.missing), "unscaled": unless(0, field.unscaled)}
        return call("TableRow", **listed, **options)
    if field.kind == "array":
        return call("Input", ast.Name("SHAPE"), column=_own_column(script, UNNAMED_INPUT), **options)
    options["may_be_numbers"] = unless(False, field.may_be_numbers)
    reads_files = field.takes_image_files or any(source.is_streamed for source in data.sources)
    column = _own_column(script, UNNAMED_INPUT, "image")
    return call("Images" if reads_files else "Pixels", ast.Name("SHAPE"), column=column, **options)


def unnamed_output_code(field: OutputField, script: Writer) -> ast.expr:
    """That of a spec which names only inputs is a "result"."""
    if field.is_the_input:
        return call("Reconstruction")
    if field.kind == "result":
        return call("Result", bounds=unless(None, field.bounds))
    column = _own_column(script, UNNAMED_OUTPUT, "label" if field.is_one_class else None)
    if field.classes:
        kind = {"label": "Label", "binary_label": "BinaryLabel", "labels": "Labels"}[field.kind]
        are_indices = all(SOURCES[source.kind].gives_indices for source in script.plan.dataset.sources)
        if kind == "Label" and are_indices and not field.names_from:
            kind = "OneClass"
        return call(kind, classes_code(script, field), column=column, **label_options(field))
    names, width = literal(list(field.names)) if field.names else None, field.shape[-1] if field.shape else None
    return call("RawNumber", literal(width), column=column, names=names, limit=limit_code(script, field))
