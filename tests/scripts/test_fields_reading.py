"""Every source gives named fields the same values, and names what it can't read."""

import datetime
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from tests.scripts.listings import BODY, FACTS, PRICE, SOLD, homes, named, save_photos
from tests.scripts.project import assert_weights, first_batches, needs_tensorflow, tf
from tpugen.templates.runtime.fields.array import Array
from tpugen.templates.runtime.fields.categories import Category, OneHot
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.date import Date
from tpugen.templates.runtime.fields.label import Label
from tpugen.templates.runtime.fields.labels import Labels
from tpugen.templates.runtime.fields.number import Number
from tpugen.templates.runtime.fields.numbers import Numbers
from tpugen.templates.runtime.fields.photo import Photo
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.sources.python import python_rows
from tpugen.templates.runtime.sources.table import TableRows

pytestmark = pytest.mark.both_backends


def examples_of(columns, **fields):
    fields = Fields(**fields)
    examples = fields.encode(read_fields(python_rows("rows", columns), fields))
    fields.learn(examples)
    return examples


def tensor_of(field, new=None, **columns):
    """What the model gets for those columns, or for new ones after learning from those."""
    examples = examples_of(columns, given=field)
    values = examples.x
    if new:
        fields = Fields.__new__(Fields)
        fields.inputs, fields.outputs = {"given": field}, {}
        values = read_fields(python_rows("new", new), fields).x
    return np.asarray(field.prepare(np.asarray(field.as_array(values))))


def test_ids_go_to_the_most_frequent_values():
    cells = ["b", "B ", "b", "a", "a", "3", "3.0", "z", "NA", "", "", "", ""]
    ids = tensor_of(Category("c", 4), c=cells, new={"c": ["B", "3", 3.0, "a", "z", None, "unseen"]})
    assert ids.tolist() == [1, 2, 2, 3, 0, 0, 0] and ids.dtype == "int32"


def test_one_hot_is_zeros_for_what_it_does_not_know():
    got = tensor_of(OneHot({"a": 2, "b": 1}), a=["x", "y", "y", None], b=[1, 1, 2, 1])
    assert got.tolist() == [[0, 1, 1], [1, 0, 1], [1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    "column", [pd.array([1, None, 3]), pd.array([1.0, None, 3.0]), np.ma.masked_equal([1, 2, 3], 2)]
)
def test_an_array_that_masks_its_gaps_is_a_column_with_gaps(column):
    assert tensor_of(Numbers(["a"], missing=-1, scale=None), a=column).tolist() == [[1], [-1], [3]]


def test_quantiles_become_normal_scores():
    values = np.random.RandomState(0).lognormal(0, 2, 5000)
    got = tensor_of(Numbers(["v", "flag"], scale="quantile"), v=values, flag=np.arange(5000) % 100 == 0)
    inner = np.abs(wanted := stats.norm.ppf((stats.rankdata(values) - 0.5) / 5000)) < 1.8
    assert np.abs(got[:, 0] - wanted)[inner].max() < 0.08
    assert np.unique(got[:, 1]) == pytest.approx(stats.norm.ppf([0.495, 0.995]), abs=1e-5)


def test_numbers_are_read_as_people_write_them():
    got = tensor_of(Numbers(["a", "b"], missing=-1, scale=None), a=["$1,200.50", None, 3], b=["12%", "50%", "n/a"])
    np.testing.assert_allclose(got, [[1200.5, 0.12], [-1, 0.5], [3, -1]])


def test_a_pattern_passes_over_what_the_spec_names_elsewhere():
    columns = dict.fromkeys(["id", "p2", "p1", "p_city", "price"], (1, 2, 3))
    examples_of(columns, all=(field := Numbers(["*"], count=2)), city=Category("p_city", 3), y=Number(["price"]))
    assert field.names == ["p2", "p1"]
    with pytest.raises(ValueError, match=r"3 columns fit 'all', not 2: \['p2', 'p1', 'p_city'\]"):
        examples_of(columns, all=Numbers(["p*"], count=2), y=Number(["price"]))


def test_every_day_of_three_centuries_has_its_weekday():
    days = pd.date_range("1890-01-01", "2210-01-01")
    got = tensor_of(Date("d", ["weekday", "day_of_year"]), d=days.astype(str))
    for at, (counted, period) in enumerate([(days.weekday, 7), (days.dayofyear - 1, 365.25)]):
        angle = 2 * np.pi * counted.to_numpy() / period
        np.testing.assert_allclose(got[:, 2 * at : 2 * at + 2], np.c_[np.sin(angle), np.cos(angle)], atol=1e-5)


@pytest.mark.parametrize(
    ("cells", "format"),
    [
        (["2020-03-04 17:30", "2021-12-25T00:00:00+09:00"], None),
        (["04.03.2020 17:30", "25.12.2021"], None),
        (["3/4/2020 5:30 PM", "12/25/2021"], None),
        (["4 March 2020 17:30", "Dec 25, 2021"], None),
        (["04/03/20 17:30", "25/12/21 00:00"], "%d/%m/%y %H:%M"),
        ([datetime.datetime(2020, 3, 4, 17, 30), np.datetime64("2021-12-25")], "%d/%m/%Y"),
    ],
)
def test_dates_as_people_write_them(cells, format):
    got = examples_of({"d": [*cells, None]}, day=Date("d", format=format)).x
    assert got[:2].tolist() == [[2020, 3, 4, 17, 30, 0], [2021, 12, 25, 0, 0, 0]] and np.isnan(got[2]).all()


def test_new_dates_keep_the_order_that_training_showed():
    got = tensor_of(Date("d", ["month"]), d=["25/12/2021", "01/02/2020"], new={"d": ["03/04/2020", ""]})
    np.testing.assert_allclose(got, [[1, 0], [0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("field", "cells", "message"),
    [
        (lambda: Date("c"), ["01/01/2020", "03/04/2020"], "row 1, column 'c': '03/04/2020' has a day and a month that"),
        (lambda: Date("c"), ["13/01/2020", "01/13/2020"], "has another order than other cells"),
        (lambda: Date("c"), ["13/01/20"], "has a short year"),
        (lambda: Date("c"), ["2020-01-01", "soon"], "row 1, column 'c': 'soon' is not a date"),
        (lambda: Numbers(["c"]), ["1.5", "big"], "row 1, column 'c': 'big' is not a number"),
        (lambda: Numbers(["c"], missing=None), [1.5, None], "row 1, column 'c': an empty cell has no value"),
        (lambda: Numbers(["c"]), np.array([1, np.inf]), "row 1, column 'c': 'inf' is too large"),
        (lambda: Numbers(["d"]), [1], "rows has no columns named 'd'; it has"),
        (lambda: Number(["c"]), [1, None], 'row 1, column .c.: an empty cell has no value; missing="skip"'),
        (lambda: Number(["c"], "log"), [1, 0], "row 1, column 'c': '0' has no log; transform=\"log1p\""),
        (lambda: Number(["c"], skips=True), [None, None], "no target at all"),
        (lambda: Label(["a", "b"], column="c"), ["a", "NA"], "row 1, column 'c': 'NA' is no label"),
        (lambda: Label(["a", "b"], column="c", skips=True), ["a", "", "c"], "example 2: the label 'c' is not one"),
        (lambda: Array("c", (2,)), ["1;2", "1;2;3"], r"row 1, column 'c': this is \(3,\), but the spec says \(2,\)"),
        (
            lambda: Array("c", (1,), "int32"),
            np.array([[1.0], [1.5]]),
            "row 1, column 'c': this holds a number that is not",
        ),
        (lambda: Photo("c", (4, 4)), ["nothing.png"], "row 0, column 'c': 'nothing.png' is not a file"),
    ],
)
def test_what_cannot_be_read_is_named(field, cells, message):
    with pytest.raises(ValueError, match=message):
        examples_of({"c": cells}, given=field())


def test_several_classes_come_from_lists_or_from_columns():
    columns = {"tags": [["cat", "dog"], "dog", None], "cat": [1, 0, None], "dog": [1, 1, None]}
    names = ["cat", "dog"]
    got = examples_of(columns, a=Labels(names, column=["tags"]), b=Labels(names, column=names, skips=True)).targets
    assert got["a"].tolist() == [[1, 1], [0, 1], [0, 0]] and got["b"].tolist() == [[1, 1], [0, 1], [-1, -1]]


@pytest.mark.parametrize(
    ("fit", "wanted"),
    [("crop", [200, 200]), ("pad", [0, 200]), ("stretch", [200, 200])],
    ids=["crop", "pad", "stretch"],
)
def test_files_bytes_and_arrays_give_the_same_pixels(tmp_path, fit, wanted):
    pixels = np.full((8, 24, 3), 200, "uint8")
    pixels[:, :4] = 50
    (image := Image.fromarray(pixels)).save(tmp_path / "a.png")
    image.save(data := io.BytesIO(), "png")
    forms = [tmp_path / "a.png", data.getvalue(), {"bytes": data.getvalue()}, image, pixels]
    first, *others = (tensor_of(Photo("c", (6, 6, 3), fit=fit), c=[form]) for form in forms)
    assert all((first == other).all() for other in others)
    assert first[0, [0, 3], 4, 0].tolist() == wanted and (first[0, 3, 0, 0] < 190) == (fit != "crop")


def test_each_file_of_a_glob_has_its_own_order_and_decimal_mark(tmp_path):
    (tmp_path / "1.csv").write_text("a,y\n1.5,1\n")
    (tmp_path / "2.csv").write_text("y;a\n2;2,5\n0;3\n")
    fields = Fields(a=Numbers(["a"]), y=Number(["y"]))
    assert read_fields(TableRows(f"{tmp_path}/*.csv"), fields).x.tolist() == [[1.5], [2.5], [3]]
    with pytest.raises(ValueError, match=r"row 3 of .*2.csv, column 'y'"):
        read_fields(TableRows(f"{tmp_path}/*.csv"), Fields(a=Numbers(["a"]), y=Number(["y"], "log")))


OWN = """
import pandas as pd
from PIL import Image

def frame():
    return pd.read_csv("homes.csv").assign(photo=lambda rows: "photos/" + rows.id.astype(str) + ".png")

class Lazy:
    def __init__(self):
        self.rows = frame().to_dict("records")

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index] | {"photo": Image.open(self.rows[index]["photo"])}
"""


def write_records(frame):
    features = {"photo": lambda path: Path(path).read_bytes(), "city": str.encode, "sold": str.encode}
    with tf.io.TFRecordWriter("homes.tfrec") as writer:
        for row in frame.to_dict("records"):
            example = tf.train.Example()
            for name in ("photo", "city", "sold", "area", "rooms", "price"):
                feature = example.features.feature[name]
                kind = feature.bytes_list if name in features else feature.float_list
                kind.value.append(features.get(name, float)(row[name]))
            writer.write(example.SerializeToString())


@pytest.mark.parametrize(
    "source",
    [
        'table("homes.parquet")',
        'npz("homes.npz")',
        'python("mine.py:frame")',
        'python("mine.py:Lazy")',
        pytest.param('tfrecord("homes.tfrec")', marks=needs_tensorflow),
    ],
)
@pytest.mark.full_on_jax
def test_every_source_gives_the_same_batches(project, source):
    save_photos(frame := homes(40))
    frame["photo"] = [f"photos/{id}.png" for id in frame.id]
    frame.to_csv("homes.csv", index=False)
    frame.to_parquet("homes.parquet")
    arrays = {name: np.array(frame[name].tolist()) for name in frame}
    np.savez("homes.npz", **arrays | {"photo": np.stack([Image.open(path) for path in frame.photo])})
    Path("mine.py").write_text(OWN)
    if "tfrecord" in source:
        write_records(frame)
    top = f'{FACTS}; input photo = image("photo", shape=(6, 6, 3), rescale=1 / 255); {PRICE}; {SOLD}'
    model = f'{BODY}; Concatenate()([x, Flatten()(photo)]); return {{"price": Dense(1)(x), "sold": Dense(2)(x)}}'
    batches = []
    for name, each in (("wanted", 'table("homes.csv")'), ("got", source)):
        dataset = f"source = {each}; validation = split(0.2); batch = 16"
        [(x, y)] = first_batches(
            project(named(top.replace('["auc"]', "[]"), dataset=dataset, model=model), name).batches()
        )
        batches.append([*map(x.get, sorted(x)), *map(y.get, sorted(y))])
    assert_weights(*batches, 1e-6)


@pytest.mark.full_on_jax
def test_folders_and_builtins_have_columns(project):
    for label, rows in homes(30).groupby("sold"):
        save_photos(rows, f"photos/{label}")
    top = 'input image = image("file", shape=(4, 4), standardize=true); output label = label("label", classes=2)'
    dataset = 'source = folders("photos"); validation = split(0.2); test = folders("photos/no"); batch = 8'
    job = project(named(top, dataset=dataset, model="Flatten(); Dense(classes)", style="sequential")).train().infer()
    assert job.json("run")["learned"]["fields"]["label"] == {"classes": ["no", "yes"]} and "accuracy" in job.json(
        "report"
    )
    model = job.infer_script.load()
    assert pd.read_csv(job.run / "predictions.csv").equals(model.predict("photos/no"))

    top = 'input image = image("image", shape=(8, 8, 1), rescale=1 / 16); output digit = label("label", classes=10)'
    dataset = 'source = builtin("digits"); validation = split(0.2); batch = 64'
    train = 'length = 5 epochs; optimizer = Adam(0.02); loss = CategoricalCrossentropy(from_logits=true); class_weights = "balanced"'
    job = project(named(top, dataset=dataset, model="Flatten(); Dense(digit.size)", train=train), "digits")
    assert job.train().infer().json("report")["accuracy"] > 0.9


def test_audit_finds_columns_that_add_up_to_the_target(cli):
    homes().assign(price=lambda rows: rows.area + 40 * rows.rooms).to_csv("homes.csv", index=False)
    Path("a.tpuspec").write_text(named())
    assert "the columns 'area', 'rooms' give the target away" in cli("audit", "a.tpuspec", status=1)
