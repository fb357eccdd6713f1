"""A module for each source: its word, what is known of it, and the call that reads it."""

import itertools
import posixpath
import re

from ..plan.expressions import Literal, Value
from ..plan.settings import Dataset, Source
from . import (
    annotations,
    builtin,
    csv,
    folders,
    image_csv,
    image_folder,
    mix,
    npz,
    paired,
    python,
    series,
    shards,
    table,
    text_file,
    tfrecord,
)
from .base import SourceKind

SOURCES: dict[str, SourceKind] = {
    "builtin": builtin.BuiltinSource(),
    "npz": npz.Npz(),
    "image_folder": image_folder.ImageFolder(),
    "image_csv": image_csv.ImageCsv(),
    "csv": csv.Csv(),
    "table": table.Table(),
    "folders": folders.Folders(),
    "paired": paired.Paired(),
    "coco": annotations.Coco(),
    "voc": annotations.Voc(),
    "yolo": annotations.Yolo(),
    "text_file": text_file.TextFile(),
    "series": series.Series(),
    "tfrecord": tfrecord.TfRecord(),
    "shards": shards.Shards(),
    "mix": mix.Mix(),
    "python": python.Python(),
}


def places_to_keep_apart(data: Dataset) -> list[tuple[Value[str], Value[str]]]:
    """The training source's path, beside each held-out one that may lie in it or around it."""
    found, others = [], [each for each in (data.validation, data.test) if isinstance(each, Source) and each.labelled]
    for part, source in itertools.product(data.source.parts, others):
        training, held_out = (SOURCES[each.kind].place(each) for each in (part, source))
        # One path that is named twice is no slip, and `check` warns unless another part of it is read.
        if training and held_out and training.value != held_out.value and source.get("sheet") == part.get("sheet"):
            found.append((training, held_out))
    return [pair for pair in found if _may_share_files(*pair)]


def _may_share_files(*paths: Value[str]) -> bool:
    """By their text, unless a flag may change that."""
    if not all(isinstance(path.expr, Literal) for path in paths):
        return True
    texts = (posixpath.normpath(path.value) for path in paths)
    first, second = sorted(texts, key=lambda text: len(re.split(r"[*?[{]", text)[0]))
    start, *rest = re.split(r"[*?[{]", first)
    return second.startswith(start) if rest else first == "." or f"{second}/".startswith(f"{first}/")
