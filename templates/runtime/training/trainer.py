"""The training step, for both loops and both backends."""

import dataclasses
import functools
from collections.abc import Sequence

import keras

from ..keras_fixes.operations import Tensor
from ..loading.draws import Shapes, taking_draws, with_draws
from ..loading.recipe import Batch, Recipe, Step
from .comparison import Losses
from .criterion import Criterion, Outcome, PlainLoss, Update
from .state import RunState


class Trainer:
    """The parts of a step. On TensorFlow, each replica runs them on its own share."""

    def __init__(self, run: RunState, criterion: Criterion) -> None:
        self.run, self.backend, self.model = run, run.backend, run.model
        self.criterion, self.updates = criterion, criterion.updates
        self.shapes: Shapes = []  # of what a step draws

    def recipe(self) -> Recipe:
        phase = self.run.phase
        recipe = self.criterion.recipe(self.run.batches)
        recipe = dataclasses.replace(recipe, end=phase.start + phase.steps)
        return with_draws(recipe, self.shapes, self.run.seed)

    def for_recipe(self, step: Step) -> Step:
        """The step as it takes that recipe's batches."""
        return taking_draws(step, self.shapes)

    def share_of_mean(self, losses: Tensor, batch: Batch) -> Tensor:
        """This replica's part of the mean over the whole batch's real examples."""
        if batch.weights is None:
            return keras.ops.sum(losses) / self.backend.whole_batch_size(losses)
        count = self.backend.total(keras.ops.sum(batch.weights))
        return keras.ops.sum(losses * batch.weights) / count

    def objective_loss(self, update: Update, batch: Batch) -> tuple[Tensor, Outcome]:
        """The loss to differentiate, scaled if the optimizer wants, and each example's terms."""
        outcome = self.criterion.trained_outcome(update, batch)
        self.note_size(update, batch, outcome.losses)
        loss = self.share_of_mean(outcome.losses["loss"], batch)
        return update.optimizer.scale_loss(loss), outcome

    def objective_gradients(
        self, update: Update, batch: Batch
    ) -> tuple[list[Tensor], Outcome]:
        loss_of = functools.partial(self.objective_loss, update, batch)
        gradients, outcome = self.backend.gradients(
            self.model, update.optimizer, update.weights, loss_of
        )
        self.note_size(update, batch, outcome.losses)  # JAX forgot it with its trace
        return gradients, outcome

    def note_size(self, update: Update, batch: Batch, losses: Losses) -> None:
        if update.accumulation is not None:
            update.accumulation.note(batch, losses)

    def apply_update(self, update: Update, gradients: list[Tensor]) -> None:
        parts = update.optimizer, update.weights, gradients
        if update.accumulation is None:
            self.backend.apply_gradients(*parts)
        else:
            update.accumulation.apply(self.backend, *parts)

    def measure_outcomes(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        phase = self.run.phase
        self.criterion.measure(phase.metrics + phase.extra_metrics, batch, outcomes)

    def train_step(self, batch: Batch) -> None:
        outcomes = []
        for update in self.updates:
            gradients, outcome = self.objective_gradients(update, batch)
            self.apply_update(update, gradients)
            outcomes.append(outcome)
        self.measure_outcomes(batch, outcomes)

    # A custom loop spells the one update of a plain loss with these.

    def compute_loss(
        self, batch: Batch, outputs: Tensor, penalties: Sequence[Tensor]
    ) -> tuple[Tensor, Losses]:
        assert isinstance(self.criterion, PlainLoss)
        losses = self.criterion.training_losses(batch, outputs, penalties)
        self.note_size(self.updates[0], batch, losses)
        loss = self.share_of_mean(losses["loss"], batch)
        return self.model.optimizer.scale_loss(loss), losses

    def gradients(self, batch: Batch) -> tuple[list[Tensor], Tensor, Losses]:
        gradients, (losses, outputs) = self.objective_gradients(self.updates[0], batch)
        return gradients, outputs, losses

    def apply_gradients(self, gradients: list[Tensor]) -> None:
        self.apply_update(self.updates[0], gradients)

    def update_metrics(self, batch: Batch, outputs: Tensor, losses: Losses) -> None:
        self.measure_outcomes(batch, [Outcome(losses, outputs)])
