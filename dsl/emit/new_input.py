"""The function that reads what is to be predicted: rows in memory, or any kind of file that may hold them."""

import ast
from typing import NamedTuple

from ..code import assign, call, expression, literal, statement, unless
from ..kinds import KINDS
from ..kinds.unnamed import short_columns
from ..plan.plan import Plan
from ..plan.settings import Source
from ..sources import SOURCES
from ..sources.base import format_code, given_code
from ..sources.image_csv import listing_code
from ..sources.paired import paired_code
from ..sources.series import series_code
from ..sources.tfrecord import records_code
from .script import Script

_GIVEN, _FIELDS = ast.Name("given"), ast.Name("fields")
_IS_PATH, _IS_NUMPY = "isinstance(given, str)", 'given.lower().endswith((".npz", ".npy"))'


class _Case(NamedTuple):
    test: str  # that of the last case is not asked
    rows: ast.expr
    columns: ast.expr | None = None  # where these rows call them otherwise than the fields do


def file_kinds(plan: Plan) -> dict[str, str]:
    """What the files of each column would be, if it named files."""
    fields = (field.declared for field in plan.fields if field.declared)
    return {field.columns[0].casefold(): files for field in fields if (files := KINDS[field.word].files)}


def other_columns(plan: Plan, source: Source) -> ast.expr | None:
    """The short form's fields have the training source's columns, and another source may have others."""
    if plan.names_fields:
        return None
    own, usual = (short_columns(one, plan.outputs[0]) for one in (source, plan.dataset.source))
    return unless({}, {name: column for name, column in own.items() if column != usual.get(name)})


def _table_cases(script: Script, table: Source | None, key: ast.expr | None) -> tuple[_Case, _Case]:
    """In memory, and in a file."""
    like = script.value(table["path"]) if table and script.plan.names_fields else None
    form = format_code(script, table, is_new=True) if table else None
    in_memory = _Case(f"not {_IS_PATH}", call("given_rows", _GIVEN, _FIELDS, id=key, like=like))
    return in_memory, _Case("", call("TableRows", _GIVEN, id=key, like=like, form=form))


def _named_cases(script: Script, sources: dict[str, Source]) -> list[_Case]:
    plan, table, records = script.plan, sources.get("table") or sources.get("series"), sources.get("tfrecord")
    with_ids, source = sources.get("shards") or table or records, plan.dataset.sources[0]
    in_memory, in_file = _table_cases(script, table, given_code(script, with_ids, "id") if with_ids else None)
    if not with_ids and SOURCES[source.kind].columns(source) is None:  # where a column "id" names the rows
        in_file = _table_cases(script, None, literal("id"))[1]
    cases = [in_memory, _Case(_IS_NUMPY, expression("array_file_rows(given, fields)"))]
    if records:
        cases.append(_Case("holds_records(given)", records_code(script, records, _GIVEN)))
    [first, *others] = read = [field.declared for field in plan.fed_inputs if field.declared and field.declared.columns]
    if first.word in ("image", "audio", "text") and not (others or first.columns[1:]):
        # A .txt file may be a text or a table, as its header tells. After training on such a table, it is one.
        is_text = "is_folder(given) or is_one_text(given, fields)"
        if table and str(table["path"].value).lower().endswith(".txt"):
            is_text = "is_folder(given)"
        is_folder_of_files = "not (has_table_ending(given) or holds_parquet(given))"
        test = f"({is_text}) and not holds_parquet(given)" if first.word == "text" else is_folder_of_files
        files = unless("images", KINDS[first.word].files)
        cases.append(_Case(test, call("file_rows", _GIVEN, literal(first.columns[0]), files)))
    elif "paired" in sources:  # a folder with one inside it for each column
        columns = [field.columns[0] for field in read]
        inner = {column: expression("os.path.join(given, name)", name=literal(column)) for column in columns}
        cases.append(_Case("is_folder(given)", paired_code(inner, file_kinds(plan))))
    return [*cases, in_file]


def _short_cases(script: Script, sources: dict[str, Source]) -> list[_Case]:
    plan, field = script.plan, script.plan.inputs[0]
    if table := sources.get("csv"):
        return list(_table_cases(script, table, given_code(script, table, "id")))
    stored = unless("x", sources["npz"]["x"].value) if "npz" in sources else None
    cases = []
    if listing := sources.get("image_csv"):
        where = {"like": script.value(listing["path"]), "folder": given_code(script, listing, "folder")}
        in_memory = call("given_rows", _GIVEN, _FIELDS, id=script.value(listing["file"]), **where)
        cases.append(_Case("has_columns(given)", in_memory, other_columns(plan, listing)))
        in_file = listing_code(script, listing, _GIVEN, is_new=True)
        cases.append(_Case(f"{_IS_PATH} and has_table_ending(given)", in_file, other_columns(plan, listing)))
    if records := sources.get("tfrecord"):
        test = f"{_IS_PATH} and holds_records(given)"
        cases.append(_Case(test, records_code(script, records, _GIVEN), other_columns(plan, records)))
    if field.takes_image_files:
        reader = "given_pixel_rows" if plan.dataset.source.holds_arrays else "given_image_rows"
        return [*cases, _Case("", call(reader, _GIVEN, _FIELDS, stored))]
    return [*cases, _Case("", call("given_array_rows", _GIVEN, expression("fields.input.column"), stored))]


def _line(case: _Case) -> ast.stmt:
    if case.columns:
        return ast.Return(call("read_fields", case.rows, _FIELDS, literal("unread"), columns=case.columns))
    return assign("rows", case.rows)


def _choice(cases: list[_Case]) -> ast.stmt:
    first, *others = cases
    if not others:
        return _line(first)
    return ast.If(expression(first.test), [_line(first)], [_choice(others)])


def _reading(script: Script, sources: dict[str, Source]) -> ast.stmt:
    if "series" in sources and "table" not in sources:
        series = series_code(script, sources["series"])
        return statement("return series.read(rows, fields, forecasts=True)", series=series)
    return statement('return read_fields(rows, fields, "unread")')


def _sources(plan: Plan) -> dict[str, Source]:
    return {source.kind: source for source in reversed(plan.dataset.sources)}


def requested_rows_body(script: Script) -> list[ast.stmt]:
    """For a service, which reads only rows in memory."""
    plan, sources = script.plan, _sources(script.plan)
    if plan.names_fields or "csv" in sources:
        rows = (_named_cases if plan.names_fields else _short_cases)(script, sources)[0].rows
        assert isinstance(rows, ast.Call)
        rows.keywords = [own for own in rows.keywords if own.arg != "like"]  # where files would be looked for
    else:
        rows = _short_cases(script, sources)[-1].rows
    return [assign("rows", rows), _reading(script, sources)]


def new_input_body(script: Script) -> list[ast.stmt]:
    plan = script.plan
    if plan.is_generator:
        return [statement("return given_noise(given, fields)")]
    sources = _sources(plan)
    cases = (_named_cases if plan.names_fields else _short_cases)(script, sources)
    if shards := sources.get("shards"):
        rows = call("Shards", _GIVEN, id=given_code(script, shards, "id"))
        streamed = statement('if holds_shards(given): return read_shards(rows, fields, "unread")', rows=rows)
        return [streamed, _choice(cases), statement('return read_fields(rows, fields, "unread")')]
    if len(cases) == 1:
        return [statement('return read_fields(rows, fields, "unread")', rows=cases[0].rows)]
    choice = _choice(cases)
    if len(cases) == 2 and not cases[0].columns:
        choice = assign("rows", ast.IfExp(expression(cases[0].test), cases[0].rows, cases[1].rows))
    return [choice, _reading(script, sources)]
