"""The file of predictions."""

import contextlib
import csv
import glob
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..account import tell
from ..errors import ScriptError, failing_as
from ..fields.output import Columns, Picture
from ..io.files import (
    NUMBER_RANGE,
    files_below,
    is_folder,
    is_local,
    matching,
    path_info,
)
from ..io.ledger import Stage
from ..io.libraries import library_for
from ..names import counted, shortened
from .cells import as_plain, save_picture, spelled_times

# A spreadsheet may run such a cell. It can't harm with a sign before one word or number.
LIKE_A_FORMULA = re.compile(r"[-=+@\t\r]")
OTHER_FORMATS = (".xlsx", ".xls", ".gz", ".json", ".png", ".h5", ".keras", ".tflite")
HARMLESS = re.compile(r"[+-]([\w.-]*|[\d.]+e\+\d+)")


def write_delimited(local: str, parts: Iterator[Columns], path: str) -> None:
    guarded: list[str] = []

    def as_cell(value: object) -> str:
        if isinstance(value, np.ndarray):
            return json.dumps(value.tolist(), ensure_ascii=False)
        if LIKE_A_FORMULA.match(
            text := "" if value is None else str(value)
        ) and not HARMLESS.fullmatch(text):
            guarded.append(text)
            return f"'{text}"
        return text

    separator = "\t" if path.lower().endswith(".tsv") else ","
    first = next(parts)
    values = (
        zip(*part.values(), strict=True) for part in itertools.chain([first], parts)
    )
    rows = itertools.chain([first], itertools.chain.from_iterable(values))
    with open(local, "w", -1, "utf-8", "surrogateescape", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            map(as_cell, row) for row in rows
        )
    if guarded:
        cells = f"{counted(len(guarded), 'cell')}, such as {shortened(guarded[0])},"
        tell(
            f"{path}: {cells} got a leading apostrophe, so that no spreadsheet runs "
            "it. A .parquet or .jsonl file keeps every cell as it is."
        )


def write_json_lines(local: str, parts: Iterator[Columns], path: str) -> None:
    with open(local, "w", encoding="utf-8") as file:
        for columns in parts:
            for row in zip(*columns.values(), strict=True):
                record = dict(zip(columns, map(as_plain, row), strict=True))
                file.write(json.dumps(record) + "\n")


def write_parquet(local: str, parts: Iterator[Columns], path: str) -> None:
    arrow = library_for(f"Writing {path}", "pyarrow")
    new_writer, writer = (
        library_for(f"Writing {path}", "pyarrow.parquet").ParquetWriter,
        None,
    )
    with contextlib.ExitStack() as cleanup:
        for columns in parts:
            lists = {
                heading: values.tolist() if getattr(values, "ndim", 1) > 1 else values
                for heading, values in columns.items()
            }
            with failing_as(
                f"Could not write {path}",
                "A .csv or .jsonl file takes a column of mixed types.",
            ):
                table = arrow.table(lists)
                table = table.cast(writer.schema) if writer else table
            writer = writer or cleanup.enter_context(new_writer(local, table.schema))
            writer.write_table(table)


def files_read_as(pattern: str, ending: str) -> Iterator[str]:
    """A folder's files count if they are of that kind, as its first one shows."""
    pattern = NUMBER_RANGE.sub("*", pattern.removeprefix("file://"))
    is_deep = is_local(pattern) and "**" in pattern
    for path in glob.glob(pattern, recursive=True) if is_deep else matching(pattern):
        if not is_folder(path):
            yield path
            continue
        names = (name for name in files_below(path) if name[0] not in "._")
        if (first := next(names, "")).lower().endswith(ending):
            yield from (
                os.path.join(path, name) for name in itertools.chain([first], names)
            )


def refuse_to_replace(path: str, tables: Sequence[str]) -> None:
    """Not even `--overwrite` lets predictions replace their own data, or another kind of file."""
    if path_info(path).get("type") != "file":
        return
    if path.lower().endswith(OTHER_FORMATS):
        problem = f"The output would overwrite {path}, which holds no predictions"
        raise ScriptError(f"{problem}: change --output.")
    for pattern in tables:
        if is_local(pattern.removeprefix("file://")) != is_local(path):
            continue
        for table in files_read_as(pattern, os.path.splitext(path)[1].lower()):
            if table == path or (
                os.path.exists(table) and os.path.samefile(path, table)
            ):
                raise ScriptError(
                    f"The output would overwrite the input, {table}: change --output."
                )


def stage_predictions(stage: Stage, path: str, parts: Iterable[Columns]) -> None:
    """It holds one part of the rows at a time. Pictures go into a folder beside the file, which holds their paths."""
    home, name = os.path.split(path)
    stem, ending = os.path.splitext(name)
    if ending.lower() in OTHER_FORMATS:
        raise ScriptError(f"Give {path} the ending .csv, .tsv, .jsonl or .parquet.")

    def as_stored() -> Iterator[Columns]:
        rows = range(0)
        for columns in parts:
            rows = range(rows.stop, rows.stop + len(next(iter(columns.values()))))
            for index, (heading, values) in enumerate(columns.items()):
                if isinstance(values[0], Picture):
                    names: dict[Picture, str] = {}  # several rows may share one
                    for row, picture in zip(rows, values, strict=True):
                        names.setdefault(picture, f"{stem}-images/{row}-{index}.png")
                    for picture, name in names.items():
                        save_picture(picture, stage(os.path.join(home, name)))
                    columns[heading] = np.array([names[own] for own in values], object)
                elif (
                    isinstance(values[0], np.datetime64)
                    and ending.lower() != ".parquet"
                ):
                    columns[heading] = spelled_times(values)
            yield columns

    writers = {".jsonl": write_json_lines, ".parquet": write_parquet}
    writers.get(ending.lower(), write_delimited)(stage(path), as_stored(), path)
