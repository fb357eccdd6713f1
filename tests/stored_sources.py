"""Specs for `store_release` that read each kind of file, and their data. Each predicts on what is named `rows`."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd

from tests.scripts.datasets import photo_folder, write_records, write_table
from tests.specs import spec

COUNT = 24
TYPED_FIELDS = (
    'input sizes = numbers(["single", "double", "whole", "flag", "money"]); '
    'input kinds = one_hot({"kind": 3, "code": 3, "share": 3, "member": 2}); '
    'input day = date("day"); input moment = date("moment", parts=["hour"]); '
    'output tags = labels("tags", classes=["p", "q"]); output grade = label("grade", classes=3)'
)
TYPED_MODEL = (
    'both = Concatenate()([sizes, kinds, day, moment]); return {"tags": Dense(2)(both), "grade": Dense(3)(both)}'
)
SHORT_TABLE = 'numbers=["single", "double", "whole"], categories={"kind": ["u", "v"], "code": [1, 2]}, id="key"'
PHOTOS = "shape = (8, 8, 3); classes = 2; validation = split(0.3)"


def typed_frame():
    dice, rows = np.random.RandomState(0), range(COUNT)
    return pd.DataFrame(
        {
            "key": [f"{row:03}" for row in rows],
            "single": dice.rand(COUNT).astype("float32"),
            "double": np.where(np.arange(COUNT) == 5, np.nan, dice.randn(COUNT) * 1e3),
            "whole": pd.array([None if row == 2 else row * 7 for row in rows], "Int64"),
            "flag": [row % 3 == 0 for row in rows],
            "money": [Decimal(row * 110) / 100 for row in rows],
            "kind": pd.Categorical(["uvw"[row % 3] for row in rows]),
            "code": [1 + row % 2 for row in rows],
            "share": [(0.5, 1.0, None)[row % 3] for row in rows],
            "member": [row % 2 == 0 for row in rows],
            "day": [date(2024, 1, 1) + timedelta(days=20 * row) for row in rows],
            "moment": [datetime(2024, 1, 1) + timedelta(hours=5 * row) for row in rows],
            "tags": [["p", "q"][: 1 + row % 2] for row in rows],
            "grade": [row % 3 for row in rows],
            "patient": [row // 2 for row in rows],
        }
    )


def write_parquet():
    typed_frame().to_parquet("rows.parquet")


def write_json_lines():
    typed_frame().astype({"money": float}).to_json("rows.jsonl", orient="records", lines=True, date_format="iso")


def write_workbook():
    typed_frame().assign(tags=lambda frame: frame.tags.str.join(";")).to_excel("rows.xlsx", index=False)


def write_csv():
    typed_frame().to_csv("rows.csv", index=False)


def write_listing():
    _, labels, names = photo_folder(count=COUNT)
    write_table("rows.csv", ["file", "label"], zip([name[:-4] for name in names], labels, strict=True))


def write_arrays():
    dice = np.random.RandomState(0)
    np.savez("rows.npz", x_train=dice.randn(COUNT, 5), y_train=dice.randn(COUNT, 2))


def write_tfrecord():
    write_records("rows.tfrec", *photo_folder("unused", COUNT))


def named(path):
    dataset = f'source = table("{path}", id="key"); validation = split(0.3)'
    return {"top": TYPED_FIELDS, "dataset": dataset, "model": TYPED_MODEL}


SOURCES = {
    "parquet": (write_parquet, named("rows.parquet")),
    "json_lines": (write_json_lines, named("rows.jsonl")),
    "workbook": (write_workbook, named("rows.xlsx")),
    "short_parquet": (
        write_parquet,
        {
            "dataset": f'source = csv("rows.parquet", target="grade", {SHORT_TABLE}, missing="mean"); '
            "classes = 3; standardize = true; validation = split(0.3)"
        },
    ),
    "short_csv": (
        write_csv,
        {
            "top": 'task = "regression"',
            "dataset": f'source = csv("rows.csv", target=["money", "grade"], {SHORT_TABLE}, missing="median"); '
            'standardize = "numbers"; validation = split(0.3, by="patient")',
            "model": "Dense(2)",
        },
    ),
    "short_listing": (
        write_listing,
        {"dataset": f'source = image_csv("rows.csv", folder="photos"); {PHOTOS}; standardize = true'},
    ),
    "short_folders": (
        lambda: photo_folder("rows", COUNT),
        {"dataset": f'source = image_folder("rows"); {PHOTOS}; rescale = 1 / 255', "augment": "random_flip()"},
    ),
    "short_records": (
        write_tfrecord,
        {"dataset": f'source = tfrecord("rows.tfrec", id="id"); {PHOTOS}; rescale = 0.01'},
    ),
    "short_arrays": (
        write_arrays,
        {
            "top": 'task = "regression"',
            "dataset": 'source = npz("rows.npz"); shape = (5,); standardize = true; validation = split(0.3)',
            "model": "Dense(2)",
        },
    ),
}


def text_of(name, backend):
    parts = dict(SOURCES[name][1])
    parts["dataset"] += '; batch = 8; last_batch = "keep"'
    save = "checkpoints = every(2 steps, keep=1)"
    return spec(**parts, strategy=f'backend = "{backend}"; replicas = 1', save=save)
