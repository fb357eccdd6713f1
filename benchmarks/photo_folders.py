"""Folders of large JPEGs. As a program, it times a script's first pass over one."""

import io
import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tpugen.scripts import load

from .measure import example

_COPIES = 16


def write_photos(folder: str, size: tuple[int, int], count: int) -> None:
    """CIFAR's pictures, enlarged and given a camera's grain."""
    with np.load(Path(os.environ["TPUGEN_DATA"], "cifar10.npz")) as data:
        pictures = data["x_train"][::100][: count // _COPIES]
    for index, small in enumerate(pictures):
        large = Image.fromarray(small).resize(size, Image.Resampling.BICUBIC)
        grain = np.random.RandomState(index).randint(-6, 7, (*size[::-1], 1), "int16")
        pixels = np.clip(np.asarray(large) + grain, 0, 255).astype("uint8")
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
        for copy in range(_COPIES):
            path = Path(folder, str(copy % 2), f"{index}-{copy}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.getvalue())


def photo_spec(folder: str, backend: str = "tensorflow") -> str:
    source = f'source = image_folder("{folder}"); shape = (224, 224, 3); classes = 2; rescale = none'
    return example("digits", f'dataset {{ {source}; validation = none }}; strategy {{ backend = "{backend}" }}')


def first_pass(path: Path) -> tuple[float, float]:
    """From listing the folder to the last batch: the seconds, and the pictures' brightness."""
    script = load(path)
    backend = getattr(script, "Jax", None) or script.TensorFlow
    flags = script.training_flags([], "")
    run = script.Run(flags, backend.connect(flags), script.make_fields(), script.SPEC)
    began = time.perf_counter()
    (examples := script.load_data(run.fields)).read_ahead(cache=False)
    recipe = run.train_batches(examples, 32).recipe()
    batches = itertools.islice(backend.whole_batches(recipe), recipe.per_epoch)
    brightness = np.mean([x[:, ::4, ::4].mean() for x, _ in batches])
    return time.perf_counter() - began, float(brightness)


if __name__ == "__main__":
    print(*first_pass(Path(sys.argv[1])))
