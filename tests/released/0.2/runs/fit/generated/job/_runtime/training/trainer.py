"""The training step, for both loops and both backends."""

from collections.abc import Sequence
from typing import Any

import keras

from ..backend.interface import Batch, Step, Tensor
from ..backend.recipe import Recipe
from ..keras_private import all_layers, compiled_loss_weights
from .draws import Shapes, shapes_drawn, taking_draws, with_draws
from .grader import Grader, Losses
from .state import RunState


class Trainer:
    """The parts of a step. On TensorFlow, each replica runs them on its own share."""

    def __init__(self, run: RunState, class_weights: Any = None) -> None:
        self.run, self.backend, self.model = run, run.backend, run.model
        self.class_weights = class_weights

    def study(self) -> None:
        """Once the phase has begun: find what a step needs."""
        model, fields = self.model, self.run.fields
        self.grader = Grader(
            self.backend, fields, model.loss, compiled_loss_weights(model)
        )
        self.shapes: Shapes = []  # of what a step draws
        if any(getattr(layer, "draws", False) for layer in all_layers(model)):
            self.shapes = shapes_drawn(self.run_model, fields.blank_inputs(2))

    def run_model(self, inputs: Any) -> None:
        self.model(inputs, training=True)

    def recipe(self) -> Recipe:
        recipe = self.run.batches.for_model().recipe()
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

    def compute_loss(
        self, batch: Batch, outputs: Tensor, penalties: Sequence[Tensor]
    ) -> tuple[Tensor, Losses]:
        """The loss to differentiate, scaled if the optimizer wants, and each example's."""
        losses = self.grader.losses(batch, outputs, penalties, self.class_weights)
        loss = self.share_of_mean(losses["loss"], batch)
        return self.model.optimizer.scale_loss(loss), losses

    def gradients(self, batch: Batch) -> tuple[list[Tensor], Tensor, Losses]:
        """The gradients of `compute_loss`, the outputs, and each example's loss."""

        def loss_of(outputs: Tensor, penalties: Sequence[Tensor]) -> Any:
            return self.compute_loss(batch, outputs, penalties)

        return self.backend.gradients(self.model, batch.inputs, loss_of)

    def apply_gradients(self, gradients: list[Tensor]) -> None:
        weights = self.model.trainable_variables
        self.backend.apply_gradients(self.model.optimizer, weights, gradients)

    def update_metrics(self, batch: Batch, outputs: Tensor, losses: Losses) -> None:
        phase = self.run.phase
        self.grader.measure(phase.metrics + phase.extra_metrics, batch, outputs, losses)

    def train_step(self, batch: Batch) -> None:
        gradients, outputs, losses = self.gradients(batch)
        self.apply_gradients(gradients)
        self.update_metrics(batch, outputs, losses)
