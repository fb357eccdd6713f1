"""Kill a run, start it again, and get the model that it would have been."""

import json
import os
import random
import shutil
import signal
import socket
import sys
import time

import pytest

from tests.scripts.project import ARRAYS, BACKEND, assert_weights, in_turn, jax_only, save_arrays
from tests.specs import spec

MODEL = (
    'Conv2D(4, 3, name="first"); BatchNormalization(); ReLU(); GaussianNoise(0.1); '
    'Flatten(); Dropout(0.3); Dense(classes, activation="softmax")'
)


def demanding(loop, length="4 epochs", every="5 steps", **changes):
    """Everything that has state to lose."""
    train = (
        f'loop = "{loop}"; length = {length}; metrics = ["accuracy", "macro_f1"]; '
        "schedule = plateau(factor=0.9, patience=1 epoch, min_delta=0.05, warmup=3 steps)"
    )
    sections = {
        "dataset": f'{ARRAYS}; last_batch = "keep"',
        "augment": "random_flip(); pad(1); random_crop(8, 8); random_brightness(0.1)",
        "model": MODEL,
        "train": train,
        "strategy": "steps_per_execution = 3",
        "save": f'best = lowest("val_loss"); checkpoints = every({every}, keep=2)',
    }
    return spec(**sections | changes)


def assert_same_run(job, unbroken="unbroken"):
    assert_weights(job.weights(), job.weights(unbroken))
    assert job.json("history") == job.json("history", unbroken)
    best = [job.script.build_model(), job.script.build_model()]
    for model, run in zip(best, (job.run, unbroken), strict=True):
        model.load_weights(f"{run}/best.weights.h5")
    assert_weights(*(each.get_weights() for each in best))


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.0005)


def is_saving(job):
    names = os.listdir(job.run / "checkpoints")
    if BACKEND == "jax":
        return max(int(name.removeprefix("ckpt-")) for name in names) not in job.checkpoints()
    return any("temp" in name for name in names)


def kill_repeatedly(job, flags, kills, seed):
    """Kill at random moments of training, every other time while a checkpoint is being written."""
    dice, during_saves = random.Random(seed), 0
    for kill in range(kills):
        before, process = job.checkpoints()[-1:], job.spawn(*flags)
        wait_for(lambda before=before: job.checkpoints()[-1:] > before, process)
        time.sleep(dice.uniform(0, 0.15))
        if kill % 2 == 0:
            wait_for(lambda: is_saving(job), process)
        process.kill()
        assert process.communicate()[0] is not None and process.returncode == -signal.SIGKILL
        during_saves += is_saving(job)
    return during_saves


@pytest.mark.both_backends
@pytest.mark.parametrize(
    ("loop", "replicas", "kills"),
    [
        ("fit", 2, 1),
        ("custom", 1, 2),
        *(
            pytest.param(loop, replicas, kills, marks=pytest.mark.full)
            for loop in ("fit", "custom")
            for replicas, kills in ((1, 13), (2, 12))
        ),
    ],
)
@pytest.mark.ci_takes(1, rotating=True)
@pytest.mark.full_on_jax  # where test_jax_processes.py kills a run
def test_kill_nine_then_resume_is_bit_identical(project, loop, replicas, kills):
    save_arrays()
    job, flags = project(demanding(loop, f"{20 + 10 * kills} epochs")), ("--replicas", replicas)
    during_saves = kill_repeatedly(job, flags, kills, seed=replicas)
    print(f"RESULT {loop} on {replicas}: {kills} kills, {during_saves} of them in a save")
    assert "Resuming from step" in job.execute(*flags)
    job.execute(*flags, "--out", "unbroken")
    assert_same_run(job)
    assert len(os.listdir(job.run / "checkpoints")) == (2 if BACKEND == "jax" else 2 * 2 + 1)


@pytest.mark.both_backends
@pytest.mark.parametrize("loop", ["fit", "custom"])
@pytest.mark.full
def test_resuming_across_phases(project, loop):
    save_arrays()
    phases = {
        "head": f'loop = "{loop}"; length = 30 epochs; freeze = ["first"]; optimizer = Adam(0.05); early_stopping = patience(1 epoch, min_delta=5)',
        "all": f'loop = "{loop}"; length = 17 steps; start = "best"; schedule = cosine(); metrics = ["accuracy"]',
    }
    job = project(demanding(loop, train=phases))
    job.train("--out", "unbroken").stop_at(12).stop_at(15).stop_at(27).train()
    assert_same_run(job)
    assert job.json("history")["accuracy"][:2] == [None, None]
    assert len(job.json("history")["accuracy"]) == 5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@in_turn
def test_a_signal_saves_and_then_stops(project, number):
    save_arrays()
    job = project(demanding("fit", "40 epochs", every="10 minutes"))
    process = job.spawn()
    wait_for((job.run / "history.json").exists, process)
    process.send_signal(number)
    output = process.communicate()[0]
    assert process.returncode == 128 + number and "Traceback" not in output
    assert f"saved at step {job.checkpoints()[-1]}." in output
    assert_same_run(job.train().train("--out", "unbroken"))


def workers(job, *flags):
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    configs = (json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1))
    return [job.spawn(*flags, env=os.environ | {"TF_CONFIG": each}) for each in configs]


@pytest.mark.parametrize("loop", ["fit", pytest.param("custom", marks=pytest.mark.full)])
@in_turn
def test_two_workers_reach_one_process_s_weights_though_one_is_killed(project, loop):
    save_arrays()
    train = f'loop = "{loop}"; length = 20 epochs; optimizer = SGD(); metrics = ["accuracy"]'
    dataset = ARRAYS + '; last_batch = "keep"' * (loop == "custom")
    job = project(
        spec(dataset=dataset, train=train, strategy='device = "multi_worker"', save="checkpoints = every(5 steps)")
    )
    job.script.build_model().save_weights("start.weights.h5")
    pair = workers(job, "--init-from", "start.weights.h5")
    try:
        wait_for(job.checkpoints, pair[0])
    finally:
        for process in reversed(pair):
            process.kill()
            process.communicate()
    for process in workers(job):
        output = process.communicate(timeout=200)[0]
        assert process.returncode == 0 and "Resuming from step" in output, output
    job.train("--device", "cpu", "--out", "alone", "--init-from", "start.weights.h5")
    assert_weights(job.weights(), job.weights("alone"), 1e-5)
    assert job.json("history")["val_accuracy"] == pytest.approx(job.json("history", "alone")["val_accuracy"])


@jax_only
def test_a_large_checkpoint_goes_by_groups_and_damage_in_a_late_one_is_seen(project, monkeypatch, capsys):
    save_arrays()
    train, save = "length = 6 steps; optimizer = Adam()", "checkpoints = every(2 steps, keep=2)"
    job = project(spec(dataset=ARRAYS, train=train, save=save)).train("--out", "whole")
    monkeypatch.setattr(sys.modules["_runtime.runs.orbax_checkpoints"], "GROUP_BYTES", 1000)
    job.train()
    assert sorted(path.name for path in job.run.glob("checkpoints/*")) == ["ckpt-4", "ckpt-6"]
    (job.run / "run.json").write_text(json.dumps(job.json("run") | {"finished": False}))
    shutil.rmtree(job.run / "checkpoints/ckpt-6/arrays-2")
    job.train()
    assert "Resuming from step 4" in capsys.readouterr().out
    assert_weights(job.weights(), job.weights("whole"))
