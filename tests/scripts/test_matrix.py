"""Every accepted combination trains, saves and infers. Each backend's process takes its own."""

import math

import pytest

from tests.matrix import cases, text_of
from tests.scripts.datasets import write_every_source
from tests.scripts.project import BACKEND, read_rows

OURS = [(index, case) for index, case in enumerate(cases()[0]) if case["backend"] == BACKEND]


@pytest.mark.both_backends
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=str(index), marks=[pytest.mark.full] * bool(at % 7))
        for at, (index, case) in enumerate(OURS)
    ],
)
def test_case(project, case):
    if "export" in (case["save"] or ""):
        pytest.importorskip("tensorflow")
    write_every_source()
    job = project(text_of(case)).train().infer("--output", "out.csv")
    report, history = job.json("report"), job.json("history")
    assert all(map(math.isfinite, report.values())) and len(read_rows("out.csv")) >= 8
    assert any(report["loss"] == pytest.approx(each, rel=1e-5) for each in history["val_loss"])
