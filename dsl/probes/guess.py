"""`tpugen init --from`: tells what kind of data a path holds."""

import contextlib
import glob
import io
import os
import zipfile

import numpy as np

from .. import api
from ..templates.runtime.data import arrays, records
from .drafts import Draft, quoted
from .guess_images import draft_from_folder
from .guess_records import draft_from_records, find_shards
from .guess_table import draft_from_table, listing_in
from .scripts import built, for_reading, load

_PAIRS = (
    ("x_train", "y_train"),
    ("X_train", "y_train"),
    ("x", "y"),
    ("X", "y"),
    ("images", "labels"),
    ("data", "target"),
)
_HELD_OUT = (("x_val", "y_val"), ("x_test", "y_test"), ("X_test", "y_test"))


def _draft_from_npz(path: str, target: str | None) -> Draft:
    with zipfile.ZipFile(path) as archive:
        sizes = {each.filename.removesuffix(".npy"): each.file_size for each in archive.infolist()}
    by_size = sorted(sizes, key=lambda name: (name == target, -sizes[name]))
    if len(sizes) < 2:
        raise SystemExit(f"{path} needs an array of inputs and one of labels; it has {list(sizes)}.")
    x, y = next((pair for pair in _PAIRS if set(pair) <= sizes.keys()), (by_size[0], by_size[1]))
    y = target or y
    examples = arrays.read_npz(path, x, y)
    shape = examples.x.shape[1:] or (1,)
    labels = arrays.check_arrays(examples, shape).y
    is_bytes = examples.x.dtype == np.uint8 and examples.x.max() > 127
    draft = Draft(f"npz({quoted(path)}, x={quoted(x)}, y={quoted(y)})", len(examples), shape, is_bytes=is_bytes)
    draft.guesses.append(f"The inputs are {x!r}, {len(examples):,} of {shape}, and the labels {y!r}.")
    is_flags = labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all()
    if is_flags:
        draft.set_flags(labels)
    elif labels.dtype.kind in "SU":
        draft.set_classes(labels.astype(str))
    else:
        draft.set_numbers(labels.astype(float))
    if held := next((pair for pair in _HELD_OUT if set(pair) <= sizes.keys()), None):
        source = f"npz({quoted(path)}, x={quoted(held[0])}, y={quoted(held[1])})"
        draft.validation, draft.test = (source, None) if "val" in held[0] else (draft.validation, source)
    return draft


def _draft(path: str, target: str | None) -> Draft:
    if os.path.isdir(path):
        if shards := find_shards(path):
            return draft_from_records(shards, target)
        if listing := listing_in(path):
            return draft_from_table(listing, target)
        if target:
            raise SystemExit("--target has no use with a folder of images: each folder is a class.")
        return draft_from_folder(path)
    if not os.path.exists(path) and not glob.glob(path):
        raise SystemExit(f"{path} does not exist.")
    if path.lower().endswith(".npz") and zipfile.is_zipfile(path):
        return _draft_from_npz(path, target)
    if os.path.isfile(path) and not os.path.getsize(path):
        raise SystemExit(f"{path} is empty.")
    return (
        draft_from_records({"train": path}, target) if records.holds_records(path) else draft_from_table(path, target)
    )


def _prove(text: str) -> None:
    """Read the data as the spec's own script will, so that what `init` writes runs."""
    analysis = api.check(text=text)
    for problem in analysis.diagnostics:
        if problem.severity != "note":
            raise SystemExit(f"No spec could be written for this data: {problem.message}.")
    with built(for_reading(api.plan_of(analysis))) as folder:
        script = load(folder / "train.py")
    with contextlib.redirect_stdout(io.StringIO()):  # its remarks have been made already
        splits = script.load_data(script.make_fields())
        for examples in splits if isinstance(splits, tuple) else [splits]:
            examples.read_ahead(cache=False)


def guess_spec(path: str, target: str | None) -> tuple[str, list[str]]:
    """A spec's text and what was guessed. Raises SystemExit, as the scripts' readers do."""
    draft = _draft(path.replace(os.sep, "/"), target)
    _prove(text := draft.text())
    return text, draft.guesses
