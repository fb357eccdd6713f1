"""COCO's mean average precision, for objects of all sizes."""

from collections.abc import Sequence

import numpy as np

from ..examples.examples import Examples
from ..fields.output import Output
from ..training.whole_outputs import WholeScore
from .box_reading import TrueBoxes
from .boxes import FoundBoxes

MOST_SCORED = 100  # boxes of one class in one photo
RECALLS = np.linspace(0, 1, 101)


def overlaps_with(
    found: np.ndarray, true: np.ndarray, are_crowds: np.ndarray
) -> np.ndarray:
    """Intersection over union. With a crowd, it is over the found box alone."""
    starts = np.maximum(found[:, None, :2], true[:, :2])
    ends = np.minimum(found[:, None, 2:], true[:, 2:])
    shared = np.prod(np.maximum(ends - starts, 0), -1)
    own, theirs = (np.prod(boxes[:, 2:] - boxes[:, :2], 1) for boxes in (found, true))
    unions = np.where(are_crowds, own[:, None], own[:, None] + theirs - shared)
    return np.asarray(shared / np.maximum(unions, 1e-30))


def verdicts_on(
    overlaps: np.ndarray, are_crowds: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """For each found box and each least overlap: 1 for a hit, -1 for a miss, and 0 in a crowd."""
    in_crowd = overlaps[:, are_crowds].max(1, initial=0)[:, None] >= least
    verdicts = np.where(in_crowd, 0, -1)
    overlaps = overlaps[:, ~are_crowds][:, ::-1]  # of equal ones, the last is taken
    is_free = np.ones((len(least), overlaps.shape[1]), bool)
    for at in np.flatnonzero(overlaps.max(1, initial=0) >= least.min()):
        offers = np.where(is_free, overlaps[at], -1)
        hits = np.flatnonzero(offers.max(1) >= least)
        verdicts[at, hits], is_free[hits, offers.argmax(1)[hits]] = 1, False
    return verdicts


def precision_over_recalls(verdicts: np.ndarray, objects: int) -> float:
    """Of boxes with the best score first. Each recall has the best precision from there on."""
    hits, misses = np.cumsum(verdicts > 0), np.cumsum(verdicts < 0)
    precisions = np.append(hits / np.maximum(hits + misses, 1), 0)
    best = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(best[np.searchsorted(hits / objects, RECALLS)].mean())


def mean_average_precision(
    found: Sequence[FoundBoxes], true: Sequence[TrueBoxes], least: np.ndarray
) -> float:
    """Over these least overlaps, and the classes that have an object."""
    objects = np.bincount(
        np.concatenate([own.classes[~own.are_crowds] for own in true])
    )
    figures = []
    for kind in np.flatnonzero(objects):
        scores, verdicts = [np.zeros(0)], [np.zeros((0, len(least)))]
        for own, wanted in zip(found, true, strict=True):
            if len(picks := np.flatnonzero(own.classes == kind)[:MOST_SCORED]):
                are_crowds = wanted.are_crowds[is_it := wanted.classes == kind]
                overlaps = overlaps_with(
                    own.corners[picks], wanted.corners[is_it], are_crowds
                )
                scores.append(own.scores[picks])
                verdicts.append(verdicts_on(overlaps, are_crowds, least))
        ranked = np.concatenate(verdicts)[
            np.argsort(-np.concatenate(scores), kind="stable")
        ]
        figures += [precision_over_recalls(own, objects[kind]) for own in ranked.T]
    return float(np.mean(figures)) if figures else np.nan


class MeanAp(WholeScore):
    least_overlaps = np.linspace(0.5, 0.95, 10)

    def score(
        self, output: Output, predictions: np.ndarray, examples: Examples
    ) -> float:
        true = list(map(TrueBoxes.from_rows, np.asarray(examples.y)))
        return mean_average_precision(list(predictions), true, self.least_overlaps)


class MeanAp50(MeanAp):
    least_overlaps = np.array([0.5])
