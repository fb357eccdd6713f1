"""Every accepted combination trains, saves and infers. Each backend's process takes its own."""

import math
from pathlib import Path

import numpy as np
import pytest

from tests.matrix import OWN_SOURCE, TASKS, cases, text_of
from tests.scripts.datasets import photo_folder, write_records, write_table
from tests.scripts.project import BACKEND, read_rows

OURS = [(index, case) for index, case in enumerate(cases()[0]) if case["backend"] == BACKEND]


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


@pytest.mark.both_backends
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=str(index), marks=[pytest.mark.full] * bool(at % 7))
        for at, (index, case) in enumerate(OURS)
    ],
)
def test_case(project, case):
    write_every_source()
    job = project(text_of(case)).train().infer("--output", "out.csv")
    report, history = job.json("report"), job.json("history")
    assert all(map(math.isfinite, report.values())) and len(read_rows("out.csv")) >= 8
    if "use_ema" not in case["optimizer"]:  # averaging changes the weights after the last validation
        assert any(report["loss"] == pytest.approx(each, rel=1e-5) for each in history["val_loss"])
