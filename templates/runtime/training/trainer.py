"""The training step, for both loops and both backends."""

from collections.abc import Sequence
from typing import Any

import keras

from ..backend.interface import Batch, Tensor
from ..keras_private import compiled_loss_weights
from .grader import Grader, Losses
from .state import RunState


class Trainer:
    """The parts of a step. On TensorFlow, each replica runs them on its own share."""

    def __init__(self, run: RunState, class_weights: Any = None) -> None:
        self.run, self.backend, self.model = run, run.backend, run.model
        self.class_weights = class_weights
        weights = compiled_loss_weights(self.model)
        self.grader = Grader(self.backend, run.fields, self.model.loss, weights)

    def compute_loss(
        self, batch: Batch, outputs: Tensor, penalties: Sequence[Tensor]
    ) -> tuple[Tensor, Losses]:
        """The loss to differentiate, and each example's loss.

        The first is this share's part of the mean over the whole batch's real
        examples, scaled up if the optimizer scales losses.
        """
        losses = self.grader.losses(batch, outputs, penalties, self.class_weights)
        total = losses["loss"]
        if batch.weights is None:
            loss = keras.ops.sum(total) / self.backend.whole_batch_size(total)
        else:
            count = self.backend.total(keras.ops.sum(batch.weights))
            loss = keras.ops.sum(total * batch.weights) / count
        return self.model.optimizer.scale_loss(loss), losses

    def gradients(self, batch: Batch) -> tuple[list[Tensor], Tensor, Losses]:
        """The gradients of `compute_loss`, the outputs, and each example's loss."""

        def loss_of(outputs: Tensor, penalties: Sequence[Tensor]) -> Any:
            return self.compute_loss(batch, outputs, penalties)

        return self.backend.gradients(self.model, batch.inputs, loss_of)

    def apply_gradients(self, gradients: list[Tensor]) -> None:
        self.backend.apply_gradients(self.model, gradients)

    def update_metrics(self, batch: Batch, outputs: Tensor, losses: Losses) -> None:
        phase = self.run.phase
        self.grader.measure(phase.metrics + phase.extra_metrics, batch, outputs, losses)

    def train_step(self, batch: Batch) -> None:
        gradients, outputs, losses = self.gradients(batch)
        self.apply_gradients(gradients)
        self.update_metrics(batch, outputs, losses)
