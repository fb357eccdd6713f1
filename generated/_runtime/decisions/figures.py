"""The report's figures, from predictions that are made already."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sklearn.metrics

from ..fields.number import Number
from ..fields.one_class import OneClass
from ..fields.windows import Future
from ..predict.predictor import Predictor, Scores

# From the true classes and the predicted ones.
OF_CLASSES: dict[str, Callable[..., float]] = {
    "precision": sklearn.metrics.precision_score,
    "recall": sklearn.metrics.recall_score,
    "f1": sklearn.metrics.f1_score,
}
OF_NUMBERS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "mae": sklearn.metrics.mean_absolute_error,
    "mse": sklearn.metrics.mean_squared_error,
    "rmse": lambda y, x: sklearn.metrics.mean_squared_error(y, x) ** 0.5,
    "r2": sklearn.metrics.r2_score,
    "rmsle": lambda y, x: sklearn.metrics.mean_squared_log_error(y, x.clip(0)) ** 0.5,
}
AT_A_THRESHOLD = (
    "accuracy",
    "iou",
    "dice",
    *(start + word for start in ("", "macro_") for word in OF_CLASSES),
)
AT_NO_THRESHOLD = ("auc", "log_loss")


def class_figure(
    word: str, truth: np.ndarray, shares: np.ndarray, top: np.ndarray
) -> float:
    if word == "auc":
        return float(sklearn.metrics.roc_auc_score(truth, shares[:, 1]))
    if word == "log_loss":
        return float(
            sklearn.metrics.log_loss(truth, shares, labels=range(shares.shape[1]))
        )
    if word == "accuracy":
        return float(np.mean(truth == top))
    if word in OF_CLASSES:
        return OF_CLASSES[word](truth, top, zero_division=np.nan)
    means = {"iou": sklearn.metrics.jaccard_score, "dice": OF_CLASSES["f1"]}
    score = means.get(word) or OF_CLASSES[word.removeprefix("macro_")]
    return float(score(truth, top, average="macro", zero_division=0))


class Judge(NamedTuple):
    """Of one output, on a predictor's examples."""

    output: OneClass | Number
    prefix: str  # of its figures' names
    words: list[str]  # those of the report's figures that it can give
    truth: np.ndarray
    is_known: np.ndarray  # whether a row has its target

    def figures(
        self,
        predictions: np.ndarray,
        rows: np.ndarray | None = None,
        words: Sequence[str] = (),
    ) -> Scores:
        """Of all rows, or of those with these numbers. One that is undefined is left out."""
        rows = np.arange(len(self.truth)) if rows is None else rows
        if not len(rows := rows[self.is_known[rows]]):
            return {}
        truth, given = self.truth[rows], predictions[rows]
        with warnings.catch_warnings(action="ignore"):
            found = {
                word: self.figure(word, truth, given) for word in words or self.words
            }
        return {word: float(own) for word, own in found.items() if math.isfinite(own)}

    def figure(self, word: str, truth: np.ndarray, given: np.ndarray) -> float:
        if isinstance(self.output, Number):
            return OF_NUMBERS[word](truth, given.astype(float))
        return class_figure(word, truth, given, self.output.top_classes(given))


def judges_of(predictor: Predictor) -> Iterator[Judge]:
    """One for each output that is one class or some numbers for each row."""
    outputs = predictor.fields.outputs
    for name, output in outputs.items():
        prefix, truth = (
            f"{name}_" * (len(outputs) > 1),
            predictor.examples.targets[name],
        )
        if isinstance(output, Number) and not isinstance(output, Future):
            truth = np.asarray(truth, float)
            possible, usual, is_known = list(OF_NUMBERS), "rmse", ~np.isnan(truth[:, 0])
        elif isinstance(output, OneClass) and not output.positions:
            truth = np.asarray(truth).ravel().astype(int)
            possible = [*AT_A_THRESHOLD, *AT_NO_THRESHOLD]
            usual, is_known = "accuracy", truth >= 0
        else:
            continue
        asked = (
            own.removeprefix(prefix)
            for own in predictor.asked
            if own.startswith(prefix)
        )
        words = [word for word in asked if word in possible]
        yield Judge(output, prefix, words or [usual], truth, is_known)


def in_a_line(figures: Scores) -> str:
    shown = (f"{word} {own:.4f}" for word, own in figures.items())
    return ", ".join(shown) or "undefined on these rows"
