"""What a run keeps of its origin, and what happens where part of it is lost."""

import json
import platform
import time
from pathlib import Path

import keras
import numpy as np
import pytest

import tpugen
from tests.scripts.project import assert_weights, read_rows, tf
from tests.specs import DIGITS, spec
from tpugen.scripts import load

SAVING = 'best = lowest("val_loss"); checkpoints = every(10 steps)'


def test_the_run_keeps_its_spec_with_all_that_it_imports_and_the_versions(cli, project):
    texts = {
        "lib/sizes.tpuspec": "let width = 8  # wide enough\n",
        "lib/own.py": "from near import ONE\ndef same(x):\n    return x * ONE\n",
        "lib/near.py": "ONE = 1\n",
        "specs/base.tpuspec": spec('import "../lib/sizes.tpuspec"', model="Flatten(); Dense(width); Dense(classes)"),
        "specs/top.tpuspec": 'extends "base.tpuspec"\naugment { python("../lib/own.py:same") }\n',
    }
    for name, text in texts.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    cli("build", "specs/top.tpuspec")
    load(Path("generated/top/train.py").absolute()).main([])
    record = json.loads(Path("runs/top/run.json").read_text())
    assert {name: Path("runs/top/spec-copy", name).read_text() for name in texts} == texts
    assert tpugen.diff("specs/top.tpuspec", f"runs/top/{record['spec']}")["changes"] == []
    wanted = {"python": platform.python_version(), "keras": keras.__version__, "numpy": np.__version__}
    assert record["versions"].items() >= (wanted | {"tensorflow": tf.__version__}).items()
    assert "runs" not in cli("build", "."), "the copy is no spec of the project's"


def test_versions_that_a_resumed_run_began_under_are_kept(project):
    job = project(spec(save=SAVING)).stop_at(15)
    older = job.json("run")["versions"] | {"keras": "3.13.0"}
    (job.run / "run.json").write_text(json.dumps(job.json("run") | {"versions": older}))
    assert job.stop_at(25).train().json("run")["earlier_versions"] == [older]


@pytest.mark.parametrize("out", ["runs/exp [v2]", "runs/a*b?", "runs/{x} é"])
@pytest.mark.ci_takes(1)
def test_a_path_is_never_a_pattern(project, capsys, out):
    job = project(spec(save=SAVING)).train().stop_at(25, "--out", out).train("--out", out)
    assert "Resuming from step 20." in capsys.readouterr().out
    assert_weights(job.weights(out), job.weights())
    job.train("--out", "next", "--init-from", f"{out}/checkpoints/ckpt-44").infer("--run", out)
    assert job.json("report", out)["loss"] == pytest.approx(job.json("history")["val_loss"][-1])


def test_tensorflow_finds_the_newest_checkpoint(project):
    job = project(spec(save=SAVING)).train()
    assert Path(tf.train.latest_checkpoint(job.run / "checkpoints")) == job.run / "checkpoints/ckpt-44"


def test_cut_best_weights_are_named_with_a_way_on(project):
    job = project(spec(save=SAVING)).stop_at(35)
    best = job.run / "best.weights.h5"
    best.write_bytes(best.read_bytes()[:900])
    with pytest.raises(SystemExit, match=r"^Could not load .*best.weights.h5: .* Remove it to carry on"):
        job.train()
    with pytest.raises(SystemExit, match=r"^Could not load .*best.weights.h5: .* pass --weights"):
        job.infer()
    best.unlink()
    assert job.train().infer().json("report")["loss"] == pytest.approx(job.json("history")["val_loss"][-1])


@pytest.mark.full
def test_a_record_that_lacks_any_key_is_named_or_makes_no_difference(project):
    dataset = DIGITS.replace("rescale = 1 / 16", "standardize = true")
    job = project(
        spec("param scale = 4.0", dataset=dataset, model="Flatten(); Dense(classes, kernel_regularizer=L2(scale))")
    )
    record, report = job.train("--scale", 2).json("run"), job.infer().json("report")
    damaged = [{name: value for name, value in record.items() if name != key} for key in record]
    damaged += [record | {key: {}} for key in ("settings", "fingerprint", "learned", "params")] + [[], None]
    named = 0
    for damage in damaged:
        (job.run / "run.json").write_text(json.dumps(damage))
        try:
            assert job.infer().json("report") == report
        except SystemExit as refusal:
            assert "run.json" in str(refusal) and "--fresh" in str(refusal)
            named += 1
    assert named == 10, "what was learned is in the weights too, so losing that does no harm"
    with pytest.raises(SystemExit, match=r"run\.json.*--fresh"):
        job.train("--scale", 2)
    assert job.train("--fresh").json("run")["finished"]


def test_what_is_added_to_a_finished_run_is_written_without_training(project, capsys):
    before = project(spec(train="length = 3 epochs; optimizer = SGD(40)", save='best = lowest("val_loss")')).train()
    assert np.argmin(before.json("history")["val_loss"]) < 2, "the best weights are not the last"
    saving = 'best = lowest("val_loss"); export = ["saved_model", "tflite"]'
    job = project(spec(train="length = 3 epochs; optimizer = SGD(40)", save=saving, log="curves = true"))
    capsys.readouterr()
    job.train().infer("--output", "out.csv")
    assert (
        "Epoch" not in capsys.readouterr().out
        and (job.run / "model.tflite").exists()
        and (job.run / "curves.png").exists()
    )
    exported = tf.saved_model.load(job.run / "saved_model")
    guesses = exported.serve(job.data()[1].x).numpy().argmax(1)
    assert guesses.tolist() == [int(row["prediction"]) for row in read_rows("out.csv")]
    assert "Exported" not in (job.train() and capsys.readouterr().out)


@pytest.mark.parametrize(("rows", "saving"), [(3000, None), pytest.param(3000, "1 step", marks=pytest.mark.full)])
@pytest.mark.full
def test_a_row_of_a_long_history_costs_what_an_early_one_does(project, rows, saving):
    train = (
        f"length = {rows} steps; schedule = plateau(0.9, patience=50 steps); early_stopping = patience({rows} steps)"
    )
    dataset = DIGITS.replace("split(0.2)", "none")
    save = saving and f"checkpoints = every({saving})"
    job, times = project(spec(dataset=dataset, train=train, log="every = 1 step", save=save)), []
    job.train_with(on_period_begin=lambda run: times.append(time.process_time()))
    early, late = times[400] - times[100], times[-1] - times[-301]
    print(f"RESULT 300 rows take {early:.2f} s early on, and {late:.2f} s after {rows}")
    assert late < 1.5 * early and len(job.json("history")["loss"]) == rows
