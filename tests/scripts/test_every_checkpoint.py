"""A run resumes from each of its checkpoints, and ends as if it had never stopped."""

import shutil
from pathlib import Path

import pytest

from tests.scripts.project import ARRAYS, assert_weights, save_arrays
from tests.scripts.test_resume import demanding
from tests.specs import DIGITS, spec

pytestmark = pytest.mark.both_backends
full = pytest.mark.full
LOOPS = ("fit", "custom")


def resume_from_each(job, capsys, steps=None, *flags):
    """The folder is copied as it stands just after each save, as a kill would leave it."""

    def keep_a_copy(run, *_):
        if job.checkpoints() and not Path(copy := f"at{job.checkpoints()[-1]}").exists():
            shutil.copytree(job.run, copy)

    job.train_with(*flags, on_steps=keep_a_copy, on_period_end=keep_a_copy)
    saved = sorted(int(path.name[2:]) for path in Path().glob("at*"))
    assert saved == list(range(1, saved[-1] + 1))
    for step in steps or saved:
        job.train("--out", f"at{step}", *flags)
        assert f"Resuming from step {step}.\n" in capsys.readouterr().out
        assert_weights(job.weights(f"at{step}"), job.weights())
        assert job.json("history", f"at{step}") == job.json("history"), step
    return saved[-1]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("steps", [(1, 3, 6), pytest.param(None, marks=full)], ids=["boundaries", "all"])
@pytest.mark.full_on_jax
def test_the_spec_that_init_writes(cli, project, capsys, loop, steps):
    cli("init", "first")
    changes = f'dataset {{ batch = 400 }}\ntrain {{\nloop = "{loop}"\nlength = 2 epochs\n}}\n'
    job = project(f'extends "first.tpuspec"\n{changes}save {{ checkpoints = every(1 step) }}\n')
    assert resume_from_each(job, capsys, steps) == 6


@pytest.mark.parametrize(
    ("loop", "replicas", "steps"),
    [("fit", 1, (6, 7)), *(pytest.param(loop, replicas, None, marks=full) for loop in LOOPS for replicas in (1, 2))],
)
def test_two_phases_with_everything_that_has_state(project, capsys, loop, replicas, steps):
    save_arrays()
    phases = {
        "head": f'loop = "{loop}"; length = 2 epochs; freeze = ["first"]; metrics = ["macro_f1"]; '
        "optimizer = Adam(0.05, use_ema=true); schedule = plateau(0.5, patience=1 epoch, min_delta=9)",
        "all": f'loop = "{loop}"; length = 4 steps; start = "best"; schedule = cosine(); metrics = ["accuracy"]',
    }
    dataset = ARRAYS.replace("batch = 16", 'batch = 40; last_batch = "keep"')
    job = project(demanding(loop, every="1 step", train=phases, dataset=dataset))
    assert resume_from_each(job, capsys, steps, "--replicas", replicas) == 10


def test_metrics_that_are_built_late_resume_at_an_epoch_s_end(project, capsys):
    y = save_arrays()["y_train"]
    save_arrays(y_train=(y[:, None] == [0, 1, 9]) * 1)
    dataset = 'source = npz("data.npz"); shape = (8, 8, 3); classes = 3; rescale = 1 / 255; batch = 50'
    train = 'length = 1 epoch; metrics = ["macro_f1", F1Score(average="macro", threshold=0.5), AUC(multi_label=true)]'
    model = 'Flatten(); Dense(classes, activation="sigmoid")'
    text = spec('task = "multilabel"', dataset=dataset, model=model, train=train, save="checkpoints = every(1 step)")
    assert resume_from_each(project(text), capsys, (2,)) == 2


def test_a_finished_run_is_extended_by_a_flag(project, capsys):
    dataset, saving = DIGITS.replace("64", "50"), "checkpoints = every(1 epoch)"
    job = project(spec("param epochs = 2", dataset=dataset, train="length = epochs epochs", save=saving))
    job.train("--epochs", 2).train("--epochs", 4)
    assert "Resuming from step 56." in capsys.readouterr().out
    assert_weights(job.weights(), job.train("--epochs", 4, "--out", "unbroken").weights("unbroken"))
    assert job.json("history") == job.json("history", "unbroken")
