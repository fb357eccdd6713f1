"""Drafts a spec from TFRecords."""

import glob
import io
import os
import tempfile
from itertools import islice
from typing import Any

from PIL import Image

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.fields.label import flags_in
from ..templates.runtime.io.files import matching
from ..templates.runtime.sources.image_files import is_clutter
from ..templates.runtime.sources.image_records import ImageRecordRows
from ..templates.runtime.sources.rows import Wanted
from ..templates.runtime.sources.tfrecord_format import features_of, scan_records
from ..templates.runtime.sources.tfrecord_index import holds_records
from .drafts import Draft, Tensor, call
from .guess_images import SPLIT_NAMES, image_shape, subfolder
from .guess_targets import add_classes, add_flags, add_numbers

_SAMPLE = 50
_LABEL_NAMES = ("class", "label", "target", "labels", "y")
ID_NAMES = ("id", "image_id", "image_name", "filename")


def _shards(folder: str, prefix: str = "") -> str | None:
    """A glob, if the folder has such files."""
    names = (each for each in os.listdir(folder) if not is_clutter(each))
    found = any(each.startswith(prefix) and ".tfrec" in each for each in names)
    return os.path.join(glob.escape(folder), f"{prefix}*.tfrec*") if found else None


def find_shards(folder: str) -> dict[str, str]:
    """Each split's glob. Splits are told by a folder each, or by how the files' names start."""
    found = {}
    for split, names in SPLIT_NAMES.items():
        inner = subfolder(folder, split)
        if pattern := (inner and _shards(inner)) or _shards(folder, names[0]):
            found[split] = pattern
    if "train" in found:
        return found
    return {"train": whole} if (whole := _shards(folder)) else {}


def _sample(pattern: str) -> list[Any]:
    """The features of the first records."""
    path = matching(pattern)[0]
    with tempfile.TemporaryFile() as spool:
        first = islice(scan_records(path, spool, copies_remote=False), _SAMPLE)
        sample = [features_of(record) for record, _ in first]
    if not sample:
        raise ScriptError(f"{path} holds no records.")
    return sample


def _is_image(data: bytes) -> bool:
    try:
        Image.open(io.BytesIO(data)).close()
    except OSError:
        return False
    return True


def _photo_in(features: Any) -> str | None:
    return next((each for each in sorted(features) if any(map(_is_image, features[each].bytes_list.value[:1]))), None)


def holds_photos(path: str) -> bool:
    return _photo_in(_sample(path)[0]) is not None


def _named(features: Any, likely: tuple[str, ...]) -> str | None:
    return next((each for each in sorted(features) if each.rpartition("/")[2].lower() in likely), None)


def _source(pattern: str, features: Any) -> str:
    return call("tfrecord", pattern, id=_named(features, ID_NAMES))


def draft_from_records(patterns: dict[str, str], target: str | None, test: str | None) -> Draft:
    sample = _sample(train := patterns["train"])
    first, names = sample[0], sorted(sample[0])
    image = _photo_in(first)
    not_labels = ("id", "height", "width", "channels")
    whole = (each for each in names if first[each].int64_list.value and not each.endswith(not_labels))
    label = target or _named(first, _LABEL_NAMES) or next(whole, None)
    if image is None or label is None:
        raise ScriptError(
            f"{train} needs an encoded image and a label (name it with --target); its features are {names}."
        )
    shape = image_shape([io.BytesIO(each[image].bytes_list.value[0]) for each in sample])
    (rows := ImageRecordRows(train)).gather(Wanted([label], large=[image]))
    labels = rows.cells(label)
    draft = Draft(_source(train, first), len(labels), Tensor(image, shape))
    draft.guesses.append(
        f"{train} has {len(labels):,} records. The image is {image!r}, read at {shape}; the label is {label!r}."
    )
    width = max(len(getattr(first[label], first[label].WhichOneof("kind")).value), 2)
    if (flags := flags_in(labels, width)) is not None:
        add_flags(draft, label, flags)
    elif any(";" in text for text in labels) and not first[label].bytes_list.value:
        raise ScriptError(f"{label!r} holds lists. Write the spec by hand, with a `labels` output if they are classes.")
    elif first[label].float_list.value:
        add_numbers(draft, label, labels.astype(float))
    else:
        add_classes(draft, label, labels)
    if (validation := patterns.get("validation")) and label in (features := _sample(validation)[0]):
        draft.validation = _source(validation, features)
    if test and os.path.isdir(test):
        test = _shards(test) or test
    if test and not holds_records(test):
        raise ScriptError(f"{test} holds no TFRecords, as --test must where the training data does.")
    if test := test or patterns.get("test"):
        draft.test = _source(test, _sample(test)[0])
    return draft
