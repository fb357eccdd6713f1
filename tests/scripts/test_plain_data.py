"""What a plain script makes of its data, and what it stops on before the first step."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

from tests.scripts.datasets import encoded, photo_folder, write_folder, write_records
from tests.scripts.plain import each_loop, fitted_batches
from tests.scripts.project import ARRAYS, read_rows, save_arrays, tf
from tests.specs import spec

PIXELS = "shape = (8, 8, 3); classes = 2; rescale = 1 / 255; batch = 10"
PHOTOS = f'source = image_folder("photos"); {PIXELS}'
RECORDS = f'source = tfrecord("*.tfrec"); {PIXELS}'
LEARNS = "length = 8 epochs; optimizer = Adam(0.02)"


@pytest.fixture
def plain(project):
    return lambda dataset, top="", **more: project(spec(top, dataset=dataset, **more), runtime="none")


def stops(job, message):
    with pytest.raises(SystemExit, match=message):
        job.train()
    assert not list(Path().glob("runs/*/*.keras"))


@pytest.mark.parametrize("split", ["y_train", "y_test"])
@pytest.mark.parametrize("label", [3, -1, 0.5, np.nan])
def test_a_label_that_is_no_class_is_named(plain, split, label):
    labels = np.float64(save_arrays()[split])
    labels[7] = label
    save_arrays(**{split: labels})
    stops(plain(ARRAYS), f"data.npz has the label '{label}'")


@pytest.mark.parametrize("missing", ["", "NA", " null"])
def test_a_missing_label_is_no_class(plain, missing):
    save_arrays(y_train=np.array(["cat", "dog", missing, "cat"] * 25))
    stops(plain(ARRAYS), "remove it, or list it in `classes`")


def test_a_built_in_dataset_s_file_is_checked_too(plain, tmp_path, monkeypatch):
    monkeypatch.setenv("TPUGEN_DATA", str(tmp_path))
    save_arrays("mnist.npz", shape=(28, 28), classes=11)
    stops(plain('source = builtin("mnist"); batch = 10'), "mnist.npz has images or labels that do not fit")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_train": np.where(np.arange(100)[:, None, None, None] == 4, np.nan, np.ones((8, 8, 3)))}, "Example 4 of"),
        ({"x_train": np.zeros((100, 3, 8, 8))}, r"is \(3, 8, 8\), not \(8, 8, 3\)"),
        ({"y_train": np.zeros(99)}, "not as many labels"),
        ({"x_train": np.zeros((9, 8, 8, 3)), "y_train": np.zeros(9), "x_test": np.zeros((37, 8, 8, 3))}, "too few"),
    ],
)
def test_arrays_that_can_t_be_trained_on(plain, change, message):
    save_arrays(**change)
    stops(plain(ARRAYS), message)


@each_loop
@pytest.mark.parametrize("replicas", [1, 4])
def test_every_held_out_example_is_scored_once_and_in_order(plain, loop, replicas):
    arrays = save_arrays()
    model, train = 'Flatten(); Dense(classes, activation="softmax")', f'loop = "{loop}"; length = 1 epoch'
    job = plain(ARRAYS, model=model, train=f'{train}; metrics = ["accuracy"]', augment="random_flip()")
    job.train("--replicas", replicas).infer("--output", "held.csv")
    kernel, bias = job.weights()
    scores = np.exp(arrays["x_test"].reshape(37, -1) / 255 @ kernel + bias)
    chances, y = scores / scores.sum(1, keepdims=True), arrays["y_test"]
    wanted = {"loss": metrics.log_loss(y, chances), "accuracy": np.mean(chances.argmax(1) == y)}
    assert job.json("report") == pytest.approx(wanted, abs=1e-5)
    assert {name: job.json("history")[f"val_{name}"][0] for name in wanted} == pytest.approx(wanted, abs=1e-5)
    assert [float(row["probability"]) for row in read_rows("held.csv")] == pytest.approx(chances.max(1), abs=1e-5)


@pytest.mark.parametrize("source", ["npz", "image_folder"])
def test_the_reported_loss_does_not_clip_a_sure_mistake(plain, source):
    """On JAX, Keras clips a softmax's loss in training too."""
    x, y, _ = photo_folder()
    np.savez("data.npz", x_train=x, y_train=y)
    given = 'npz("data.npz")' if source == "npz" else 'image_folder("photos")'
    model = 'Flatten(); Rescaling(300.0); Dense(classes, activation="softmax")'
    dataset = f"source = {given}; validation = split(0.5); {PIXELS}"
    job = plain(dataset, model=model, train="length = 1 epoch; optimizer = SGD(1e-30)")
    job.train().infer("--output", "p.csv")
    rows = [int(Path(row["id"]).stem) for row in read_rows("p.csv")]
    kernel, bias = job.weights()
    logits = x[rows].reshape(len(rows), -1) / 255 * 300 @ kernel + bias
    wanted = np.mean(np.logaddexp(*logits.T) - logits[range(len(rows)), y[rows]])
    assert wanted > -np.log(1e-7) / 2 and job.json("report")["loss"] == pytest.approx(wanted, rel=1e-4)


@pytest.mark.both_backends
def test_a_split_of_sorted_data_has_each_class_and_never_leaks(plain):
    np.savez("data.npz", x_train=np.arange(100.0)[:, None], y_train=np.arange(100) // 50)
    dataset = 'source = npz("data.npz"); validation = split(0.2); shape = (1,); classes = 2; batch = 20'
    job = plain(dataset, train="length = 3 epochs")
    batches, held_out = fitted_batches(job, 12)
    [(x, y, _)] = held_out.as_numpy_iterator() if hasattr(held_out, "as_numpy_iterator") else [held_out]
    assert np.bincount(y).tolist() == [10, 10]
    epochs = np.concatenate([batch[0] for batch in batches]).reshape(3, 80)
    assert all(sorted([*epoch, *x.ravel()]) == list(range(100)) for epoch in epochs)
    assert len({tuple(epoch) for epoch in epochs}) == 3
    job.train().infer("--output", "held.csv")
    assert [int(row["id"]) for row in read_rows("held.csv")] == x.ravel().tolist()
    np.savez("data.npz", x_train=np.arange(101.0)[:, None], y_train=np.arange(101) // 51)
    with pytest.raises(SystemExit, match="may have been trained on"):
        job.infer()


@pytest.mark.parametrize("source", ["npz", "builtin"])
def test_new_images_on_another_scale_are_refused(plain, source, tmp_path, monkeypatch):
    monkeypatch.setenv("TPUGEN_DATA", str(tmp_path))
    images = save_arrays("cifar10.npz", shape=(32, 32, 3), classes=10)["x_test"]
    given = 'npz("cifar10.npz"); shape = (32, 32, 3); classes = 10' if source == "npz" else 'builtin("cifar10")'
    job = plain(f"source = {given}; rescale = 1 / 255; batch = 50").train()
    np.save("raw.npy", images)
    assert len(read_rows(job.infer("--input", "raw.npy").run / "predictions.csv")) == 37
    np.save("scaled.npy", images / 255)
    with pytest.raises(SystemExit, match=r"scaled.npy (runs from|must hold)"):
        job.infer("--input", "scaled.npy")


def test_classes_keep_their_names_whatever_folders_are_there(plain):
    x, _, names = photo_folder()
    for litter in (".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png", "cat/._000.png"):
        write_folder("photos", x[:1], [litter])
    write_folder("held", x[15:], names[15:])  # which are all dogs
    write_folder("new", x[[0, 20]], ["=1+1.png", "b.PNG"])
    job = plain(f'{PHOTOS}; validation = image_folder("held")', train=LEARNS).train().infer()
    assert job.json("run")["learned"]["classes"] == ["cat", "dog"] and job.json("report")["accuracy"] == 1
    rows = read_rows(job.infer("--input", "new").run / "predictions.csv")
    assert [(row["id"], row["prediction"]) for row in rows] == [("'=1+1.png", "cat"), ("b.PNG", "dog")]


def test_a_phone_photo_stands_upright_in_both_scripts(plain):
    x, _, _ = photo_folder()
    (tags := Image.Exif())[0x0112] = 6
    Path("turned.png").write_bytes(encoded(np.rot90(x[0]), exif=tags))
    job = plain(PHOTOS)
    for script in (job.script, job.infer_script):
        assert np.array_equal(script.read_image("turned.png"), x[0])


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_an_image_of_16_bits_is_refused(plain, channels):
    photo_folder()
    Path("photos/dog/020.png").write_bytes(tf.io.encode_png(np.full((8, 8, channels), 4000, "uint16")).numpy())
    stops(plain(PHOTOS), "020.png: above 8 bits a channel")


def test_a_damaged_image_is_named_before_the_first_step(plain):
    photo_folder()
    Path("photos/dog/020.png").write_bytes(Path("photos/dog/020.png").read_bytes()[:90])
    stops(plain(PHOTOS), "Could not read the image photos/dog/020.png")
    assert not Path("runs").exists()


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_give_their_images_and_labels(plain, compression):
    x, y, names = photo_folder()
    for part in (0, 1):
        write_records(f"{part}.tfrec", *(each[15 * part : 15 * part + 15] for each in (x, y, names)), compression)
    batches, _ = fitted_batches(plain(f"{RECORDS}; shuffle = false"), 3)
    inputs, labels = map(np.concatenate, zip(*batches, strict=True))
    assert np.array_equal(inputs, np.float32(x) / 255) and np.array_equal(labels, y)


def test_records_that_can_t_be_read(plain):
    x, y, names = photo_folder()
    write_records("a.tfrec", x, y, names)
    stops(plain(RECORDS.replace('.tfrec"', '.tfrec", label="label"')), r"no feature 'label', only \['class', 'id'")
    stops(plain(RECORDS.replace('.tfrec"', '.tfrec", image="class"')), "holds a number, not an encoded image")
    Path("a.tfrec").write_bytes(Path("a.tfrec").read_bytes()[:-9])
    stops(plain(RECORDS), "a.tfrec is damaged")
    write_records("a.tfrec", x, np.c_[y, y], names)
    stops(plain(RECORDS), "record 0 has 2 values in 'class', not 1")


def test_pictures_of_floats_are_not_clipped_to_white(plain):
    images = np.float32(save_arrays()["x_train"])
    save_arrays(x_train=images)
    _, shown = plain(ARRAYS, log="preview = true").script.sample_images(images, 0)
    assert np.corrcoef(shown[0].ravel(), images[0].ravel())[0, 1] > 0.999 and shown.max() == 1


@pytest.mark.full
@each_loop
def test_arrays_above_two_gigabytes(plain, loop):
    np.savez("data.npz", x_train=np.ones((2200, 1000, 1000), "uint8"), y_train=np.arange(2200) % 2)
    dataset = 'source = npz("data.npz"); shape = (1000, 1000); classes = 2; batch = 4'
    job = plain(dataset, model="GlobalAveragePooling1D(); Dense(classes)", train=f'loop = "{loop}"; length = 2 steps')
    job.execute()
    assert job.json("run")["finished"]
