"""Each plain spec of the matrix trains, predicts, reports what it validated, and resumes."""

import pytest

from tests import matrix_of_plain
from tests.pairwise import stored_cases
from tests.scripts.datasets import write_every_source
from tests.scripts.plain import dying_at_row, stored_weights
from tests.scripts.project import BACKEND, assert_weights, read_rows

CASES = {number: case for number, case in enumerate(stored_cases(matrix_of_plain)) if case["backend"] == BACKEND}


@pytest.mark.both_backends
@pytest.mark.ci_takes(1, rotating=True)
@pytest.mark.parametrize("number", CASES)
def test_case(project, number):
    case, saving = CASES[number], CASES[number]["save"] or ""
    write_every_source()
    job = project(matrix_of_plain.text_of(case), runtime="none").train("--rate", 0.02)
    history = job.json("history")
    assert len({len(values) for values in history.values()}) == 1
    if case["validation"] != "none":
        job.infer("--output", "held.csv")
        row = history["loss"].index(min(history["loss"])) if "best" in saving else -1
        rounding = 1e-5 if case["precision"] == "float32" else 2e-2
        for name, score in job.json("report").items():
            if f"val_{name}" in history and (name == "loss" or case["precision"] == "float32"):
                assert score == pytest.approx(history[f"val_{name}"][row], rel=rounding, abs=1e-6), name
    if case["source"] != "builtin":
        given = {"npz": "new.npy", "image_folder": "photos", "tfrecord": f"{case['task']}.tfrec"}[case["source"]]
        assert len(read_rows(job.infer("--input", given).run / "predictions.csv")) == 30
    if "checkpoints" in saving and len(history["loss"]) > 1:
        with dying_at_row(len(history["loss"])):
            job.train("--rate", 0.02, "--out", "broken")
        job.train("--rate", 0.02, "--out", "broken")
        assert job.json("history", "broken").keys() == history.keys()
        if case["loop"] == "custom":
            assert job.json("history", "broken") == history
            assert_weights(stored_weights(job, run="broken"), stored_weights(job))
