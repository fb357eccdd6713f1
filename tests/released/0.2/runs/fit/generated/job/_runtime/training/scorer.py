"""Measuring a model, so that each real example counts exactly once."""

from collections.abc import Sequence
from typing import Any

import keras

from ..backend.interface import Backend, Batch, Feed, Tensor
from ..backend.recipe import Recipe
from ..data.batches import EvalBatches
from ..fields.collection import Fields, packed, unpacked
from ..record import Logs
from .grader import Grader
from .sums import Metrics, reset, results, variables_of


def blank_outputs(model: keras.Model, fields: Fields) -> tuple[Any, Any]:
    """Targets and outputs of two examples, all 0."""
    targets, outputs = {}, {}
    specs = model.compute_output_spec(fields.blank_specs())
    for name, spec in unpacked(fields.outputs, specs).items():
        outputs[name] = keras.ops.zeros(shape := (2, *spec.shape[1:]))
        blank = fields.outputs[name].blank_targets(shape)
        targets[name] = keras.ops.convert_to_tensor(blank)
    return packed(targets), packed(outputs)


def build_metrics(
    metrics: Metrics, model: keras.Model, fields: Fields, grader: Grader
) -> None:
    """Some metrics make their variables only when they first see a batch."""
    late = [metric for metric in metrics if not isinstance(metric, keras.metrics.Mean)]
    if late:
        targets, outputs = blank_outputs(model, fields)
        with keras.StatelessScope():
            grader.measure(late, Batch(None, targets), outputs, {})


class Scorer:
    """Make it inside the backend's scope. A metric named "loss" averages the loss."""

    def __init__(
        self,
        backend: Backend,
        model: keras.Model,
        fields: Fields,
        grader: Grader,
        metrics: Metrics,
        frozen_weights: Sequence[keras.Variable] = (),
    ) -> None:
        self.backend, self.model = backend, model
        self.grader, self.metrics = grader, metrics
        # Keras skips frozen weights' regularizers, so a frozen phase would look best.
        self.skipped = [weight for weight in frozen_weights if weight.regularizer]
        build_metrics(metrics, model, fields, grader)
        self.test_steps = backend.repeat(
            self.test_step, model.variables, variables_of(metrics)
        )
        self.source: tuple[EvalBatches, Feed] | None = None

    def test_step(self, batch: Batch) -> None:
        outputs = self.model(batch.inputs, training=False)
        penalties: list[Tensor] = list(self.model.losses)
        for weight in self.skipped:
            penalties.append(weight.regularizer(weight))
        losses = self.grader.losses(batch, outputs, penalties)
        self.grader.measure(self.metrics, batch, outputs, losses)

    def recipe_of(self, batches: EvalBatches) -> Recipe:
        return batches.for_model().recipe()

    def feed_of(self, batches: EvalBatches) -> Feed:
        """It is kept between evaluations, as starting one takes longer than many steps."""
        if self.source is None or self.source[0] is not batches:
            self.source = batches, self.backend.feed(self.recipe_of(batches))
        return self.source[1]

    def evaluate(
        self,
        batches: EvalBatches,
        hooks: keras.callbacks.CallbackList | None = None,
        steps_per_call: int | None = None,
    ) -> Logs:
        hooks = hooks or keras.callbacks.CallbackList()
        feed, logs = self.feed_of(batches), {}
        steps_per_call = steps_per_call or len(batches)
        hooks.on_test_begin()
        reset(self.metrics)
        for first in range(0, len(batches), steps_per_call):
            count = min(steps_per_call, len(batches) - first)
            hooks.on_test_batch_begin(first)
            self.test_steps(feed, count)
            logs = results(self.metrics)
            hooks.on_test_batch_end(first + count - 1, dict(logs))
        hooks.on_test_end(dict(logs))
        return logs
