"""Images, labels and numbers are taken as they were meant, or named."""

import contextlib
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
import pytest
from PIL import Image

from tests.scripts.datasets import encoded, photo_folder, write_folder, write_table
from tests.scripts.project import first_batches, read_rows, tf
from tests.specs import spec
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.date import Date
from tpugen.templates.runtime.io.images import Decoder
from tpugen.templates.runtime.sources.image_folder import image_folder_rows
from tpugen.templates.runtime.sources.python import python_rows
from tpugen.templates.runtime.sources.rows import Wanted


def write_label_lists(lists):
    picture = tf.train.Feature(bytes_list=tf.train.BytesList(value=[encoded(Image.new("RGB", (8, 8)), "PNG")]))
    with tf.io.TFRecordWriter("a.tfrec") as writer:
        for values in lists:
            features = {"image": picture, "class": tf.train.Feature(int64_list=tf.train.Int64List(value=values))}
            writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())


@pytest.mark.parametrize(
    ("task", "lists", "classes", "wanted"),
    [
        ("multilabel", [[1, 0, 1, 1, 0], [0, 0, 0, 0, 1]], 5, [[1, 0, 1, 1, 0], [0, 0, 0, 0, 1]]),
        ("multilabel", [[0, 2, 3], [1]], 5, [[1, 0, 1, 1, 0], [0, 1, 0, 0, 0]]),
        ("multilabel", [[1, 0], [0, 1]], 2, "could be flags, or two indices"),
        ("multilabel", [[1, 0, 1], [0, 0, 1]], 5, "neither different indices nor 5 flags"),
        ("classification", [[0, 0, 1], [1, 0, 0], [0, 1, 0]], 3, [2, 0, 1]),
    ],
)
def test_lists_of_labels(project, task, lists, classes, wanted):
    write_label_lists(lists)
    job = project(
        spec(
            f'task = "{task}"',
            dataset=f'source = tfrecord("a.tfrec"); shape = (8, 8, 3); classes = {classes}; batch = 1',
        )
    )
    if isinstance(wanted, str):
        with pytest.raises(ValueError, match=wanted):
            job.data()
    else:
        assert job.data()[0].y.tolist() == wanted


def test_class_folders_that_differ_by_case_or_link_to_their_parent_are_named(project):
    x, _, _ = photo_folder()
    write_folder("letters", x[:4], ["A/1.png", "a/2.png", "B/3.png", "b/4.png"])
    with pytest.raises(ValueError, match="'A' and 'a' would be one class"):
        image_folder_rows("letters")
    Path("photos/cat/all").symlink_to("..")
    with pytest.raises(ValueError, match="photos/cat/all and photos are one folder"):
        image_folder_rows("photos")


def test_avif_and_heic_are_read_or_their_library_is_named(monkeypatch):
    picture, heic = Image.new("RGB", (64, 64), (200, 100, 50)), io.BytesIO()
    pillow_heif.from_pillow(picture).save(heic)
    for data in (encoded(picture, "AVIF"), heic.getvalue()):
        assert np.abs(Decoder((4, 4, 3)).decode(data, "photo").astype(int) - (200, 100, 50)).max() < 5
    monkeypatch.delitem(Image.OPEN, "HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ValueError, match=r"^Reading photo needs a library: pip install pillow-heif$"):
        Decoder((4, 4, 3)).decode(heic.getvalue(), "photo")


def test_a_new_listing_means_the_files_beside_it(project):
    x, y, _ = photo_folder()
    write_folder("train", x, [f"{n}.png" for n in range(len(x))])
    write_table("train.csv", ["file", "label"], [(f"{n}.png", label) for n, label in enumerate(y)])
    job = project(
        spec(
            dataset='source = image_csv("train.csv", folder="train"); shape = (8, 8, 3); classes = 2; rescale = 1 / 255; batch = 5'
        )
    ).train()
    write_folder("new", x[-1:], ["fresh.png"])
    wanted = read_rows(job.infer("--input", "new").run / "predictions.csv")
    write_table("new/list.csv", ["file"], [["fresh.png"]])
    assert read_rows(job.infer("--input", "new/list.csv").run / "predictions.csv") == wanted
    write_table("new/list.csv", ["file"], [["0.png"]])
    assert read_rows(job.infer("--input", "new/list.csv").run / "predictions.csv")[0]["id"] == "0.png"
    write_folder("new", x[-1:], ["deep/er/0.png"])
    pd.DataFrame({"file": ["0.png", "1.png"]}).to_parquet("new/list.parquet")
    with pytest.raises(SystemExit, match="both in train and in new/deep/er"):
        job.infer("--input", "new/list.parquet")
    write_folder("new", x[-1:], ["0.png"])
    with pytest.raises(SystemExit, match="both in train and in new"):
        job.infer("--input", "new/list.csv")


@pytest.mark.parametrize(
    ("offset", "scaling"), [(0, "standardize = true"), (500, "standardize = true"), (0, "rescale = 0.5")]
)
def test_a_series_is_no_image(project, offset, scaling):
    x = np.float32(np.random.RandomState(0).randn(200, 20, 6) * np.arange(1, 7) + offset)
    np.savez("data.npz", x_train=x, y_train=np.arange(200) % 2)
    dataset = f'source = npz("data.npz"); shape = (20, 6); classes = 2; shuffle = false; batch = 200; {scaling}'
    noisy, _ = first_batches(project(spec(dataset=dataset, augment="gaussian_noise(0.1)")).batches())[0]
    clean = (x - x.mean((0, 1))) / x.std((0, 1)) if "standardize" in scaling else x / 2
    assert (noisy - clean).std((0, 1)) == pytest.approx([0.1] * 6, rel=0.05)


OWN_LAYERS = """
import keras

class Ids(keras.Layer):
    def build(self, shape):
        self.table = self.add_weight(shape=(3000, 4))

    def call(self, x):
        return keras.ops.take(self.table, keras.ops.cast(x, "int32"), 0)

class Gate(keras.Layer):
    def build(self, shape):
        self.gate = self.add_weight(shape=shape[-1:])

    def call(self, x):
        return x * keras.ops.convert_to_tensor(self.gate)
"""


@pytest.mark.both_backends
@pytest.mark.parametrize(
    ("style", "body"),
    [
        ("subclass", "Embedding(3000, 4)"),
        ("sequential", "Flatten(); Embedding(3000, 4)"),
        ("", 'python("own.py:Ids", output_shape=(1, 4))'),
    ],
)
def test_ids_stay_apart_under_mixed_precision(project, style, body):
    Path("own.py").write_text(OWN_LAYERS)
    np.savez("data.npz", x_train=2909 + np.arange(64)[:, None] % 2, y_train=np.arange(64) % 2)
    dataset = 'source = npz("data.npz"); validation = split(0.25); shape = (1,); classes = 2; batch = 8'
    train = 'length = 4 epochs; optimizer = Adam(0.1); metrics = ["accuracy"]'
    job = project(
        spec(
            dataset=dataset,
            style=style,
            model=f"{body}; Flatten(); Dense(classes)",
            train=train,
            strategy='precision = "mixed_bfloat16"',
        )
    )
    assert job.train().infer("--weights", job.run / "model.keras").json("report")["accuracy"] == 1


def test_a_layer_of_one_s_own_that_needs_16_bits_still_gets_them(project):
    Path("own.py").write_text(OWN_LAYERS)
    job = project(
        spec(
            model='python("own.py:Gate", output_shape=(8, 8)); Flatten(); Dense(classes)',
            strategy='precision = "mixed_bfloat16"',
        )
    )
    first, last = job.train().json("history")["loss"]
    assert last < first


@pytest.mark.parametrize(
    ("values", "sections", "message"),
    [
        (
            [1, 50],
            {"model": "Embedding(50, 2); Flatten(); Dense(1)"},
            "example 1 gives 50, but the Embedding takes whole numbers from 0 to 49",
        ),
        ([1, 2.5], {"model": "Flatten(); Embedding(50, 2); Flatten(); Dense(1)"}, "gives 2.5, but the Embedding"),
        (
            [0.5, 3],
            {"model": 'Dense(1, activation="sigmoid")', "train": 'length = 1 step; loss = "bce"'},
            "BinaryCrossentropy takes targets from 0 to 1",
        ),
        ([1, 1e5], {"model": "Dense(1)", "strategy": 'precision = "mixed_float16"'}, "float16 holds only up to 65,504"),
        (
            [1, 2],
            {"model": "Dense(1)", "train": "length = 10 steps; optimizer = Adam(gradient_accumulation_steps=64)"},
            "accumulate over 64 steps, but there are only 10",
        ),
    ],
)
def test_what_the_model_cannot_take_is_named_before_the_first_step(project, capsys, values, sections, message):
    np.savez("data.npz", x_train=np.array(values)[:, None], y_train=values)
    with pytest.raises(SystemExit, match=message):
        project(
            spec('task = "regression"', dataset='source = npz("data.npz"); shape = (1,); batch = 2', **sections)
        ).train()
    assert "Epoch" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--epochs", 0], "--epochs is out of range: length must be 1 or more"),
        (["--rate", -1], "--rate is out of range: learning_rate of Adam must be 0 or more"),
        (["--drop", 0.6], "--drop is out of range: rate of Dropout must be 0 or more, and below 1"),
        (["--rate", "nan"], "2"),
    ],
)
def test_a_flag_is_checked_as_the_spec_s_value_is(project, flags, message):
    top = "param epochs = 1; param rate = 0.01; param drop = 0.1; let twice = 2 * drop"
    job = project(
        spec(
            top,
            model="Flatten(); Dropout(twice); Dense(classes)",
            train="length = epochs epochs; optimizer = Adam(rate)",
        )
    )
    with pytest.raises(SystemExit, match=message):
        job.train(*flags)
    assert not job.run.exists()


def test_a_head_of_mean_and_variance_and_a_built_in_with_a_channel_axis_run(project):
    Path("own.py").write_text(
        "from keras import ops\ndef nll(y, out):\n    return (y[:, 0] - out[:, 0]) ** 2 * ops.exp(-out[:, 1]) + out[:, 1]\n"
    )
    write_table("t.csv", ["a", "y"], [(n / 40, n / 20) for n in range(40)])
    dataset, train = (
        'source = csv("t.csv", target=["y"], numbers=["a"]); batch = 4',
        'length = 1 epoch; loss = python("own.py:nll")',
    )
    job = (
        project(spec('task = "regression"', dataset=dataset, model="Dense(2)", train=train))
        .train()
        .infer("--input", "t.csv")
    )
    assert list(read_rows(job.run / "predictions.csv")[0]) == ["id", "prediction_0", "prediction_1"]
    dataset = 'source = builtin("digits"); validation = split(0.2); shape = (8, 8, 1); labels = "one_hot"; batch = 32'
    model, train = (
        'Conv2D(4, 3); Flatten(); Dense(classes, activation="softmax")',
        "length = 3 epochs; metrics = [AUC()]",
    )
    assert project(spec(dataset=dataset, model=model, train=train), "grey").train().infer().json("report")["auc"] > 0.8


def test_audit_takes_equal_coarse_rows_for_chance_and_equal_fine_ones_for_a_leak(cli):
    dice = np.random.RandomState(0)
    for x, status in ((dice.randint(0, 4, (200, 2)), 0), (np.tile(dice.rand(100, 2), (2, 1)), 1)):
        write_table("t.csv", ["id", "a", "b", "y"], zip(range(200), *x.T, dice.randint(0, 2, 200), strict=True))
        dataset = 'source = csv("t.csv", target="y", numbers=["a", "b"], id="id"); validation = split(0.2); batch = 4'
        Path("a.tpuspec").write_text(spec('task = "binary"', dataset=dataset, model="Dense(1)"))
        assert ("duplicates" in cli("audit", "a.tpuspec", status=status)) == bool(status)


def test_pixels_that_were_scaled_already_are_named(project, capsys):
    np.savez("data.npz", x_train=np.random.RandomState(0).rand(4, 32, 32, 3), y_train=[0, 1, 0, 1])
    dataset = 'source = npz("data.npz"); shape = (32, 32, 3); classes = 2; batch = 2'
    project(spec(dataset=f"{dataset}; rescale = 1 / 255")).data()
    assert "`rescale` scales it a second time" in capsys.readouterr().out
    model, train = (
        'EfficientNetB0(include_top=false, pooling="avg"); Dense(classes)',
        'length = 1 step; batch_norm = "frozen"',
    )
    job = project(spec(dataset=dataset, model=model, train=train), "pretrained")
    [training] = job.data()
    with pytest.raises(ValueError, match="no value above 1, but the pretrained network takes pixels from 0 to 255"):
        job.fields.check(training)


def test_a_feature_far_from_zero_is_standardized_unless_a_stored_run_left_it(project):
    times = 1.7e9 + np.arange(200) * 9.0
    np.savez("data.npz", x_train=np.c_[times, np.full(200, 0.1)], y_train=np.arange(200) % 2)
    job = project(spec(dataset='source = npz("data.npz"); shape = (2,); classes = 2; standardize = true; batch = 50'))
    [examples] = job.data()
    assert job.fields.learned["deviation"] == [pytest.approx(times.std(), rel=0.01), 1]
    assert job.fields.learned["offset"] == [np.median(times), 0] and job.fields.learned["mean"][0] == times.mean()
    (again := job.script.make_fields()).remember(job.fields.learned | {"deviation": [1.0, 1.0]})
    again.learn(examples)
    assert again.learned["deviation"] == [1, 1]


@pytest.mark.parametrize("columns", [["Short", "Drama"], ["is_short", "is_drama"]])
def test_columns_of_flags_go_with_the_classes_that_they_are_named_after(project, columns):
    short, drama = np.arange(64) % 2, np.arange(64) // 2 % 2
    pd.DataFrame({"a": short, "b": drama, columns[0]: short, columns[1]: drama}).to_csv("t.csv", index=False)
    top = f'input x = numbers(["a", "b"]); output y = labels({json.dumps(columns)}, classes=["Drama", "Short"])'
    train = "length = 40 steps; optimizer = SGD(2.0)"
    job = project(spec(top, dataset='source = table("t.csv"); batch = 32', model="Dense(2)", train=train)).train()
    found = job.infer_script.load().predict([{"a": 1, "b": 0}])
    assert list(found.y) == ["Short"]


@pytest.mark.parametrize(
    ("trained", "months", "zone", "is_refused"),
    [
        ((1, 7), (1,), "America/Chicago", True),
        ((1, 7), (7,), "America/Chicago", True),
        ((1, 7), (11,), "America/Chicago", True),
        ((1, 7), (3, 6, 11), "America/New_York", False),
        ((1,), (3, 7), "America/New_York", False),
    ],
)
def test_dates_in_a_neighbouring_zone_are_refused(trained, months, zone, is_refused):
    def rows_in(months, zone):
        days = pd.to_datetime([f"2023-{month}-20 12:00" for month in months]).tz_localize(zone)
        (rows := python_rows("rows", pd.DataFrame({"day": days}))).open(["day"], [])
        rows.gather(Wanted(["day"]))
        return rows

    (field := Fields(when=Date("day", ["hour"])).input).read(rows_in(trained, "America/New_York"))
    with pytest.raises(ValueError, match="another time zone") if is_refused else contextlib.nullcontext():
        assert field.read(rows_in(months, zone))[:, 3].tolist() == [12] * len(months)
