"""Input pipelines, with no model behind them."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tpugen.scripts import load
from tpugen.templates.runtime.backends.tensorflow.loader import pipeline_of
from tpugen.templates.runtime.loading.batches import TrainBatches

from . import by_hand
from .measure import built, example, interleaved, report, require_alike, seconds
from .photo_folders import photo_spec, write_photos


def drained(batches: tf.data.Dataset, count: int) -> Callable[[], float]:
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


def mean_brightness(batches: Iterable[Any]) -> float:
    return float(np.mean([np.asarray(each[0])[:, ::4, ::4].mean() for each in batches]))


def _training_batches(script: Any, size: int, augment: Any = None) -> tf.data.Dataset:
    examples = script.load_data(fields := script.make_fields())
    examples.read_ahead(cache=False)
    return pipeline_of(TrainBatches(examples, fields, size, augment=augment).recipe())


def augmentation() -> None:
    pipelines = {"(a)": by_hand.cifar_as_in_the_source(), "(b)": by_hand.cifar_as_an_expert()}
    for name, changes in (("tpugen", ""), ("no augmentation", "augment { }")):
        script = load(built("input", example("cifar", f"dataset {{ validation = none }}; {changes}")))
        pipelines[name] = _training_batches(script, by_hand.BATCH, script.augment if name == "tpugen" else None)
    require_alike([mean_brightness(each.take(78)) for each in pipelines.values()], 0.02)
    timers = {name: drained(each, 400) for name, each in pipelines.items()}
    pairs = [("(a)", "tpugen"), ("(b)", "tpugen"), ("(a)", "no augmentation")]
    report("CIFAR flip, pad and crop, 400 batches", interleaved(timers, 7), pairs)


def _photos(size: tuple[int, int], count: int) -> None:
    """From listing the folder to the last batch, with the check for damaged files."""
    write_photos(folder := f"photos{count}", size, count)
    script = load(built("folder", photo_spec(folder)))
    brightness = []

    def ours() -> tf.data.Dataset:
        return _training_batches(script, 32)

    def keras_own() -> tf.data.Dataset:
        return keras.utils.image_dataset_from_directory(folder, image_size=(224, 224), verbose=False)

    def first_pass(loader: Callable[[], tf.data.Dataset]) -> float:
        began = time.perf_counter()
        iterator = iter(loader())
        brightness.append(mean_brightness(itertools.islice(iterator, count // 32)))
        return time.perf_counter() - began

    loaders = {"`image_dataset_from_directory`": keras_own, "tpugen": ours}
    found = interleaved({name: functools.partial(first_pass, each) for name, each in loaders.items()}, 7)
    require_alike(brightness, 0.01)
    work = f"{count} JPEGs of {math.prod(size) / 1e6:.0f} megapixels to 224 x 224, first pass"
    report(work, found, [("`image_dataset_from_directory`", "tpugen")])


def photos() -> None:
    _photos((1632, 1224), 768)
    _photos((4032, 3024), 128)
