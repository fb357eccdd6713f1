"""What `init` and `audit` make of shards, of which they read only a sample."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import fsspec
import numpy as np
import pyarrow.parquet
import pytest
import soundfile

import tpugen
from tests.scripts.loopback_bucket import Bucket
from tests.scripts.shard_files import encoded, numbered_rows, numbered_spec, write_shard, write_shards
from tests.specs import fields_of
from tpugen.init import shard_sample, shard_splits
from tpugen.init.shard_sample import ShardSample
from tpugen.init.shard_splits import streamed_splits

PHOTO = encoded(np.zeros((12, 16, 3), "uint8"), "JPEG")


def table_rows(count=120):
    dice = np.random.RandomState(0)
    return [
        {
            "id": f"r{n}",
            "size": float(dice.rand()),
            "town": "abc"[n % 3],
            "day": f"2024-03-{1 + n % 28:02}",
            "review": f"the {('meal', 'room', 'view')[n % 3]} was very {('bad', 'good')[n % 2]} on day {n}",
            "vector": dice.rand(4).tolist(),
            "label": ("no", "yes")[2 * n // count],
        }
        for n in range(count)
    ]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def init(cli):
    """Gives the fields of a spec that checks clean, its text, and what was said."""

    def run(path, *more):
        said = cli("init", "mine", "--from", path, *more)
        cli("check", "--strict", "mine.tpuspec")
        return fields_of("mine.tpuspec"), Path("mine.tpuspec").read_text(), said

    return run


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(shard_sample, "_PIECES", 4)


@pytest.mark.parametrize("ending", ["parquet", "jsonl.zst", "tfrecord"])
def test_each_kind_of_column_is_found(init, ending):
    fields, text, said = init(pattern := write_shards("part", ending, table_rows(), [60, 60]))
    words = {field["word"] for field in fields.values()}
    assert words == {"numbers", "one_hot", "date", "text", "array", "label"}
    assert fields["vector"]["shape"] == (4,)
    assert f'source = shards("{pattern}", id="id")' in text and "split(0.2)" in text
    assert "120 rows in 2 files" in said and "sample" not in said


def test_a_folder_of_tar_files_gives_its_splits_and_trains(init, project):
    about = [json.dumps({"width": 16 + n, "name": "abc"[n % 3]}) for n in range(30)]
    rows = [{"jpg": PHOTO, "cls": n % 3, "json": about[n]} for n in range(30)]
    for split in ("train", "validation"):
        write_shards(f"d/pets-{split}", "tar", rows, [15, 15])
    write_shard("d/pets-test-0.tar", [{"jpg": PHOTO, "json": about[0]}])
    Path("d/README.md").write_text("Pets")
    fields, text, _ = init("d")
    assert [(field["word"], field["column"]) for field in fields.values()] == [("image", "jpg"), ("label", "cls")]
    assert fields["photo"]["shape"] == (12, 16, 3)
    assert 'validation = shards("d/pets-val*.tar")' in text and 'test = shards("d/pets-test*.tar")' in text
    project(text).train("--smoke")


def test_sounds_in_records_are_found_at_an_address(init):
    clip = saved(lambda file: soundfile.write(file, np.zeros(4000), 8000, format="WAV"))
    write_shard("a.parquet", [{"audio": {"bytes": clip, "path": "a.wav"}, "label": n % 2} for n in range(20)])
    fsspec.filesystem("memory").put_file("a.parquet", "/sounds/data/train-0.parquet")
    fields, text, _ = init("memory://sounds")
    assert [fields["clip"][name] for name in ("column", "rate", "seconds")] == ["audio", 8000, 0.5]
    assert 'shards("memory://sounds/data/train*.parquet")' in text


def test_the_highest_label_of_sorted_shards_tells_the_count(init, small_sample):
    array = saved(lambda file: np.save(file, np.ones((2, 3))))
    write_shards("s", "tar", [{"npy": array, "cls": n // 4} for n in range(160)], [8] * 20)
    fields, _, said = init("s-{000..019}.tar")
    assert [field.get("classes") or field["shape"] for field in fields.values()] == [(2, 3), 40]
    assert "about 160 rows in 20 files" in said and "The classes come from the sample" in said


def test_classes_that_only_the_scripts_sample_are_added(init, small_sample):
    rows = [{"size": n % 7 / 2, "label": "abcdefgh"[n // 10]} for n in range(80)]
    fields, _, _ = init(write_shards("s", "jsonl", rows, [10] * 8))
    assert sorted(list(fields.values())[-1]["classes"]) == list("abcdefgh")


def test_large_data_gets_a_small_split(init):
    for part in range(2):
        columns = {"size": np.arange(150_000) % 7 / 2, "y": np.arange(150_000) % 2}
        pyarrow.parquet.write_table(pyarrow.table(columns), f"s-{part}.parquet")
    _, text, said = init("s-*.parquet")
    assert "split(0.01)" in text and "300,000 rows" in said


@pytest.mark.parametrize("ending", ["jsonl", "jsonl.gz", "parquet"])
def test_a_sample_reads_no_more_of_more_shards(small_sample, ending):
    sizes = []
    for count in (8, 40):
        sample = ShardSample(write_shards(f"s{count}", ending, numbered_rows(20 * count), [20] * count))
        labels = sample.table(["label"]).texts("label")
        assert (labels[0], labels[-1]) == ("0", "9")
        assert sample.count == pytest.approx(20 * count, rel=0.1)
        sizes.append(len(sample))
    assert sizes == [80, 80]


def test_small_local_data_keeps_its_own_source(monkeypatch):
    for name in ("one.parquet", "one.jsonl", "one.jsonl.zst", "parts/a.parquet", "parts/b.parquet", "one.tar"):
        write_shard(name, table_rows(4))
    write_shards("records/train", "tfrecord", [{"image": PHOTO, "label": 0}] * 2, [1, 1])
    write_shard("photos/photos.tar", [{"jpg": PHOTO}])
    Path("photos/cats").mkdir()
    small = ["one.parquet", "one.jsonl", "parts", "records", "records/*.tfrecord"]
    assert not any(map(streamed_splits, [*small, "photos"]))
    assert all(map(streamed_splits, ["one.jsonl.zst", "one.tar", "parts/*.parquet"]))
    monkeypatch.setattr(shard_splits, "MOST_HELD_BYTES", 100)
    assert all(map(streamed_splits, small))


def test_splits_are_found_beside_a_glob():
    for name in ("a/train/0.tar", "a/valid/0.tar", "b/train-0.tar", "b/test-0.tar"):
        write_shard(name, [{"cls": 0}])
    assert streamed_splits("a/train/*.tar") == {"train": "a/train/*.tar", "validation": "a/valid/*.tar"}
    assert streamed_splits("b/train-*.tar") == {"train": "b/train-*.tar", "test": "b/test*.tar"}


@pytest.mark.full
def test_init_reads_a_bucket():
    write_shards("b/train", "parquet", table_rows(), [60, 60])
    write_shard(
        "b/new.parquet", [{name: cell for name, cell in row.items() if name != "label"} for row in table_rows()]
    )
    command = [
        sys.executable,
        "-m",
        "tpugen",
        "init",
        "--from",
        "gs://b/train-*.parquet",
        "--test",
        "gs://b/new.parquet",
    ]
    with Bucket("b") as bucket:
        subprocess.run(command, env=os.environ | bucket.variables, check=True)
    assert tpugen.check("train.tpuspec").plan.dataset.test["glob"].value == "gs://b/new.parquet"


def test_audit_concludes_nothing_from_what_a_sample_lacks(cli):
    rows = [{"size": n * 7 % 11, "rare": 0, "label": n % 2} for n in range(70_000)]
    pattern = write_shards("s", "parquet", rows, [35_000] * 2, group=5000)
    top = 'input given = numbers(["size", "rare"]); output y = label("label", classes=3)'
    Path("a.tpuspec").write_text(numbered_spec(f'shards("{pattern}")', top=top, model="Dense(3)"))
    said = cli("audit", "a.tpuspec")
    assert "train: 70,000 examples in 2 files; what follows is of a sample of 65,536" in said
    assert "not in the sample, though other rows may have them: 2" in said
    assert "'rare' is constant in the sample" in said and said.endswith("Found no problem in the samples.\n")


def test_audit_finds_what_is_wrong_in_a_mix(cli):
    rows = [{"row": [n], "label": n % 9} for n in range(60)]
    pattern = write_shards("s", "jsonl", [*rows[:39], {"row": [39], "label": 12}], [20, 20])
    write_shard("t.parquet", rows[40:])
    write_shard("v.jsonl", rows[:2])
    source = f'mix([shards("{pattern}"), table("t.parquet")])'
    Path("a.tpuspec").write_text(numbered_spec(source, 'validation = shards("v.jsonl"); batch = 8'))
    said = cli("audit", "a.tpuspec", status=1)
    assert "train: 60 examples, some of them in 2 files\n" in said
    assert "labels are not among the 10 classes" in said and "train has no example of 9" in said
    assert "2 validation examples are duplicates" in said


@pytest.mark.parametrize("layout", ["{}/year=2024/p.parquet", "default/{}/0000.parquet", "split={}/p.parquet"])
def test_held_out_files_are_never_merged_with_the_training_ones(layout):
    for split in ("train", "test"):
        write_shard(f"data/{layout.format(split)}", table_rows(9))
    with pytest.raises(ValueError, match="both would be trained on"):
        streamed_splits("data")
