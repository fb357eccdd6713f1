"""Tells whether a path holds shards, and finds those of each split."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.io.files import NUMBER_RANGE, is_folder, is_local, list_folder
from ..templates.runtime.shards.formats.choice import format_of
from ..templates.runtime.shards.formats.json_lines import JsonShards
from ..templates.runtime.shards.formats.parquet import ParquetShards
from ..templates.runtime.shards.formats.tfrecord import RecordShards
from ..templates.runtime.shards.listing import list_shards
from ..templates.runtime.sources.image_files import has_image_ending, is_clutter
from ..templates.runtime.sources.tables.formats import holds_parquet
from .guess_images import SPLIT_NAMES
from .guess_records import holds_photos

MOST_HELD_BYTES = 2**30
_GZIP_GROWTH = 5
_ENDING = re.compile(
    r"\.(parquet|jsonl|ndjson|tar|tgz)(\.gz|\.zstd?)?$|\.json\.(gz|zstd?)$|\.tfrec|(?<=\d)-of-(?=\d+$)"
)
_HELD_OUT = re.compile(r"(?<![a-z])(test(ing)?|val(id(ation)?)?|dev|eval)(?![a-z])")
_TRAINING = re.compile(r"(.*?)(?<![a-z])train")


def _ending_of(names: Sequence[str]) -> str | None:
    """What follows the star in a glob of the shards among these names."""
    found = Counter(at[0] for name in names if not is_clutter(name) and (at := _ENDING.search(name)))
    ending = max(found, key=found.__getitem__, default=None)
    return f"{ending}*" if ending in (".tfrec", "-of-") else ending


def _glob_in(folder: str, start: str = "") -> str | None:
    ending = _ending_of([name for name in list_folder(folder or ".") if name.startswith(start)])
    return ending and os.path.join(glob.escape(folder), f"{glob.escape(start)}*{ending}")


def _named_splits(folder: str, prefix: str) -> dict[str, str]:
    """Such as photos-train-000.tar and photos-val-000.tar."""
    found = {split: _glob_in(folder, prefix + names[0]) for split, names in SPLIT_NAMES.items()}
    return {split: pattern for split, pattern in found.items() if pattern}


def _folder_splits(folder: str) -> dict[str, str]:
    names = list_folder(folder or ".")
    inner = {split: name for split, own in SPLIT_NAMES.items() for name in names if name.lower() in own}
    found = {split: _glob_in(os.path.join(folder, name)) for split, name in inner.items()}
    return {split: pattern for split, pattern in found.items() if pattern}


def shards_in(folder: str) -> dict[str, str]:
    """Each split's glob. Splits are told by a folder each, or by the files' names."""
    names = [name for name in list_folder(folder) if not is_clutter(name)]
    if "train" in (found := _folder_splits(folder)):
        return found
    if not (whole := _glob_in(folder)):
        if "data" in names and (found := shards_in(os.path.join(folder, "data"))):  # as Hugging Face lays them out
            return found
        return {"train": folder} if holds_parquet(folder) else {}
    # Beside photos or their folders, it is a listing of them, or the archive that they came in.
    others = [name for name in names if not _ENDING.search(name)]
    is_beside_files = any(has_image_ending(name) or os.path.isdir(os.path.join(folder, name)) for name in others)
    if is_beside_files and (len(names) - len(others) <= len(SPLIT_NAMES)) and ".tfrec" not in whole:
        return {}
    training = next((at for name in names if _ENDING.search(name) and (at := _TRAINING.match(name))), None)
    return _named_splits(folder, training[1]) if training else {"train": whole}


def _beside(pattern: str) -> dict[str, str]:
    folder, name = os.path.split(pattern)
    parent, last = os.path.split(folder)
    if glob.has_magic(folder):
        return {"train": pattern}
    if training := _TRAINING.match(name):
        return _named_splits(folder, training[1]) | {"train": pattern}
    return (_folder_splits(parent) if last.lower() in SPLIT_NAMES["train"] else {}) | {"train": pattern}


def _require_one_split(pattern: str, paths: Sequence[str]) -> None:
    """In any layout, files that are named as held out are not trained on beside those named for training."""
    start = len(os.path.commonpath(paths))
    held_out = [path for path in paths if _HELD_OUT.search(path[start:].lower())]
    training = [path for path in paths if path not in held_out and _TRAINING.match(path[start:].lower())]
    if held_out and training:
        problem = f"{pattern} has {held_out[0]} beside {training[0]}, and both would be trained on"
        raise ScriptError(f"{problem}: give --from only the training files, and --test the others.")


def streamed_splits(path: str) -> dict[str, str]:
    """Each split's glob. Empty unless they are shards that no other source suits better."""
    is_a_folder = is_folder(path)
    if not (splits := shards_in(path) if is_a_folder else _beside(path)):
        return {}
    files = list_shards(splits["train"])
    if not (format := format_of(files)):
        return {}
    _require_one_split(splits["train"], [file.path for file in files])
    size = sum(file.size * (_GZIP_GROWTH if file.path.endswith(".gz") else 1) for file in files)
    is_zstd = files[0].path.lower().endswith((".zst", ".zstd"))
    if not is_local(path) or NUMBER_RANGE.search(path) or size > MOST_HELD_BYTES or is_zstd:
        return splits
    if isinstance(format, RecordShards):
        is_held = holds_photos(files[0].path) and not (is_a_folder and ".tfrec" not in files[0].path)
    elif is_a_folder:
        is_held = isinstance(format, ParquetShards) and len(splits) == 1 and holds_parquet(path)
    else:
        is_held = isinstance(format, ParquetShards | JsonShards) and len(files) == 1
    return {} if is_held else splits
