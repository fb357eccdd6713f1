"""Compares a model's outputs with their targets, for the loss and for the metrics."""

import functools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import keras
import numpy as np

from ..backends.interface import Backend
from ..fields.collection import Fields, unpacked
from ..fields.output import Output
from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.tensors import stretched
from ..loading.recipe import Batch
from .losses import losses_and_share, with_penalties
from .sums import Metrics, PartOfLoss, add_batch, to_be_logged

Losses: TypeAlias = dict[str, Tensor]  # of each example, by the name that is logged
# After such a name: the share of the batch's positions that count in that loss.
COUNTING = " counting"
SHARE = f"loss{COUNTING}"
SPREAD = "loss spread"  # how far apart those shares are, among the parts of a loss
METRICS_OF_DIFFERENCES = (
    keras.metrics.LogCoshError,
    keras.metrics.MeanAbsoluteError,
    keras.metrics.MeanSquaredError,
    keras.metrics.RootMeanSquaredError,
)


def of_outputs(
    metrics: Mapping[str, Metrics], losses: bool = True
) -> list[keras.Metric]:
    """Several outputs' metrics as one list, with a mean of each one's loss."""
    found = []
    for name, listed_metrics in metrics.items():
        own = f"{name}_loss"
        means = [keras.metrics.Mean(name=own), PartOfLoss(own)] if losses else []
        for metric in (*means, *listed_metrics):
            metric.output_name = name
            found.append(metric)
    return found


def both_weights(first: Tensor, second: Tensor) -> Tensor:
    """Either may be None, and the second may have more axes."""
    if first is None or second is None:
        return second if first is None else first
    return stretched(first, second) * second


def of_shares(shares: Sequence[Tensor | None]) -> Losses:
    """What a loss's parts say of the whole. A part that has no mask counts everywhere."""
    masked = [share for share in shares if share is not None]
    found = {SHARE: masked[0]} if masked and len(masked) == len(shares) else {}
    if masked and len(shares) > 1:
        gaps = (ops.abs((1.0 if x is None else x) - masked[0]) for x in shares)
        found[SPREAD] = functools.reduce(ops.maximum, gaps)
    return found


def add_loss(
    mean: keras.Metric, losses: Tensor, weights: Tensor, share: Tensor
) -> None:
    if share is not None:  # or a batch of short texts would count too much
        weights = both_weights(weights, share * ops.ones_like(losses))
    mean.update_state(losses, weights)


def by_position(values: Tensor, output: Output) -> Tensor:
    """A metric sees each position as an example."""
    if not output.positions:
        return values
    return ops.reshape(values, (-1, *values.shape[1 + len(output.positions) :]))


class Comparison:
    """With several outputs, `loss` and `loss_weights` are dicts, as in `compile`."""

    def __init__(
        self,
        backend: Backend,
        fields: Fields,
        loss: keras.Loss | Mapping[str, keras.Loss | None],
        loss_weights: float | Mapping[str, float] | None = None,
    ) -> None:
        self.backend, self.outputs = backend, fields.outputs
        self.loss = unpacked(self.outputs, loss)
        self.loss_weights = {}
        if loss_weights is not None:
            self.loss_weights = unpacked(self.outputs, loss_weights)

    def parts(self, batch: Batch, outputs: Tensor) -> dict[str, tuple[Tensor, ...]]:
        """For each output: its targets, which of them are real, and the model's values."""
        targets, given = (
            unpacked(self.outputs, each) for each in (batch.targets, outputs)
        )
        return {
            name: (*output.split(targets[name]), given[name])
            for name, output in self.outputs.items()
        }

    def losses(
        self,
        batch: Batch,
        outputs: Tensor,
        penalties: Sequence[Tensor],
        class_weights: Sequence[float] | None = None,
    ) -> Losses:
        losses, terms, shares = {}, [], []
        for name, (targets, known, given) in self.parts(batch, outputs).items():
            own = Batch(None, targets, batch.weights)
            values, share = losses_and_share(
                self.loss[name], own, given, self.backend, known, class_weights
            )
            if batch.row_weights is not None:
                values *= batch.row_weights
            if len(self.outputs) > 1:
                losses[f"{name}_loss"] = values
                if share is not None:
                    losses[f"{name}_loss{COUNTING}"] = share
            shares.append(share)
            weight = self.loss_weights.get(name)
            terms.append(values if weight is None else values * weight)
        losses["loss"] = with_penalties(
            functools.reduce(ops.add, terms), penalties, batch, self.backend
        )
        return losses | of_shares(shares)

    def measure(
        self, metrics: Metrics, batch: Batch, outputs: Tensor, losses: Losses
    ) -> None:
        parts = self.parts(batch, outputs)
        # A loss is the mean over the rows that have a target for it.
        counted = {
            name: None if output.positions else parts[name][1]
            for name, output in self.outputs.items()
        }
        always = any(known is None for known in counted.values())
        in_any = None if always else functools.reduce(ops.maximum, counted.values())
        for metric in to_be_logged(metrics):
            name = getattr(metric, "output_name", next(iter(self.outputs)))
            if isinstance(metric, PartOfLoss):
                if metric.of + COUNTING in losses:
                    metric.factor = self.loss_weights.get(name, 1.0)
                    weights = both_weights(batch.weights, in_any)
                    add_loss(metric, losses[metric.of], weights, losses.get(SHARE))
            elif metric.name in losses:
                known = in_any if metric.name == "loss" else counted[name]
                weights = both_weights(batch.weights, known)
                share = losses.get(metric.name + COUNTING)
                add_loss(metric, losses[metric.name], weights, share)
            else:
                self.add(metric, self.outputs[name], batch.weights, *parts[name])

    def add(
        self,
        metric: keras.Metric,
        output: Output,
        weights: Tensor,
        targets: Tensor,
        known: Tensor,
        given: Tensor,
    ) -> None:
        wants_centring = getattr(metric, "wants_centring", False)
        is_of_differences = wants_centring or type(metric) in METRICS_OF_DIFFERENCES
        convert = output.above_origin if is_of_differences else output.in_units
        targets, given = (convert(output.measured(own)) for own in (targets, given))
        if wants_centring:
            centre = np.where(output.origin, 0, output.centre).astype("float32")
            targets, given = targets - centre, given - centre
        if hasattr(metric, "logits_of"):
            given = metric.logits_of(given)
        weights = both_weights(weights, known)
        flat = (by_position(each, output) for each in (targets, given, weights))
        add_batch(metric, *flat)
