"""Measuring a model, so that each real example counts exactly once."""

import keras

from ..fields.collection import Fields, packed, unpacked
from ..keras_fixes.operations import Tensor
from ..loading.batches import EvalBatches
from ..loading.draws import taking_draws, with_draws
from ..loading.loader import Loader
from ..loading.recipe import Batch, Recipe
from ..model.borrowed import variables_read_by
from ..runs.record import Logs
from .criterion import Criterion
from .sums import Metrics, reset, results, variables_of


def blank_outputs(model: keras.Model, fields: Fields) -> tuple[Tensor, Tensor]:
    """Targets and outputs of two examples, all 0."""
    targets, outputs = {}, {}
    specs = model.compute_output_spec(fields.blank_specs())
    for name, spec in unpacked(fields.outputs, specs).items():
        outputs[name] = keras.ops.zeros(shape := (2, *spec.shape[1:]))
        blank = fields.outputs[name].blank_targets(shape)
        targets[name] = keras.ops.convert_to_tensor(blank)
    return packed(targets), packed(outputs)


def build_metrics(metrics: Metrics, criterion: Criterion) -> None:
    """Some metrics make their variables only when they first see a batch."""
    late = [metric for metric in metrics if not isinstance(metric, keras.metrics.Mean)]
    if late:
        targets, outputs = blank_outputs(criterion.model, criterion.fields)
        with keras.StatelessScope():
            criterion.comparison.measure(late, Batch(None, targets), outputs, {})


class Evaluator:
    """Make it inside the backend's scope. A metric named "loss" averages the loss."""

    def __init__(self, criterion: Criterion, metrics: Metrics) -> None:
        self.criterion, self.metrics = criterion, metrics
        self.backend, self.model = criterion.backend, criterion.model
        self.shapes = criterion.drawn_shapes(is_training=False)
        build_metrics(metrics, criterion)
        self.test_steps = self.backend.repeat(
            taking_draws(self.test_step, self.shapes),
            variables_read_by(self.model),
            variables_of(metrics),
        )
        self.source: tuple[EvalBatches, Loader] | None = None

    def test_step(self, batch: Batch) -> None:
        self.criterion.score(self.metrics, batch)

    def recipe_of(self, batches: EvalBatches) -> Recipe:
        return with_draws(self.criterion.recipe(batches), self.shapes, None)

    def loader_of(self, batches: EvalBatches) -> Loader:
        """It is kept between evaluations, as starting one takes longer than many steps."""
        if self.source is None or self.source[0] is not batches:
            self.source = batches, self.backend.loader(self.recipe_of(batches))
        return self.source[1]

    def evaluate(
        self,
        batches: EvalBatches,
        hooks: keras.callbacks.CallbackList | None = None,
        steps_per_call: int | None = None,
    ) -> Logs:
        hooks = hooks or keras.callbacks.CallbackList()
        loader, logs = self.loader_of(batches), {}
        steps_per_call = steps_per_call or len(batches)
        hooks.on_test_begin()
        reset(self.metrics)
        for first in range(0, len(batches), steps_per_call):
            count = min(steps_per_call, len(batches) - first)
            hooks.on_test_batch_begin(first)
            self.test_steps(loader, count)
            logs = results(self.metrics)
            hooks.on_test_batch_end(first + count - 1, dict(logs))
        hooks.on_test_end(dict(logs))
        return logs
