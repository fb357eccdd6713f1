"""Drafts a spec from a folder of images, or from TFRecords."""

import contextlib
import io
import os
import tempfile
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from ..templates.helpers import images, records
from .drafts import Draft, quoted

_SAMPLE = 50
_LARGEST_SIDE = 64  # enough for a first model, and quick on a CPU
_LABEL_NAMES = ("class", "label", "target", "labels", "y")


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


def _subfolder(folder: str, *names: str) -> str | None:
    found = (each for each in sorted(os.listdir(folder)) if each.lower() in names)
    return next((path for each in found if os.path.isdir(path := os.path.join(folder, each))), None)


def draft_from_folder(folder: str) -> Draft:
    train = _subfolder(folder, "train", "training")
    examples = images.read_image_folder(train or folder, (1, 1))
    shape = image_shape([os.path.join(train or folder, each) for each in examples.ids])
    draft = Draft(f"image_folder({quoted(train or folder)})", len(examples), shape, is_bytes=True)
    draft.guesses.append(f"{train or folder} has {len(examples):,} images, which are read at {shape}.")
    draft.set_classes(examples.y)
    if train and (validation := _subfolder(folder, "val", "valid", "validation")):
        draft.validation = f"image_folder({quoted(validation)})"
    if train and (test := _subfolder(folder, "test", "testing")):
        is_labelled = all("/" in each for each in images.list_images(test))
        draft.test = f"image_folder({quoted(test)}{'' if is_labelled else ', label=none'})"
    return draft


def _is_image(data: bytes) -> bool:
    try:
        Image.open(io.BytesIO(data)).close()
    except OSError:
        return False
    return True


def draft_from_records(pattern: str, target: str | None) -> Draft:
    path = pattern if tf.io.gfile.exists(pattern) else min(tf.io.gfile.glob(pattern))
    with tempfile.TemporaryFile() as spool:
        sample = [
            tf.train.Example.FromString(each).features.feature
            for each, _ in islice(records.scan_records(path, spool), _SAMPLE)
        ]
    names = sorted(sample[0])
    image = next((each for each in names if any(map(_is_image, sample[0][each].bytes_list.value[:1]))), None)
    whole = [
        each
        for each in names
        if sample[0][each].int64_list.value and not each.endswith(("id", "height", "width", "channels"))
    ]
    label = target or next(
        (each for each in names if each.rpartition("/")[2].lower() in _LABEL_NAMES), whole[0] if whole else None
    )
    if image is None or label is None:
        raise SystemExit(
            f"{path} needs an encoded image and a label (name it with --target); its features are {names}."
        )
    key = next(
        (each for each in names if each.rpartition("/")[2].lower() in ("id", "image_id", "image_name", "filename")),
        None,
    )
    shape = image_shape([io.BytesIO(each[image].bytes_list.value[0]) for each in sample])
    examples = records.read_tfrecord(pattern, shape, image, label, None)
    source = (
        f"tfrecord({quoted(pattern)}, image={quoted(image)}, label={quoted(label)}{f', id={quoted(key)}' * bool(key)})"
    )
    draft = Draft(source, len(examples), shape, is_bytes=True)
    draft.guesses.append(
        f"There are {len(examples):,} records. The image is {image!r}, read at {shape}; the label is {label!r}."
    )
    if sample[0][label].float_list.value:
        draft.set_numbers(examples.y.astype(float))
    else:
        draft.set_classes(examples.y)
    return draft
