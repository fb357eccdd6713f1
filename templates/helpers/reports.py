"""What inference writes."""

import csv
import itertools
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from tensorflow.io import gfile

from .files import writing


def as_cell(value: Any) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = str(value)
    is_number = re.fullmatch(r"[+-][\d.]+(e[+-]?\d+)?", text)
    return f"'{text}" if re.match("[-=+@\t\r]", text) and not is_number else text


def spread(heading: str, values: Any, names: Sequence[object]) -> dict[str, Any]:
    """A column for each name, or only one where there is only one."""
    if values.shape[1] == 1:
        return {heading: values[:, 0]}
    prefix = f"{heading}_" if heading[-1:].isalnum() else heading
    return dict(zip((f"{prefix}{name}" for name in names), values.T, strict=False))


def write_predictions(path: str, columns: dict[str, Any], source: str) -> None:
    if os.path.realpath(path) == os.path.realpath(source):
        sys.exit(f"The output would overwrite the input, {source}: change --output.")
    folder, name = os.path.split(path)
    rows = itertools.chain([columns], zip(*columns.values(), strict=True))
    with writing(folder, name) as local:
        gfile.makedirs(folder or ".")
        with open(
            local, "w", newline="", encoding="utf-8", errors="surrogateescape"
        ) as file:
            csv.writer(file).writerows(map(as_cell, row) for row in rows)
    print(f"Wrote the predictions to {path}.")


def confusion_counts(truth: Any, guesses: Any, classes: int) -> Any:
    cells = truth.ravel().astype(int) * classes + guesses
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def per_class(counts: Any, names: Sequence[str]) -> dict[str, dict[str, float]]:
    figures = {}
    for index, name in enumerate(names):
        guessed, actual = int(counts[:, index].sum()), int(counts[index].sum())
        totals = {"precision": guessed, "recall": actual, "f1": (guessed + actual) / 2}
        scores = {key: int(counts[index, index]) / (totals[key] or 1) for key in totals}
        print(f"  {name}:", ", ".join(f"{key} {scores[key]:.4f}" for key in scores))
        figures[name] = scores | {"support": actual}
    return figures
