"""Image files, read only when a batch needs them."""

import dataclasses
import glob
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .examples import Examples

IMAGE_ENDINGS = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".heic",
)
IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
MOST_PIXELS = 120_000_000


@dataclasses.dataclass
class Stream:
    """Stands in for an array of images: indexing picks keys, and `np.asarray` reads."""

    keys: Any
    read: Callable[[Any], Any]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Any) -> "Stream":
        return Stream(self.keys[rows], self.read)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.stack([self.read(key) for key in self.keys], dtype=dtype)


def decode_image(file: Any, name: str, shape: tuple[int, ...]) -> Any:
    """Upright, on white where it is transparent, and resized to `shape`."""
    height, width, channels = (*shape, 1)[:3]
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    try:
        with Image.open(file, formats=IMAGE_FORMATS) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
            # A JPEG decodes many times faster at a half, a quarter or an eighth of its size.
            opened.draft(None, (max(height, width),) * 2)
            image = ImageOps.exif_transpose(opened)
        if image.mode.startswith(("I", "F")):
            scale = 255 if image.mode == "F" else 1 / 257
            image = Image.fromarray(
                (np.asarray(image) * scale).round().clip(0, 255).astype("uint8")
            )
        if image.has_transparency_data and mode != "RGBA":
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert(mode).resize((width, height), Image.Resampling.BILINEAR)
    except Exception as error:  # Pillow's decoders raise many kinds
        raise SystemExit(f"Could not read the image {name}: {error}") from None
    return np.asarray(image).reshape(shape)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in (
        "__macosx",
        "thumbs.db",
        "desktop.ini",
        "@eadir",
    )


def is_image(path: str) -> bool:
    """A file with an image's ending counts, so that a damaged one is named later."""
    if not path.lower().endswith(IMAGE_ENDINGS):
        try:
            Image.open(path, formats=IMAGE_FORMATS).close()
        except OSError:
            print(f"Skipping {path}: it is not an image.")
            return False
    return True


def list_images(folder: str) -> list[str]:
    """Paths below `folder`, with "/" on every system, sorted."""
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [each for each in folders if not is_clutter(each)]
        paths = [os.path.join(parent, each) for each in files if not is_clutter(each)]
        found += [
            os.path.relpath(each, folder).replace(os.sep, "/")
            for each in paths
            if is_image(each)
        ]
    return sorted(found)


def stream_files(
    source: str, folder: str, names: Any, shape: tuple[int, ...]
) -> Examples:
    def read(name: str) -> Any:
        path = os.path.join(folder, name)
        return decode_image(path, path, shape)

    if not len(names):
        raise SystemExit(f"Found no images at {source}.")
    ids = np.array(names, object)
    return Examples(source, Stream(ids, read), ids=ids)


def read_images(path: str, shape: tuple[int, ...]) -> Examples:
    """Unlabelled images: a folder, one file, or a glob."""
    if os.path.isdir(path):
        return stream_files(path, path, list_images(path), shape)
    if os.path.isfile(path):
        return stream_files(
            path, os.path.dirname(path), [os.path.basename(path)], shape
        )
    files = [
        each for each in sorted(glob.glob(path, recursive=True)) if os.path.isfile(each)
    ]
    names = [
        each
        for each in files
        if not is_clutter(os.path.basename(each)) and is_image(each)
    ]
    return stream_files(path, "", names, shape)


def read_image_folder(path: str, shape: tuple[int, ...]) -> Examples:
    examples = stream_files(path, path, list_images(path), shape)
    if loose := [name for name in examples.ids if "/" not in name]:
        raise SystemExit(f"{os.path.join(path, loose[0])} is not in a class's folder.")
    examples.y = np.array([name.partition("/")[0] for name in examples.ids])
    return examples


def read_through(examples: Examples, cache: bool | str = False) -> None:
    """Name a damaged image now, not an hour into training. A cache keeps what is read."""
    stream = examples.x
    if not isinstance(stream, Stream):
        return
    kept: Any = None
    shape = (len(stream), *stream.read(stream.keys[0]).shape)
    if isinstance(cache, str):
        os.makedirs(cache, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache) as file:
            kept = examples.x = np.memmap(file, "uint8", "w+", shape=shape)
    elif cache:
        kept = examples.x = np.empty(shape, "uint8")
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for start in range(0, len(stream), 256):
            images = threads.map(stream.read, stream.keys[start : start + 256])
            for row, image in enumerate(images, start):
                if kept is not None:
                    kept[row] = image
