"""Which fields `init` gives a table, and how it sets up a Kaggle file."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tpugen
from tests.scripts.datasets import photo_folder, write_folder, write_table
from tests.scripts.project import read_rows
from tests.specs import ROOT, fields_of
from tpugen.init.draft_names import FieldNames

ROWS = np.arange(60)
KAGGLE = ("--from", "train.csv", "--test", "test.csv", "--sample-submission", "sample.csv")


def write(path="t.csv", **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def cycle(*values):
    return np.resize(values, len(ROWS))


@pytest.fixture
def init(cli):
    """Gives the fields of a spec that checks clean, and what was said."""

    def run(*arguments):
        said = cli("init", "mine", *(arguments or ("--from", "t.csv")))
        cli("check", "--strict", "mine.tpuspec")
        return fields_of("mine.tpuspec"), said

    return run


def briefly_trained(project):
    return project(
        'extends "mine.tpuspec"\ntrain {\nlength = 1 epoch\nschedule = none\nearly_stopping = none\n}'
    ).train()


@pytest.mark.parametrize(
    ("values", "transform"), [(np.exp(ROWS / 8), "log"), (np.exp(ROWS / 8) - 1, None), (ROWS + 0.5, None)]
)
def test_only_a_positive_target_with_a_long_tail_is_logged(init, values, transform):
    write(a=ROWS / 7, price=values)
    assert init()[0]["price"]["transform"] == transform


def test_dates_are_read_unless_their_order_is_unclear(init, project):
    days = pd.date_range("2021-01-01", periods=len(ROWS), freq="25h")
    unclear = cycle("03.04.2021", "05.06.2021")
    write(day=days.strftime("%d/%m/%Y"), at=days, due=unclear, season=cycle("2020-21", "2021-22"), y=ROWS / 7)
    fields, said = init()
    assert fields["day"]["parts"] == ("year", "day_of_year", "weekday") == fields["at"]["parts"][:-1]
    assert fields["at"]["parts"][-1] == "hour" and fields["kinds"]["sizes"] == (("season", 2),)
    assert (advice := 'input when = date("due", format="%d.%m.%Y")') in said
    followed = Path("mine.tpuspec").read_text().replace("([kinds,", "([when, kinds,")
    assert project(f"{followed}{advice}\n").data()[0].inputs["when"][0, :3].tolist() in ([2021, 4, 3], [2021, 6, 5])


def test_a_user_id_is_embedded_and_a_row_count_is_no_input(init):
    rows = np.arange(200_000)
    write(n=rows, user_id=rows // 2, hour=rows % 24, y=rows % 2)
    fields, said = init()
    assert (fields["user_id"]["word"], fields["user_id"]["size"]) == ("category", 100_001)
    assert fields["measures"]["columns"] == ("hour",) and fields["kinds"]["sizes"] == (("hour", 24),)
    text = Path("mine.tpuspec").read_text()
    assert "Embedding(user_id.size, 16)" in text and "EinsumDense" in text and "'n' identifies a row" in said


@pytest.mark.parametrize(
    ("more", "listed"),
    [({}, "*"), ({"pixel_note": ROWS.astype(str).astype(object) + "a"}, None), ({"note": ""}, "pixel*")],
)
def test_patterns_pick_exactly_the_columns_of_numbers(init, project, more, listed):
    pixels = {
        f"pixel{at}": np.random.RandomState(at).randint(17, size=len(ROWS)) for at in range(784 if listed else 20)
    }
    write(label=ROWS % 3, **pixels, **more)
    assert init()[0]["measures"]["columns"] == (listed or tuple(pixels))
    job = project(text := Path("mine.tpuspec").read_text())
    job.data()
    assert job.fields.inputs["measures"].names == list(pixels) and text.count("\n") < 120


def test_any_column_gives_a_field_a_name_of_its_own(init, project):
    awkward = ["x", "val", "if", "date", "dense_1", "features", "2020", "東京", "大阪", "a b", "a-b", "max", '"\n{']
    write(**dict.fromkeys(awkward, cycle("2020-01-01", "2021-02-03")), id=ROWS / 7)
    fields, _ = init()
    assert [each.get("column") or each["columns"] for each in fields.values()] == [*awkward, "id"]
    assert project(Path("mine.tpuspec").read_text()).script.build_model()
    names = FieldNames()
    assert [names.new(each, "target") for each in ("SalePrice", "sale price", "val_a")] == [
        "sale_price",
        "sale_price_2",
        "target_val_a",
    ]


def test_a_listing_gives_its_photos_and_its_other_columns(init, project):
    x, y, _ = photo_folder()
    ids = range(100, 100 + len(x))
    write_folder("data/photos", x, [f"{each}.png" for each in ids])
    write("data/t.csv", area=np.arange(len(x)) / 7, id=ids, label=["", *y[1:]])
    fields, _ = init("--from", "data/t.csv")
    assert fields["photo"]["column"] == "photos/{id}.png" and fields["measures"]["columns"] == ("area",)
    assert fields["target_label"]["missing"] == "skip"
    job = briefly_trained(project).infer("--input", "data/t.csv")
    assert [int(row["id"]) for row in read_rows(job.run / "predictions.csv")] == list(ids)


def test_test_photos_are_read_from_their_own_folder(cli):
    x, y, _ = photo_folder()
    ids = [f"p{at}" for at in range(len(x))]
    for split in ("train", "test"):
        write_folder(f"{split}_images", x, [f"{each}.png" for each in ids])
    write("train.csv", name=ids, kind=y)
    write("test.csv", name=ids)
    write("sample.csv", name=ids, kind=0.5)
    cli("init", "mine", *KAGGLE)
    plan = tpugen.check("mine.tpuspec").plan
    assert plan.dataset.test["folder"].value == "test_images"
    assert plan.infer.columns == (("name", "id"), ("kind", "positive_probability"))


def write_contest(targets, sample):
    write("train.csv", Key=ROWS + 1000, size=ROWS / 7, **targets)
    write("test.csv", Key=[7, 8, 9], size=[1, 2, 3])
    write("sample.csv", **sample)


KEYS = {"Key": [7, 8, 9]}


@pytest.mark.parametrize(
    ("targets", "answers", "contents"),
    [
        ({"won": cycle(0, 1)}, {"won": 0}, {"won": "won.class_name"}),
        ({"won": cycle(0, 1)}, {"won": 0.0}, {"won": "won.positive_probability"}),
        ({"won": cycle("no", "yes")}, {"chance": 0}, {"chance": "won.positive_probability"}),
        ({"stars": cycle(1, 2, 3)}, {"stars": 2}, {"stars": "stars.class_name"}),
        ({"stars": cycle(1, 2, 3)}, {"stars": 2.5}, {"stars": "stars.value"}),
        ({"pet": cycle("a", "b", "c")}, {"is_a": 0, "is_b": 0, "is_c": 1}, {"is_": "pet.probabilities"}),
        ({"a": ROWS / 3, "b": cycle(0, 1)}, {"b": 0.5, "a": 0}, {"b": "b.positive_probability", "a": "a.value"}),
    ],
)
def test_the_sample_decides_what_is_submitted(init, targets, answers, contents):
    write_contest(targets, KEYS | answers)
    assert init(*KAGGLE)[0]["measures"]["columns"] == ("size",)
    assert tpugen.check("mine.tpuspec").plan.infer.columns == (("Key", "id"), *contents.items())


@pytest.mark.parametrize(
    ("heading", "positive"), [("fraud", "fraud"), ("Is_Fraud", "fraud"), ("is_ok", "ok"), ("ok_or_fraud", "ok")]
)
def test_a_heading_that_names_a_class_gets_its_probability(init, heading, positive):
    write_contest({"verdict": cycle("fraud", "ok")}, KEYS | {heading: 0.5})
    fields, said = init(*KAGGLE)
    assert fields["verdict"]["classes"][1] == positive and f"the probability of {positive!r}" in said


def test_a_submission_has_the_samples_headings_in_its_order(init, project):
    write_contest({"leak": ROWS, "species": cycle("ant", "bee", "cow")}, {"cow": 0.3, "ant": 0.3, "bee": 0.3} | KEYS)
    fields, said = init(*KAGGLE)
    assert "Left out, as test.csv lacks them: leak." in said and fields["measures"]["columns"] == ("size",)
    briefly_trained(project).infer()
    found, sample = pd.read_csv("submission.csv"), pd.read_csv("sample.csv")
    assert list(found) == list(sample) and found["Key"].equals(sample["Key"])
    assert np.allclose(found.drop(columns="Key").sum(axis=1), 1)


@pytest.mark.parametrize(
    ("sample", "arguments", "problem"),
    [
        (KEYS | {"pet": "a"}, KAGGLE[:2] + KAGGLE[4:], "name them with --test"),
        (KEYS | {"pet": 0.5}, KAGGLE, "one column of probabilities, but there are 3 classes"),
        (KEYS | {"a": 0, "z": 1}, KAGGLE, "do not fit the classes ['a', 'b', 'c']"),
        ({"Key": [7, 8], "pet": "a"}, KAGGLE, "only one has the id '9'"),
        ({"RowId": [1, 2, 3], "pet": "a"}, KAGGLE, "test.csv has no column 'RowId'"),
        (KEYS, KAGGLE, "needs a header, with an id column and one or more"),
        ({"other": ["a"], "thing": "b"}, (*KAGGLE[:3], "sample.csv"), "has none of the columns"),
        ({"size": ["big"], "Key": 1}, (*KAGGLE[:3], "sample.csv"), "'big' is not a number"),
        (KEYS, (*KAGGLE[:3], "absent.csv"), "does not exist"),
    ],
)
def test_what_does_not_fit_is_one_line(cli, sample, arguments, problem):
    write_contest({"pet": cycle("a", "b", "c")}, sample)
    said = cli("init", "mine", *arguments, status=2)
    assert problem in said and said.count("\n") == 1 and not Path("mine.tpuspec").exists()


def test_a_folders_sample_must_name_its_photos(cli):
    x, _, _ = photo_folder()
    write_folder("new", x[:2], ["1.png", "2.png"])
    arguments = ("init", "mine", "--from", "photos", "--test", "new", *KAGGLE[4:])
    write("sample.csv", id=[1, 2], label=0.5)
    assert "only one has the id '1'" in cli(*arguments, status=2)
    write("sample.csv", id=["1.png", "2.png"], label=0.5)
    assert "the probability of 'dog' under 'label'" in cli(*arguments)


def test_a_test_file_with_no_header_lacks_only_the_target(init):
    write_table("train.csv", (0.5, 1.5, "a"), [(n / 7, n / 3, "ab"[n % 2]) for n in ROWS])
    write_table("test.csv", (0.5, 1.5), [(1.5, 2.5)])
    assert init(*KAGGLE[:4])[0]["measures"]["columns"] == ("column_1", "column_2")


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "folder", "figure", "bounds"),
    [("titanic", "titanic", "auc", (0.86, 1)), ("house_prices", "ames", "rmsle", (0, 0.16))],
)
def test_the_kaggle_examples(project, name, folder, figure, bounds):
    if not (data := Path(os.environ.get("TPUGEN_DATA", ""), folder)).exists():
        pytest.skip(f"set TPUGEN_DATA to a folder that holds {folder}/")
    paths = f'param train_file = "{data}/train.csv"\nparam test_file = "{data}/test.csv"'
    report = project(f'extends "{ROOT}/specs/{name}.tpuspec"\n{paths}\n').train().infer().json("report")
    print(f"RESULT {name}: {report}")
    assert bounds[0] < report[figure] < bounds[1]
    assert pd.read_csv("submission.csv").iloc[:, 0].equals(pd.read_csv(data / "test.csv").iloc[:, 0])
