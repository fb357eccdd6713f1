"""`init` keeps a table's classes, ids, dates and images as they were written."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tpugen
from tests.scripts import test_init_fields
from tests.scripts.project import read_rows
from tests.scripts.test_init_fields import KAGGLE, ROWS, briefly_trained, cycle, write

init = test_init_fields.init


def trained_on(project):
    return project('extends "mine.tpuspec"\n').data()


@pytest.mark.parametrize(
    ("labels", "classes", "remark"),
    [
        (("EU", "NA", "APAC"), ("APAC", "EU", "NA"), "'NA' is taken as a class"),
        (("YES", "NO", "NA"), ("NO", "YES"), "'NA' is taken as no label"),
        (("cat", "dog", "n/a", "?"), ("cat", "dog"), "'?', 'n/a' is taken as no label"),
        (("AM7", "Am7", "mW", "MW"), ("AM7", "Am7", "MW", "mW"), "4 classes"),
    ],
)
def test_a_class_is_kept_or_named(init, project, labels, classes, remark):
    write(a=ROWS / 7, kind=cycle(*labels))
    fields, said = init()
    assert fields["kind"]["classes"] == classes and remark in said
    found = np.concatenate([split.y for split in trained_on(project)])
    assert np.bincount(found[found >= 0]).tolist() == [len(ROWS) // len(labels)] * len(classes)


def test_case_is_kept_only_in_columns_where_it_means_something(init):
    write(unit=cycle("mW", "MW", "kW"), answer=cycle("yes", "Yes", "YES", "no"), y=ROWS / 7)
    fields, _ = init()
    assert (fields["kinds"]["sizes"], fields["kinds"]["case"]) == ((("answer", 2),), "join")
    assert (fields["exact_kinds"]["sizes"], fields["exact_kinds"]["case"]) == ((("unit", 3),), "keep")


def test_predictions_have_the_file_s_ids_and_the_second_class_s_probability(init, project):
    ids, a = 1000 + 7 * np.maximum(ROWS, 1), np.random.RandomState(0).randn(len(ROWS))
    write(id=ids, a=a, churn=np.where(a > 0, "Yes", "No"))
    write("new.csv", id=ids[::-1], a=a[::-1])
    init("--from", "t.csv", "--test", "new.csv")
    rows = pd.DataFrame(read_rows(briefly_trained(project).infer().run / "predictions.csv"))
    assert list(rows) == ["id", "prediction", "probability_Yes"] and list(rows["id"].astype(int)) == list(ids[::-1])
    assert set(rows["prediction"]) == {"Yes", "No"}
    assert list(rows["probability_Yes"].astype(float) > 0.5) == list(rows["prediction"] == "Yes")


def test_an_id_that_often_repeats_is_an_input_too(init):
    write(id=ROWS // 6, a=ROWS / 7, y=ROWS % 2)
    assert init()[0]["kinds"]["sizes"] == (("id", 10),) and 'id="id"' in Path("mine.tpuspec").read_text()


def test_one_semicolon_in_a_text_is_no_separator(init, project):
    texts = [f"please call me {'now' if at % 2 else 'later'} at home,,," for at in ROWS]
    texts[20] = '"I am back &amp; packing, call later",,,'
    lines = [f"{['ham', 'spam'][at % 2]},{text}" for at, text in enumerate(texts)]
    Path("t.csv").write_text("\n".join(["label,text,,,", *lines]))
    assert init("--from", "t.csv", "--target", "label")[0]["target_label"]["classes"] == ("ham", "spam")


def test_compact_dates_are_dates_and_postcodes_are_categories(init):
    days = pd.date_range("2014-05-02", periods=len(ROWS), freq="5D")
    dates = {"sold": days.strftime("%Y%m%dT000000"), "built": days.strftime("%Y%m%d")}
    write(**dates, zipcode=cycle(98049, 98065, 98001), lines_of_code=ROWS**2 % 97, price=ROWS / 7)
    fields, _ = init()
    assert fields["sold"]["word"] == fields["built"]["word"] == "date" and fields["kinds"]["sizes"] == (("zipcode", 3),)
    assert fields["measures"]["columns"] == ("lines_of_code",)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_glob_is_read_whole(init, project, ending):
    for kind in "abc":
        frame = pd.DataFrame({"a": ROWS / 7, "shop": kind, "label": kind})
        for name in ("part", "test"):
            getattr(frame, f"to_{ending}")(f"{name}-{kind}.{ending}", index=False)
    fields, _ = init("--from", f"part-*.{ending}", "--test", f"test-[ab].{ending}")
    assert fields["target_label"]["classes"] == ("a", "b", "c") and fields["kinds"]["sizes"] == (("shop", 3),)
    assert sum(map(len, trained_on(project))) == 3 * len(ROWS)


@pytest.mark.parametrize("as_record", [False, True])
def test_a_parquet_file_s_images_are_the_input(init, as_record):
    def encoded(shade):
        Image.new("RGB", (12, 8), (shade, 0, 0)).save(file := io.BytesIO(), "PNG")
        return {"bytes": file.getvalue(), "path": None} if as_record else file.getvalue()

    pd.DataFrame(
        {"blob": [b"\xff"] * len(ROWS), "image": [*map(encoded, ROWS.tolist())], "label": ROWS % 2}
    ).to_parquet("t.parquet")
    fields, said = init("--from", "t.parquet")
    assert (fields["photo"]["column"], fields["photo"]["shape"]) == (
        "image",
        (8, 12, 3),
    ) and "durations: 'blob'." in said


def test_the_ramps_of_a_large_table_bend_at_different_places(init, project):
    write(a=np.arange(2000) / 7 % 1, y=np.arange(2000) / 7)
    init()
    kernel, bias = project('extends "mine.tpuspec"\n').script.build_model().get_layer(index=1).get_weights()
    assert len(set((-bias / kernel).round(4).ravel())) == 8


@pytest.mark.parametrize("name", ["my data (1)", "it's $HOME", "-x"])
def test_the_printed_command_can_be_pasted(cli, name):
    _, _, path = shlex.split(cli("init", "--", name).partition("Next: ")[2])
    assert Path(path).samefile(f"{name}.tpuspec") and "No such option" not in cli("check", path)


def test_a_submission_does_not_take_the_name_of_a_file_that_is_there(init):
    write("train.csv", id=ROWS, a=ROWS / 7, y=ROWS % 2)
    write("test.csv", id=ROWS, a=ROWS / 7)
    write("submission.csv", id=ROWS, y=0)
    init(*KAGGLE[:-1], "submission.csv")
    assert tpugen.check("mine.tpuspec").plan.infer.output.value == "submission-2.csv"


def test_ticked_boxes_are_no_fractions(init):
    write(ticked=cycle("1", "2", "3", "1,2", "1,3", "2,3"), a=ROWS / 7, y=cycle("yes", "no", "no"))
    fields, _ = init()
    assert fields["kinds"]["sizes"] == (("ticked", 6),)


def test_row_names_with_no_heading_are_the_ids(init, project):
    pd.DataFrame({"a": ROWS / 7, "y": ROWS % 2}, ROWS + 1).to_csv("t.csv")
    fields, _ = init("--from", "t.csv")
    assert sorted(int(id) for split in trained_on(project) for id in split.ids) == list(ROWS + 1)
    assert [field["columns"] for field in fields.values() if "columns" in field] == [("a",)]


@pytest.mark.parametrize("saved", ["twice", "as parquet"])
def test_an_index_that_pandas_stored_is_the_id(cli, saved):
    rows = pd.DataFrame({"a": ROWS / 7, "kind": cycle("u", "v")}, index=np.random.RandomState(0).permutation(ROWS) * 3)
    rows.to_csv("once.csv"), pd.read_csv("once.csv").to_csv("t.csv"), rows.rename_axis("row").to_parquet("t.parquet")
    cli("init", "mine", "--from", "t.csv" if saved == "twice" else "t.parquet", "--target", "kind")
    text = Path("mine.tpuspec").read_text()
    assert f'id="{"Unnamed: 0" if saved == "twice" else "row"}"' in text and 'numbers(["a"]' in text


@pytest.mark.parametrize("cell", ["memory://photos/{}.jpg", "see number {0} at memory://posts/{0}"])
def test_init_asks_no_address_that_a_cell_holds(init, monkeypatch, cell):
    write(link=[cell.format(at) for at in ROWS], a=ROWS / 7, kind=cycle("u", "v"))
    monkeypatch.setattr("fsspec.implementations.memory.MemoryFileSystem.ls", lambda *_, **__: pytest.fail("asked"))
    fields, _ = init()
    assert "kind" in fields
