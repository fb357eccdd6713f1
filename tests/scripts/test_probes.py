"""`tpugen init` and `tpugen audit`, as a new user meets them."""

from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets, linear_model, pipeline, preprocessing

import tpugen
from tests.scripts.datasets import photo_folder, write_folder, write_records, write_table
from tests.scripts.project import read_rows, save_arrays
from tests.specs import fields_of, spec

CIFAR = "airplane automobile bird cat deer dog frog horse ship truck"


@pytest.fixture
def started(cli, project):
    """From `init` to a trained and evaluated project."""

    def run(*arguments):
        said = cli("init", "mine", *arguments)
        cli("check", "--strict", "mine.tpuspec")
        cli("fmt", "--check", "mine.tpuspec")
        return project(Path("mine.tpuspec").read_text()).train().infer(), said

    return run


def baseline(job, model):
    train, validation = job.data()
    fitted = pipeline.make_pipeline(preprocessing.StandardScaler(), model).fit(
        np.asarray(train.x).reshape(len(train), -1), train.y.ravel()
    )
    return (fitted.predict(np.asarray(validation.x).reshape(len(validation), -1)), validation.y.ravel())


def on_validation(job, metric):
    """The rows that `baseline` scores. A report's plain figures are of the test rows."""
    return job.json("report")[f"val_{metric}"]


def test_the_first_example_learns_and_is_never_overwritten(started, cli):
    assert started()[0].json("report")["accuracy"] > 0.95
    assert "exists already" in cli("init", "mine", status=2)


@pytest.mark.full
def test_breast_cancer(started):
    data = datasets.load_breast_cancer()
    rows = [
        (f"p{index}", data.target_names[y], *x) for index, (x, y) in enumerate(zip(data.data, data.target, strict=True))
    ]
    write_table("cancer.csv", ["id", "diagnosis", *data.feature_names], rows)
    job, said = started("--from", "cancer.csv")
    guess, y = baseline(job, linear_model.LogisticRegression())
    print(f"RESULT breast cancer: {job.json('report')}, logistic regression {np.mean(guess == y)}")
    assert "The target is 'diagnosis', by its name" in said and "binary" in said
    assert on_validation(job, "accuracy") > np.mean(guess == y) - 0.03
    assert [row["id"] for row in read_rows(job.infer("--input", "cancer.csv").run / "predictions.csv")] == [
        row[0] for row in rows
    ]


@pytest.mark.full
def test_diabetes(started):
    data = datasets.load_diabetes(scaled=False)
    write_table("diabetes.csv", [*data.feature_names, "progression"], np.column_stack([data.data, data.target]))
    job, said = started("--from", "diabetes.csv")
    guess, y = baseline(job, linear_model.LinearRegression())
    linear = np.mean((guess - y) ** 2) ** 0.5
    print(f"RESULT diabetes: {job.json('report')}, linear regression's rmse {linear}")
    assert "as it is the last column" in said and "regression" in said
    assert on_validation(job, "rmse") < 1.05 * linear


@pytest.mark.parametrize("count", [600, pytest.param(10_000, marks=pytest.mark.full)])
@pytest.mark.full
def test_a_folder_of_cifar_photos(started, real_data, count):
    data = real_data("cifar10")
    rows = np.random.RandomState(0).permutation(len(data["y_train"]))[:count]
    write_folder(
        "photos",
        data["x_train"][rows],
        [f"{CIFAR.split()[y]}/{row}.png" for row, y in zip(rows, data["y_train"][rows, 0], strict=True)],
    )
    job, _ = started("--from", "photos")
    guess, y = baseline(job, linear_model.LogisticRegression(C=0.001, max_iter=300))
    print(f"RESULT {count} CIFAR photos: {job.json('report')}, logistic regression {np.mean(guess == y)}")
    assert job.json("report")["accuracy"] > 0.25
    assert len(read_rows(job.run / "predictions.csv")) == len(y) and not Path("predictions.csv").exists()


def test_arrays_and_records(started):
    data = save_arrays(count=300)
    assert started("--from", "data.npz")[0].json("report")["accuracy"] > 0.8
    for each in ("mine.tpuspec", "runs"):
        Path(each).rename(f"{each}.first")
    write_records("shards/a.tfrec", data["x_train"], data["y_train"], map(str, range(300)), "GZIP")
    assert started("--from", "shards")[0].json("report")["accuracy"] > 0.8


@pytest.mark.parametrize("layout", ["data/{}/00.tfrec", "data/{}-00.tfrecord"])
def test_records_keep_their_splits(cli, project, layout):
    x, y, names = photo_folder()
    for split, labels in {"train": y, "val": y, "test": [None] * len(y)}.items():
        write_records(layout.format(split), x, labels, names)
    cli("init", "mine", "--from", "data")
    data = tpugen.check("mine.tpuspec").plan.dataset
    paths = [each.arguments[0][1].value[:8] for each in (data.source, data.validation, data.test)]
    job = project(Path("mine.tpuspec").read_text())
    labelled = [bool(each.targets) for each in (*job.data(), job.infer_script.load_examples(job.fields))]
    assert list(zip(paths, labelled, strict=True)) == [("data/tra", True), ("data/val", True), ("data/tes", False)]
    assert "test: 30 examples" in cli("audit", "mine.tpuspec", status=1)  # the splits are copies


def test_a_messy_table_and_a_listing_give_specs_that_check(cli):
    rows = [
        f'{index};{"" if index == 3 else f"{index},5"};{"ab"[index % 2]};note {index};{index % 3}'
        for index in range(40)
    ]
    Path("t.csv").write_text("\n".join(["My export", "PassengerId;Age;Deck;Name;Grade", *rows]), encoding="utf-16")
    assert "Left out, as free text or empty: Name." in cli("init", "--from", "t.csv", "--target", "grade")
    source = tpugen.check("t.tpuspec").plan.dataset.source
    assert {name: each.value for name, each in source.arguments} == {"path": "t.csv", "id": "PassengerId"}
    measures, kinds, grade = fields_of("t.tpuspec").values()
    assert (measures["columns"], measures["missing"]) == (("Age",), "median")
    assert kinds["sizes"] == (("Deck", 2),) and grade["column"] == "Grade"
    _, y, names = photo_folder()
    write_table("list.csv", ["image", "pet"], zip(names, y, strict=True))
    cli("init", "--from", "list.csv")
    assert "no problem" in cli("audit", "list.tpuspec")
    assert "no column 'nope'" in cli("init", "other", "--from", "t.csv", "--target", "nope", status=2)
    assert "does not exist" in cli("init", "other", "--from", "absent", status=2)


def test_audit_names_every_problem_of_a_folder(cli):
    x, _, _ = photo_folder()
    write_folder("photos", x[:2] + 1, ["bird/a.png", "bird/b.png"])
    write_folder("held", [x[0], x[1] + 2], ["cat/copy.png", "cat/new.png"])
    for name in ("one", "two"):
        Path(f"photos/dog/{name}.jpg").write_text("not a picture")
    dataset = 'source = image_folder("photos"); validation = image_folder("held"); shape = (8, 8, 3); classes = ["cat", "dog"]; batch = 4'
    Path("a.tpuspec").write_text(spec(dataset=dataset))
    said = cli("audit", "a.tpuspec", status=1)
    wanted = [
        "dog/one.jpg",
        "dog/two.jpg",
        "2 labels are not among",
        "cat: 15, dog: 17",
        "validation has no example of dog",
    ]
    assert all(
        each in said for each in [*wanted, "1 validation examples are duplicates of training examples: cat/copy.png"]
    )


def test_audit_names_constant_and_leaking_columns(cli):
    random = np.random.RandomState(0)
    y = np.arange(300) < 20
    write_table(
        "t.csv",
        ["honest", "same", "leak", "y"],
        zip(random.randn(300) + y, [7] * 300, y * 5 + random.rand(300), y * 1, strict=True),
    )
    dataset = (
        'source = csv("t.csv", target="y", numbers=["honest", "same", "leak"]); validation = split(0.2); batch = 4'
    )
    Path("a.tpuspec").write_text(spec('task = "binary"', dataset=dataset, model="Dense(1)"))
    said = cli("audit", "a.tpuspec", status=1)
    assert "'same' is constant" in said and "'leak' gives the target away" in said and "imbalanced" in said
    assert "honest" not in said
