"""Several hosts read shards from a bucket. Each fetches its own share, and together they have one host's batches."""

import contextlib
import functools
import os
import random
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest

from tests.scripts.loopback_bucket import Bucket
from tests.scripts.project import assert_weights, jax_only
from tests.scripts.shard_files import NUMBERED, numbered_rows, numbered_spec, write_shards
from tests.scripts.test_resume import wait_for

full = pytest.mark.full
SIZES = [310, 190, 270, 330, 150, 260, 230, 290, 210, 320, 250, 262]
COUNT, BATCH = sum(SIZES), 64
# It runs a script, and notes the rows that this host's loader gives for each step.
NOTING = """
import runpy, sys
script = runpy.run_path(sys.argv[1])
loaders, source = sys.modules["_runtime.backends.jax.loader"], sys.modules["_runtime.shards.source"]
send, notes = loaders.StreamLoader.on_devices, open(sys.argv[2], "a", buffering=1)
def noting(self, step, arrays):
    print(*(f"{step},{place},{int(row)}" for place, row in zip(self.places, arrays[0][:, 0])), file=notes)
    return send(self, step, arrays)
loaders.StreamLoader.on_devices = noting
source.QUICKLY_READ_BYTES = int(sys.argv[3])
script["main"](sys.argv[4:])
"""


def bucket_job(project, ending, train="length = 1 epoch"):
    write_shards("bucket/train", ending, numbered_rows(COUNT, ballast=4000), SIZES, group=25)
    top = f'{NUMBERED}; input note = text("ballast", length=2, vocabulary=9)'
    model = "Concatenate()([Rescaling(0.001)(row), Flatten()(Embedding(9, 1)(note))]); Dropout(0.1); Dense(10)"
    sections = {"model": model, "save": "checkpoints = every(5 steps)"}
    return project(numbered_spec(f'shards("gs://b/train-*.{ending}")', f"batch = {BATCH}", train, top, **sections))


@contextlib.contextmanager
def hosts(job, count, out, always_counted=2**28):
    """Each has a server of its own, which counts what that host fetches."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = [
            "--device",
            "cpu",
            "--coordinator",
            f"127.0.0.1:{free.getsockname()[1]}",
            "--processes",
            count,
        ]
    Path(job.folder, "noting.py").write_text(NOTING)
    with contextlib.ExitStack() as cleanup:
        buckets, processes = [cleanup.enter_context(Bucket("bucket")) for _ in range(count)], []
        for at, bucket in enumerate(buckets):
            flags = [job.folder / "train.py", f"{out}-{at}.rows", always_counted, "--out", out]
            flags += [*meeting, "--process", at] if count > 1 else ["--device", "cpu"]
            processes.append(job.spawn(*flags, script="noting.py", env=os.environ | bucket.variables))
            cleanup.callback(processes[-1].wait)
            cleanup.callback(processes[-1].kill)
        yield processes, buckets


def trained(job, count, out, **options):
    """The bytes that each host fetched."""
    with hosts(job, count, out, **options) as (processes, buckets):
        outputs = [process.communicate(timeout=300)[0] for process in processes]
        assert not any(process.returncode for process in processes), outputs
    return [sum(bucket.sent) for bucket in buckets]


def noted_rows(out):
    """By step and place. A step that was taken again must have had the same rows."""
    notes = {
        tuple(map(int, note.split(","))) for path in Path().glob(f"{out}-*.rows") for note in path.read_text().split()
    }
    return np.array(sorted(notes))[:, 2].reshape(-1, BATCH)


def has_reached(out, step):
    return any(Path(out, f"checkpoints/ckpt-{later}").exists() for later in range(step, 150, 5))


@jax_only
@pytest.mark.parametrize(
    ("ending", "count"),
    [
        ("parquet", 2),
        *(
            pytest.param(ending, count, marks=full)
            for ending in ("parquet", "tar", "jsonl", "tfrecord")
            for count in (2, 4)
            if (ending, count) != ("parquet", 2)
        ),
    ],
)
def test_hosts_share_an_epoch(project, ending, count):
    job = bucket_job(project, ending)
    trained(job, 1, "alone")
    fetched, size = trained(job, count, "together"), sum(path.stat().st_size for path in Path("bucket").iterdir())
    print(f"{ending} on {count} hosts: {max(fetched) / (size / count):.2f} times a host's share")
    assert max(fetched) <= 1.3 * size / count
    assert sorted(noted_rows("together").ravel()) == list(range(COUNT))
    assert (noted_rows("together") == noted_rows("alone")).all()
    assert_weights(job.weights("together"), job.weights("alone"), 1e-5)


@full
@jax_only
@pytest.mark.parametrize("always_counted", [2**28, 0], ids=["counted", "uncounted"])
def test_a_run_that_is_killed_goes_on_with_any_number_of_hosts(project, always_counted):
    job, options = bucket_job(project, "tar", "length = 150 steps"), {"always_counted": always_counted}
    trained(job, 1, "whole", **options)
    dice = random.Random(0)
    for out, counts in {"same": [1, 1, 1, 1], "other": [2, 4, 1, 2]}.items():
        for turn, count in enumerate(counts[:-1], 1):
            with hosts(job, count, out, **options) as (processes, _):
                wait_for(functools.partial(has_reached, out, 35 * turn), processes[0])
                time.sleep(dice.random() / 10)
                for process in processes:
                    process.send_signal(signal.SIGKILL)
            assert not job.json("run", out)["finished"]
        trained(job, counts[-1], out, **options)
        assert (noted_rows(out) == noted_rows("whole")).all()
    assert_weights(job.weights("same"), job.weights("whole"))
    assert_weights(job.weights("other"), job.weights("whole"), 1e-4)


@full
def test_a_bucket_s_errors_are_tried_again_and_then_named(project):
    job = bucket_job(project, "tar")
    with Bucket("bucket") as bucket:
        bucket.status_for = lambda name: 403 if name == "train-007.tar" else None
        said = job.spawn(env=os.environ | bucket.variables).communicate(timeout=200)[0]
        assert "Could not read gs://b/train-007.tar" in said.splitlines()[-1] and "Traceback" not in said
        dice = random.Random(0)
        bucket.status_for = lambda name: dice.choice([403, 503]) if dice.random() < 0.05 else None
        job.execute(env=os.environ | bucket.variables)
    assert job.json("run")["finished"]
