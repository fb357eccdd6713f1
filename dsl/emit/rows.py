"""The calls that give a source's rows to named fields."""

import ast

from ..plan import expressions as e
from ..plan.settings import Source
from .code import assign, call, dict_of, expression, literal, statement, unless
from .readers import builtin_code, format_code, given_code
from .script import Script

_GIVEN = ast.Name("given")


_FILE_KINDS = {"image": "images", "audio": "sounds", "text": "texts", "array": "arrays"}


def _file_kinds(script: Script) -> dict[str, str]:
    """What the files of each column would be, if it named files."""
    fields = (field.declared for field in script.plan.fields if field.declared)
    return {each.columns[0].casefold(): _FILE_KINDS[each.word] for each in fields if each.word in _FILE_KINDS}


def _paired(script: Script, folders: dict[str, ast.expr]) -> ast.expr:
    kinds = {column: _file_kinds(script).get(column.casefold(), "images") for column in folders}
    others = {column: kind for column, kind in kinds.items() if kind != "images"}
    return call("paired_rows", dict_of(folders), unless({}, others))


def _id(script: Script, source: Source) -> ast.expr | None:
    return given_code(script, source, "id") if source.get("id") else None


def series_code(script: Script, source: Source) -> ast.expr:
    options = {name: given_code(script, source, name) for name in ("by", "format")}
    made = call(
        "Series",
        given_code(script, source, "time"),
        **options,
        skips_gaps=unless(False, source["gaps"].value == "skip"),
    )
    return script.settings.define("SERIES", made)


def rows_code(script: Script, source: Source) -> ast.expr:
    first = source.arguments[0][1]
    path = script.print(first.expr)
    match source.kind:
        case "table" | "series":
            return call("TableRows", path, id=_id(script, source), form=format_code(script, source))
        case "folders":
            return call("folder_rows", path, unless("images", _file_kinds(script).get("file", "images")))
        case "paired":
            return _paired(script, {column: script.print(folder.expr) for column, folder in source.arguments})
        case "text_file":
            return call("TextFileRows", path)
        case "npz":
            return call("npz_rows", path)
        case "builtin":
            return call("builtin_rows", builtin_code(script, source))
        case "tfrecord":
            return call("RecordRows", path, id=given_code(script, source, "id"))
    assert isinstance(first.expr, e.UserCall)
    return call("python_rows", literal(f"{first.expr.module}.{first.expr.name}"), path)


def new_rows_body(script: Script) -> list[ast.stmt]:
    """Of the function that reads rows in memory, or any kind of file that may hold them."""
    plan = script.plan
    if plan.is_generator:
        return [statement("return given_noise(given, fields)")]
    by_kind = {source.kind: source for source in reversed(plan.dataset.sources)}
    table, records = by_kind.get("table") or by_kind.get("series"), by_kind.get("tfrecord")
    with_ids = table or records
    like = {"id": _id(script, with_ids) if with_ids else None}
    like["like"] = script.print(table["path"].expr) if table else None
    cases = {
        "not isinstance(given, str)": call("given_rows", _GIVEN, ast.Name("fields"), **like),
        'given.lower().endswith((".npz", ".npy"))': expression("array_file_rows(given, fields)"),
    }
    if records:
        cases["holds_records(given)"] = call("RecordRows", _GIVEN, id=given_code(script, records, "id"))
    [first, *others] = read = [field for field in plan.fed_inputs if field.kind != "noise"]
    if first.declared and first.kind in ("image", "audio", "text") and not others:
        test = (
            'os.path.isdir(given) or given.lower().endswith(".txt")'
            if first.kind == "text"
            else "not has_table_ending(given)"
        )
        cases[test] = call(
            "file_rows", _GIVEN, literal(first.declared.columns[0]), unless("images", _FILE_KINDS[first.kind])
        )
    elif "paired" in by_kind:  # a folder with one inside it for each column
        columns = [field.declared.columns[0] for field in read if field.declared]
        inner = {column: expression("os.path.join(given, name)", name=literal(column)) for column in columns}
        cases["os.path.isdir(given)"] = _paired(script, inner)
    form = format_code(script, table, is_new=True) if table else None
    choice = assign("rows", call("TableRows", _GIVEN, **like, form=form))
    for test, rows in reversed(cases.items()):
        choice = ast.If(expression(test), [assign("rows", rows)], [choice])
    if table and table.kind == "series":
        return [
            choice,
            statement("return series.read(rows, fields, forecasts=True)", series=series_code(script, table)),
        ]
    return [choice, statement('return read_fields(rows, fields, "unread")')]
