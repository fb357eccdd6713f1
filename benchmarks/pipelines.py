"""Input pipelines, with no model behind them."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from tpugen.probes.scripts import load

from . import by_hand
from .measure import built, example, interleaved, report, require_alike, seconds

_PHOTOS, _COPIES = 96, 8


def _drained(batches: tf.data.Dataset, count: int) -> Callable[[], float]:
    """Inside a graph, as a training step takes them."""
    iterator = iter(batches)

    @tf.function
    def drain() -> tf.Tensor:
        total = 0.0
        for _ in tf.range(count):
            total += next(iterator)[0][0, 0, 0, 0]
        return total

    drain()
    return lambda: seconds(drain)


def _brightness(batches: Iterable[Any]) -> float:
    return float(np.mean([np.mean(each[0]) for each in batches]))


def augmentation() -> None:
    pipelines = {"(a)": by_hand.cifar_as_in_the_source(), "(b)": by_hand.cifar_as_an_expert()}
    for name, changes in (("tpugen", ""), ("no augmentation", "augment { }")):
        script = load(built("input", example("cifar", changes)))
        examples = script.load_split("train")
        pipelines[name] = script.train_batches(examples, by_hand.BATCH)
    require_alike([_brightness(each.take(78)) for each in pipelines.values()], 0.02)
    timers = {name: _drained(each, 400) for name, each in pipelines.items()}
    pairs = [("(a)", "tpugen"), ("(b)", "tpugen"), ("(a)", "no augmentation")]
    report("CIFAR flip, pad and crop, 400 batches", interleaved(timers, 7), pairs)


def _write_photos(folder: str) -> None:
    """CIFAR's pictures, enlarged to two megapixels and given a camera's grain."""
    for index, small in enumerate(by_hand.arrays("cifar10")[0][::100][:_PHOTOS]):
        large = Image.fromarray(small).resize((1632, 1224), Image.Resampling.BICUBIC)
        grain = np.random.RandomState(index).randint(-6, 7, (1224, 1632, 1))
        pixels = np.clip(np.asarray(large) + grain, 0, 255).astype("uint8")
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
        for copy in range(_COPIES):
            path = Path(folder, str(copy % 2), f"{index}-{copy}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.getvalue())


def photos() -> None:
    """From listing the folder to the last batch, with the check for damaged files."""
    _write_photos("photos")
    source = 'source = image_folder("photos"); shape = (224, 224, 3); classes = 2'
    dataset = f"dataset {{ {source}; rescale = none }}"
    script = load(built("folder", example("digits", dataset)))
    brightness = []

    def ours() -> None:
        script.check_images(examples := script.load_split("train"))
        batches = script.train_batches(examples, 32).take(len(examples) // 32)
        brightness.append(_brightness(batches))

    def keras_own() -> None:
        read = keras.utils.image_dataset_from_directory
        with contextlib.redirect_stdout(io.StringIO()):
            brightness.append(_brightness(read("photos", image_size=(224, 224))))

    loaders = {"`image_dataset_from_directory`": keras_own, "tpugen": ours}
    timers = {name: functools.partial(seconds, each) for name, each in loaders.items()}
    found = interleaved(timers, 7)
    require_alike(brightness, 0.01)
    work = f"{_PHOTOS * _COPIES} JPEGs to 224 x 224, first pass"
    report(work, found, [("`image_dataset_from_directory`", "tpugen")])
