"""The training step, for both loops and both backends."""

from collections.abc import Sequence
from typing import Any

import keras

from ..backend.interface import Batch, Tensor
from .losses import example_losses, weigh_by_class, with_penalties
from .state import RunState
from .sums import add_batch


class Trainer:
    """The parts of a step. On TensorFlow, each replica runs them on its own share."""

    def __init__(self, run: RunState, class_weights: Any = None) -> None:
        self.run, self.backend, self.model = run, run.backend, run.model
        self.class_weights = class_weights

    def compute_loss(
        self, batch: Batch, outputs: Tensor, penalties: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The loss to differentiate, and each example's loss.

        The first is this share's part of the mean over the whole batch's real
        examples, scaled up if the optimizer scales losses.
        """
        losses = example_losses(self.model.loss, batch, outputs, self.backend)
        if self.class_weights is not None:
            losses = weigh_by_class(losses, batch.targets, self.class_weights)
        losses = with_penalties(losses, penalties)
        if batch.weights is None:
            loss = keras.ops.sum(losses) / self.backend.whole_batch_size(losses)
        else:
            count = self.backend.total(keras.ops.sum(batch.weights))
            loss = keras.ops.sum(losses * batch.weights) / count
        return self.model.optimizer.scale_loss(loss), losses

    def gradients(self, batch: Batch) -> tuple[list[Tensor], Tensor, Tensor]:
        """The gradients of `compute_loss`, the outputs, and each example's loss."""

        def loss_of(outputs: Tensor, penalties: Sequence[Tensor]) -> Any:
            return self.compute_loss(batch, outputs, penalties)

        return self.backend.gradients(self.model, batch.inputs, loss_of)

    def apply_gradients(self, gradients: list[Tensor]) -> None:
        self.backend.apply_gradients(self.model, gradients)

    def update_metrics(self, batch: Batch, outputs: Tensor, losses: Tensor) -> None:
        phase = self.run.phase
        add_batch(phase.metrics + phase.extra_metrics, batch, outputs, losses)

    def train_step(self, batch: Batch) -> None:
        gradients, outputs, losses = self.gradients(batch)
        self.apply_gradients(gradients)
        self.update_metrics(batch, outputs, losses)
