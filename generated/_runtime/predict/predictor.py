"""A trained model at work on some examples."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import keras
import numpy as np

from ..backends.interface import Backend
from ..examples.examples import Examples, checksum
from ..fields.output import Columns
from ..io.process_group import PROCESSES
from ..loading.batches import EvalBatches
from ..loading.recipe import Recipe
from ..model.weights import without_spare_weights
from ..runs.record import Record
from ..training.criterion import Criterion, criterion_type
from ..training.evaluator import Evaluator
from ..training.sums import Metrics, PartOfLoss
from ..training.whole_outputs import whole_predictions, whole_scorers, whole_scores
from .cells import predicted_columns

Loss: TypeAlias = keras.Loss | Mapping[str, keras.Loss] | Criterion
LossWeights: TypeAlias = float | Mapping[str, float] | None
Scores: TypeAlias = Record  # figures, and such lists as those of each fold


class Predictor:
    asked: Sequence[str] = ()  # the names of the figures that it was last scored by

    def __init__(
        self,
        backend: Backend,
        model: keras.Model,
        predict: Callable[[Recipe], Iterator[dict[str, np.ndarray]]],
        batches: EvalBatches,
    ) -> None:
        self.backend, self.model, self.predict = backend, model, predict
        self.batches = batches
        self.fields, self.examples = batches.fields, batches.examples
        self.fields.check(self.examples)
        if PROCESSES.size > 1:
            self.require_one_job()

    def require_one_job(self) -> None:
        """Each process predicts some rows of every batch."""
        weights = [np.asarray(weight) for weight in self.model.weights]
        facts = {
            "the examples": checksum(self.examples),
            "the weights": [zlib.crc32(weight.tobytes()) for weight in weights],
            "the scaling": self.fields.learned,
            "the batch": self.batches.size,
        }
        PROCESSES.require_agreement(facts, "give all the same scripts, flags and data")

    def evaluate(
        self,
        loss: Loss,
        metrics: Metrics,
        loss_weights: LossWeights = None,
        rescored: Callable[["Predictor", Scores], Scores] | None = None,
    ) -> Scores:
        """Print and give each metric. They must be made in the backend's scope."""
        with self.backend.naming_failures():
            scores = self.scores(loss, metrics, loss_weights)
        self.asked = [metric.name for metric in metrics]
        scores = rescored(self, scores) if rescored else scores
        for name, text in self.shown(scores).items():
            print(f"{name}: {text}")
        own = (metric.name for metric in metrics if not isinstance(metric, PartOfLoss))
        for name in (name for name in own if name not in scores):
            print(f"{name}: undefined on these rows")
        return scores

    def shown(self, scores: Scores) -> dict[str, str]:
        return {name: f"{score:.4f}" for name, score in scores.items()}

    def criterion(self, loss: Loss, loss_weights: LossWeights) -> Criterion:
        found = (
            loss
            if isinstance(loss, Criterion)
            else criterion_type(loss)(loss, loss_weights)
        )
        found.study(self.backend, self.model, self.fields.for_model())
        return found

    def scores(self, loss: Loss, metrics: Metrics, loss_weights: LossWeights) -> Scores:
        criterion = self.criterion(loss, loss_weights)
        with self.backend.scope():
            evaluator = Evaluator(criterion, criterion.with_terms(metrics))
        with without_spare_weights(self.model):
            scores: Scores = evaluator.evaluate(self.batches)
        if whole_scorers(metrics, outputs := self.fields.outputs):
            scores |= whole_scores(metrics, outputs, self.predictions, self.examples)
        return scores

    @functools.cached_property
    def predictions(self) -> dict[str, np.ndarray]:
        """For each output: the probabilities, values or error of each example, in order."""
        found = whole_predictions(self.backend, self.model, self.batches)
        others = {n: own for n, own in self.fields.outputs.items() if n not in found}
        with self.backend.naming_failures():
            parts = list(self.predict(self.batches.inputs())) if others else []
        for name, output in others.items():
            values = np.concatenate([part[name] for part in parts])[
                : len(self.examples)
            ]
            found[name] = values + output.origin if output.origin.any() else values
        return found

    def on_changed(self, examples: Examples) -> "Predictor":
        """The same rows, with other values."""
        batches = dataclasses.replace(self.batches, examples=examples)
        return type(self)(self.backend, self.model, self.predict, batches)

    def folds(self) -> list[tuple[np.ndarray, int]]:
        """Out of fold: the rows that each fold predicts, and its number."""
        return []

    def more_columns(self) -> Columns:
        return {}

    def columns(self, contents: Mapping[str, str]) -> Columns:
        return predicted_columns(
            self.fields, self.examples, self.predictions, contents, self.more_columns()
        )
