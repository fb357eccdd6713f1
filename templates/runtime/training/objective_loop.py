"""Training and scoring by objectives, whose optimizers take turns on each batch."""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from typing import Any

import keras

from ..backend.interface import Backend, Batch, Tensor
from ..backend.recipe import Recipe
from ..data.batches import EvalBatches
from ..fields.collection import Fields
from ..keras_private import compiled_metrics
from .draws import Shapes, drawing, shapes_drawn, taking_draws, with_draws
from .grader import Grader, Losses, of_outputs
from .loop import Loop
from .objectives import Evaluation, Outcome, Update
from .scorer import Scorer, blank_outputs
from .state import RunState
from .sums import Metrics


class Objectives:
    """What a model is compiled with in place of a loss. Call `study` first."""

    def __init__(self, updates: Sequence[Update]) -> None:
        self.updates, self.loop_type = updates, ObjectiveLoop
        # An objective that takes several turns is logged for its first.
        self.logged = {update.name: update for update in reversed(updates)}
        self.logged = {update.name: self.logged[update.name] for update in updates}

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> None:
        sys.exit("This phase has objectives, which Keras's own methods can't compute.")

    def study(self, backend: Backend, model: keras.Model, fields: Fields) -> None:
        """Find each objective's terms and draws. Call it outside the backend's scope."""
        self.backend, self.model, self.fields = backend, model, fields
        self.grader = Grader(backend, fields, dict.fromkeys(fields.outputs))
        self.shapes: dict[str, Shapes] = {}
        self.terms: list[str] = []
        self.gathers = False
        blanks = fields.whole.blank_inputs(2), blank_outputs(model, fields)[0]
        for name, update in self.logged.items():
            self.shapes[name] = shapes_drawn(
                functools.partial(self.note_terms, update), blanks
            )
        if twice := {name for name in self.terms if self.terms.count(name) > 1}:
            sys.exit(f"Two terms would be logged as {min(twice)!r}: rename one.")

    def note_terms(self, update: Update, blanks: Any) -> None:
        evaluation = Evaluation(self.backend, self.model, self.fields, Batch(*blanks))
        self.terms += self.by_logged_name(update, evaluation.run(update, True).losses)
        self.gathers |= evaluation.has_gathered

    def recipe_from(self, recipe: Recipe, shapes: Shapes, seed: int | None) -> Recipe:
        """Among `all_examples`, a repeat would be taken for another example."""
        return with_draws(dataclasses.replace(recipe, wraps=self.gathers), shapes, seed)

    def by_logged_name(self, update: Update, losses: Losses) -> Losses:
        own = {update.name: losses["loss"]} if len(self.logged) > 1 else {}
        return own | {name: losses[name] for name in losses if name != "loss"}

    def outcome(self, update: Update, batch: Batch, is_training: bool) -> Outcome:
        evaluation = Evaluation(self.backend, self.model, self.fields, batch)
        return evaluation.run(update, is_training)

    def drawn_by(self, updates: Sequence[Update]) -> Shapes:
        return [shape for update in updates for shape in self.shapes[update.name]]

    def with_terms(self, metrics: Metrics) -> list[keras.Metric]:
        """A mean of each term, after that of the loss. Call it in the backend's scope."""
        if not metrics or metrics[0].name != "loss":
            return list(metrics)
        means = [keras.metrics.Mean(name=name) for name in self.terms]
        return [metrics[0], *means, *metrics[1:]]

    def measure(
        self, metrics: Metrics, batch: Batch, turns: Sequence[tuple[Update, Outcome]]
    ) -> None:
        firsts = [
            (update, own) for update, own in turns if update is self.logged[update.name]
        ]
        losses = {
            "loss": functools.reduce(
                keras.ops.add, [own.losses["loss"] for _, own in firsts]
            )
        }
        outputs = None
        for update, own in firsts:
            losses |= self.by_logged_name(update, own.losses)
            outputs = own.outputs if outputs is None else outputs
        for metric in metrics:
            if metric.name in losses:
                metric.update_state(losses[metric.name], batch.weights)
        others = [metric for metric in metrics if metric.name not in losses]
        if others:
            if outputs is None:
                inputs = Evaluation(
                    self.backend, self.model, self.fields, batch
                ).own_inputs
                with drawing(None):
                    outputs = self.model(inputs, training=False)
            self.grader.measure(others, batch, outputs, {})

    def scorer(
        self, backend: Backend, model: keras.Model, fields: Fields, metrics: Metrics
    ) -> Scorer:
        """For a model that is not being trained."""
        self.study(backend, model, fields)
        with backend.scope():
            return ObjectiveScorer(self, self.with_terms(metrics))


def compile_updates(
    model: keras.Model, updates: Sequence[Update], metrics: Any = None
) -> None:
    """In place of `model.compile`. The first optimizer's rate is the one that is logged."""
    model.compile(
        optimizer=updates[0].optimizer, loss=Objectives(updates), metrics=metrics
    )


class ObjectiveScorer(Scorer):
    def __init__(self, objectives: Objectives, metrics: Metrics) -> None:
        self.objectives, self.updates = objectives, list(objectives.logged.values())
        self.shapes = objectives.drawn_by(self.updates)
        parts = objectives.backend, objectives.model, objectives.fields
        super().__init__(*parts, objectives.grader, metrics)

    def recipe_of(self, batches: EvalBatches) -> Recipe:
        return self.objectives.recipe_from(batches.recipe(), self.shapes, None)

    def test_step(self, batch: Batch) -> None:
        taking_draws(self.score, self.shapes)(batch)

    def score(self, batch: Batch) -> None:
        turns = []
        for update in self.updates:
            losses = self.objectives.outcome(update, batch, is_training=False).losses
            turns.append(
                (update, Outcome(losses, None))
            )  # metrics see what is predicted
        self.objectives.measure(self.metrics, batch, turns)


class ObjectiveLoop(Loop):
    objectives: Objectives
    updates: Sequence[Update]

    @staticmethod
    def make_metrics(run: RunState) -> list[keras.Metric]:
        model, outputs = run.model, run.fields.outputs
        model.loss.study(run.backend, model, run.fields)
        own = compiled_metrics(model) or []
        with run.backend.scope():
            if isinstance(own, dict):
                own = of_outputs(
                    {name: own.get(name, []) for name in outputs}, losses=False
                )
            metrics: list[keras.Metric] = model.loss.with_terms(
                [model.metrics[0], *own]
            )
        return metrics

    def study(self) -> None:
        self.objectives, self.updates = self.model.loss, self.model.loss.updates
        self.grader, self.shapes = self.objectives.grader, self.objectives.drawn_by(
            self.updates
        )
        self.phase.terms = self.objectives.terms
        for update in self.updates:
            update.weights = [w for w in update.held_by(self.model) if w.trainable]
            if not update.weights:
                sys.exit(f"`freeze` leaves nothing for {update.name} to train.")

    def make_scorer(self, frozen_weights: Sequence[keras.Variable]) -> Scorer:
        return ObjectiveScorer(self.objectives, self.phase.metrics)

    def recipe(self) -> Recipe:
        return self.objectives.recipe_from(
            self.run.batches.recipe(), self.shapes, self.run.seed
        )

    def objective_loss(self, update: Update, batch: Batch) -> tuple[Tensor, Outcome]:
        """The loss to differentiate, as of `compute_loss`, and each example's terms."""
        outcome = self.objectives.outcome(update, batch, is_training=True)
        loss = self.share_of_mean(outcome.losses["loss"], batch)
        return update.optimizer.scale_loss(loss), outcome

    def objective_gradients(
        self, update: Update, batch: Batch
    ) -> tuple[list[Tensor], Outcome]:
        loss_of = functools.partial(self.objective_loss, update, batch)
        return self.backend.gradients_of(
            self.model, update.optimizer, update.weights, loss_of
        )

    def apply_update(self, update: Update, gradients: list[Tensor]) -> None:
        self.backend.apply_gradients(update.optimizer, update.weights, gradients)

    def measure_outcomes(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        turns = list(zip(self.updates, outcomes, strict=True))
        self.objectives.measure(
            self.phase.metrics + self.phase.extra_metrics, batch, turns
        )

    def train_step(self, batch: Batch) -> None:
        outcomes = []
        for update in self.updates:
            gradients, outcome = self.objective_gradients(update, batch)
            self.apply_update(update, gradients)
            outcomes.append(outcome)
        self.measure_outcomes(batch, outcomes)
