"""Writes images and tables in each form that people keep them."""

import csv
import io
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

from tests.matrix import OWN_SOURCE, TASKS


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


def write_records(path, images, labels, ids, compression=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for image, label, key in zip(images, labels, ids, strict=True):
            example = tf.train.Example()
            features = example.features.feature
            features["image"].bytes_list.value.append(image if isinstance(image, bytes) else encoded(image))
            features["id"].bytes_list.value.append(key.encode())
            if label is not None:
                features["class"].int64_list.value.extend(np.ravel(label).tolist())
            writer.write(example.SerializeToString())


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
    rows = [
        (name, index, "" if index == 3 else index % 5, "uv"[index % 2], *[label] * len(TASKS))
        for index, (name, label) in enumerate(zip(names, y, strict=True))
    ]
    write_table("table.csv", ["file", "a", "b", "kind", *TASKS], rows)
    for task in TASKS:
        write_records(f"{task}.tfrec", x, y, names)
    Path("own.py").write_text(OWN_SOURCE)
