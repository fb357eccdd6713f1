"""The figures of texts that were written, beside the true ones as they are stored."""

import abc

import numpy as np

from ..examples.examples import Examples
from ..fields.output import Output
from ..training.whole_outputs import WholeScore


class TextScore(WholeScore):
    @abc.abstractmethod
    def compare(self, found: list[str], wanted: list[str]) -> float: ...

    def score(
        self, output: Output, predictions: np.ndarray, examples: Examples
    ) -> float:
        return self.compare(list(predictions[:, 0]), list(np.asarray(examples.y)))


class TextMatch(TextScore):
    def compare(self, found: list[str], wanted: list[str]) -> float:
        return float(np.mean([a == b for a, b in zip(found, wanted, strict=True)]))
