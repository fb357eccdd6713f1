"""Every accepted combination trains, resumes, infers and exports. Each backend's process takes its own."""

import math
import re
from pathlib import Path

import pytest

import tpugen
from tests import matrix, matrix_of_fields, matrix_of_wholes
from tests.pairwise import stored_cases
from tests.scripts.datasets import write_every_source
from tests.scripts.exported import assert_named_export_agrees, assert_short_export_agrees
from tests.scripts.made_up import write_data_for
from tests.scripts.project import BACKEND, assert_weights, read_rows
from tpugen.templates.runtime.export.formats import export_obstacle


def cases_of(specs):
    cases = enumerate(stored_cases(specs))
    return [pytest.param(case, id=str(index)) for index, case in cases if case["backend"] == BACKEND]


def assert_resumes_from_an_epoch(project, text, case, unbroken, parts=(".",)):
    """A second run is killed as its second epoch begins, and must end as the first did."""
    text = re.sub(r"(checkpoints|export|keep) = .*\n", "", text if "save {" in text else text + "save {\n}\n")
    text = text.replace("save {\n", "save {\ncheckpoints = every(1 epoch)\n")
    job = project(text, "again", runtime=case["runtime"])

    def die(run, logs):
        if run.history:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        job.train_with(on_steps=die)
    assert len(job.json("history", job.run / parts[0])["loss"]) == 1
    job.train()
    # With checkpoints, TensorFlow's replicas pool a metric's sums after each call, which rounds them otherwise.
    is_pooled = BACKEND == "tensorflow" and unbroken.json("run", unbroken.run / parts[0])["replicas"] > 1
    alike = project(text, "alike", runtime=case["runtime"]).train() if is_pooled else unbroken
    for part in parts:
        assert job.json("history", job.run / part) == alike.json("history", alike.run / part)
        for saved in Path(unbroken.run, part).glob("model.keras"):
            assert_weights(job.weights(job.run / part), unbroken.weights(saved.parent))


def assert_was_validated(loss, history):
    assert math.isfinite(loss) and loss in [pytest.approx(each, rel=1e-5) for each in history["val_loss"]]


def exports(case):
    has_export = "export" in (case["save"] or "")
    if has_export and (obstacle := export_obstacle()):
        pytest.skip(obstacle)
    return has_export


@pytest.mark.both_backends
@pytest.mark.parametrize("case", cases_of(matrix))
@pytest.mark.ci_takes(1, rotating=True)
def test_a_spec_with_a_task(project, case):
    has_export, text = exports(case), matrix.text_of(case)
    write_every_source()
    job = project(text, runtime=case["runtime"]).train().infer("--output", "out.csv")
    assert all(map(math.isfinite, job.json("report").values())) and len(read_rows("out.csv")) >= 8
    assert_was_validated(job.json("report")["loss"], job.json("history"))
    if has_export:
        assert_short_export_agrees(job, case)
    assert_resumes_from_an_epoch(project, text, case, job)


@pytest.mark.both_backends
@pytest.mark.parametrize("case", cases_of(matrix_of_fields))
@pytest.mark.ci_takes(1, rotating=True)
def test_a_spec_with_named_fields(project, case):
    has_export, text = exports(case), matrix_of_fields.text_of(case)
    write_data_for(tpugen.check(text=text).plan)
    job = project(text, runtime=case["runtime"]).train().infer()
    parts = ("fold-0", "fold-1") if "folds" in case["validation"] else (".",)
    report = job.json("report")
    for part, scores in zip(parts, report.get("folds", [report]), strict=True):
        assert_was_validated(scores["loss"], job.json("history", job.run / part))
    if has_export:
        assert_named_export_agrees(job, job.run / parts[-1], case)
    assert_resumes_from_an_epoch(project, text, case, job, parts)


@pytest.mark.both_backends
@pytest.mark.parametrize("case", cases_of(matrix_of_wholes))
@pytest.mark.ci_takes(1, rotating=True)
def test_a_spec_whose_output_is_predicted_whole(project, case):
    """The run itself compares an export with its model."""
    has_export, text = exports(case), matrix_of_wholes.text_of(case)
    write_data_for(tpugen.check(text=text).plan)
    job = project(text, runtime=case["runtime"]).train().infer("--output", "out.csv")
    report, history, figure = job.json("report"), job.json("history"), matrix_of_wholes.KINDS[case["kind"]][2]
    assert_was_validated(report["loss"], history)
    assert report[figure] in [pytest.approx(each, abs=1e-6) for each in history[f"val_{figure}"]]
    assert len({row["id"] for row in read_rows("out.csv")}) == 12
    assert (job.run / "saved_model").exists() == has_export
    assert_resumes_from_an_epoch(project, text, case, job)
