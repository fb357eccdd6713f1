"""Showing and recording how a run goes."""

import sys
from typing import Any

import keras

from .files import write_json


def progress_bar(steps: int, metrics: list[keras.Metric]) -> Any:
    """It moves on a terminal or in a notebook, and is one line in a log file."""
    verbose = 1 if sys.stdout.isatty() or "ipykernel" in sys.modules else 2
    names = [prefix + each.name for each in metrics for prefix in ("", "val_")]
    names.append("learning_rate")
    return keras.utils.Progbar(steps, verbose=verbose, stateful_metrics=names)


def write_history(folder: str, rows: list[dict[str, float]]) -> None:
    names = dict.fromkeys(name for row in rows for name in row if name != "step")
    history = {name: [row.get(name) for row in rows] for name in names}
    write_json(folder, "history.json", history)
