"""Outputs whose predictions are finished on the host."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..examples.examples import Examples
from .output import Output

Scorer: TypeAlias = Callable[[np.ndarray, Examples], float]
# Gives an output's `prediction` for each of some examples.
DevicePass: TypeAlias = Callable[[Examples], np.ndarray]


def object_rows(rows: list[np.ndarray]) -> np.ndarray:
    """One cell for each, though they may have one length."""
    return np.fromiter(rows, object, len(rows))


def text_column(predictions: np.ndarray, content: str) -> np.ndarray:
    """Of predictions that are a text and its probability."""
    texts, chances = predictions.T
    return np.asarray(chances.astype("float32") if content == "probability" else texts)


class WholeOutput(Output):
    """Such as tags, text and boxes. Several models' predictions have no mean."""

    # The model that it last predicted with, and what was compiled for that.
    latest_predictor: tuple[object, Callable[..., np.ndarray]] | None = None

    def predicted_by(self, run: DevicePass, examples: Examples) -> np.ndarray:
        """A row for each example."""
        raise NotImplementedError

    def scorer(self, word: str) -> Scorer | None:
        """For a metric of Keras's that would miss a part of the predictions."""
        return None
