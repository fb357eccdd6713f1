"""Several JAX processes on loopback train one model."""

import contextlib
import re
import shutil
import signal
import socket
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from tests.scripts.datasets import photo_folder, write_records
from tests.scripts.project import ARRAYS, assert_weights, jax_only, read_rows, save_arrays
from tests.scripts.test_resume import wait_for
from tests.scripts.tiny_language import chat_spec, made_up_chats, write_model, write_rows
from tests.specs import spec

full = pytest.mark.full
IMAGES = "validation = split(0.2); shape = (8, 8, 3); classes = 2; standardize = true; batch = 8"
DATASETS = {
    "arrays": f'{ARRAYS}; last_batch = "keep"',
    "photos": f'source = image_folder("photos"); {IMAGES}',
    "cached photos": f'source = image_folder("photos"); {IMAGES}; cache = true',
    "records": f'source = tfrecord("*.tfrec"); {IMAGES}',
}
MODEL = 'Flatten(); Dense(16, activation="tanh"); BatchNormalization(); Dropout(0.2); Dense(classes)'


def team_job(project, source="arrays", sharding="none", loop="fit", steps=60, **more):
    save_arrays()
    x, y, names = photo_folder()
    for shard in range(3):
        write_records(f"{shard}.tfrec", x[shard::3], y[shard::3], names[shard::3])
    sections = {
        "dataset": DATASETS[source],
        "augment": "random_flip(); pad(1); random_crop(8, 8)",
        "model": MODEL,
        "train": f'loop = "{loop}"; length = {steps} steps; optimizer = SGD(0.01, 0.5); metrics = ["accuracy"]',
        "strategy": f'device = "multi_worker"; sharding = "{sharding}"',
        "save": "checkpoints = every(10 steps, keep=9)",
    }
    return project(spec(**sections | more))


@contextlib.contextmanager
def started(job, *flags, second=(), **options):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = ["--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--processes", 2]
    pair = [job.spawn(*flags, *meeting, "--process", index, *second * index, **options) for index in (0, 1)]
    try:
        yield pair
    finally:
        for process in pair:
            process.kill()
            process.wait()


def finished(job, *flags, status=0, **options):
    with started(job, *flags, **options) as pair:
        outputs = [process.communicate(timeout=200)[0] for process in pair]
    assert [process.returncode for process in pair] == [status] * 2, outputs
    assert "Traceback" not in "".join(outputs)
    return outputs


@jax_only
@pytest.mark.parametrize(
    ("source", "sharding", "loop"),
    [
        ("photos", "weights", "fit"),
        pytest.param("photos", "none", "custom", marks=full),
        pytest.param("arrays", "none", "fit", marks=full),
        pytest.param("arrays", "weights", "custom", marks=full),
        pytest.param("cached photos", "none", "fit", marks=full),
        pytest.param("records", "none", "fit", marks=full),
    ],
)
def test_two_processes_reach_one_s_weights_though_one_is_killed(project, capsys, source, sharding, loop):
    job = team_job(project, source, sharding, loop)
    finished(job, "--out", "unbroken")
    # Only on a lone device does BatchNorm see a short batch without its padding.
    one_process = ("--device", "cpu", "--replicas", 2 if source == "arrays" else 1)
    job.train(*one_process, "--out", "alone")
    assert_weights(job.weights("unbroken"), job.weights("alone"), 1e-5)
    for name, values in job.json("history", "alone").items():
        assert job.json("history", "unbroken")[name] == pytest.approx(values, abs=1e-5), name

    with started(job) as pair:
        wait_for(job.checkpoints, pair[0])
        pair[1].kill()
        assert "Another process has stopped" in pair[0].communicate(timeout=200)[0]
    shutil.copytree(job.run, "moved")
    assert all("Resuming from step" in output for output in finished(job))
    assert_weights(job.weights(), job.weights("unbroken"))
    assert job.json("history") == job.json("history", "unbroken")

    job.train(*one_process, "--out", "moved")
    assert "Resuming from step" in capsys.readouterr().out
    assert_weights(job.weights("moved"), job.weights("unbroken"), 1e-5)


@jax_only
@full
def test_all_that_saves_and_predicts_works_on_divided_weights(project):
    train = {
        "head": "length = 2 epochs; optimizer = SGD(0.01, use_ema=true); schedule = plateau(patience=1 epoch)",
        "all": 'length = 2 epochs; start = "best"; optimizer = SGD(0.01); early_stopping = patience(1 epoch)',
    }
    saving = 'best = lowest("val_loss"); checkpoints = every(1 minute)'
    log = "curves = true; preview = true; summary = true; tensorboard = every(2 steps, images=2)"
    job = team_job(project, sharding="weights", train=train, save=saving, log=log)
    finished(job, "--replicas", 2)
    finished(job, "--replicas", 2, "--output", "team.csv", script="infer.py")
    job.train("--device", "cpu", "--replicas", 4, "--out", "alone")
    job.infer("--device", "cpu", "--run", "alone", "--output", "alone.csv")
    assert_weights(job.weights(), job.weights("alone"), 1e-5)
    for together, alone in zip(read_rows("team.csv"), read_rows("alone.csv"), strict=True):
        assert float(together.pop("probability")) == pytest.approx(float(alone.pop("probability")), abs=1e-5)
        assert together == alone
    assert all("is finished" in output for output in finished(job, "--replicas", 2))


@jax_only
@full
def test_a_signal_to_one_saves_and_stops_all(project):
    job = team_job(project, steps=10**6, save="checkpoints = every(10 minutes)")
    with started(job) as pair:
        wait_for((job.run / "history.json").exists, pair[0])
        pair[1].send_signal(signal.SIGTERM)
        outputs = [process.communicate(timeout=100)[0] for process in pair]
    assert [process.returncode for process in pair] == [128 + signal.SIGTERM] * 2, outputs
    assert all(f"saved at step {job.checkpoints()[-1]}." in output for output in outputs)


@jax_only
@full
def test_each_process_opens_only_its_share_of_the_photos(project):
    dataset = f'source = image_folder("photos"); {IMAGES.replace("split(0.2)", "none")}; shuffle = false'
    job = team_job(project, steps=3, dataset=dataset.replace("standardize = true", "rescale = 1 / 255"))
    Path("sitecustomize.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda event, what: event == 'open' and '.png' in str(what[0]) and print('opened', what[0]))"
    )
    with mock.patch.dict("os.environ", PYTHONPATH="."):
        outputs = finished(job)
    for index, output in enumerate(outputs):
        opened = {int(line[-7:-4]) for line in output.splitlines() if line.endswith(".png")}
        checked = {row for row in range(30) if row // 15 == index}
        assert opened == checked | {row for row in range(24) if row % 8 // 4 == index}


@jax_only
@full
def test_deep_photos_have_one_scale_though_each_process_looks_at_its_share(project):
    job = team_job(project, steps=1, dataset=DATASETS["photos"].replace("split(0.2)", "none"))
    for path in Path("photos").glob("*/*.png"):
        Image.fromarray(np.full((8, 8), 4000 if path.stem == "029" else 900, "uint16")).save(path)
    assert all("0 is black and 4095 is white" in output for output in finished(job))


@jax_only
@full
def test_processes_that_differ_stop_and_say_how(project):
    job = team_job(project)
    for output in finished(job, second=["--smoke"], status=1):
        assert re.search(r"Processes 0 and 1 differ in .*--smoke", output), output
    assert all("the same --replicas" in each for each in finished(job, second=["--replicas", 2], status=1))
    job.train("--device", "cpu")
    job.script.build_model().save_weights("other.weights.h5")
    np.savez("few.npz", x=np.zeros((3, 8, 8, 3), "uint8"))
    for flags, part in [(["--weights", "other.weights.h5"], "the weights"), (["--input", "few.npz"], "the examples")]:
        assert all(f"differ in {part}" in each for each in finished(job, second=flags, status=1, script="infer.py"))
    assert all("all must see the same" in each for each in finished(job, second=["--out", "other"], status=1))


@jax_only
def test_away_from_a_pod_the_flags_are_needed_and_no_one_is_asked(project):
    job = team_job(project)
    with mock.patch("jax.distributed.initialize") as join, pytest.raises(SystemExit, match="needs --coordinator"):
        job.train()
    join.assert_not_called()


# Notes the most that a process ever holds whole, and makes checkpoints and exports go by small groups.
WATCHING = """
import atexit, runpy, sys, weakref
script = runpy.run_path(sys.argv.pop(1), run_name="job")
import jax
from _runtime.language_models import exports
from _runtime.model import divided
from _runtime.runs import orbax_checkpoints
from _runtime.training.loop import Loop
orbax_checkpoints.GROUP_BYTES = exports.EXPORTED_FILE_BYTES = 20_000
gathered, shares = [], []

def note():
    arrays = {part.data.unsafe_buffer_pointer(): part.data.nbytes for own in jax.live_arrays() if own.ndim == 2
              and own.dtype == "float32" and own.is_fully_replicated for part in own.addressable_shards}
    shares.append(sum(arrays.values()) + sum(own().nbytes for own in gathered if own() is not None))

def watched(function):
    def call(*given):
        result = function(*given)
        gathered.extend([weakref.ref(result)] if result is not None else [])
        note()
        return result
    return call

divided.at_home, Loop.prepare = watched(divided.at_home), watched(Loop.prepare)
atexit.register(lambda: print("MOST WHOLE", max(shares)))
script["main"](sys.argv[1:])
"""


@jax_only
@full
@pytest.mark.parametrize("model", ['language_model("tiny")', 'language_model("tiny", lora=2)'])
def test_no_host_holds_the_whole_of_a_sharded_language_model(project, model):
    size = sum(own.nbytes for own in write_model(num_hidden_layers=4, intermediate_size=256).values())
    write_rows("chats.jsonl", made_up_chats(24))

    def job_of(steps):
        sections = {
            "dataset": "validation = split(0.25)",
            "train": f"length = {steps} steps; optimizer = Adam(0.01, use_ema=true)",
            "strategy": 'device = "multi_worker"; sharding = "weights"',
            "save": 'checkpoints = every(2 steps); best = lowest("val_loss"); export = ["transformers"]',
            "log": "every = 2 steps",
        }
        job = project(chat_spec(model=model, **sections))
        (job.folder / "watching.py").write_text(WATCHING)
        return job

    for steps in (2, 4):
        job = job_of(steps)
        outputs = finished(job, job.folder / "train.py", script="watching.py")
        assert all(int(output.split("MOST WHOLE")[1]) < size / 2 for output in outputs), outputs
    assert all("Resuming from step 2" in output for output in outputs)
    job.train("--device", "cpu", "--replicas", 1, "--out", "alone")
    assert_weights(job.weights(), job.weights("alone"), 1e-4)
    whole = safetensors.numpy.load_file("alone/transformers/model.safetensors")
    parts = [safetensors.numpy.load_file(path) for path in job.run.glob("transformers/*.safetensors")]
    exported = {name: own for part in parts for name, own in part.items()}
    assert_weights([exported[name] for name in whole], whole.values(), 1e-4)
