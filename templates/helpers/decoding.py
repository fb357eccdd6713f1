"""Encoded images, which are decoded only when a batch needs them."""

import contextlib
import dataclasses
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps, UnidentifiedImageError

from .examples import Examples

IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
MOST_PIXELS = 120_000_000


@contextlib.contextmanager
def open_image(data: bytes, name: str) -> Iterator[Any]:
    try:
        with Image.open(io.BytesIO(data), formats=IMAGE_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
            image.decodermaxblock = len(data)  # libjpeg is quicker with all of it
            yield image
    except UnidentifiedImageError:
        sys.exit(f"Could not read the image {name}: it is none of {IMAGE_FORMATS}.")
    except Exception as error:  # Pillow's decoders raise many kinds
        sys.exit(f"Could not read the image {name}: {error}")


def decode_image(data: bytes, name: str, shape: tuple[int, ...]) -> Any:
    """Upright, on white where it is transparent, and resized to `shape`."""
    height, width, channels = (*shape, 1)[:3]
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    with open_image(data, name) as image:
        # A JPEG decodes far faster at a half, a quarter or an eighth of its size.
        image.draft(None, (max(height, width),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            scaled = np.asarray(image) * (255 if image.mode == "F" else 1 / 257)
            image = Image.fromarray(scaled.round().clip(0, 255).astype("uint8"))
        if image.has_transparency_data and mode != "RGBA":
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert(mode).resize((width, height), Image.Resampling.BILINEAR)
        return np.asarray(image).reshape(shape)


@dataclasses.dataclass
class Stream:
    """Stands in for an array of images: indexing picks keys, and `np.asarray` reads."""

    keys: Any
    fetch: Callable[[Any], tuple[bytes, str]]  # a key's encoded image, and its name
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Any) -> "Stream":
        return Stream(self.keys[rows], self.fetch, self.shape)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        images = [decode_image(*self.fetch(key), self.shape) for key in self.keys]
        return np.stack(images, dtype=dtype)


def for_each_row(count: int, work: Callable[[int], None]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for start in range(0, count, 256):  # so that a failure stops it soon
            list(threads.map(work, range(count)[start : start + 256]))


def check_images(examples: Examples) -> None:
    """Name a damaged image now. A JPEG with a header and an end needs no decoding."""

    def check(row: int) -> None:
        data, name = examples.x.fetch(examples.x.keys[row])
        with open_image(data, name) as image:
            if not (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")):
                image.draft(None, (1, 1))
                image.load()

    for_each_row(len(examples), check)


def cache_images(examples: Examples, folder: str | None = None) -> None:
    """Decode every image once, into memory or into a nameless file in `folder`."""
    stream, shape = examples.x, (len(examples), *examples.x.shape)
    if folder is None:
        examples.x = np.empty(shape, "uint8")
    else:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            examples.x = np.memmap(file, "uint8", "w+", shape=shape)

    def keep(row: int) -> None:
        examples.x[row] = np.asarray(stream[row : row + 1])[0]

    for_each_row(len(examples), keep)


@contextlib.contextmanager
def naming_bad_images() -> Iterator[None]:
    """TensorFlow buries the message of a reader that fails inside its pipeline."""
    try:
        yield
    except tf.errors.OpError as error:
        if found := re.search("SystemExit: (.*)", error.message):
            sys.exit(found[1])
        raise
