"""Streams: their pace beside other libraries', and what their size and a late resume cost."""

import contextlib
import importlib
import io
import itertools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tpugen.scripts import load
from tpugen.templates.runtime.examples.streams import stacked
from tpugen.templates.runtime.io.images import Decoder
from tpugen.templates.runtime.io.threads import in_threads
from tpugen.templates.runtime.shards.stored_crop import StoredCrop

from .measure import built, interleaved, report, require_alike

_FILES = importlib.import_module("tests.scripts.shard_files")  # which has no annotations
_SIDE, _BATCH, _PHOTOS = 224, 64, 8192  # several times what either pipeline reads before its first batch
_SPEC = """
dataset {{; source = shards("{pattern}"); batch = {batch}; }}
input photo = image("jpg", shape=({side}, {side}, 3), rescale=1)
output kind = label("cls", classes=10)
augment {{; {augment}; }}
model {{; GlobalAveragePooling2D(); Dense(10); }}
train {{; length = {length}; }}
strategy {{; backend = "{backend}"; }}
save {{; checkpoints = every(10 steps); }}
"""


def _spec(pattern: str, length: str, augment: str = "", backend: str = "tensorflow", side: int = _SIDE) -> str:
    text = _SPEC.format(pattern=pattern, length=length, augment=augment, backend=backend, side=side, batch=_BATCH)
    return text.replace("; ", "\n")


def _photo_rows(count: int) -> list[dict[str, Any]]:
    """CIFAR's pictures, enlarged to ImageNet's usual 500 x 375 and given a grain, for about its 110 kB."""
    with np.load(Path(os.environ["TPUGEN_DATA"], "cifar10.npz")) as data:
        pictures, labels = data["x_train"][::40][:count], data["y_train"].ravel()[::40]
    rows: list[dict[str, Any]] = []
    for index, small in enumerate(pictures):
        large = np.asarray(Image.fromarray(small).resize((500, 375), Image.Resampling.BICUBIC))
        grain = np.random.RandomState(index).randint(-17, 18, (375, 500, 1), "int16")
        Image.fromarray(np.clip(large + grain, 0, 255).astype("uint8")).save(file := io.BytesIO(), "JPEG", quality=94)
        rows.append({"jpg": file.getvalue(), "cls": int(labels[index])})
    # Bytes after a JPEG's end make each differ, or Parquet would store a few and point to them.
    again = enumerate(itertools.islice(itertools.cycle(rows), count))
    return [row | {"jpg": row["jpg"] + str(at).encode()} for at, row in again]


def _ours(pattern: str, crops: bool) -> Callable[[], Iterable[Any]]:
    augment = f"random_resized_crop({_SIDE}, {_SIDE}, scale=(0.08, 1.0))" * crops
    script = load(built(f"job{crops}{pattern.rpartition('.')[2]}", _spec(pattern, "1 epoch", augment)))
    flags = script.training_flags([], "")
    run = script.Run(flags, script.TensorFlow.connect(flags), script.make_fields(), script.SPEC)
    options = {"crops": {"photo": script.StoredCrop(_SIDE, _SIDE, (0.08, 1.0), (3 / 4, 4 / 3))}} if crops else {}
    recipe = run.train_batches(script.load_data(run.fields), _BATCH, **options).recipe()
    return lambda: (x for x, _ in recipe.stream(0, recipe.per_epoch, np.arange(_BATCH)))


def _crops_alone(rows: list[dict[str, Any]]) -> Callable[[], Iterable[Any]]:
    """From photos in memory, to show what is left for reading, checking and shuffling."""
    crop = StoredCrop(_SIDE, _SIDE, (0.08, 1.0), (3 / 4, 4 / 3))
    decoder, draws = Decoder((_SIDE, _SIDE, 3)), np.random.RandomState(0).rand(len(rows), 4).tolist()

    def batch_from(first: int) -> Any:
        crops = (crop.of_file(decoder, rows[at]["jpg"], "", draws[at]) for at in range(first, first + _BATCH))
        return stacked(crops, _BATCH)

    return lambda: in_threads(batch_from, range(0, len(rows), _BATCH), 3)


def _tf_data(pattern: str, crops: bool, smooths: bool = False) -> Callable[[], Iterable[Any]]:
    """After the tf.data performance guide, with the fused decoding and cropping of ResNet's reference code."""
    tf = importlib.import_module("tensorflow")
    features = {"jpg": tf.io.FixedLenFeature([], tf.string), "cls": tf.io.FixedLenFeature([], tf.int64)}

    def decoded(record: Any) -> Any:
        row = tf.io.parse_single_example(record, features)
        if not crops:
            pixels = tf.io.decode_jpeg(row["jpg"], 3)
        else:
            corner, size, _ = tf.image.sample_distorted_bounding_box(
                tf.io.extract_jpeg_shape(row["jpg"]),
                tf.zeros((1, 0, 4)),
                area_range=(0.08, 1.0),
                use_image_if_no_bounding_boxes=True,
            )
            pixels = tf.io.decode_and_crop_jpeg(row["jpg"], tf.concat([corner[:2], size[:2]], 0), 3)
        return tf.cast(tf.image.resize(pixels, (_SIDE, _SIDE), antialias=smooths), tf.uint8), row["cls"]

    tuned = {"num_parallel_calls": tf.data.AUTOTUNE, "deterministic": False}
    records = tf.data.Dataset.list_files(pattern).interleave(tf.data.TFRecordDataset, 8, **tuned).shuffle(1024)
    batches = records.map(decoded, **tuned).batch(_BATCH).prefetch(tf.data.AUTOTUNE)
    return lambda: (x for x, _ in batches.as_numpy_iterator())


def _hugging_face(pattern: str) -> Callable[[], Iterable[Any]]:
    """Streaming, with its own threads for decoding."""
    os.environ["HF_HUB_OFFLINE"] = os.environ["HF_DATASETS_OFFLINE"] = "1"
    datasets = importlib.import_module("datasets")
    rows = datasets.IterableDataset.from_parquet(list(map(str, sorted(Path().glob(pattern))))).shuffle(
        0, buffer_size=1024
    )
    rows = rows.cast_column("jpg", datasets.Image()).decode(num_threads=os.cpu_count())

    def resized(photo: Image.Image) -> Any:
        return np.asarray(photo.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))

    return lambda: (np.stack(list(map(resized, batch["jpg"]))) for batch in rows.iter(_BATCH))


def _compare(work: str, ours: Callable[[], Iterable[Any]], name: str, theirs: Callable[[], Iterable[Any]]) -> None:
    brightness: list[float] = []

    def pace(batches: Callable[[], Iterable[Any]]) -> Callable[[], float]:
        def timed() -> float:
            began = time.perf_counter()
            # Up to the last batch, as tf.data may take a second to end its tuning thread.
            means, ends = zip(*((x[:, ::8, ::8].mean(), time.perf_counter()) for x in batches()), strict=True)
            assert len(means) == _PHOTOS // _BATCH
            brightness.append(float(np.mean(means)))
            return _PHOTOS / (float(ends[-1]) - began)

        return timed

    found = interleaved({"tpugen": pace(ours), name: pace(theirs)}, 3)
    require_alike(brightness, 0.03)
    report(work, found, [("tpugen", name)], "a second")


def shard_photos() -> None:
    rows = _photo_rows(_PHOTOS)
    records, tables = (_FILES.write_shards("p", ending, rows, [_PHOTOS // 8] * 8) for ending in ("tfrecord", "parquet"))
    with contextlib.redirect_stdout(io.StringIO()):
        resized, cropped, of_tables = _ours(records, False), _ours(records, True), _ours(tables, False)
    work = f"JPEGs of 500 x 375 to {_SIDE} x {_SIDE}, from"
    _compare(f"{work} TFRecord shards", resized, "tf.data", _tf_data(records, False))
    _compare(f"{work} TFRecord shards", resized, "tf.data, smoothing as tpugen does", _tf_data(records, False, True))
    _compare(f"{work} TFRecord shards, cropped at random", cropped, "tf.data", _tf_data(records, True))
    _compare(f"{work} memory, cropped at random", _crops_alone(rows), "tf.data on shards", _tf_data(records, True))
    _compare(f"{work} Parquet shards", of_tables, "`datasets`", _hugging_face(tables))


def _until(script: Path, line_start: str, *flags: str, kills: bool = False) -> tuple[float, float]:
    """The seconds until a script prints such a line, and its peak memory in MB."""
    began, seconds = time.perf_counter(), 0.0
    variables = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONDONTWRITEBYTECODE": ""}
    with subprocess.Popen(
        [sys.executable, "-u", script, *flags], stdout=subprocess.PIPE, text=True, env=variables
    ) as running:
        for line in running.stdout or ():
            if not seconds and line.startswith(line_start):
                seconds = time.perf_counter() - began
                if kills:
                    running.kill()
        _, _, usage = os.wait4(running.pid, 0)
    if not seconds:
        raise SystemExit(f"{script} never printed {line_start!r}")
    return seconds, usage.ru_maxrss / 1024


def _linked_shards(ending: str, gigabytes: int) -> str:
    """Links to one shard of 100 MB, which take no room."""
    if not (first := Path(f"first.{ending}")).exists():
        _FILES.write_shard(first, _photo_rows(900), group=100)
    Path(folder := f"{ending}{gigabytes}").mkdir(exist_ok=True)
    for number in range(round(gigabytes * 1e9 / first.stat().st_size)):
        os.link(first, f"{folder}/{number:03}.{ending}")
    return f"{folder}/*.{ending}"


def _first_step(script: Path, peaks: list[float]) -> Callable[[], float]:
    def timed() -> float:
        shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "tpugen/shards"), ignore_errors=True)
        shutil.rmtree("runs", ignore_errors=True)
        seconds, peak = _until(script, "Step 2/")
        peaks.append(peak)
        return seconds

    return timed


def shard_growth() -> None:
    for ending in ("tar", "parquet"):
        texts = {
            f"{size} GB": _spec(_linked_shards(ending, size), "60 steps", backend="jax", side=64) for size in (20, 2)
        }
        peaks: dict[str, list[float]] = {name: [] for name in texts}
        scripts = {name: built(f"job{name[:-3]}", f"{text}log {{ every = 1 step }}") for name, text in texts.items()}
        times = interleaved({name: _first_step(scripts[name], peaks[name]) for name in texts}, 3)
        report(f"{ending} shards: the time to the first step", times, [("20 GB", "2 GB")])
        report(f"{ending} shards: the peak memory of 60 steps", peaks, [("20 GB", "2 GB")], "MB")


def shard_resume() -> None:
    """An epoch of the 2 GB has about 280 steps."""
    pattern = _linked_shards("tar", 2)
    for kind, length in {"counted": "1 epoch", "not counted": "280 steps"}.items():
        script = built("job", _spec(pattern, length, backend="jax", side=32) + "log { every = 1 step }")

        def resuming(step: int, script: Path = script) -> Callable[[], float]:
            _until(script, f"Step {step + 2}/", "--out", f"at{step}", "--fresh", kills=True)

            def timed() -> float:
                shutil.copytree(f"at{step}", out := f"again{time.monotonic_ns()}")
                return _until(script, f"Step {step + 3}/", "--out", out, kills=True)[0]

            return timed

        found = interleaved({"at step 260": resuming(260), "at step 10": resuming(10)}, 3)
        report(f"Resuming on 2 GB of tar shards, {kind}", found, [("at step 260", "at step 10")])
