"""Turning labels, as they were stored, into what a loss takes."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .examples import Examples


def fold(text: object) -> str:
    """Letter case, stray spaces and "1.0" for "1" make no difference to a name."""
    words = unicodedata.normalize("NFKC", str(text)).casefold().split()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(words))


def refuse_label(examples: Examples, row: Any, problem: str) -> NoReturn:
    where = f"example {row if examples.ids is None else examples.ids[row]}"
    where = f"row {examples.rows[row]}" if hasattr(examples, "rows") else where
    label = np.asarray(examples.y[row]).tolist()
    sys.exit(f"{examples.source}, {where}: the label {label!r} {problem}.")


def find_classes(
    examples: Examples, count: int, always_names: bool = False
) -> list[str]:
    """Whole numbers are indices; other labels are names, in sorted order."""
    found = {fold(each): str(each).strip() for each in np.unique(examples.y)[::-1]}
    are_numbers = examples.y.dtype.kind in "biuf" or all(map(str.isdigit, found))
    if are_numbers and not always_names:
        return [str(index) for index in range(count)]
    if len(found) != count:
        names = ", ".join(sorted(found.values())[:20])
        sys.exit(f"{examples.source} has {len(found)} classes, not {count}: {names}.")
    return sorted(found.values())


def index_of_names(names: Sequence[str]) -> dict[str, int]:
    """A class goes by its name, or by its index where no name is a number."""
    by_name = {fold(name): index for index, name in enumerate(names)}
    if any(map(str.isdigit, by_name)):
        return by_name
    return by_name | {str(index): index for index in range(len(names))}


def class_indices(examples: Examples, names: Sequence[str]) -> Any:
    y = examples.y.astype(int) if examples.y.dtype == bool else examples.y
    is_wide = y.shape[1:] == (len(names),)
    if is_wide and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        return y.argmax(1).astype("int32")
    if y.size != len(y) or y.dtype == object:
        refuse_label(examples, 0, "is not one class")
    labels, inverse = np.unique(y.ravel().astype(str), return_inverse=True)
    known = index_of_names(names)
    indices = np.array([known.get(fold(each), -1) for each in labels], "int32")[inverse]
    if indices.min() < 0:
        listed = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
        refuse_label(examples, indices.argmin(), f"is not one of the classes: {listed}")
    return indices


def multi_hot(examples: Examples, names: Sequence[str]) -> Any:
    """From rows of 0s and 1s, or from lists such as "cat dog" or "cat;dog"."""
    if examples.y.dtype.kind in "biuf" and examples.y.ndim == 2:
        wrong = ~np.isin(examples.y, (0, 1)).all(1)
        wrong |= examples.y.shape[1] != len(names)
        if wrong.any():
            refuse_label(examples, wrong.argmax(), f"is not {len(names)} 0s and 1s")
        return examples.y.astype("float32")
    known, y = index_of_names(names), np.zeros((len(examples), len(names)), "float32")
    for row, text in enumerate(examples.y):
        for piece in map(fold, re.split("[;|,]", str(text))):
            for label in [piece] if piece in known else piece.split():
                if label not in known:
                    refuse_label(examples, row, f"holds {label!r}, not a class")
                y[row, known[label]] = 1
    return y


def target_values(examples: Examples, width: int | None) -> Any:
    try:
        y = examples.y.astype("float32").reshape(len(examples), -1)
    except ValueError:
        refuse_label(examples, 0, "or a later one is not a number")
    wrong = ~np.isfinite(y).all(1) | (width not in (None, y.shape[1]))
    if wrong.any():
        refuse_label(
            examples, wrong.argmax(), f"is not {width or 'all'} finite numbers"
        )
    return y


def balanced_weights(examples: Examples, classes: int) -> Any:
    counts = np.bincount(examples.y.ravel().astype(int), minlength=classes)
    return len(examples) / (np.count_nonzero(counts) * np.maximum(counts, 1))
