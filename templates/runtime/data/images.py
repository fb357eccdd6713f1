"""Finding image files."""

import glob
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from .decoding import formats_for
from .examples import Examples
from .names import fold
from .streams import Stream, StreamedExamples


def is_clutter(name: str) -> bool:
    known = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
    return name.startswith(".") or name.lower() in known


def has_image_ending(name: str) -> bool:
    return bool(
        re.search(r"\.(jpe?g|jfif|png|webp|bmp|gif|tiff?|avif|hei[cf])$", name.lower())
    )


def is_image(path: str) -> bool:
    """A file with an image's ending counts, so that a damaged one is named later."""
    if is_clutter(os.path.basename(path)):
        return False
    try:
        if not has_image_ending(path):
            with open(path, "rb") as file:
                Image.open(file, formats=formats_for(file.read(32), path))
    except OSError:
        print(f"Skipping {path}: it is not an image.")
        return False
    return True


def list_images(folder: str) -> list[str]:
    """Paths below `folder`, with "/" on every system, sorted."""
    paths = []
    visited: dict[str, str] = {}
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (first := visited.setdefault(os.path.realpath(parent), parent)) != parent:
            problem = f"{parent} and {first} are one folder, through a link"
            sys.exit(f"{problem}, so its images would count twice: remove the link.")
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        paths += [os.path.join(parent, name) for name in files]
    names = [os.path.relpath(path, folder) for path in paths if is_image(path)]
    return sorted(name.replace(os.sep, "/") for name in names)


def stream_files(
    source: str, folder: str, names: Sequence[str], shape: tuple[int, ...]
) -> Examples:
    def fetch(name: str) -> tuple[bytes, str]:
        path = os.path.join(folder, name)
        try:
            return Path(path).read_bytes(), path
        except OSError as error:
            sys.exit(f"Could not read the image {path}: {error.strerror}.")

    if not len(names):
        sys.exit(f"Found no images at {source}.")
    ids = np.array(names, object)
    return StreamedExamples(source, Stream(ids, fetch, shape), ids=ids)


def read_images(path: str, shape: tuple[int, ...]) -> Examples:
    """Unlabelled images: a folder, one file, or a glob."""
    if os.path.isdir(path):
        return stream_files(path, path, list_images(path), shape)
    if os.path.isfile(path):
        folder, name = os.path.split(path)
        return stream_files(path, folder, [name], shape)
    files = filter(os.path.isfile, glob.glob(path, recursive=True))
    return stream_files(path, "", sorted(filter(is_image, files)), shape)


def read_image_folder(path: str, shape: tuple[int, ...]) -> Examples:
    examples = stream_files(path, path, list_images(path), shape)
    if loose := [name for name in examples.ids if "/" not in name]:
        sys.exit(f"{os.path.join(path, loose[0])} is not in a class's folder.")
    examples.y = np.array([name.partition("/")[0] for name in examples.ids], object)
    classes: dict[str, str] = {}
    for name in dict.fromkeys(examples.y):
        if (first := classes.setdefault(fold(name), name)) != name:
            problem = f"the folders {first!r} and {name!r} would be one class"
            sys.exit(f"{path}: {problem}, as letter case does not count; rename one.")
    return examples
