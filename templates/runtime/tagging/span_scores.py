"""The figures of spans, by SQuAD's rules. A row gets the best over its true spans."""

import abc
import collections
import re
import string

import numpy as np

from ..examples.examples import Examples
from ..fields.output import Output
from ..training.whole_outputs import WholeScore
from .span import spans_in

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def plain_words(text: str) -> list[str]:
    """In lower case, with no punctuation and no English article."""
    return re.sub(r"\b(an?|the)\b", " ", text.lower().translate(NO_PUNCTUATION)).split()


class SpanScore(WholeScore):
    @abc.abstractmethod
    def compare(self, found: list[str], wanted: list[str]) -> float: ...

    def score(
        self, output: Output, predictions: np.ndarray, examples: Examples
    ) -> float:
        scores = [
            max(
                self.compare(plain_words(found), plain_words(own))
                for _, own in spans_in(stored)
            )
            for found, stored in zip(
                predictions[:, 0], np.asarray(examples.y), strict=True
            )
        ]
        return float(np.mean(scores))


class SpanMatch(SpanScore):
    def compare(self, found: list[str], wanted: list[str]) -> float:
        return found == wanted


class TokenF1(SpanScore):
    def compare(self, found: list[str], wanted: list[str]) -> float:
        shared = collections.Counter(found) & collections.Counter(wanted)
        return 2 * shared.total() / len(found + wanted) if found or wanted else 1
