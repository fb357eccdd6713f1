"""Parquet files and folders. Only the columns that are asked for are read."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from ...errors import ScriptError, failing_as
from ...io.files import file_system
from ...names import fold
from .arrow_cells import (
    PRINTED_TYPES,
    as_objects,
    as_strings,
    extension_of,
    is_fractional,
    is_text,
    printed,
)
from .columns import Table
from .header import TableRequest
from .pandas_indexes import (
    counted_column,
    counted_indexes,
    counting_columns_of,
    indexes_in,
)
from .quotes import BLANKS
from .tidying import EMPTY_ROW, tell_of_skipped


class StoredColumns(dict[int, pa.ChunkedArray]):
    """Each is read when it is first needed."""

    def __init__(
        self, path: str, names: Sequence[str], read: Callable[..., pa.Table]
    ) -> None:
        self.path, self.names, self.read = path, names, read
        self.to_print: dict[int, pa.Field] = {}
        self.kept: pa.Array | None = None  # which rows, if not all

    def fetch(self, positions: Iterable[int]) -> None:
        names = {at: self.names[at] for at in positions if at not in self}
        with failing_as(f"Could not read {self.path}"):
            table = self.read(columns=list(names.values()))
            table = table if self.kept is None else table.filter(self.kept)
            for at, name in names.items():
                field = self.to_print.get(at)
                self[at] = printed(table[name], field) if field else table[name]

    def __missing__(self, position: int) -> pa.ChunkedArray:
        self.fetch([position])
        return self[position]


@dataclasses.dataclass(eq=False, kw_only=True)
class ParquetTable(Table):
    columns: StoredColumns
    types: list[pa.DataType]
    index_names: Sequence[str] = ()  # of the columns that pandas had as its index
    as_text: dict[int, pa.ChunkedArray | None] = dataclasses.field(default_factory=dict)

    def text_or_none(self, position: int) -> pa.ChunkedArray | None:
        if position not in self.as_text:
            self.as_text[position] = as_strings(
                self.columns[position], self.reads_as_stored
            )
        return self.as_text[position]

    def strings_at(self, position: int) -> pa.ChunkedArray:
        if (strings := self.text_or_none(position)) is None:
            column = f"the column {self.names[position]!r} holds {self.types[position]}"
            raise ScriptError(f"{self.path}: {column}, not text or numbers.")
        return strings

    def exact_texts(self, column: str) -> np.ndarray:
        if not is_text(self.types[at := self.position(column)]):
            return super().exact_texts(column)
        return np.asarray(
            self.columns[at].cast(pa.large_string()).fill_null("").to_numpy()
        )

    def holds_text(self, column: str) -> bool:
        kind = self.types[at := self.position(column)]
        is_plain = pa.types.is_primitive(kind) and not pa.types.is_duration(kind)
        return is_plain or self.text_or_none(at) is not None

    def stored_numbers(self, column: str) -> np.ndarray | None:
        """A 32-bit float is the decimal that it prints as, so it goes by its text."""
        kind = self.types[at := self.position(column)]
        column_at = self.columns[at]
        if is_fractional(kind) and kind != pa.float64():
            column_at = column_at.cast(pa.string())
        elif not (kind in (pa.float64(), pa.bool_()) or pa.types.is_integer(kind)):
            return None
        return np.asarray(column_at.cast(pa.float64(), safe=False).to_numpy())

    def is_categorical(self, column: str) -> bool:
        return bool(pa.types.is_dictionary(self.types[self.position(column)]))

    def stored_values(self, column: str) -> np.ndarray | None:
        stored = self.columns[self.position(column)]
        kind, types = stored.type, pa.types
        is_whole = types.is_integer(kind) or types.is_boolean(kind)
        has_no_zone = types.is_timestamp(kind) and not kind.tz
        if (
            types.is_floating(kind)
            or has_no_zone
            or (is_whole and not stored.null_count)
        ):
            return np.asarray(stored.to_numpy())
        others = (types.is_decimal, types.is_timestamp, types.is_date, types.is_null)
        if is_whole or any(is_kind(kind) for is_kind in others):
            distinct = stored.unique()
            values = np.fromiter(distinct.to_pylist(), object)
            return np.asarray(values[pc.index_in(stored, distinct).to_numpy()])
        return None

    def id_texts(self, column: str) -> np.ndarray:
        stored = self.columns[self.position(column)]
        return np.asarray(
            (as_strings(stored, False) or self.strings(column)).to_numpy()
        )

    def cells(self, column: str) -> np.ndarray:
        at = self.position(column)
        if pa.types.is_nested(self.types[at]) or not self.holds_text(column):
            return as_objects(self.columns[at])
        return super().cells(column)

    def title(self, index: int) -> tuple[int, str]:
        for at, kind in enumerate(self.types):
            if not is_text(kind):
                break
            if word := self.cell(index, at):
                return at, word
        return 0, ""

    def cell(self, index: int, position: int) -> str:
        one = as_strings(self.columns[position].slice(index % len(self), 1), False)
        return "..." if one is None else str(one[0].as_py().strip(BLANKS))

    def drop_empty_rows(self) -> None:
        """As a stored run did. The first column that has no gap shows that there are none."""
        is_empty = np.ones(len(self), bool)
        for at in dict.fromkeys([*self.columns, *range(len(self.names))]):
            if is_text(self.types[at]):
                is_empty &= self.at(at).map(lambda cell: not cell, bool)
            elif self.columns[at].null_count:
                is_empty &= self.columns[at].is_null().to_numpy()
            else:
                return
            if not is_empty.any():
                return
        emptied, self.rows = self.rows[is_empty], self.rows[~is_empty]
        tell_of_skipped(self.path, emptied.tolist(), EMPTY_ROW)
        kept = self.columns.kept = pa.array(~is_empty)
        self.columns.update({at: own.filter(kept) for at, own in self.columns.items()})
        self.as_text, self.encoded = {}, {}


def parquet_folder(path: str) -> pyarrow.dataset.Dataset:
    """Folders such as "year=2024" give a column of text, so that "007" keeps its zeros."""
    system, root = file_system(path), path.rpartition("://")[2].rstrip("/")
    root = root if "://" in path else system.info(root)["name"]
    # Arrow's threads may abort the process at its exit, if they still hold Python's files.
    files = None if "://" not in path else system
    found = pyarrow.dataset.dataset(root, filesystem=files, partitioning="hive")
    if not found.files:
        raise ScriptError(f"{path} is a folder, and holds no Parquet files.")
    inner = found.files[0].removeprefix(system.info(root)["name"].rstrip("/"))
    keys = re.findall(r"/([^/=]+)=[^/]*(?=/)", inner)
    parts = pa.schema([(key, pa.string()) for key in keys])
    hive = pyarrow.dataset.partitioning(parts, flavor="hive")
    # A part's column has no type where it is empty, and holds floats where it has a gap.
    schemas = [part.physical_schema for part in found.get_fragments()]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    fields = [*(field for field in schema if field.name not in keys), *parts]
    return pyarrow.dataset.dataset(
        root, pa.schema(fields), filesystem=files, partitioning=hive
    )


def parquet_table(path: str, file: IO[bytes] | None, request: TableRequest) -> Table:
    """With no `file`, the path is a folder."""
    with failing_as(f"Could not read {path}"):
        if file is None:
            folder = parquet_folder(path)
            parts = [(part.path, part.count_rows()) for part in folder.get_fragments()]
            count = sum(size for _, size in parts)
            counting = counting_columns_of(folder)
            stored = [field for field in folder.schema if field.name not in counting]
            schema, read = pa.schema(stored, folder.schema.metadata), folder.to_table
        else:
            one = pyarrow.parquet.ParquetFile(file)
            schema, count, read = one.schema_arrow, one.metadata.num_rows, one.read
            indexes, parts = counted_indexes(schema, count), []
            counting = {name: counted_column(own) for name, own in indexes.items()}
    names, types = [*counting, *schema.names], [pa.int64()] * len(counting)
    columns = StoredColumns(path, names, read)
    columns.update(enumerate(counting.values()))
    for at, field in enumerate(schema, len(counting)):
        if extension_of(field)[0] in PRINTED_TYPES and not request.cells_as_stored:
            columns.to_print[at] = field
        types.append(pa.string() if at in columns.to_print else field.type)
    table = ParquetTable(
        path,
        [name.strip(BLANKS) for name in names],
        columns=columns,
        rows=np.arange(1, count + 1, dtype=np.min_scalar_type(count + 1)),
        typed={},
        is_a_sheet=False,
        files=parts,
        types=types,
        index_names=[
            *counting,
            *(own for own in indexes_in(schema) if isinstance(own, str)),
        ],
    )
    wanted = [*request.needed, *request.optional]
    columns.fetch(
        table.position(name) for name in wanted if table.positions[fold(name)]
    )
    if request.rows_as_stored:
        table.drop_empty_rows()
    return table
