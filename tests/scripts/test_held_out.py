"""What is held out is what the spec says, and is never trained on."""

import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tpugen
from tests.specs import spec

FIELDS = 'input a = numbers(["a"])\noutput y = number("y")'


def on_table(source, held_out):
    return spec(
        FIELDS, dataset=f"source = table({source}); {held_out}; batch = 8", model="Dense(1)", train="length = 1 step"
    )


def write_parts(pattern, count):
    table = pd.DataFrame({"a": np.arange(10.0 * count), "y": np.arange(10 * count) % 7})
    for at in range(count):
        (path := Path(pattern.format(at + 1))).parent.mkdir(parents=True, exist_ok=True)
        part = table[10 * at : 10 * at + 10]
        part.to_csv(path, index=False) if path.suffix == ".csv" else part.to_parquet(path, index=False)
    return table


@pytest.mark.parametrize(
    ("source", "held_out"),
    [
        ('"data/*.csv"', 'test = table("data/3.csv")'),
        ('"data/*.csv"', 'validation = table("./data/[23].csv")'),
        ('"data/1.csv"', 'validation = table("data/../data/1.csv")'),
        ('"parts"', 'test = table("parts/3.parquet")'),
    ],
)
def test_a_held_out_file_among_the_training_files_is_named(project, source, held_out):
    write_parts("data/{}.csv", 3), write_parts("parts/{}.parquet", 3)
    with pytest.raises(ValueError, match=r"\d\.(csv|parquet) is held out, but .* holds it too"):
        project(on_table(source, held_out)).data()


def test_globs_that_share_no_file_are_read(project):
    write_parts("data/{}.csv", 3)
    training, validation = project(on_table('"data/[12].csv"', 'validation = table("data/3*.csv")')).data()
    assert (len(training), len(validation)) == (20, 10)


def test_a_plain_script_is_not_built_on_such_folders():
    dataset = (
        'source = image_folder("pets"); validation = image_folder("{}"); shape = (8, 8, 3); classes = 2; batch = 8'
    )
    for folder, codes in {"pets/val": ["E313"], "pets-val": []}.items():
        found = tpugen.check(text=spec('runtime = "none"', dataset=dataset.format(folder))).diagnostics
        assert [problem.code for problem in found if problem.severity == "error"] == codes


def test_the_report_counts_training_rows_in_a_held_out_file(project, capsys):
    write_parts("data/{}.csv", 3)[15:].to_csv("test.csv", index=False)
    project(on_table('"data/[12].csv"', 'test = table("test.csv")')).train().infer()
    assert "At least 5 of these rows equal one that was trained on" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("pattern", "source"), [("data/part{}.csv", "data/*.csv"), ("data/month={}/0.parquet", "data")]
)
def test_a_split_by_order_counts_parts_as_people_do(project, pattern, source):
    table = write_parts(pattern, 12)
    _, validation = project(on_table(f'"{source}"', 'validation = split(0.2, by="order")')).data()
    assert sorted(validation.x.ravel()) == list(table.a[96:])
    job = project(on_table(f'"{source}"', 'validation = folds(2, by="order")'))
    training, validation = job.script.load_data(job.script.make_fields(), 1)
    assert (training.x.max(), sorted(validation.x.ravel())) == (79, list(table.a[80:]))


def test_a_group_is_one_though_a_file_writes_it_as_a_float(project):
    for name, kind in {"1": int, "2": float}.items():
        groups = np.arange(40).astype(kind)
        pd.DataFrame({"a": np.arange(40), "y": 1, "who": groups}).to_csv(f"part{name}.csv", index=False)
    training, validation = project(on_table('"part*.csv"', 'validation = split(0.25, by="who")')).data()
    assert not set(training.x.ravel()) & set(validation.x.ravel())


def test_the_report_knows_a_training_photo_under_another_name(project, capsys):
    dice = np.random.RandomState(0)
    for at in range(16):
        photo = Image.fromarray(dice.randint(256, size=(8, 8, 3), dtype="uint8"))
        for folder, name in ([("train", at)] * (at < 12)) + ([("val", at - 8)] * (at >= 8)):
            Path(folder, "ab"[at % 2]).mkdir(parents=True, exist_ok=True)
            photo.save(Path(folder, "ab"[at % 2], f"{name}.png"))
    dataset = (
        'source = image_folder("train"); validation = image_folder("val"); shape = (8, 8, 3); classes = 2; batch = 4'
    )
    project(spec(dataset=dataset, train="length = 1 step")).train().infer()
    assert "At least 4 of these rows equal one that was trained on" in capsys.readouterr().out


def test_weights_are_not_tuned_and_scored_on_a_part_of_their_own_table(project, capsys):
    dice = np.random.RandomState(0)
    table = pd.DataFrame({"a": dice.rand(20_000), "y": dice.rand(20_000)}).rename_axis("id")
    for name, part in {"all": table, "some": table[::200], "edited": table.assign(a=table.a * 2)[::-1]}.items():
        part.to_csv(f"{name}.csv")

    def train_on(name, *flags):
        project(on_table(f'"{name}.csv", id="id"', "validation = split(0.2)")).train("--out", name, *flags)

    train_on("all")
    with pytest.raises(SystemExit, match="trained on rows that this run holds out"):
        train_on("some", "--init-from", "all/model.keras")
    with pytest.raises(SystemExit, match=r"may have been trained on .* their ids and targets"):
        train_on("edited", "--init-from", "all/model.keras")
    train_on("edited", "--init-from", "all/model.keras", "--trust-held-out")
    said = capsys.readouterr().out
    assert "may have seen its held-out rows" in said and "The scaling is learned anew" in said


def random_rows(seed, count=300):
    return pd.DataFrame(np.random.RandomState(seed).rand(count, 4).round(6), columns=["a", "b", "c", "y"])


def test_the_report_counts_test_rows_that_any_fold_or_earlier_run_was_trained_on(project, capsys):
    first = random_rows(0, 900)
    first.to_csv("first.csv", index=False), random_rows(1).to_csv("second.csv", index=False)
    first[300:600].to_csv("test.csv", index=False)
    folds = on_table('"first.csv"', 'validation = folds(2, by="order"); test = table("test.csv")')
    project(folds, "folds").train().infer()
    assert "At least 300 of these rows" in capsys.readouterr().out
    project(on_table('"first.csv"', "validation = none"), "first").train()
    tuned = project(on_table('"second.csv"', 'test = table("test.csv")'))
    tuned.train("--init-from", "runs/first/model.keras").infer()
    assert "At least 300 of these rows" in capsys.readouterr().out


EDITS = {  # the columns that are read, the second table, and why it is doubted
    "another column": ('"a", "c"', lambda rows: rows[::-1], "other columns"),
    "other targets": ('"a", "b"', lambda rows: rows[::-1].eval("y = 2 * y"), "their inputs"),
    "other inputs": ('"a", "b"', lambda rows: rows[::-1].eval("a = 2 * a"), "exactly these targets"),
    "another column, split alike": ('"a", "c"', lambda rows: rows, None),
    "other targets, split alike": ('"a", "b"', lambda rows: rows.eval("y = 2 * y"), None),
    "new rows": ('"a", "b"', lambda rows: random_rows(1), None),
}


def test_tuning_on_edited_rows_stops_unless_the_same_are_held_out(project, capsys):
    random_rows(0).to_csv("first.csv", index=False)
    project(on_table('"first.csv"', "validation = split(0.2)").replace('["a"]', '["a", "b"]'), "first").train()
    for columns, edit, doubt in EDITS.values():
        edit(random_rows(0)).to_csv("second.csv", index=False)
        tuned = project(on_table('"second.csv"', "validation = split(0.2)").replace('["a"]', f"[{columns}]"))
        with pytest.raises(SystemExit, match=doubt) if doubt else contextlib.nullcontext():
            tuned.train("--init-from", "runs/first/model.keras", "--fresh")
    assert "may have seen" not in capsys.readouterr().out


def test_tuning_on_the_same_inputs_with_several_other_targets_stops(project):
    def job_on(name, rows, targets):
        rows.to_csv(f"{name}.csv", index=False)
        text = on_table(f'"{name}.csv"', "validation = split(0.2)")
        return project(text.replace('number("y")', f"number({targets})").replace("Dense(1)", "Dense(3)"), name)

    job_on("first", random_rows(0), '["b", "c", "y"]').train()
    tuned = job_on("second", random_rows(1).assign(a=random_rows(0).a)[::-1], '["b", "c", "y"]')
    with pytest.raises(SystemExit, match="their inputs"):
        tuned.train("--init-from", "runs/first/model.keras")


def test_tuning_on_the_same_photos_in_another_format_stops(project):
    for at, pixels in enumerate(np.random.RandomState(0).randint(0, 256, (60, 8, 8, 3), "uint8")):
        for ending in ("png", "jpg")[: 1 + (at > 3)]:
            (path := Path(ending, "ab"[at % 2], f"{at}.{ending}")).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)
    dataset = 'source = image_folder("{}"); validation = split(0.3); shape = (8, 8, 3); classes = 2; batch = 8'
    project(spec(dataset=dataset.format("png"), train="length = 1 step"), "first").train()
    tuned = project(spec(dataset=dataset.format("jpg"), train="length = 1 step"))
    with pytest.raises(SystemExit, match="may have been trained on rows that this run holds out"):
        tuned.train("--init-from", "runs/first/model.keras")


def credit_rows(seed):
    dice = np.random.RandomState(seed)
    numbers = {name: dice.randint(0, most, 800) for name, most in {"a": 40, "b": 9, "c": 300, "d": 60}.items()}
    return pd.DataFrame(numbers | {"home": dice.choice(["rent", "own"], 800), "y": dice.randint(0, 2, 800)})


def posts(seed):
    dice = np.random.RandomState(seed)
    texts = [" ".join(f"Word{at}" for at in dice.zipf(1.2, 14) % 3000) + f" t.co/{dice.rand()}" for _ in range(700)]
    return pd.DataFrame({"text": texts, "y": dice.randint(0, 2, 700)})


CLEANINGS = {
    "table": (
        credit_rows,
        'input a = numbers(["a", "b", "c", "d"]); input home = one_hot({"home": 3})',
        "Dense(1)(Concatenate()([a, home]))",
        lambda rows: rows.eval("c = c / 1000"),
    ),
    "texts": (
        posts,
        'input words = text("text", length=20, vocabulary=50)',
        "Embedding(50, 2); GlobalAveragePooling1D(); Dense(1)",
        lambda rows: rows.assign(text=rows.text.str.lower().str.replace(r" t\.co\S+", "", regex=True)),
    ),
}


@pytest.mark.parametrize("kind", CLEANINGS)
def test_tuning_on_a_cleaned_copy_stops_and_on_new_rows_does_not(project, kind):
    rows_of, inputs, model, clean = CLEANINGS[kind]

    def train_on(name, rows, *flags):
        rows.to_csv(f"{name}.csv", index=False)
        dataset = f'source = table("{name}.csv"); validation = split(0.2); batch = 8'
        text = spec(f'{inputs}; output y = number("y")', dataset=dataset, model=model, train="length = 1 step")
        project(text, name).train(*flags)

    train_on("first", rows_of(0))
    with pytest.raises(SystemExit, match="share most of their cells or words"):
        train_on("cleaned", clean(rows_of(0)).sample(frac=0.9, random_state=0), "--init-from", "runs/first/model.keras")
    train_on("new", clean(rows_of(1)), "--init-from", "runs/first/model.keras")
