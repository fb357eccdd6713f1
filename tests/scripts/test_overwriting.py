"""A script replaces or deletes only what it wrote, unchanged."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.specs import spec
from tpugen.templates.runtime.io.ledger import Ledger, write_json
from tpugen.templates.runtime.predict.predictions import stage_predictions
from tpugen.templates.runtime.runs.checkpoints import keep_newest

KEPT = r"is not as this run wrote it.*--overwrite"


def write(path, columns, folder="runs/a", **options):
    with Ledger(folder, **options).staging() as stage:
        stage_predictions(stage, str(path), [dict(columns)])


def test_predictions_replace_only_their_own_unchanged_file(project):
    job = project(spec()).train()
    for name in ("labels.csv", "README.md"):
        Path(name).write_text("id,prediction,probability\n0,1,1\n")
        with pytest.raises(SystemExit, match=f"{name} {KEPT}"):
            job.infer("--output", name)
        assert Path(name).read_text() == "id,prediction,probability\n0,1,1\n"
    job.infer("--output", "labels.csv", "--overwrite")
    np.save("new.npy", job.data()[0].x[:3])
    job.infer("--input", "new.npy", "--output", "labels.csv")
    job.train("--fresh").infer("--output", "labels.csv")
    Path("labels.csv").write_text(edited := Path("labels.csv").read_text() + "checked by hand\n")
    with pytest.raises(SystemExit, match=KEPT):
        job.infer("--output", "labels.csv")
    assert Path("labels.csv").read_text() == edited


def test_a_foreign_file_stops_training_before_it_begins_or_else_is_moved_aside(project, capsys):
    job = project(spec(log="curves = true"))
    job.run.mkdir(parents=True)
    (job.run / "history.json").write_text("mine")
    for _ in range(2):
        with pytest.raises(SystemExit, match=f"history.json {KEPT}"):
            job.train()
    assert os.listdir(job.run) == ["history.json"] and "Epoch" not in capsys.readouterr().out
    (job.run / "history.json").unlink()
    job.train_with(on_period_begin=lambda run: (job.run / "curves.png").write_text("mine too"))
    assert (job.run / "curves.png.kept-1").read_text() == "mine too"


def test_one_foreign_file_keeps_all_the_others_from_being_written(cli):
    Path("masks").mkdir()
    Path("masks/2.png").write_text("drawn by hand")
    with pytest.raises(ValueError, match=KEPT), Ledger("runs/a").staging() as stage:
        for number in range(4):
            Path(stage(f"masks/{number}.png")).write_text("predicted")
    assert os.listdir("masks") == ["2.png"]


def test_a_moved_project_still_knows_its_files(cli):
    write("old/out.csv", {"a": [1]}, "old/runs/a")
    shutil.move("old", "new")
    write("new/out.csv", {"a": [2]}, "new/runs/a")
    assert Path("new/out.csv").read_text().split() == ["a", "2"]


def test_a_run_with_no_ledger_owns_its_usual_files_and_the_spec_s_output(cli):
    Path("run").mkdir()
    for name in ("run/run.json", "run/report.json", "run/history.json", "run/mine.json", "stated.csv", "other.csv"):
        Path(name).write_text("from before")
    write_json("run", "report.json", {})
    write_json("run", "history.json", {})
    Path("new").write_text("now")
    Ledger("run").put({"stated.csv": "new"}, are_stated=True)
    for name in ("run/mine.json", "other.csv"):
        with pytest.raises(ValueError, match=KEPT):
            Ledger("run").put({name: "new"})
    Path("stated.csv").write_text("edited")
    with pytest.raises(ValueError, match=KEPT):
        Ledger("run").put({"stated.csv": "new"}, are_stated=True)


def test_a_user_s_copy_of_a_checkpoint_is_kept(cli):
    theirs = ["ckpt-10-best/state.json", "ckpt-10.index.bak", "ckpt-10 copy/state.json", "ckpt-10/notes.txt"]
    for name in [*theirs, "ckpt-10/state.json", "ckpt-10/arrays/0", "ckpt-20/state.json", "ckpt-30/state.json"]:
        (path := Path("checkpoints", name)).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    keep_newest("checkpoints", 20, 1, "jax", unread=[30])
    left = {path.relative_to("checkpoints").as_posix() for path in Path("checkpoints").rglob("*") if path.is_file()}
    assert left == {*theirs, "ckpt-20/state.json", "ckpt-30/state.json"}


def test_ids_come_back_as_they_were_and_only_formulas_are_guarded(cli, capsys):
    harmless, formulas = ["-5xq_Ab3kLw", "+", "-", "+1e+20", "007"], ["=1+1", "@SUM(A1)", "-2+3", "+cmd|' /C calc'!A0"]
    columns = {
        "id": np.array(harmless + formulas, object),
        "big": 2**60 + np.arange(9),
        "p": np.full(9, 0.1, "float32"),
    }
    write("out.csv", columns)
    read = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(read.id) == harmless + [f"'{text}" for text in formulas]
    assert "4 cells, such as '=1+1'" in capsys.readouterr().out
    write("out.parquet", columns)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.DataFrame(columns))
    write("out.jsonl", columns)
    lines = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert lines == [{"id": id, "big": 2**60 + at, "p": 0.1} for at, id in enumerate(harmless + formulas)]


def test_a_finished_run_sees_that_its_export_is_not_whole(project):
    import tensorflow as tf

    job = project(spec(train="length = 1 step", save='export = ["saved_model"]')).train()
    [values] = job.run.glob("saved_model/variables/*.data-*")
    values.write_bytes(values.read_bytes()[:100])
    with pytest.raises(SystemExit, match=f"{values.name} {KEPT}"):
        job.train()
    values.unlink()
    job.train()
    assert tf.saved_model.load(job.run / "saved_model").serve(job.data()[0].x[:2]).shape == (2, 10)
