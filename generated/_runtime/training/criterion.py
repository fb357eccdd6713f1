"""What a phase makes small. A plain loss is one update of the whole model."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import keras

from ..backends.interface import Backend
from ..fields.collection import Fields
from ..keras_fixes.operations import Tensor
from ..keras_fixes.private import all_layers, compiled_metrics, inner_optimizer
from ..keras_fixes.tensors import Variables
from ..loading.batches import EvalBatches, TrainBatches
from ..loading.draws import Shapes, shapes_drawn
from ..loading.recipe import Batch, Recipe
from ..model.weights import networks_of, spare_weights
from .comparison import Comparison, Losses, of_outputs
from .logits import keeping_logits
from .sums import Carried, Metrics

Terms: TypeAlias = Tensor | Mapping[str, Tensor]  # several have their logged names
WHOLE_MODEL = "model"


class Accumulator(Carried, abc.ABC):
    """What stands between gradients and an optimizer that accumulates them."""

    @abc.abstractmethod
    def note(self, batch: Batch, losses: Losses) -> None:
        """How much this batch counts among the others."""

    @abc.abstractmethod
    def check(self) -> None:
        """Between steps: stop if their batches could not be weighed rightly."""

    @abc.abstractmethod
    def apply(
        self,
        backend: Backend,
        optimizer: keras.Optimizer,
        weights: Variables,
        gradients: list[Tensor],
    ) -> None: ...


@dataclasses.dataclass
class Update:
    """An objective, the networks that it trains, and their optimizer.

    The function asks for inputs, targets and networks by its parameters' names. `names`
    has the spec's name for any that the script spells otherwise. `trial` tries a user's
    function on some examples, before the first step.
    """

    function: Callable[..., Terms]
    trains: Sequence[str]
    optimizer: keras.Optimizer = None
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    trial: "Callable[[Criterion, Update, TrainBatches], None] | None" = None
    adds_to_losses: bool = False  # whether a term has more in it than Keras's losses
    weights: Variables = ()  # those that it updates, once its phase has begun
    accumulation: Accumulator | None = None  # if its optimizer accumulates gradients

    @property
    def name(self) -> str:
        own: str = getattr(self.function, "func", self.function).__name__
        return self.names.get(own, own)

    def held_by(self, model: keras.Model) -> list[keras.Variable]:
        """The weights of what it trains, whether or not they are frozen."""
        networks, spare = networks_of(model), set(map(id, spare_weights(model)))
        held = {
            id(weight)
            for name in self.trains
            for weight in networks.get(name, model).weights
            if name in networks or id(weight) not in spare
        }
        return [weight for weight in model.weights if id(weight) in held]


class Outcome(NamedTuple):
    losses: (
        Losses  # each example's terms, and under "loss" their sum with the penalties
    )
    outputs: (
        Tensor  # the model's, if the objective applied it to the batch's own inputs
    )


class Criterion(abc.ABC):
    """Its updates take turns on each batch. Call `study` first."""

    updates: Sequence[Update]
    comparison: Comparison
    terms: Sequence[str] = ()  # that are logged beside the loss
    accumulator: type[Accumulator] | None = None

    def study(self, backend: Backend, model: keras.Model, fields: Fields) -> None:
        """Call it outside the backend's scope."""
        self.backend, self.model, self.fields = backend, model, fields

    @abc.abstractmethod
    def choose_weights(self) -> None:
        """Give each update its own, once the phase has frozen what it will."""

    @abc.abstractmethod
    def drawn_shapes(self, is_training: bool) -> Shapes:
        """Of the random numbers that a step takes with its batch."""

    @abc.abstractmethod
    def recipe(self, batches: TrainBatches | EvalBatches) -> Recipe:
        """With the inputs that it needs."""

    @abc.abstractmethod
    def outcome(self, update: Update, batch: Batch, is_training: bool) -> Outcome: ...

    @abc.abstractmethod
    def measure(
        self, metrics: Metrics, batch: Batch, outcomes: Sequence[Outcome]
    ) -> None:
        """After a training step, with the outcome of each update."""

    def trained_outcome(self, update: Update, batch: Batch) -> Outcome:
        with keeping_logits(self.model):
            return self.outcome(update, batch, is_training=True)

    def score(self, metrics: Metrics, batch: Batch) -> None:
        """A held-out batch."""
        with keeping_logits(self.model):
            self.measure_held_out(metrics, batch)

    def measure_held_out(self, metrics: Metrics, batch: Batch) -> None:
        outcomes = [self.outcome(update, batch, False) for update in self.updates]
        self.measure(metrics, batch, outcomes)

    def with_terms(self, metrics: Metrics) -> list[keras.Metric]:
        """A mean of each term, after that of the loss. Call it in the backend's scope."""
        if not metrics or metrics[0].name != "loss":
            return list(metrics)
        means = [keras.metrics.Mean(name=name) for name in self.terms]
        return [metrics[0], *means, *metrics[1:]]

    def training_metrics(self) -> list[keras.Metric]:
        """The compiled model's running loss, then the terms and its metrics."""
        own, outputs = compiled_metrics(self.model) or [], self.fields.outputs
        with self.backend.scope():
            if len(outputs) > 1:
                listed = {name: dict(own).get(name, []) for name in outputs}
                own = of_outputs(listed, losses=isinstance(self, PlainLoss))
            return self.with_terms([self.model.metrics[0], *own]) + self.accumulators()

    def accumulators(self) -> list[Accumulator]:
        for turn, update in enumerate(self.updates):
            steps = inner_optimizer(update.optimizer).gradient_accumulation_steps
            if self.accumulator and steps:
                name = f"accumulated-batches{turn or ''}"
                update.accumulation = self.accumulator(name=name)
        return [each.accumulation for each in self.updates if each.accumulation]


class PlainLoss(Criterion):
    """With several outputs, `loss` and `loss_weights` are dicts, as in `compile`."""

    def __init__(
        self,
        loss: keras.Loss | Mapping[str, keras.Loss],
        loss_weights: float | Mapping[str, float] | None = None,
        optimizer: keras.Optimizer | None = None,
        class_weights: Sequence[float] | None = None,
        frozen_weights: Variables = (),
    ) -> None:
        self.loss, self.loss_weights = loss, loss_weights
        self.class_weights, self.frozen_weights = class_weights, frozen_weights
        self.updates = [Update(self.outcome, [WHOLE_MODEL], optimizer)]

    def study(self, backend: Backend, model: keras.Model, fields: Fields) -> None:
        super().study(backend, model, fields)
        self.comparison = Comparison(backend, fields, self.loss, self.loss_weights)
        self.compare = backend.as_traced(
            self.comparison.losses, self.comparison.loss.values()
        )

    def choose_weights(self) -> None:
        self.updates[0].weights = self.model.trainable_variables

    def drawn_shapes(self, is_training: bool) -> Shapes:
        layers = all_layers(self.model) if is_training else ()
        if not any(getattr(layer, "draws", False) for layer in layers):
            return []
        run_model = functools.partial(self.model, training=True)
        return shapes_drawn(run_model, self.fields.blank_inputs(2))

    def recipe(self, batches: TrainBatches | EvalBatches) -> Recipe:
        return batches.for_model().recipe()

    def outcome(self, update: Update, batch: Batch, is_training: bool) -> Outcome:
        outputs = self.model(batch.inputs, training=is_training)
        penalties = list(self.model.losses)
        if is_training:
            return Outcome(self.training_losses(batch, outputs, penalties), outputs)
        # Keras skips frozen weights' regularizers, so a frozen phase would look best.
        penalties += [w.regularizer(w) for w in self.frozen_weights if w.regularizer]
        return Outcome(self.compare(batch, outputs, penalties), outputs)

    def training_losses(
        self, batch: Batch, outputs: Tensor, penalties: Sequence[Tensor]
    ) -> Losses:
        return self.compare(batch, outputs, penalties, self.class_weights)

    def measure(
        self, metrics: Metrics, batch: Batch, outcomes: Sequence[Outcome]
    ) -> None:
        [(losses, outputs)] = outcomes
        measure = self.backend.as_traced(self.comparison.measure, metrics)
        measure(metrics, batch, outputs, losses)


def criterion_type(loss: object) -> type[PlainLoss]:
    """A loss that needs more of the model than its outputs names its own."""
    found: type[PlainLoss] = getattr(loss, "criterion", PlainLoss)
    return found
