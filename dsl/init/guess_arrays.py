"""Drafts a spec from an npz."""

import zipfile

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.examples.array_checks import checked_batch
from ..templates.runtime.sources.array_pairs import npz_pair_rows
from ..templates.runtime.sources.rows import Wanted
from .drafts import Draft, Tensor, call
from .guess_targets import add_classes, add_flags, add_numbers

_PAIRS = (
    ("x_train", "y_train"),
    ("X_train", "y_train"),
    ("x", "y"),
    ("X", "y"),
    ("images", "labels"),
    ("data", "target"),
)
_HELD_OUT = (("x_val", "y_val"), ("x_test", "y_test"), ("X_test", "y_test"))


def draft_from_npz(path: str, target: str | None) -> Draft:
    with zipfile.ZipFile(path) as archive:
        sizes = {each.filename.removesuffix(".npy"): each.file_size for each in archive.infolist()}
    by_size = sorted(sizes, key=lambda name: (name == target, -sizes[name]))
    if len(sizes) < 2:
        raise ScriptError(f"{path} needs an array of inputs and one of labels; it has {list(sizes)}.")
    x, y = next((pair for pair in _PAIRS if set(pair) <= sizes.keys()), (by_size[0], by_size[1]))
    y = target or y
    rows = npz_pair_rows(path, x, y)
    rows.open([x, y], [])
    rows.gather(Wanted([y], large=[x]))
    shape, labels = rows.cells(x).shape[1:] or (1,), rows.cells(y)
    examples = checked_batch(rows.cells(x), shape, "float32", rows, x)
    tensor = Tensor(x, shape, is_bytes=examples.dtype == np.uint8 and examples.max() > 127)
    held = next((pair for pair in _HELD_OUT if set(pair) <= sizes.keys()), None)
    # A field reads the same array from every source, scales only an image, and has one number in a column.
    has_fields = not held and tensor.is_picture and labels.size == len(labels)
    source = call("npz", path) if has_fields else call("npz", path, x=x, y=y)
    draft = Draft(source, len(examples), tensor, has_fields=has_fields)
    draft.guesses.append(f"The inputs are {x!r}, {len(examples):,} of {shape}, and the labels {y!r}.")
    if labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all():
        add_flags(draft, y, labels)
    elif labels.dtype.kind in "SU":
        add_classes(draft, y, labels.astype(str))
    else:
        add_numbers(draft, y, labels.astype(float))
    if held:
        source = call("npz", path, x=held[0], y=held[1])
        draft.validation, draft.test = (source, None) if "val" in held[0] else (draft.validation, source)
    return draft
