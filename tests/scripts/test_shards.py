"""Shards give each row once an epoch, well mixed, and the same batches from any step on any host."""

import json
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.scripts.project import assert_weights, first_batches
from tests.scripts.shard_files import (
    FORMATS,
    NUMBERED,
    encoded,
    numbered_rows,
    numbered_spec,
    rows_of_steps,
    tar_of,
    write_shard,
    write_shards,
)
from tests.specs import spec

SIZES = [130, 401, 7, 262, 203]
COUNT = sum(SIZES)


def job_on(project, ending="parquet", more="batch = 32", ballast=400, **options):
    pattern = write_shards("data/part", ending, numbered_rows(COUNT, ballast=ballast), SIZES)
    return project(numbered_spec(f'shards("{pattern}")', more, **options))


def batches_of(job, size=32, **options):
    training = job.data()[0]
    return sys.modules["_runtime.loading.batches"].TrainBatches(training, job.fields, size, **options)


def as_if_large(job, monkeypatch):
    """Too large to count, in many pieces and windows."""
    assert job.script
    monkeypatch.setattr(sys.modules["_runtime.shards.source"], "QUICKLY_READ_BYTES", 0)
    monkeypatch.setattr(sys.modules["_runtime.shards.counts"], "UNCOUNTED_PIECE_BYTES", 9000)
    monkeypatch.setattr(sys.modules["_runtime.shards.feed"], "WINDOW_ROWS", 7)


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.ci_takes(3, rotating=True)
def test_each_row_comes_once_an_epoch_and_any_host_can_start_at_any_step(project, ending):
    job = job_on(project, ending)
    batches = batches_of(job)
    assert batches.per_epoch == COUNT // 32
    rows = rows_of_steps(batches, 0, 3 * batches.per_epoch)
    epochs = rows.reshape(3, -1)
    assert all(len(set(epoch)) == len(epoch) for epoch in epochs) and set(epochs.ravel()) <= set(range(COUNT))
    assert (epochs[0] == epochs[1]).mean() < 0.05
    assert (rows_of_steps(batches_of(job, seed=1), 0, 5) == rows[:5]).mean() < 0.05
    for first, places in ((17, np.arange(8, 16)), (40, np.arange(21, 32)), (62, np.arange(32))):
        assert (rows_of_steps(batches_of(job), first, first + 30, places) == rows[first : first + 30, places]).all()
    # The files are sorted by class, and ten classes in a batch of 32 would be 9.7 on average.
    assert np.mean([len(set(batch * 10 // COUNT)) for batch in rows]) > 9


@pytest.mark.parametrize(("sizes", "size"), [([1000], 128), ([300, 700], 600), ([250] * 4, 7)])
def test_a_dropped_last_batch_has_other_rows_in_each_epoch_from_all_over_the_data(project, monkeypatch, sizes, size):
    frame = pd.DataFrame(numbered_rows(1000, ballast=0))
    for at, rows in enumerate(np.split(np.arange(1000), np.cumsum(sizes)[:-1])):
        frame.iloc[rows].to_parquet(f"{at}.parquet")  # in one row group
    job = project(numbered_spec('shards("*.parquet")', f"batch = {size}"))
    assert job.script
    monkeypatch.setattr(sys.modules["_runtime.shards.feed"], "WINDOW_ROWS", 7)
    batches = batches_of(job, size)
    rows = rows_of_steps(batches, 0, 12 * batches.per_epoch)
    dropped = [set(range(1000)) - set(epoch) for epoch in rows.reshape(12, -1)]
    assert {len(own) for own in dropped} == {1000 % size} and not set.intersection(*dropped)
    assert max(np.bincount(np.array(list(own)) // 100).max() for own in dropped) <= 1000 % size / 10 + 3
    for first in range(1, len(rows), len(rows) // 5):
        assert (rows_of_steps(batches_of(job, size), first, first + 1) == rows[first]).all()
    in_order = rows_of_steps(batches_of(job, size, shuffle=False), 0, 2 * batches.per_epoch)
    assert in_order.ravel().tolist() == [*range(1000 - 1000 % size)] * 2


@pytest.mark.parametrize("size", [5, 48, 100, 1000, 1024])
def test_a_kept_last_batch_has_the_rest_and_then_padding(project, size):
    batches = batches_of(job_on(project), size, keep_last=True)
    for epoch in rows_of_steps(batches, 0, 2 * batches.per_epoch).reshape(2, -1):
        assert sorted(epoch[:COUNT]) == list(range(COUNT))


@pytest.mark.both_backends
@pytest.mark.parametrize("pads", [True, False])
def test_the_devices_get_those_rows_with_their_labels(project, pads):
    batches = batches_of(job_on(project), 400, keep_last=True, pads_last=pads)
    x, y, weights = map(np.concatenate, zip(*first_batches(batches, 3), strict=True))
    assert len(x) == (1200 if pads else COUNT) and sorted(x[weights > 0, 0]) == list(range(COUNT))
    assert (y == x[:, 0] * 10 // COUNT).all()


def test_with_no_shuffling_rows_keep_their_order(project):
    assert list(rows_of_steps(batches_of(job_on(project, "tar"), shuffle=False), 0, 31).ravel()) == list(range(992))


@pytest.mark.ci_takes(1, rotating=True)
@pytest.mark.parametrize("ending", FORMATS[1:])
def test_rows_that_were_not_counted_come_once_a_pass_and_resume_by_bookmarks(project, monkeypatch, ending):
    job = job_on(project, ending, train="length = 99 steps")
    as_if_large(job, monkeypatch)
    batches = batches_of(job)
    lanes = batches.feed.sources[0].lanes
    assert not lanes[0].deck.is_counted and batches.per_epoch == pytest.approx(COUNT / 32, rel=0.25)
    for epoch in (0, 1):
        start = sys.modules["_runtime.shards.lanes"].Bookmark(epoch=epoch)
        places = [
            place
            for lane in lanes
            for _, rows in lane.windows_of_epoch(start)
            for place in zip(rows["__shard__"].to_pylist(), rows["__place__"].to_pylist(), strict=True)
        ]
        assert len(places) == len(set(places)) == COUNT
    rows = rows_of_steps(batches, 0, 200)
    assert np.bincount(rows.ravel(), minlength=COUNT).min() >= 4
    marks, again = json.loads(json.dumps(batches.feed.bookmarks(150))), batches_of(job)
    assert all(150 - 7 <= row <= 150 for _, _, row, *_ in marks) and len(marks) == 32
    again.feed.restore(marks)
    assert (rows_of_steps(again, 150, 200, np.arange(9, 20)) == rows[150:, 9:20]).all()
    assert (rows_of_steps(batches_of(job), 150, 160) == rows[150:160]).all()


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_long_names_in_a_tar_file_that_is_entered_anywhere(project, monkeypatch, format):
    Path("a.tar").write_bytes(tar_of(numbered_rows(300), prefix="./" + "é" * 70 + "/", format=format))
    job = project(numbered_spec('shards("a.tar")', train="length = 9 steps"))
    as_if_large(job, monkeypatch)
    [training] = job.data()
    assert sorted(training.ids) == [f"{'é' * 70}/{number:06}" for number in range(300)]


@pytest.mark.parametrize(("ending", "id"), [("parquet", ""), ("jsonl", ', id="ballast"'), ("tar.gz", "")])
def test_a_split_has_each_row_on_one_side(project, ending, id):
    pattern = write_shards("part", ending, numbered_rows(COUNT, ballast=20), SIZES)
    job = project(numbered_spec(f'shards("{pattern}"{id})', "validation = split(0.2); batch = 32"))
    held = np.asarray(job.data()[1].feeder.whole().x)[:, 0].astype(int)
    batches = batches_of(job, keep_last=True)
    trained = rows_of_steps(batches, 0, batches.per_epoch).ravel()[: batches.count]
    assert sorted([*trained, *held]) == list(range(COUNT)) and 160 < len(held) < 240
    assert len(set(held * 10 // COUNT)) == 10


def test_a_split_keeps_groups_whole(project):
    rows = [row | {"user": row["row"][0] % 50} for row in numbered_rows(COUNT)]
    source = f'shards("{write_shards("part", "parquet", rows, SIZES)}")'
    splits = project(numbered_spec(source, 'validation = split(0.3, by="user"); batch = 8')).data()
    trained, held = (set(np.asarray(split.x)[:, 0] % 50) for split in splits)
    assert held and not trained & held and len(trained | held) == 50


@pytest.mark.parametrize("is_large", [False, True])
def test_a_mix_has_its_shares_in_every_batch_and_a_source_starts_again(project, monkeypatch, is_large):
    write_shards("a", "jsonl", numbered_rows(COUNT, ballast=400), SIZES)
    write_shard("b.parquet", numbered_rows(45, first=5000))
    Path("c.csv").write_text("row,label\n" + "".join(f"{9000 + at},{at % 10}\n" for at in range(20)))
    source = 'mix([shards("a-*"), shards("b.parquet"), table("c.csv")], weights=[6, 3.5, 0.5])'
    job = project(numbered_spec(source, train="length = 9 steps"))
    if is_large:
        as_if_large(job, monkeypatch)
    rows = rows_of_steps(batches_of(job), 0, 100)
    for (low, high), share in {(0, COUNT): 0.6, (5000, 5045): 0.35, (9000, 9020): 0.05}.items():
        is_own = (low <= rows) & (rows < high)
        assert abs(is_own.sum(1) - 32 * share).max() < 1 and is_own.mean() == pytest.approx(share, abs=0.002)
        if low or not is_large:
            assert sorted(rows[is_own][: high - low]) == list(range(low, high))
            assert np.ptp(np.bincount(rows[is_own] - low)) <= 1
    assert (rows_of_steps(batches_of(job), 61, 100, np.arange(16)) == rows[61:, :16]).all()


@pytest.mark.both_backends
@pytest.mark.parametrize(("ending", "is_large"), [("parquet", False), ("tar", True)])
@pytest.mark.ci_takes(1, rotating=True)
def test_a_stopped_run_ends_as_an_unbroken_one_and_validation_counts_each_row_once(
    project, monkeypatch, ending, is_large
):
    write_shard(f"held.{ending}", numbered_rows(77))
    more = f'validation = shards("held.{ending}"); batch = 32'
    train = 'length = 70 steps; metrics = ["accuracy"]'
    job = job_on(project, ending, more, train=train, save="checkpoints = every(11 steps)")
    if is_large:
        as_if_large(job, monkeypatch)
    job.train("--out", "whole", "--replicas", 2).stop_at(40, "--replicas", 2).train("--replicas", 2)
    assert_weights(job.weights(), job.weights("whole"))
    logits = np.asarray(job.model()(np.arange(77.0)[:, None]), float)
    losses = np.log(np.exp(logits).sum(1)) - logits[range(77), 10 * np.arange(77) // 77]
    assert job.json("history")["val_loss"][-1] == pytest.approx(losses.mean(), rel=1e-5)
    assert job.infer().json("report")["loss"] == pytest.approx(losses.mean(), rel=1e-5)
    assert job.json("run")["data"]["shards"][0]["sample_rows"] > 900


def test_counts_are_taken_once_and_travel_with_the_run(project, monkeypatch, tmp_path):
    job = job_on(project, "jsonl", save="checkpoints = every(11 steps)").stop_at(20)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "of another machine"))
    monkeypatch.setattr(sys.modules["_runtime.shards.source"], "counted_pieces", None)
    assert job.train().json("run")["finished"]


def test_a_run_does_not_go_on_with_other_shards(project):
    job = job_on(project, "tar", save="checkpoints = every(11 steps)").stop_at(20)
    write_shard("data/part-002.tar", [row | {"label": 0} for row in numbered_rows(COUNT, ballast=400)[531:538]], 531)
    with pytest.raises(
        SystemExit, match=r"this has changed: examples.* The shard part-002.tar has another hash or date.$"
    ):
        job.train()
    Path("data/part-001.tar").rename("data/part-009.tar")
    with pytest.raises(SystemExit, match=r"The shard part-001.tar is gone, and 2 more differ.$"):
        job.train()


@pytest.mark.parametrize("endings", [("jsonl", "parquet"), ("parquet", "tar"), ("tfrecord", "jsonl.zst")])
def test_shards_of_two_formats_are_named(project, endings):
    for name, ending in zip("ab", endings, strict=True):
        write_shard(f"{name}.{ending}", numbered_rows(70))
    with pytest.raises(ValueError, match=f"a.{endings[0]} and b.{endings[1]} differ in format"):
        project(numbered_spec('shards("[ab].*")')).data()


def test_a_missing_member_is_named_once(project):
    rows = numbered_rows(70)
    del rows[5]["row"]
    write_shard("a.tar", rows)
    with pytest.raises(SystemExit, match=r"^a.tar, row '000005' of a.tar, column 'row': there is nothing in it.$"):
        project(numbered_spec('shards("a.tar")')).train()


@pytest.mark.parametrize("pattern", ["data", "data/part-{000..004}.tar", "data/**/*.tar"])
def test_other_ways_to_name_the_files(project, pattern):
    write_shards("data/part", "tar", numbered_rows(COUNT), SIZES)
    Path("data/_SUCCESS").touch()
    assert project(numbered_spec(f'shards("{pattern}")')).data()[0].feeder.count() == COUNT


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("harm", ["cut", "zeroed"])
def test_a_damaged_shard_is_named(project, ending, harm):
    top = f'{NUMBERED}; input note = text("ballast", length=2, vocabulary=9)'
    job = job_on(project, ending, top=top, model="Concatenate()([row, Flatten()(Embedding(9, 1)(note))]); Dense(10)")
    content = (path := Path(f"data/part-003.{ending}")).read_bytes()
    half = len(content) // 1024 * 512
    path.write_bytes(content[:half] if harm == "cut" else content[:half] + bytes(3000) + content[half + 3000 :])
    with pytest.raises(ValueError, match=f"data/part-003.{ending}"):
        rows_of_steps(batches_of(job, keep_last=True), 0, 32)


@pytest.mark.parametrize(
    ("ending", "place"),
    [("parquet", "21"), ("jsonl", "21"), ("jsonl.zst", "21"), ("tfrecord", "21"), ("tar", "'000558'")],
)
@pytest.mark.ci_takes(2, rotating=True)
def test_a_bad_row_beyond_the_sample_is_named_and_checkpoints_stay_whole(project, monkeypatch, ending, place):
    rows = numbered_rows(COUNT)
    rows[558]["label"] = 77
    job = project(
        numbered_spec(f'shards("{write_shards("p", ending, rows, SIZES)}")', save="checkpoints = every(1 step)")
    )
    assert job.script
    monkeypatch.setattr(sys.modules["_runtime.shards.supply"], "SAMPLE_OF_FILES", 32)
    monkeypatch.setattr(sys.modules["_runtime.shards.feed"], "JOB_ROWS", 32)
    with pytest.raises(SystemExit, match=f"row {place} of p-003.{ending}: the label '?77'? is not one of the classes"):
        job.train()
    assert job.checkpoints()


@pytest.mark.full
@pytest.mark.both_backends
def test_mnist_in_a_shard_for_each_class_trains_as_well_as_shuffled_in_memory(project, real_data):
    data = real_data("mnist")
    for name, (x, y) in {"train": (data["x_train"], data["y_train"]), "test": (data["x_test"], data["y_test"])}.items():
        np.savez(name, pixels=x, digit=y)
        for digit in range(10):
            rows = [{"pixels": encoded(image), "digit": digit} for image in x[y == digit]]
            write_shard(f"{name}-{digit}.parquet", rows, group=None)
    top = 'input image1 = image("pixels", shape=(28, 28), rescale=1 / 255); output y = label("digit", classes=10)'
    sections = {
        "model": 'Flatten(); Dense(128, activation="relu"); Dense(10)',
        "train": 'length = 3 epochs; schedule = cosine(); optimizer = Adam(0.003); metrics = ["accuracy"]',
    }
    scores = {}
    for name, source in {"held": 'npz("{}.npz")', "streamed": 'shards("{}-*.parquet")'}.items():
        dataset = f"source = {source.format('train')}; validation = {source.format('test')}; batch = 128"
        scores[name] = project(spec(top, dataset=dataset, **sections), name).train().json("history")["val_accuracy"][-1]
    print(scores)
    assert scores["held"] > 0.96 and abs(scores["streamed"] - scores["held"]) < 0.005


@pytest.mark.parametrize(
    ("source", "held_out"),
    [
        ("data", "data/part-004.tar"),
        ("data/part-{000..003}.tar", "data/part-{003..004}.tar"),
        ("**/*.tar", "data/*4.tar"),
    ],
)
def test_a_held_out_shard_among_the_training_ones_is_named(project, source, held_out):
    write_shards("data/part", "tar", numbered_rows(COUNT), SIZES)
    with pytest.raises(ValueError, match=r"data/part-00[34]\.tar is held out, but"):
        project(numbered_spec(f'shards("{source}")', f'validation = shards("{held_out}"); batch = 8')).data()


def test_a_tar_file_that_is_zeros_from_a_row_on(project):
    content = tar_of(numbered_rows(100))
    Path("a.tar").write_bytes(content[: 50 * 2560].ljust(len(content), b"\0"))
    assert len(tarfile.open("a.tar").getnames()) == 150  # noqa: SIM115
    with pytest.raises(ValueError, match=r"a\.tar is not a tar file, or is damaged"):
        project(numbered_spec('shards("a.tar")')).data()


def test_a_group_s_time_is_one_in_any_unit(project):
    for unit in ("us", "ns"):
        days = pd.date_range("2020-01-01", periods=100, unit=unit)
        pd.DataFrame({"row": np.arange(100), "label": 0, "day": days}).to_parquet(f"{unit}.parquet")
    splits = project(numbered_spec('shards("*.parquet")', 'validation = split(0.3, by="day"); batch = 8')).data()
    trained, held = (set(np.asarray(split.x)[:, 0]) for split in splits)
    assert held and not trained & held


def test_lists_of_whole_numbers_beside_lists_of_fractions(project):
    write_shard("a.parquet", [{"row": [255], "label": 0}]), write_shard("b.parquet", [{"row": [1.0], "label": 0}])
    with pytest.raises(ValueError, match=r"b\.parquet: 'row' holds .* so their scales may differ"):
        project(numbered_spec('shards("*.parquet")')).data()


@pytest.mark.parametrize("is_large", [False, True])
def test_an_edit_beyond_the_sample_that_keeps_a_shard_s_size_is_seen(project, monkeypatch, is_large):
    job = job_on(project, "jsonl", train="length = 1 step")
    assert job.script
    monkeypatch.setattr(sys.modules["_runtime.shards.supply"], "SAMPLE_OF_FILES", 8)
    if is_large:
        monkeypatch.setattr(sys.modules["_runtime.shards.listing"], "QUICKLY_READ_BYTES", 0)
    job.train()
    content = (path := Path("data/part-001.jsonl")).read_text()
    path.write_text(content.replace('[500], "label": 4', '[500], "label": 5'))
    with pytest.raises(SystemExit, match="the shards' hashes or dates have changed"):
        job.train()
    path.write_text(content)
    job.train(*["--trust-shards"] * is_large)


def test_a_tar_member_that_a_point_in_its_name_hides_is_named(project):
    rows = numbered_rows(40)
    rows[30] |= {"1.row": [77], "1.label": 3}
    write_shard("p.tar", rows)
    with pytest.raises(SystemExit, match=r"000030\.1\.(row|label) would not be read"):
        project(numbered_spec('shards("p.tar")')).train()


def test_the_folders_of_partitioned_parquet_are_columns_and_part_of_the_ids(project):
    rows = pd.DataFrame(numbered_rows(200)).assign(label=lambda rows: rows.label.map("kind/{}".format))
    rows.to_parquet("parts", partition_cols=["label"], basename_template="part-{i}.parquet")
    classes = json.dumps(sorted(set(rows.label)))
    top = NUMBERED.replace("classes=10", f"classes={classes}")
    _, held_out = project(numbered_spec('shards("parts")', "validation = split(0.5); batch = 8", top=top)).data()
    assert (held_out.y.ravel() == held_out.x.ravel() // 20).all() and len(set(held_out.ids)) == len(held_out) > 60


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", r"Every file of \*\.jsonl is empty"),
        (b'[{"row": 1}]', r"b\.jsonl is not .* it starts with '\[.* one object on each line"),
        (b'{"row": 1}\r{"row": 2}\r', "one object on each line, and a line feed after it"),
        (b'{\n  "row": 1\n}\n', "one object on each line"),
    ],
)
def test_json_that_is_not_in_lines_is_named(project, content, said):
    Path("a.jsonl").touch(), Path("b.jsonl").write_bytes(content)
    with pytest.raises(ValueError, match=said):
        project(numbered_spec('shards("*.jsonl")')).data()
