"""Classes, ids, series and times come back in the types that they came in, so that predictions join their table."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.specs import spec
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.label import Label
from tpugen.templates.runtime.fields.labels import Labels
from tpugen.templates.runtime.fields.numbers import Numbers
from tpugen.templates.runtime.fields.windows import Future, Past
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.loading.series import Series
from tpugen.templates.runtime.predict.predictions import stage_predictions
from tpugen.templates.runtime.sources.python import python_rows
from tpugen.templates.runtime.sources.table import TableRows

SOURCES = ["t.parquet", "t.jsonl", "a DataFrame"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(table, source, id=None):
    if source.endswith(".parquet"):
        pa.parquet.write_table(table, source)
    elif source.endswith(".jsonl"):
        Path(source).write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    elif source.endswith(".xlsx"):
        table.to_pandas().to_excel(source, index=False)
    else:
        return python_rows(source, table.to_pandas(), id)
    return TableRows(source, id)


def written(columns):
    """As Parquet, JSON Lines and CSV hold them."""
    for path in ("out.parquet", "out.jsonl", "out.csv"):
        stage_predictions(str, path, [dict(columns)])
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    texts = pd.read_csv("out.csv", dtype=str, keep_default_na=False, skip_blank_lines=False)
    return pa.parquet.read_table("out.parquet"), records, texts


def assert_same(found, wanted):
    assert repr(found) == repr(wanted)  # as 1, 1.0 and True are equal


def classes_back(rows, label, record=None):
    fields = Fields(x=Numbers(["x"]), y=label)
    fields.follow(record or {})
    indices = fields.encode(read_fields(rows, fields)).y
    return label.columns("y", "class_name", np.eye(len(label.names))[indices[indices >= 0]])


@pytest.mark.parametrize("source", [*SOURCES, "t.xlsx"])
@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ([1, 0, 2], 3),
        ([30, -1, 7], ["-1", "7", "30"]),
        ([1, None, 0], 2),
        ([True, False, True], 2),
        ([True, None, False], 2),
        ([True, False, True], ["false", "true"]),
        ([0.5, 1.5, 0.1], ["0.1", "0.5", "1.5"]),
        (["1", "0", "2"], 3),
        (["007", "7", "7"], ["007", "7"]),
    ],
    ids=str,
)
def test_classes(source, values, classes):
    label = Label(classes, "labels" if isinstance(classes, int) else None, column="y", skips=True)
    table, records, _ = written(classes_back(rows_of(pa.table({"x": range(len(values)), "y": values}), source), label))
    wanted = [value for value in values if value is not None]
    assert_same(table["y"].to_pylist(), wanted)
    assert_same([record["y"] for record in records], wanted)


@pytest.mark.parametrize("source", ["t.parquet", "a DataFrame"])
@pytest.mark.parametrize("kind", [datetime.date, datetime.datetime])
def test_classes_that_are_dates(source, kind):
    days = [kind(2020, 2, 1), kind(2020, 1, 2), kind(2020, 2, 1)]
    label = Label(2, "labels", column="y")
    table, _, texts = written(classes_back(rows_of(pa.table({"x": range(3), "y": days}), source), label))
    assert_same(table["y"].to_pylist(), days)
    assert list(texts.y) == ["2020-02-01", "2020-01-02", "2020-02-01"]


def test_indices_come_back_as_their_names_and_a_stored_run_keeps_its_text():
    table = pa.table({"x": [1, 2], "y": [1, 0]})
    assert list(classes_back(rows_of(table, "t.parquet"), Label(["no", "yes"], column="y"))["y"]) == ["yes", "no"]
    assert list(classes_back(rows_of(table, "t.parquet"), Label(2, column="y"), {"data": {}})["y"]) == ["1", "0"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("ids", [[5, 2**60], [5, None], [True, False], [0.5, None], ["007", " 7"]], ids=str)
def test_ids(source, ids):
    rows = rows_of(pa.table({"x": [1, 2], "id": ids}), source, "id")
    table, records, texts = written({"id": read_fields(rows, Fields(x=Numbers(["x"]))).ids})
    assert_same(table["id"].to_pylist(), ids)
    assert_same([record["id"] for record in records], ids)
    assert texts.id.tolist() == ["" if id is None else str(id) for id in ids]


@pytest.mark.parametrize("ids", [["7", "", "0012"], ["7", "é", "x"], ["7", "x" * 40, ""], ["", "", ""]], ids=str)
def test_a_csv_file_s_ids_stay_text(ids):
    pd.DataFrame({"x": [1, 2, 3], "id": ids}).to_csv("t.csv", index=False)
    table, records, texts = written({"id": read_fields(TableRows("t.csv", "id"), Fields(x=Numbers(["x"]))).ids})
    assert table["id"].to_pylist() == [record["id"] for record in records] == texts.id.tolist() == ids


def test_a_dataframe_s_long_ids_keep_their_digits_beside_a_gap():
    frame = pd.DataFrame({"x": [1, 2], "id": pd.array([2**60 + 1, None], "Int64")})
    assert_same(read_fields(python_rows("frame", frame), Fields(x=Numbers(["x"]))).ids.tolist(), [2**60 + 1, None])


@pytest.mark.parametrize(
    ("parts", "wanted"),
    [
        ([pa.array([1], pa.int32()), [2**40]], [1, 2**40]),
        ([[1], [2, None]], [1, 2, None]),
        ([[1], [2.0, None]], [1, 2, None]),
        ([[1], [None]], [1, None]),
        ([[1, None], ["b"]], ["1", "", "b"]),
        ([[1], [datetime.date(2020, 1, 2), None]], ["1", "2020-01-02", ""]),
    ],
)
def test_ids_of_parts_that_differ_in_type(parts, wanted):
    for at, ids in enumerate(parts):
        pa.parquet.write_table(pa.table({"x": range(len(ids)), "id": ids}), f"part{at}.parquet")
    table, _, _ = written({"id": read_fields(TableRows("part*.parquet", "id"), Fields(x=Numbers(["x"]))).ids})
    assert_same(table["id"].to_pylist(), wanted)


TIMES = {
    "counts": list(range(7)),
    "days": [datetime.date(2024, 2, 24) + datetime.timedelta(at) for at in range(7)],
    "midnights": list(pd.date_range("2024-02-24", periods=7).to_pydatetime()),
    "zoned": list(pd.date_range("2024-03-30 22:00", periods=7, freq="h", tz="Europe/Paris").to_pydatetime()),
    "text": [f"2024-01-0{day}" for day in range(1, 8)],
}


@pytest.mark.parametrize(
    ("source", "keys", "times"),
    [
        *((source, keys, "counts") for source in SOURCES for keys in ([2, 10], [True, False], ["2", "010"])),
        *((source, [2, 10], times) for source in SOURCES[::2] for times in list(TIMES)[1:]),
    ],
    ids=str,
)
def test_forecasts_join_the_rows_that_come_later(source, keys, times):
    whole = pa.table({"shop": np.repeat(keys, 7), "t": TIMES[times] * 2, "y": np.arange(14.0)})
    is_later = np.arange(14) % 7 >= 5
    fields = Fields(past=Past(["y"], 3), y=Future(["y"], 2))
    examples = Series("t", "shop").read(rows_of(whole.filter(~is_later), source), fields, forecasts=True)
    table, _, texts = written(fields.output.laid_out({"id": examples.ids, "guess": np.zeros((2, 2))}, examples))
    assert sorted(table.join(whole, ["shop", "t"])["y"].to_pylist()) == [5, 6, 12, 13]
    assert table["id"][0] == table["t"][0]
    assert set(texts.t) == {str(time).removesuffix(" 00:00:00") for time in TIMES[times][5:]}


@pytest.mark.parametrize("source", SOURCES)
def test_a_null_in_a_list_of_names_leaves_the_others(source):
    table = pa.table({"x": range(4), "tags": [["p", None, "q"], [None], [None, "q"], None]})
    fields = Fields(x=Numbers(["x"]), tags=Labels(["p", "q"], column=["tags"]))
    assert fields.encode(read_fields(rows_of(table, source), fields)).y.tolist() == [[1, 1], [0, 0], [0, 1], [0, 0]]


def test_a_trained_run_knows_the_type_of_its_classes(project):
    frame = pd.DataFrame({"x": np.arange(8.0), "y": np.tile(np.int16([3, 5]), 4)})
    frame.to_parquet("t.parquet")
    fields = 'input x = numbers(["x"]); output y = label("y", classes=[3, 5])'
    job = project(spec(fields, dataset='source = table("t.parquet"); batch = 4', model="Dense(2)")).train()
    found = job.infer_script.load().predict(frame[["x"]]).y
    assert found.dtype == "int16" and found.isin(frame.y).all()
    job.infer("--input", "t.parquet", "--output", "out.parquet")
    pd.testing.assert_series_equal(pd.read_parquet("out.parquet").y, found)
