"""Drafts a spec from a folder of images."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..templates.runtime.data import images
from .drafts import Draft, Tensor, call
from .guess_targets import add_classes

_SAMPLE = 50
_LARGEST_SIDE = 64  # enough for a first model, and quick on a CPU
# The first of each starts the others.
SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


def image_shape(files: Sequence[Any]) -> tuple[int, ...]:
    seen = []
    for file in files[:: max(len(files) // _SAMPLE, 1)]:
        with contextlib.suppress(OSError, Image.DecompressionBombError), Image.open(file) as image:
            seen.append((image.height, image.width, image.mode.startswith(("1", "L", "I", "F"))))
    if not seen:
        raise SystemExit("None of the images could be read.")
    heights, widths, greys = zip(*seen, strict=True)
    sides = np.median([heights, widths], axis=1)
    height, width = np.maximum(sides * min(_LARGEST_SIDE / sides.max(), 1), 1).round()
    return int(height), int(width), 1 if all(greys) else 3


def subfolder(folder: str, split: str) -> str | None:
    found = (each for each in sorted(os.listdir(folder)) if each.lower() in SPLIT_NAMES[split])
    return next((path for each in found if os.path.isdir(path := os.path.join(folder, each))), None)


def draft_from_folder(folder: str, test: str | None) -> Draft:
    train = subfolder(folder, "train")
    examples = images.read_image_folder(train or folder, (1, 1))
    shape = image_shape([os.path.join(train or folder, each) for each in examples.ids])
    draft = Draft(call("folders", train or folder), len(examples), Tensor("file", shape))
    draft.guesses.append(f"{train or folder} has {len(examples):,} images, which are read at {shape}.")
    add_classes(draft, "label", examples.y)
    if train and (validation := subfolder(folder, "validation")):
        draft.validation = call("folders", validation)
    if test and not os.path.isdir(test):
        raise SystemExit(f"{test} is not a folder, as --test must be with a folder of images.")
    if test := test or (train and subfolder(folder, "test")):
        draft.test = call("folders", test)
    return draft
