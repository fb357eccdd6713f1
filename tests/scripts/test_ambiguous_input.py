"""Input that two readers could take in two ways is read as its maker meant it, or named."""

import numpy as np
import pandas as pd
import pytest

from tests.scripts.project import read_rows
from tests.specs import spec

TEXTS = 'input words = text("text", length=4, vocabulary=9); output kind = label("kind", classes=2)'


def on_numbers(source, more=""):
    fields = 'input a = numbers(["a"]); output y = number("y")'
    return spec(
        fields, dataset=f"source = table({source}); batch = 8; {more}", model="Dense(1)", train="length = 1 step"
    )


def test_texts_in_a_table_are_predicted_row_by_row_under_their_own_index(project):
    table = pd.DataFrame({"text": ["good day", "bad day"] * 8, "kind": ["up", "down"] * 8})
    table.to_csv("t.txt", sep="\t", index=False)
    model, train = "Embedding(9, 4); Flatten(); Dense(2)", "length = 20 steps; optimizer = Adam(0.1)"
    job = project(spec(TEXTS, dataset='source = table("t.txt"); batch = 8', model=model, train=train)).train()
    table[:3].to_csv("new.txt", sep="\t", index=False), table[:3].to_json("new.json")
    job.infer("--input", "new.txt", "--output", "out.csv")
    assert [row["kind"] for row in read_rows("out.csv")] == ["up", "down", "up"]
    with pytest.raises(SystemExit, match="one JSON object of columns"):
        job.infer("--input", "new.json")
    mixed, trained = table.sample(frac=1, random_state=0), job.infer_script.load()
    for given in ({"text": mixed.text}, mixed.text, mixed.to_dict()):
        assert trained.predict(given).kind.sort_index().tolist() == table.kind.tolist()


def test_a_column_named_order_is_not_passed_over_by_a_split(project):
    pd.DataFrame({"a": range(100), "y": range(100), "order": np.arange(100) % 20}).to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match='write by="ORDER"'):
        project(on_numbers('"t.csv"', 'validation = split(0.2, by="order")')).data()
    training, held_out = project(on_numbers('"t.csv"', 'validation = split(0.2, by="ORDER")')).data()
    assert not set(training.x.ravel() % 20) & set(held_out.x.ravel() % 20)


def test_weights_that_saw_a_held_out_group_are_refused(project):
    for seed, name in enumerate(["january", "february"]):
        table = pd.DataFrame(np.random.RandomState(seed).rand(200, 2), columns=["a", "y"])
        table.assign(patient=np.arange(200) % 40 + 7 * seed).to_csv(f"{name}.csv", index=False)
    held_out = 'validation = split(0.3, by="patient")'
    project(on_numbers('"january.csv"', held_out), "first").train()
    with pytest.raises(SystemExit, match="it had rows of their groups"):
        project(on_numbers('"february.csv"', held_out)).train("--init-from", "runs/first/model.keras")


def test_a_header_of_numbers_is_no_row(project, cli):
    rows = [[at + 0.5, "pq"[at % 2], at * 1.5 % 7, "uv"[at // 2 % 2]] for at in range(40)]
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    assert "no header" not in cli("init", "job", "--from", "t.csv")
    with pytest.raises(ValueError, match="may be a header or a row"):
        project(on_numbers('"t.csv", columns=["a", "b", "y", "c"]')).data()


@pytest.mark.parametrize(
    ("form", "every", "count"),
    [("%G.%V", "7D", 260), ("%G.%V", "7D", 35), ("%Y.%j", "D", 500), ("%y%j", "D", 500), ("%H.%M", "min", 300)],
)
def test_times_whose_last_digits_start_again_are_no_count(project, form, every, count):
    times = pd.date_range("2019-04-08", periods=count, freq=every)
    pd.DataFrame({"t": times.strftime(form), "v": np.arange(len(times))}).to_csv("t.csv", index=False)
    fields = 'input before = past(["v"], steps=3); output after = future("v", steps=1)'
    text = spec(fields, dataset='source = series("t.csv", time="t"); batch = 4', model="Flatten(); Dense(1)")
    with pytest.raises(ValueError, match="format"):
        project(text).data()
