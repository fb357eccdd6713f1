"""A first spec for some data: what was seen in it, and a model that learns on such data."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..templates.runtime.data.names import shortened
from ..templates.runtime.fields.label import spellings_of

_MOST_NUMBERED_CLASSES = 20
_FEWEST_TO_SPLIT = 3  # of one class
_SQUARABLE = (1e-3, 1e8)  # a target's spread, within which Adam can square the gradient of a squared error


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@dataclass
class Draft:
    source: str
    count: int
    shape: tuple[int, ...]
    is_table: bool = False  # its shape follows from its columns
    has_categories: bool = False
    is_bytes: bool = False
    validation: str = "split(0.2)"
    test: str | None = None
    task: str = "classification"
    classes: list[str] = field(default_factory=list)
    largest_class: int = 0
    targets: Any = None  # of a regression
    guesses: list[str] = field(default_factory=list)

    def set_classes(self, labels: Any) -> None:
        spellings = spellings_of(np.asarray(labels))
        self.largest_class = max(Counter(np.ravel(labels).tolist()).values())
        self.classes = names = [found[0] for found in spellings.values()]
        if all(re.fullmatch(r"[-+]?\d{1,18}", name) for name in spellings):
            self.classes = sorted(spellings, key=int)
        for found in spellings.values():
            if len(set(found)) > 1:
                self.guesses.append(f"{shortened(found)} are taken as one class.")
        if "none" in spellings:
            self.guesses.append(
                f"{spellings['none'][0]!r} is taken as a class; if it means no label, remove those examples."
            )
        if len(names) < 2 or len(names) > max(self.count / 2, 2):
            raise SystemExit(
                f"{self.count} examples have {len(names)} different labels, which can't be classes. Name another --target."
            )
        self.task = "binary" if len(names) == 2 and self.is_table else "classification"
        self.guesses.append(
            f"The task is {self.task}, with {len(names)} classes: {', '.join(self.classes[:12])}{', ...' * (len(names) > 12)}."
        )

    def suits_classes(self, values: Any) -> bool:
        """Few whole numbers, or all from 0 up with many examples of each, are classes."""
        distinct = np.unique(values)
        is_whole = values.size == len(values) and (distinct == distinct.round()).all()
        is_counted = np.array_equal(distinct, np.arange(len(distinct))) and not self.is_table
        is_few = len(distinct) <= _MOST_NUMBERED_CLASSES or is_counted
        return bool(is_whole and is_few and len(distinct) <= len(values) / 2)

    def set_numbers(self, values: Any) -> None:
        if self.suits_classes(values):
            self.set_classes(values.astype(int))
        else:
            self.task, self.targets = "regression", values.reshape(len(values), -1)
            self.guesses.append(f"The task is regression: the target has {len(np.unique(values)):,} different values.")

    def set_flags(self, flags: Any) -> None:
        """From a 0 or a 1 for each class."""
        self.task = "classification" if (flags.sum(1) == 1).all() else "multilabel"
        self.classes = [str(index) for index in range(flags.shape[1])]
        self.guesses.append(f"The task is {self.task}, with {flags.shape[1]} classes.")

    def _layers(self) -> list[str]:
        if (
            len(self.shape) == 1
            or min(self.shape[:2]) < 8
            or not (len(self.shape) == 2 or self.shape[2:] in ((1,), (3,), (4,)))
        ):
            body = ["Flatten()"] * (len(self.shape) > 1) + ['Dense(64, activation="relu")', "Dropout(0.2)"]
        else:
            stages = min(int(math.log2(min(self.shape[:2]))) - 2, 4)
            body = [f"Reshape({(*self.shape, 1)})"] * (len(self.shape) == 2) + [
                f"for filters in {[32, 64, 128, 128][:stages]} {{",
                'Conv2D(filters, 3, padding="same", activation="relu")',
                "MaxPooling2D()",
                "}",
                "Flatten()",
                "Dropout(0.3)",
            ]
        if self.task == "regression":
            scale, offset = (f"{each:.3g}" for each in (self.targets.std() or 1, self.targets.mean()))
            return [
                *body,
                f"Dense({self.targets.shape[1]})",
                "# The target's spread and mean, so that the layers work near 0.",
                f"Rescaling({scale}, offset={offset})",
            ]
        if self.task == "classification":
            return [*body, 'Dense(classes, activation="softmax")']
        return [*body, f'Dense({"1" if self.task == "binary" else "classes"}, activation="sigmoid")']

    def _loss(self) -> list[str]:
        if self.task != "regression" or _SQUARABLE[0] < (self.targets.std() or 1) < _SQUARABLE[1]:
            return []
        if np.abs(self.targets).max() > _SQUARABLE[1] ** 2:
            raise SystemExit("The target is too large for float32 to train on; give it in larger units.")
        return ["# At this scale, squared errors would be too large or too small for Adam.", 'loss = "mae"']

    def text(self) -> str:
        if self.validation == "split(0.2)" and (self.largest_class or self.count) < _FEWEST_TO_SPLIT:
            self.validation = ""
            self.guesses.append("There are too few examples to hold any out for validation.")
        is_small = len(self.shape) == 1
        is_indexed = self.classes == [str(each) for each in range(len(self.classes))]
        metrics = {"regression": ["mae", "rmse"], "binary": ["accuracy", "auc"]}.get(self.task, ["accuracy"])
        dataset = {
            "source": self.source,
            "validation": self.validation,
            "test": self.test,
            "shape": not self.is_table and self.shape,
            "classes": self.classes
            and (len(self.classes) if is_indexed and "image_folder" not in self.source else quoted(self.classes)),
            "rescale": self.is_bytes and "1 / 255",
            "standardize": not self.is_bytes and ('"numbers"' if self.has_categories else "true"),
            "batch": 32,
            "last_batch": '"keep"',
        }
        sections = {
            "dataset": [f"{name} = {value}" for name, value in dataset.items() if value],
            "model": self._layers(),
            "train": [
                f"length = {100 if is_small else 15} epochs",
                f"optimizer = Adam(learning_rate={0.003 if is_small else 0.001})",
                *self._loss(),
                f"metrics = {quoted(metrics)}",
                f"early_stopping = patience({15 if is_small else 4} epochs)",
            ],
            "save": [f'best = lowest("{"val_loss" if self.validation else "loss"}")'],
            "infer": ["output = true"],
        }
        lines = [f"# {' '.join(each.split())}" for each in self.guesses] + ["", f'task = "{self.task}"']
        return (
            "\n".join(lines + [line for name, body in sections.items() for line in (f"{name} {{", *body, "}")]) + "\n"
        )
