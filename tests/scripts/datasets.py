"""Writes images and tables in each form that people keep them."""

import contextlib
import csv
import gzip
import io
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image
from tensorboard.summary.writer.record_writer import RecordWriter

from tests.matrix import OWN_SOURCE, TASKS

# JAX's tests also run where TensorFlow is not installed.
tf = import_module("tensorflow") if find_spec("tensorflow") else None


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def write_folder(folder, images, names):
    for image, name in zip(images, names, strict=True):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(image))


def write_table(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def as_example(image, label, key):
    features = {"image": ("bytes_list", [image]), "id": ("bytes_list", [key.encode()])}
    if label is not None:
        features["class"] = ("int64_list", np.ravel(label).tolist())
    example = (
        tf.train.Example() if tf else import_module("tpugen.templates.runtime.sources.tfrecord_format").RecordExample()
    )
    for name, (kind, values) in features.items():
        feature = example.features.feature[name] if tf else example.features.feature.add(key=name).value
        getattr(feature, kind).value.extend(values)
    return example.SerializeToString()


def write_records(path, images, labels, ids, compression=""):
    """With TensorFlow's own writer, where that is installed."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if tf:
        writer = tf.io.TFRecordWriter(str(path), compression)
    else:
        writer = RecordWriter((gzip.open if compression else open)(path, "wb"))
    with contextlib.closing(writer):
        for image, label, key in zip(images, labels, ids, strict=True):
            writer.write(as_example(image if isinstance(image, bytes) else encoded(image), label, key))


def photo_folder(folder="photos", count=30):
    """Dark cats and bright dogs."""
    y = np.arange(count) * 2 // count
    x = (np.random.RandomState(0).randint(0, 100, (3, 8, 8, count)) + y * 150).T.astype("uint8")
    names = [f"{('cat', 'dog')[label]}/{index:03}.png" for index, label in enumerate(y)]
    write_folder(folder, x, names)
    return x, y, names


def write_every_source():
    x, y, names = photo_folder()
    np.savez("data.npz", x_train=x, **{task: np.c_[y, 1 - y] if task == "multilabel" else y for task in TASKS})
    np.save("new.npy", x)
    rows = [
        (name, index, "" if index == 3 else index % 5, "uv"[index % 2], *[label] * len(TASKS))
        for index, (name, label) in enumerate(zip(names, y, strict=True))
    ]
    write_table("table.csv", ["file", "a", "b", "kind", *TASKS], rows)
    for task in TASKS:
        write_records(f"{task}.tfrec", x, y, names)
    Path("own.py").write_text(OWN_SOURCE)
