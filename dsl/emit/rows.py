"""The calls that give a source's rows to named fields."""

import ast

from ..plan import expressions as e
from ..plan.settings import Source
from .code import assign, call, expression, literal, statement
from .readers import builtin_code, format_code, given_code
from .script import Script

_GIVEN = ast.Name("given")


def rows_code(script: Script, source: Source) -> ast.expr:
    first = source.arguments[0][1]
    path = script.print(first.expr)
    match source.kind:
        case "table":
            return call("TableRows", path, id=given_code(script, source, "id"), form=format_code(script, source))
        case "folders":
            return call("folder_rows", path)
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
    by_kind = {source.kind: source for source in reversed(plan.dataset.sources)}
    table, records = by_kind.get("table"), by_kind.get("tfrecord")
    with_ids = table or records
    like = {"id": given_code(script, with_ids, "id") if with_ids else None}
    like["like"] = script.print(table["path"].expr) if table else None
    cases = {
        "not isinstance(given, str)": call("given_rows", _GIVEN, ast.Name("fields"), **like),
        'given.lower().endswith((".npz", ".npy"))': expression("array_file_rows(given, fields)"),
    }
    if records:
        cases["holds_records(given)"] = call("RecordRows", _GIVEN, id=given_code(script, records, "id"))
    [first, *others] = plan.inputs
    if first.declared and first.kind == "image" and not others:
        cases["not has_table_ending(given)"] = call("file_rows", _GIVEN, literal(first.declared.columns[0]))
    form = format_code(script, table, is_new=True) if table else None
    choice = assign("rows", call("TableRows", _GIVEN, **like, form=form))
    for test, rows in reversed(cases.items()):
        choice = ast.If(expression(test), [assign("rows", rows)], [choice])
    return [choice, statement('return read_fields(rows, fields, "unread")')]
