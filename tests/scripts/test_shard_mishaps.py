"""What jobs, people and buckets do to shards changes no row in silence."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest

from tests.scripts.loopback_bucket import Bucket
from tests.scripts.project import assert_weights
from tests.scripts.shard_files import numbered_rows, numbered_spec, tar_of, write_shard, write_shards
from tpugen.templates.runtime.shards.listing import list_shards
from tpugen.templates.runtime.shards.source import Shards


def read_all(pattern, columns):
    format = (shards := Shards(pattern)).format
    tables = [format.table(pattern, rows, columns) for piece in shards.counted for rows in format.read(piece, columns)]
    return [text for table in tables for text in table.texts(columns[0])]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("home", ["./_all", "file://_all", "memory://_all"])
def test_the_copies_that_jobs_and_editors_leave_are_no_shards(home):
    kept, left = ["_year=1/a", "b"], ["_temporary/0/b", ".ipynb_checkpoints/b", "_year=1/_temporary/a", "_SUCCESS"]
    for name in kept + left:
        with fsspec.open(f"{home}/{name}", "wb") as file:
            file.write(b"{}")
    for ending, wanted in {"": kept, "/**": kept, "/_temporary": left[:1], "/_temp*/*/b": left[:1]}.items():
        assert [shard.path.partition("_all/")[2] for shard in list_shards(home + ending)] == wanted


@pytest.mark.parametrize(("ending", "content"), [("tar", bytes(10240)), ("jsonl.gz", gzip.compress(b""))], ids=[1, 2])
def test_a_first_shard_with_no_rows(ending, content):
    Path(f"0.{ending}").write_bytes(content)
    write_shard(f"1.{ending}", numbered_rows(5))
    assert len(read_all(f"*.{ending}", ["label"])) == 5


@pytest.mark.parametrize("first", [1, 50, 401])
def test_a_hole_of_whole_rows_in_a_tar_file(first):
    content = tar_of(numbered_rows(500))
    Path("joined.tar").write_bytes(content * 2)
    assert len(read_all("joined.tar", ["label"])) == 1000
    Path("a.tar").write_bytes(content[: first * 2560] + bytes(2560) + content[(first + 1) * 2560 :])
    with pytest.raises(ValueError, match=r"a\.tar is not a tar file, or is damaged"):
        read_all("a.tar", ["label"])


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "tfrecord"])
def test_late_ids_and_another_letter_case_are_named(ending, capsys):
    write_shard(f"0.{ending}", [{"age": 1}]), write_shard(f"1.{ending}", [{"age": 2, "id": 7}])
    assert read_all(f"*.{ending}", ["age"]) == ["1", "2"]
    assert "has ids, but the first shard has none" in capsys.readouterr().out
    write_shard(f"2.{ending}", [{"Age": 3}])
    with pytest.raises(ValueError, match="has 'Age' where the first shard has 'age'"):
        read_all(f"*.{ending}", ["age"])


@pytest.mark.both_backends
@pytest.mark.full_on_jax
def test_a_request_that_is_tried_again_changes_no_weight(project):
    write_shards("bucket/train", "parquet", numbered_rows(64), [32, 32])
    job, answers = project(numbered_spec('shards("gs://b/train-*")', train="length = 1 step")), iter([503])
    with Bucket("bucket") as bucket:
        bucket.status_for = lambda name: next(answers, None)
        job.execute("--out", "retried", env=os.environ | bucket.variables)
    assert next(answers, None) is None
    calm = project(numbered_spec('shards("bucket/train-*")', train="length = 1 step"), "calm").train()
    assert_weights(job.weights("retried"), calm.weights(), 1e-6)


def test_threads_that_ask_for_a_library_leave_errors_to_be_seen():
    for number in range(8):
        Path(f"slow{number}.py").write_text("import time; time.sleep(0.05)")
    program = """
from concurrent.futures import ThreadPoolExecutor
from tpugen.templates.runtime.io.quiet import import_quietly
list(ThreadPoolExecutor(8).map(import_quietly, [f"slow{number % 8}" for number in range(400)]))
raise SystemExit("the cause")
"""
    variables = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    ended = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, check=False)
    assert ended.stderr == b"the cause\n"
