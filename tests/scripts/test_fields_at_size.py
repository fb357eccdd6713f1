"""Large tables, and sources that don't fit in memory."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from tests.scripts.listings import named
from tests.scripts.project import assert_weights, peak_megabytes
from tests.scripts.test_resume import wait_for

pytestmark = pytest.mark.both_backends
MADE_AS_NEEDED = """
import numpy as np

class Rows:
    def __init__(self, count, side):
        self.count, self.side = count, side

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        shade = np.random.RandomState(index).uniform(0, 1, 3).astype("float32")
        return {"x": np.broadcast_to(shade, (self.side, self.side, 3)).copy(), "y": shade[0] > shade[1]}
"""


@pytest.mark.full
def test_a_million_rows_with_a_large_category(project):
    random = np.random.RandomState(0)
    users, frame = random.randint(0, 100_000, 10**6), pd.DataFrame(
        random.normal(size=(10**6, 10)).round(4)
    ).add_prefix("n")
    frame.assign(user=[f"user-{user}" for user in users], y=users % 2 + frame.n0).to_csv("big.csv", index_label="id")
    top = 'input facts = numbers("n*", count=10); input user = category("user", size=100_001); output y = number("y", metrics=["r2"])'
    dataset = 'source = table("big.csv", id="id"); validation = split(0.1); batch = 2048'
    model = "Concatenate()([facts, Embedding(user.size, 8)(user)]); Dense(1)"
    job = project(named(top, dataset=dataset, model=model, train="length = 4 epochs; optimizer = Adam(0.01)"))
    peak, r2 = peak_megabytes(job), job.json("history")["val_r2"][-1]
    print(f"RESULT a million rows, peak MB: {peak:.0f}; r2 {r2:.3f}")
    assert peak < 3000 and r2 > 0.95  # without the category it would be 0.8


def lazy_job(project, count, side, steps):
    Path("made.py").write_text(MADE_AS_NEEDED)
    top = f'input x = array("x", shape=({side}, {side}, 3)); output y = label("y", classes=2, metrics=["accuracy"])'
    dataset = f'source = python("made.py:Rows", count={count}, side={side}); validation = split(0.02); batch = 16'
    train = f"length = {steps} steps; optimizer = Adam(0.1)"
    save = f"checkpoints = every({steps // 4} steps)"
    return project(named(top, dataset=dataset, model="GlobalAveragePooling2D(); Dense(1)", train=train, save=save))


@pytest.mark.full_on_jax
def test_a_lazy_source_resumes_exactly_and_notices_a_change(project, monkeypatch):
    job = lazy_job(project, 200, 4, 20).train("--out", "whole").stop_at(12)
    assert not isinstance(job.data()[0].x, np.ndarray)
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="this has changed"):
        patch.setattr(np, "broadcast_to", lambda shade, shape: np.zeros(shape))
        job.train()
    assert_weights(job.train().weights(), job.weights("whole"))


@pytest.mark.full
def test_a_lazy_source_larger_than_memory(project):
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    count = int(1.1 * memory / (row := 256 * 256 * 3 * 4))
    job = lazy_job(project, count, 256, 400)
    peak = peak_megabytes(job, "--out", "whole")
    print(f"RESULT {count * row / 1e9:.0f} GB from a lazy source, peak MB: {peak:.0f}")
    assert peak < 2000 and job.json("history", "whole")["val_accuracy"][-1] > 0.95
    # In processes of their own, like the first: this one has more threads, so its sums round otherwise.
    with job.spawn() as process:
        wait_for(lambda: 200 in job.checkpoints(), process)
        process.kill()
    assert "Resuming from step" in job.execute()
    assert_weights(job.weights(), job.weights("whole"))


def many_files(kind, count):
    """Each decodes to far more than it takes on the disk."""
    if kind == "texts":
        pd.DataFrame(
            {"text": [f"a few words {index % 50}" for index in range(count)], "y": np.arange(count) % 2}
        ).to_csv("t.csv")
        top = 'input words = text("text", length=512, vocabulary=60); output y = label("y", classes=2)'
        return top, 'table("t.csv")', "Embedding(words.size, 2); GlobalAveragePooling1D(); Dense(1)"
    for index in range(count):
        for folder in (f"{kind}/a", f"{kind}/b"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            if kind == "masks":
                Image.new("L", (8, 8), index % 2).save(f"{folder}/{index}.png")
            elif index % 2 == folder.endswith("b"):
                soundfile.write(f"{folder}/{index}.wav", np.zeros(80), 8000)
    if kind == "clips":
        top = 'input clip = audio("file", rate=8000, seconds=4); output y = label("label", classes=2)'
        return top, 'folders("clips")', "Dense(1)"
    top = 'input photo = image("image", shape=(256, 256, 1)); output y = mask("mask", classes=2)'
    return top, 'paired(image="masks/a", mask="masks/b")', "Conv2D(1, 1)"


@pytest.mark.full
@pytest.mark.parametrize(("kind", "count"), [("texts", 30_000), ("clips", 600), ("masks", 400)])
def test_memory_follows_the_index(project, kind, count):
    """Decoded, the larger set would add 550 MB or more."""
    peaks = {}
    for size in (count, 10 * count):
        top, source, model = many_files(kind, size)
        dataset = f"source = {source}; validation = split(0.02); batch = 8"
        peaks[size] = peak_megabytes(
            project(named(top, dataset=dataset, model=model, train="length = 50 steps"), f"n{size}")
        )
    print(f"RESULT peak MB, {kind}: {peaks}")
    assert peaks[10 * count] < peaks[count] + 200
