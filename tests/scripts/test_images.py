"""Photos, listings and TFRecords."""

import dataclasses
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from tests.scripts.datasets import encoded, photo_folder, write_folder, write_records, write_table
from tests.scripts.project import assert_weights, first_batches, peak_megabytes, read_rows
from tests.specs import spec
from tpugen.templates.runtime.examples.examples import pairs
from tpugen.templates.runtime.io import images as reader
from tpugen.templates.runtime.loading.group_splits import split_groups
from tpugen.templates.runtime.loading.splits import split_at_random, split_tail

PHOTOS = 'source = image_folder("photos"); shape = (8, 8, 3); classes = ["cat", "dog"]; rescale = 1 / 255; batch = 5'
RECORDS = PHOTOS.replace('image_folder("photos")', 'tfrecord("*.tfrec")')


def decoded(data, shape=(4, 6, 3)):
    return reader.Decoder(shape).decode(data, "picture")


def test_every_form_of_the_same_images_gives_the_same_batches_and_predictions(project, real_data):
    data = real_data("cifar10")
    rows = np.argsort(data["y_train"][:90, 0], kind="stable")
    x, y = data["x_train"][rows], data["y_train"][rows, 0]
    names = [f"{label}/{index:03}.png" for index, label in enumerate(y)]
    np.savez("data.npz", x_train=x, y_train=y)
    write_folder("photos", x, names)
    write_table("list.csv", ["file", "label"], zip(names, y, strict=True))
    write_records("a.tfrec", x[:40], y[:40], names[:40])
    write_records("b.tfrec", x[40:], y[40:], names[40:], "GZIP")
    forms = {
        'npz("data.npz")': "data.npz",
        'image_folder("photos")': "photos",
        'image_folder("photos"); cache = true': "photos/*/*.png",
        'image_csv("list.csv", folder="photos"); cache = "scratch"': "list.csv",
        'tfrecord("*.tfrec", id="id")': "*.tfrec",
    }
    found = []
    for index, (source, path) in enumerate(forms.items()):
        dataset = (
            f"source = {source}; shape = (32, 32, 3); classes = 10; shuffle = false; standardize = true; batch = 30"
        )
        job = project(spec(dataset=dataset), f"form{index}").train().infer("--input", path, "--output", "out.csv")
        batches = first_batches(job.batches(), 3)
        assert np.concatenate([labels for _, labels in batches]).tolist() == y.tolist()
        table = read_rows("out.csv")
        assert [row["id"].removeprefix("photos/") for row in table] == (names if index else list(map(str, range(90))))
        found.append(
            (
                np.concatenate([each for each, _ in batches]).tobytes(),
                [(row["prediction"], row["probability"]) for row in table],
            )
        )
    assert all(each == found[0] for each in found)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "wanted"),
    [
        *(("RGB", (200, 100, 50), kind, (200, 100, 50)) for kind in reader.IMAGE_FORMATS[:-2]),
        ("L", 90, "JPEG", (90, 90, 90)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("P", (200, 100, 50), "PNG", (200, 100, 50)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 127), "PNG", (128, 128, 128)),
        ("I;16", 257 * 90, "PNG", (90, 90, 90)),
        ("I;16B", 257 * 90, "TIFF", (90, 90, 90)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
    ],
)
def test_every_kind_of_picture_gives_its_colour(mode, colour, kind, wanted):
    image = Image.fromarray(np.full((30, 40), colour, ">u2")) if mode == "I;16B" else Image.new(mode, (40, 30), colour)
    pixels = decoded(encoded(image, kind))
    assert pixels.shape == (4, 6, 3)
    assert np.abs(pixels - np.array(wanted)).max() <= 3


def test_a_phone_photo_is_turned_upright():
    upright = np.random.RandomState(0).randint(0, 256, (4, 6, 3), "uint8")
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(decoded(encoded(np.rot90(upright), exif=exif)), upright)


def test_a_picture_past_the_pixel_limit_is_named(monkeypatch):
    monkeypatch.setattr(reader, "MOST_PIXELS", 100)
    with pytest.raises(ValueError, match="picture: it has more than 100 pixels"):
        decoded(encoded(Image.new("L", (11, 10))))


def test_clutter_is_no_class_and_names_may_be_anything(project):
    x, _, _ = photo_folder()
    odd = ['cat/=1+1,"a" é猫[1].JPG', "cat/no ending", "dog/deep/er.png"]
    write_folder(
        "photos", x[:7], [*odd, "__MACOSX/cat/a.png", ".ipynb_checkpoints/a.png", "cat/._a.png", "dog/Thumbs.db"]
    )
    Path("photos/cat/desktop.ini").write_text("[x]")
    Path("photos/LICENSE.txt").write_text("free")
    job = project(spec(dataset=PHOTOS.replace('["cat", "dog"]', "2"))).train()
    assert job.json("run")["learned"] == {"classes": ["cat", "dog"]}
    assert len(job.data()[0]) == 33
    job.infer("--input", "photos/cat", "--output", "out/cats.csv")
    assert [row["id"] for row in read_rows("out/cats.csv")][-2:] == ["'" + odd[0][4:], "no ending"]


def test_the_spec_s_order_of_classes_holds_in_training_and_prediction(project):
    _, y, names = photo_folder()
    dataset = PHOTOS.replace('"cat", "dog"', '"Dog", "Cat"') + "; validation = split(0.2)"
    infer = 'columns = {"file": "id", "index": "class_index", "name": "class_name", "p": "probabilities"}'
    job = project(spec(dataset=dataset, train="length = 15 epochs; optimizer = Adam(0.02)", infer=infer)).train()
    rows = read_rows(job.infer("--input", "photos").run / "predictions.csv")
    assert [(row["file"], row["index"], row["name"]) for row in rows] == [
        (name, str(1 - each), name[:3].title()) for name, each in zip(names, y, strict=True)
    ]
    assert float(rows[0]["p_Cat"]) + float(rows[0]["p_Dog"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (
            "dog/cut.jpg",
            encoded(np.random.RandomState(0).randint(0, 256, (64, 64, 3), "uint8"), "JPEG")[:-900],
            "image photos/dog/cut.jpg",
        ),
        ("dog/empty.png", b"", "image photos/dog/empty.png"),
        ("bird/a.png", encoded(Image.new("L", (2, 2))), "bird/a.png: the label 'bird' is not one of the classes"),
        ("loose.png", encoded(Image.new("L", (2, 2))), "photos/loose.png is not in a class's folder"),
    ],
    ids=["truncated", "empty", "unknown class", "no class"],
)
def test_a_bad_file_is_named_before_the_first_step(project, capsys, file, content, message):
    photo_folder()
    Path("photos", file).parent.mkdir(exist_ok=True)
    Path("photos", file).write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        project(spec(dataset=PHOTOS)).train()
    assert "Epoch" not in capsys.readouterr().out


@pytest.mark.both_backends
def test_a_jpeg_that_is_damaged_inside_is_named_when_it_is_decoded(project):
    photo_folder()
    job = project(spec(dataset=PHOTOS + '; last_batch = "keep"')).train()
    whole = encoded(Image.new("RGB", (64, 64)), "JPEG")
    # Its ends are whole, but its first Huffman table is nonsense.
    at = whole.index(b"\xff\xc4") + 5
    Path("photos/dog/odd.jpg").write_bytes(whole[:at] + b"\xff" * 16 + whole[at + 16 :])
    job.data()[0].read_ahead(cache=False)
    named = r"^Could not read the image photos/dog/odd.jpg: [^\n]*$"
    with pytest.raises(SystemExit, match=named):
        job.train("--fresh")
    with pytest.raises(SystemExit, match=named):
        job.infer("--run", f"{job.run}.old-1", "--input", "photos", "--output", "a.csv")
    assert not Path("a.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "label", "message"),
    [
        (
            ', label="target"',
            1,
            r"record 0 has no feature 'target'.*it has 'class' \(int64\), 'id' \(bytes\), 'image' \(bytes\)",
        ),
        (', image="class"', 1, "no feature 'class' of bytes"),
        ("", 2, "example 9: the label '2' is not one of the classes"),
    ],
)
def test_a_wrong_record_is_named(project, arguments, label, message):
    write_records("a.tfrec", np.zeros((10, 8, 8, 3), "uint8"), [0] * 9 + [label], "abcdefghij")
    with pytest.raises(SystemExit, match=message):
        project(spec(dataset=RECORDS.replace('tfrec"', f'tfrec"{arguments}'))).train()


def test_a_truncated_record_file_is_named(project):
    write_records("a.tfrec", np.zeros((10, 8, 8, 3), "uint8"), [0] * 10, "abcdefghij")
    Path("a.tfrec").write_bytes(Path("a.tfrec").read_bytes()[:-20])
    with pytest.raises(SystemExit, match=r"a\.tfrec .*damaged"):
        project(spec(dataset=RECORDS)).train()


@pytest.mark.both_backends
def test_sorted_records_are_well_mixed_resume_exactly_and_make_a_submission(project):
    x, y, names = photo_folder(count=200)
    write_records("a.tfrec", x[:100], y[:100], names[:100], "GZIP")
    write_records("b.tfrec", x[100:], y[100:], names[100:])
    write_records("test/a.tfrec", x[[0, 199]], [None] * 2, ["007", "x"])
    dataset = (
        RECORDS.replace("batch = 5", "batch = 40").replace("rescale = 1 / 255", "standardize = true")
        + '; test = tfrecord("test/*", label=none, id="id")'
    )
    infer = 'output = "submission.csv"; columns = {"id": "id", "label": "class_index"}'
    text = spec(
        dataset=dataset,
        train="length = 8 epochs; optimizer = Adam(0.02)",
        save="checkpoints = every(3 steps)",
        infer=infer,
    )
    job = project(text).train("--out", "unbroken").stop_at(8).train().infer()
    assert_weights(job.weights(), job.weights("unbroken"))
    assert Path("submission.csv").read_text().split() == ["id,label", "007,0", "x,1"]
    assert all(10 <= labels.sum() <= 30 for _, labels in first_batches(dataclasses.replace(job.batches(), size=40), 5))


def test_splits_share_no_example_and_keep_classes_and_groups():
    y = np.repeat([0, 1, 2], [50, 30, 20])
    examples = pairs("sorted", np.arange(100), y, groups=np.arange(100) // 7)
    train, validation = split_at_random(examples, 0.2, y)
    assert np.bincount(validation.y).tolist() == [10, 6, 4]
    assert sorted([*train.x, *validation.x]) == list(range(100))
    assert split_tail(examples, 0.2)[1].x.tolist() == list(range(80, 100))
    train, validation = split_groups(examples, 0.2)
    assert not set(train.x // 7) & set(validation.x // 7) and abs(len(validation) - 20) <= 4


def test_the_split_does_not_depend_on_the_seed(project):
    ids = [project(spec(f"seed = {seed}"), f"s{seed}").train().data()[1].ids.tolist() for seed in (0, 1)]
    assert ids[0] == ids[1]


@pytest.mark.parametrize("counts", [(300, 3000), pytest.param((10_000, 100_000), marks=pytest.mark.full)])
@pytest.mark.parametrize("form", ["folder", pytest.param("records", marks=pytest.mark.full)])
@pytest.mark.full
def test_streaming_keeps_memory_bounded(project, counts, form):
    """Held in memory, 3,000 of these images would add 450 MB."""
    picture, peaks = encoded(Image.new("RGB", (16, 16), "red"), "JPEG"), []
    for count in counts:
        if form == "records":
            write_records("a.tfrec", [picture] * count, np.arange(count) % 2, map(str, range(count)))
        for index in range(count * (form == "folder")):
            path = Path("photos", ("cat", "dog")[index % 2], f"{index}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(picture)
        side = 224 if counts[1] < 10_000 else 96
        dataset = (PHOTOS if form == "folder" else RECORDS).replace("8, 8", f"{side}, {side}").replace("= 5", "= 32")
        job = project(
            spec(dataset=dataset, model="GlobalAveragePooling2D(); Dense(classes)", train="length = 1 epoch"),
            f"n{count}",
        )
        peaks.append(peak_megabytes(job))
    print(f"RESULT peak MB, {form}: {dict(zip(counts, peaks, strict=True))}")
    assert peaks[1] < 1.25 * peaks[0]


@pytest.mark.full
def test_a_three_gigabyte_npz_trains(project):
    y = np.arange(62_000) % 2
    x = np.empty((len(y), 128, 128, 3), "uint8")
    x[:] = (y * 200).astype("uint8")[:, None, None, None]
    assert x.nbytes > 3e9
    np.savez("data.npz", x_train=x, y_train=y)
    del x
    dataset = 'source = npz("data.npz"); validation = split(0.01); shape = (128, 128, 3); classes = 2; rescale = 1 / 255; batch = 64'
    job = project(
        spec(
            dataset=dataset,
            model="GlobalAveragePooling2D(); Dense(classes)",
            train='length = 1 epoch; optimizer = Adam(0.02); metrics = ["accuracy"]',
        )
    )
    print(f"RESULT 3 GB npz, peak MB: {peak_megabytes(job)}")
    os.remove("data.npz")
    assert job.json("history")["val_accuracy"] == [1]


@pytest.mark.parametrize("trouble", ["full at once", "full later", "not writable"])
def test_a_disk_cache_that_cannot_be_written_is_named(project, monkeypatch, trouble):
    photo_folder()
    Path("file").touch()
    folder = "file/cache" if trouble == "not writable" else "cache"
    examples = project(spec(dataset=PHOTOS)).data()[0]
    if trouble == "full at once":
        monkeypatch.setattr("shutil.disk_usage", lambda _: mock.Mock(free=10))
    elif trouble == "full later":
        monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: open("/dev/full", "r+b"))  # noqa: SIM115
    with pytest.raises(
        ValueError, match=rf"^Could not cache .* in {folder} \((No space left|Not a dir).*another folder.$"
    ):
        examples.read_ahead(folder)
