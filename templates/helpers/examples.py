"""Examples in memory, the built-in datasets, and splitting."""

import dataclasses
import os
import sys
import zlib
from typing import Any

import keras
import numpy as np
import sklearn.datasets


@dataclasses.dataclass
class Examples:
    source: str
    x: Any
    y: Any = None
    ids: Any = None

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Any) -> "Examples":
        ids = np.arange(len(self)) if self.ids is None else self.ids
        y = None if self.y is None else self.y[rows]
        return Examples(self.source, self.x[rows], y, ids[rows])


@dataclasses.dataclass
class TableExamples(Examples):
    rows: Any = None  # as a spreadsheet numbers them, for messages
    groups: Any = None


def read_builtin(name: str, split: str) -> Examples:
    path = os.path.join(os.environ.get("TPUGEN_DATA", ""), f"{name}.npz")
    if "TPUGEN_DATA" in os.environ and os.path.exists(path):
        with np.load(path) as arrays:
            x, y = arrays[f"x_{split}"], arrays[f"y_{split}"]
    else:
        try:
            x, y = getattr(keras.datasets, name).load_data()[split == "test"]
        except Exception:
            hint = f"set TPUGEN_DATA to a folder that holds {name}.npz"
            sys.exit(f"Could not download {name}: {hint}.")
    return Examples(name, x, y.ravel().astype("int32"))


def read_digits() -> Examples:
    digits = sklearn.datasets.load_digits()
    x, y = digits.images.astype("uint8"), digits.target.astype("int32")
    return Examples("digits", x, y)


def check_builtin(examples: Examples, shape: tuple[int, ...], classes: int) -> Examples:
    if examples.x.shape[1:] != shape or not np.isin(examples.y, range(classes)).all():
        wanted = f"images of {shape} with labels from 0 to {classes - 1}"
        sys.exit(f"{examples.source}.npz must hold {wanted}.")
    return examples


def checksum(*splits: Examples) -> int:
    """Streamed files count by name, as reading them all would take an epoch."""
    total = 0
    for each in splits:
        x = each.x if isinstance(each.x, np.ndarray) else each.ids.astype(str)
        for array in (x, x[:0] if each.y is None else each.y):
            total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def part(examples: Examples, held_out: Any) -> tuple[Examples, Examples]:
    if held_out.all() or not held_out.any():
        sys.exit(f"{examples.source}: {len(examples)} examples are too few to split.")
    return examples.take(~held_out), examples.take(held_out)


def split_at_random(
    examples: Examples, fraction: float, strata: Any = None
) -> tuple[Examples, Examples]:
    """Hold out the same share of each stratum, and the same rows in every run."""
    order = np.random.RandomState(0).permutation(len(examples))
    strata = np.zeros(len(order)) if strata is None else strata.ravel()[order]
    held_out = np.zeros(len(order), bool)
    for stratum in np.unique(strata):
        rows = order[strata == stratum]
        held_out[rows[: min(round(fraction * len(rows)), len(rows) - 1)]] = True
    return part(examples, held_out)


def split_tail(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    count = len(examples)
    return part(examples, np.arange(count) >= count - round(fraction * count))


def split_groups(examples: TableExamples, fraction: float) -> tuple[Examples, Examples]:
    """Hold out whole groups, coming as near to the fraction as their sizes allow."""
    group = np.unique(examples.groups, return_inverse=True)[1]
    sizes = np.bincount(group)
    order = np.random.RandomState(0).permutation(len(sizes))
    excess = np.abs(np.cumsum(sizes[order]) - fraction * len(examples))
    count = 1 + (excess[:-1].argmin() if len(order) > 1 else 0)
    return part(examples, np.isin(group, order[:count]))
