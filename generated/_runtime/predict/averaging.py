"""Predictions that come from several models or views, and scoring them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..examples.examples import Examples
from ..fields.collection import packed
from ..fields.output import Columns, Output
from ..keras_fixes.operations import Tensor
from ..loading.batches import EvalBatches
from ..loading.recipe import Batch, Recipe
from ..training.criterion import Criterion
from ..training.evaluator import Evaluator
from ..training.sums import Metrics
from .predictor import Loss, LossWeights, Predictor, Scores


class Part(NamedTuple):
    """Some of the examples, with the models whose mean is their prediction."""

    rows: np.ndarray
    predictors: Sequence[Predictor]  # which give each output's `share`
    fold: int | None = None


def mean_figures(found: Sequence[Scores], weights: Sequence[int] = ()) -> Scores:
    """Each figure's mean over those in which it is defined."""
    pairs = list(zip(found, weights or [1] * len(found), strict=True))
    means = {}
    for name in dict.fromkeys(name for each in found for name in each):
        figures, sizes = zip(
            *((each[name], size) for each, size in pairs if name in each), strict=True
        )
        means[name] = float(np.average(figures, weights=sizes))
    return means


class MeanEvaluator(Evaluator):
    """It scores predictions that are made already, which come as a batch's inputs."""

    means: dict[str, np.ndarray]

    def recipe_of(self, batches: EvalBatches) -> Recipe:
        recipe, outputs = super().recipe_of(batches), batches.fields.outputs
        count = len(recipe.arrays)

        def make(step: Tensor, *raw: Tensor) -> tuple[Tensor, ...]:
            means = zip(outputs, raw[count:], strict=True)
            given = {name: outputs[name].outputs_for(mean) for name, mean in means}
            return packed(given), recipe.make(step, *raw[:count])[1]

        def above_origin(name: str) -> np.ndarray:
            mean, origin = self.means[name], outputs[name].origin
            return np.asarray(mean - origin if origin.any() else mean, "float32")

        arrays = (*recipe.arrays, *map(above_origin, outputs))
        return dataclasses.replace(recipe, arrays=arrays, make=make)

    def test_step(self, batch: Batch) -> None:
        comparison = self.criterion.comparison
        losses = comparison.losses(batch, batch.inputs, [])
        comparison.measure(self.metrics, batch, batch.inputs, losses)


class Averaged(Predictor):
    parts: Sequence[Part]
    has_views: bool

    @functools.cached_property
    def means(self) -> dict[str, np.ndarray]:
        means: dict[str, np.ndarray] = {}
        for rows, predictors, _ in self.parts:
            for predictor in predictors:
                for name, predicted in predictor.predictions.items():
                    if name not in means:
                        means[name] = np.zeros(
                            (len(self.examples), *predicted.shape[1:]), "float32"
                        )
                    if predicted.dtype == np.float64:
                        means[name] = means[name].astype(float, copy=False)
                    means[name][rows] += predicted / len(predictors)
                del predictor.predictions  # which may be large
        return means

    @functools.cached_property
    def predictions(self) -> dict[str, np.ndarray]:
        return {
            name: out.from_share(self.means[name])
            for name, out in self.fields.outputs.items()
        }

    def on_changed(self, examples: Examples) -> Predictor:
        changed = super().on_changed(examples)
        assert isinstance(changed, Averaged)
        changed.has_views = self.has_views
        changed.parts = [
            Part(
                rows, [own.on_changed(examples.take(rows)) for own in predictors], fold
            )
            for rows, predictors, fold in self.parts
        ]
        return changed

    def folds(self) -> list[tuple[np.ndarray, int]]:
        return [(rows, fold) for rows, _, fold in self.parts if fold is not None]

    def more_columns(self) -> Columns:
        folds = np.zeros(len(self.examples), int)
        for part in self.parts:
            folds[part.rows] = part.fold or 0
        return {} if self.parts[0].fold is None else {"fold": folds}

    def shown(self, scores: Scores) -> dict[str, str]:
        """Each fold's figure stands beside that of them all."""
        shown = super().shown(
            {name: scores[name] for name in scores if name != "folds"}
        )
        for name in shown if "folds" in scores else ():
            by_fold = (
                f"{fold[name]:.4f}" if name in fold else "undefined"
                for fold in scores["folds"]
            )
            shown[name] += f" (by fold: {', '.join(by_fold)})"
        return shown

    def scores(self, loss: Loss, metrics: Metrics, loss_weights: LossWeights) -> Scores:
        """Of all examples together, and under "folds" of each fold."""
        kinds = [type(output) for output in self.fields.outputs.values()]
        if isinstance(loss, Criterion) or any(
            kind.outputs_for is Output.outputs_for for kind in kinds
        ):
            scores, of_parts = self.mean_scores(loss, metrics, loss_weights)
        else:
            score = self.scoring_means(loss, metrics, loss_weights)
            scores = score(slice(None))
            if not (self.has_views or any(part.predictors[1:] for part in self.parts)):
                # Only a fold's own model knows its penalties and its targets' scale.
                mean, of_parts = self.mean_scores(loss, metrics, loss_weights)
                scores |= {key: mean[key] for key in mean if key.endswith("loss")}
            elif self.parts[1:]:
                of_parts = [score(part.rows) for part in self.parts]
            else:
                of_parts = [scores]
        return scores if self.parts[0].fold is None else scores | {"folds": of_parts}

    def scoring_means(
        self, loss: Loss, metrics: Metrics, loss_weights: LossWeights
    ) -> Callable[[np.ndarray | slice], Scores]:
        """A function that scores the mean predictions of some rows."""
        criterion = self.criterion(loss, loss_weights)
        with self.backend.scope():
            evaluator = MeanEvaluator(criterion, metrics)

        def score(rows: np.ndarray | slice) -> Scores:
            evaluator.means = {name: mean[rows] for name, mean in self.means.items()}
            return evaluator.evaluate(
                dataclasses.replace(self.batches, examples=self.examples.take(rows))
            )

        return score

    def mean_scores(
        self, loss: Loss, metrics: Metrics, loss_weights: LossWeights
    ) -> tuple[Scores, list[Scores]]:
        """Where a prediction alone does not tell the loss, each model is scored by itself."""
        of_parts = [
            mean_figures(
                [
                    predictor.scores(loss, metrics, loss_weights)
                    for predictor in part.predictors
                ]
            )
            for part in self.parts
        ]
        return mean_figures(of_parts, [len(part.rows) for part in self.parts]), of_parts
