"""The call that reads each kind of source."""

import ast

from ..plan import expressions as e
from ..plan.settings import Source
from .code import call, list_of, literal, unless
from .script import Script

SHAPE = ast.Name("SHAPE")


def given_code(script: Script, source: Source, name: str) -> ast.expr | None:
    value = source[name]
    return None if value.value in (None, ()) else script.print(value.expr)


def _label(script: Script, source: Source, name: str) -> ast.expr | None:
    """A reader parses a list of columns as numbers, so a single number's column is listed."""
    code = given_code(script, source, name)
    is_one_number = script.plan.outputs[0].kind == "number" and isinstance(source[name].value, str)
    return list_of([code]) if is_one_number else code


def format_code(script: Script, source: Source, is_new: bool = False) -> ast.expr | None:
    stated = {
        name: script.print(value.expr) for name in ("columns", "encoding", "sheet") if (value := source.get(name))
    }
    if "columns" in stated:
        stated["columns"] = script.settings.named("FILE_COLUMNS", source["columns"])
    return call("TableFormat", **stated, is_new=unless(False, is_new)) if stated else None


def as_new_input(script: Script, source: Source) -> dict[str, ast.expr | None]:
    """The arguments that read a table to predict on as `source` is read."""
    sources, label = script.plan.dataset.sources, script.plan.dataset.source.label
    options = {"form": format_code(script, source, is_new=True)}
    if source.get("columns") and label:
        options["absent"] = literal([label] if isinstance(label, str) else list(label))
    if source.kind == "image_csv":
        listings = [other for other in sources if other.kind == "image_csv"]
        options["own"] = list_of(
            ast.Tuple([script.print(other[name].expr) for name in ("path", "folder")]) for other in listings
        )
    return options


def read_table(script: Script, source: Source, path: ast.expr, **more: ast.expr | None) -> ast.expr:
    columns = {
        name: script.settings.named(name.upper(), source[name]) if source[name].value else None
        for name in ("numbers", "categories")
    }
    allows = unless(False, source["missing"].value != "error")
    return call("read_csv", path, **columns, id=given_code(script, source, "id"), allow_missing=allows, **more)


def read_listing(script: Script, source: Source, path: ast.expr, **more: ast.expr | None) -> ast.expr:
    folder, file = script.print(source["folder"].expr), given_code(script, source, "file")
    return call("read_image_csv", path, SHAPE, folder=folder, file=file, **more)


def read_records(script: Script, source: Source, path: ast.expr, label: ast.expr) -> ast.expr:
    image, key = given_code(script, source, "image"), script.print(source["id"].expr)
    return call("read_tfrecord", path, SHAPE, image=image, label=label, id=key)


def builtin_code(script: Script, source: Source) -> ast.expr:
    name, split = (script.print(source[each].expr) for each in ("name", "split"))
    return call("read_digits") if source["name"].value == "digits" else call("read_builtin", name, split)


def read_source(script: Script, source: Source, group: str | None = None) -> ast.expr:
    """`group` is the column that a split must keep whole."""
    first = source.arguments[0][1]
    path = script.print(first.expr)
    table = {"group": unless(None, group), "form": format_code(script, source)}
    match source.kind:
        case "builtin":
            read = builtin_code(script, source)
            return call("check_arrays", read, SHAPE) if script.plan.inputs[0].shape[2:] == (1,) else read
        case "npz":
            arrays = call("read_npz", path, x=given_code(script, source, "x"), y=given_code(script, source, "y"))
            return call("check_arrays", arrays, SHAPE)
        case "python":
            assert isinstance(first.expr, e.UserCall)
            arrays = call("from_arrays", literal(f"{first.expr.module}.{first.expr.name}"), path)
            return call("check_arrays", arrays, SHAPE)
        case "image_folder":
            return call("read_image_folder" if source.labelled else "read_images", path, SHAPE)
        case "image_csv":
            return read_listing(script, source, path, label=_label(script, source, "label"), **table)
        case "csv":
            return read_table(script, source, path, target=_label(script, source, "target"), **table)
        case _:
            return read_records(script, source, path, script.print(source["label"].expr))
