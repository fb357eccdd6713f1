"""What inference writes."""

import csv
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from tensorflow.io import gfile

from .files import writing


def as_cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    text = str(value)
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r"))
    return (
        f"'{text}"
        if is_formula and not re.fullmatch(r"[+-][\d.]+(e[+-]?\d+)?", text)
        else text
    )


def spread(heading: str, values: Any, names: Sequence[object]) -> dict[str, Any]:
    """A column for each name, or only one where there is only one."""
    if values.shape[1] == 1:
        return {heading: values[:, 0]}
    joint = "_" if heading[-1:].isalnum() else ""
    return {
        f"{heading}{joint}{name}": column
        for name, column in zip(names, values.T, strict=False)
    }


def write_predictions(path: str, columns: dict[str, Any], source: str) -> None:
    if os.path.realpath(path) == os.path.realpath(source):
        raise SystemExit(
            f"The output would overwrite the input, {source}: choose another --output."
        )
    folder, name = os.path.split(path)
    with writing(folder, name) as local:
        gfile.makedirs(folder or ".")
        with open(
            local, "w", newline="", encoding="utf-8", errors="surrogateescape"
        ) as file:
            writer = csv.writer(file)
            writer.writerow(map(as_cell, columns))
            writer.writerows(
                map(as_cell, row) for row in zip(*columns.values(), strict=True)
            )
    print(f"Wrote the predictions to {path}.")


def confusion_counts(truth: Any, guesses: Any, classes: int) -> Any:
    cells = truth.ravel().astype(int) * classes + guesses
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def per_class(counts: Any, names: Sequence[str]) -> dict[str, dict[str, float]]:
    figures = {}
    for name, hits, guessed, actual in zip(
        names, counts.diagonal(), counts.sum(0), counts.sum(1), strict=True
    ):
        scores = {"precision": guessed, "recall": actual, "f1": (guessed + actual) / 2}
        figures[name] = {
            key: float(hits / total) if total else 0.0 for key, total in scores.items()
        }
        print(
            f"  {name}: "
            + ", ".join(f"{key} {value:.4f}" for key, value in figures[name].items())
        )
        figures[name]["support"] = int(actual)
    return figures
