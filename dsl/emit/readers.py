"""The call that reads each kind of source."""

import ast

from ..plan import expressions as e
from ..plan.settings import Source
from .code import call, list_of, literal, unless
from .script import Script

SHAPE = ast.Name("SHAPE")


def _given(script: Script, source: Source, name: str) -> ast.expr | None:
    value = source[name]
    return None if value.value in (None, ()) else script.print(value.expr)


def _label(script: Script, source: Source, name: str) -> ast.expr | None:
    """A reader parses a list of columns as numbers, so a single number's column is listed."""
    code = _given(script, source, name)
    is_one_number = script.plan.output.kind == "number" and isinstance(source[name].value, str)
    return list_of([code]) if is_one_number else code


def read_table(script: Script, source: Source, path: ast.expr, **more: ast.expr | None) -> ast.expr:
    columns = {
        name: script.settings.named(name.upper(), source[name]) if source[name].value else None
        for name in ("numbers", "categories")
    }
    allows = unless(False, source["missing"].value != "error")
    return call("read_csv", path, **columns, id=_given(script, source, "id"), allow_missing=allows, **more)


def read_listing(script: Script, source: Source, path: ast.expr, **more: ast.expr | None) -> ast.expr:
    folder, file = script.print(source["folder"].expr), _given(script, source, "file")
    return call("read_image_csv", path, SHAPE, folder=folder, file=file, **more)


def read_records(script: Script, source: Source, path: ast.expr, label: ast.expr) -> ast.expr:
    image, key = _given(script, source, "image"), script.print(source["id"].expr)
    return call("read_tfrecord", path, SHAPE, image=image, label=label, id=key)


def read_source(script: Script, source: Source, group: str | None = None) -> ast.expr:
    """`group` is the column that a split must keep whole."""
    first = source.arguments[0][1]
    path, groups = script.print(first.expr), unless(None, group)
    match source.kind:
        case "builtin" if first.value == "digits":
            return call("read_digits")
        case "builtin":
            return call("read_builtin", path, script.print(source["split"].expr))
        case "npz":
            arrays = call("read_npz", path, x=_given(script, source, "x"), y=_given(script, source, "y"))
            return call("check_arrays", arrays, SHAPE)
        case "python":
            assert isinstance(first.expr, e.UserCall)
            arrays = call("from_arrays", literal(f"{first.expr.module}.{first.expr.name}"), path)
            return call("check_arrays", arrays, SHAPE)
        case "image_folder":
            return call("read_image_folder" if source.labelled else "read_images", path, SHAPE)
        case "image_csv":
            return read_listing(script, source, path, label=_label(script, source, "label"), group=groups)
        case "csv":
            return read_table(script, source, path, target=_label(script, source, "target"), group=groups)
        case _:
            return read_records(script, source, path, script.print(source["label"].expr))
