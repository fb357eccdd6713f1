"""Accumulated gradients that add up to those of the larger batch."""

import keras

from ..backends.interface import Backend
from ..errors import ScriptError
from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.private import accumulators_of, calls_of, inner_optimizer
from ..keras_fixes.tensors import Variables
from ..loading.recipe import Batch
from .comparison import SHARE, SPREAD, Losses
from .criterion import Accumulator


class Accumulation(Accumulator):
    """Weighs each batch by the rows or positions that count in it. Keras weighs all alike."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        # Both are this replica's shares.
        self.gathered = self.add_variable((), "zeros")  # since the last update
        self.latest = self.add_variable((), "zeros")
        self.spread = self.add_variable((), "zeros")  # the widest of any batch

    def note(self, batch: Batch, losses: Losses) -> None:
        rows = ops.ones_like(losses["loss"]) if batch.weights is None else batch.weights
        self.latest.assign(ops.sum(rows) * losses.get(SHARE, 1.0))
        if SPREAD in losses:
            widest = ops.maximum(ops.convert_to_tensor(self.spread), losses[SPREAD])
            self.spread.assign(widest)

    def check(self) -> None:
        """A batch has one gradient, so all parts of its loss must want one weight."""
        if self.spread.numpy() > 1e-5:
            raise ScriptError(
                "The outputs or terms of this loss skip different positions, so accumulated "
                "gradients would not be those of a larger batch: remove "
                "`gradient_accumulation_steps`, and raise `batch` as far as memory allows."
            )

    def apply(
        self,
        backend: Backend,
        optimizer: keras.Optimizer,
        weights: Variables,
        gradients: list[Tensor],
    ) -> None:
        """After k batches, Keras's accumulators hold k times their weighted mean."""
        inner = inner_optimizer(optimizer)

        def batches_held() -> Tensor:
            calls = ops.convert_to_tensor(calls_of(inner))
            return ops.cast(calls % inner.gradient_accumulation_steps, "float32")

        held, replicas = batches_held(), backend.total(ops.ones(()))
        latest = backend.total(ops.convert_to_tensor(self.latest))
        before = backend.total(ops.convert_to_tensor(self.gathered)) - 1
        # It is stored with 1 added, as 0 comes from a checkpoint that has no count.
        before = ops.where(before < -0.5, held * latest, before) * ops.sign(held)
        share = ops.where(
            before + latest > 0,
            ops.divide_no_nan(latest, before + latest),
            1 / (held + 1),
        )
        of_new = (held + 1) * share
        of_held = (ops.divide_no_nan(held + 1 - of_new, held) - 1) / replicas
        accumulators = accumulators_of(inner)
        evened = [
            of_new
            * (
                0.0
                if gradient is None
                else ops.convert_to_tensor(gradient, sparse=False)
            )
            + optimizer.scale_loss(of_held * ops.convert_to_tensor(accumulator))
            for gradient, accumulator in zip(gradients, accumulators, strict=True)
        ]
        backend.apply_gradients(optimizer, weights, evened)
        # Loss scaling passes over a batch whose gradients overflow.
        is_taken = ops.not_equal(batches_held(), held)
        self.gathered.assign((before + ops.where(is_taken, latest, 0.0) + 1) / replicas)
