"""Keeping the best weights."""

import math
import os
from typing import Any

import h5py
import keras
from tensorflow.io import gfile

from .files import reading, writing


class Best:
    """The weights' file holds their score, so after a restart no worse epoch wins."""

    def __init__(self, folder: str, monitor: str, goal: str) -> None:
        self.folder, self.monitor = folder, monitor
        self.sign = 1 if goal == "lowest" else -1
        self.score = self.sign * math.inf
        if gfile.exists(path := os.path.join(folder, "best.weights.h5")):
            with reading(path) as local, h5py.File(local) as file:
                self.score = file.attrs.get(monitor, self.score)

    def offer(self, model: keras.Model, row: dict[str, float]) -> None:
        if self.sign * row[self.monitor] < self.sign * self.score:
            self.score = row[self.monitor]
            with writing(self.folder, "best.weights.h5") as path:
                model.save_weights(path)
                with h5py.File(path, "a") as file:
                    file.attrs[self.monitor] = self.score


def keep_starting_point(best: Best, model: Any, rows: Any, phases: list[int]) -> None:
    """Later phases get their own files: best.weights.h5 may be ahead of a resume."""
    worst = best.sign * math.inf
    *earlier, newest = (best.sign * row.get(best.monitor, worst) for row in rows)
    if not earlier or newest < min(earlier):
        for index in phases:
            with writing(best.folder, f"phase-{index + 1}-start.weights.h5") as path:
                model.save_weights(path)
