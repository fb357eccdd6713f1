"""Training and scoring by objectives, whose optimizers take turns on each batch."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence

import keras

from ..backends.interface import Backend
from ..errors import ScriptError
from ..fields.collection import Fields
from ..keras_fixes.operations import Tensor
from ..loading.batches import EvalBatches, TrainBatches
from ..loading.draws import Shapes, shapes_drawn
from ..loading.recipe import Batch, Recipe
from ..model.draws import drawing
from .comparison import SHARE, SPREAD, Comparison, Losses, add_loss
from .criterion import Criterion, Outcome, Update
from .evaluator import blank_outputs
from .objectives import Evaluation
from .sums import Metrics, to_be_logged


class Objectives(Criterion):
    """What a model is compiled with in place of a loss."""

    def __init__(self, updates: Sequence[Update]) -> None:
        self.updates = updates
        # An objective that takes several turns is logged for its first.
        self.logged = {update.name: update for update in reversed(updates)}
        self.logged = {update.name: self.logged[update.name] for update in updates}

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> None:
        raise ScriptError(
            "This phase has objectives, which Keras's own methods can't compute."
        )

    def study(self, backend: Backend, model: keras.Model, fields: Fields) -> None:
        """Find each objective's terms and draws."""
        super().study(backend, model, fields)
        self.comparison = Comparison(backend, fields, dict.fromkeys(fields.outputs))
        self.shapes: dict[str, Shapes] = {}
        self.terms: list[str] = []
        self.gathers = False
        blanks = fields.whole.blank_inputs(2), blank_outputs(model, fields)[0]
        for name, update in self.logged.items():
            self.shapes[name] = shapes_drawn(
                functools.partial(self.note_terms, update), blanks
            )
        if twice := {name for name in self.terms if self.terms.count(name) > 1}:
            raise ScriptError(
                f"Two terms would be logged as {min(twice)!r}: rename one."
            )

    def note_terms(self, update: Update, blanks: tuple[Tensor, Tensor]) -> None:
        evaluation = Evaluation(self.backend, self.model, self.fields, Batch(*blanks))
        self.terms += self.by_logged_name(update, evaluation.run(update, True).losses)
        self.gathers |= evaluation.has_gathered

    def choose_weights(self) -> None:
        for update in self.updates:
            update.weights = [w for w in update.held_by(self.model) if w.trainable]
            if not update.weights:
                problem = f"`freeze` leaves nothing for {update.name} to train."
                raise ScriptError(problem)

    def recipe(self, batches: TrainBatches | EvalBatches) -> Recipe:
        """Among `all_examples`, a repeat would be taken for another example."""
        return dataclasses.replace(batches.recipe(), wraps=self.gathers)

    def by_logged_name(self, update: Update, losses: Losses) -> Losses:
        own = {update.name: losses["loss"]} if len(self.logged) > 1 else {}
        return own | {
            name: losses[name] for name in losses if name not in ("loss", SHARE, SPREAD)
        }

    def outcome(self, update: Update, batch: Batch, is_training: bool) -> Outcome:
        evaluation = Evaluation(self.backend, self.model, self.fields, batch)
        return evaluation.run(update, is_training)

    def drawn_shapes(self, is_training: bool) -> Shapes:
        updates = self.updates if is_training else self.logged.values()
        return [shape for update in updates for shape in self.shapes[update.name]]

    def measure(
        self, metrics: Metrics, batch: Batch, outcomes: Sequence[Outcome]
    ) -> None:
        self.measure_turns(metrics, batch, zip(self.updates, outcomes, strict=True))

    def measure_held_out(self, metrics: Metrics, batch: Batch) -> None:
        """Each objective once. Metrics see what is predicted, not what an objective did."""
        turns = [
            (update, Outcome(self.outcome(update, batch, False).losses, None))
            for update in self.logged.values()
        ]
        self.measure_turns(metrics, batch, turns)

    def measure_turns(
        self, metrics: Metrics, batch: Batch, turns: Iterable[tuple[Update, Outcome]]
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
        shares = {"loss": firsts[0][1].losses.get(SHARE) if len(firsts) == 1 else None}
        for update, own in firsts:
            named = self.by_logged_name(update, own.losses)
            losses |= named
            shares |= dict.fromkeys(named, own.losses.get(SHARE))
            outputs = own.outputs if outputs is None else outputs
        for metric in metrics:
            if metric.name in losses:
                add_loss(
                    metric, losses[metric.name], batch.weights, shares[metric.name]
                )
        others = [each for each in to_be_logged(metrics) if each.name not in losses]
        if others:
            if outputs is None:
                inputs = Evaluation(
                    self.backend, self.model, self.fields, batch
                ).own_inputs
                with drawing(None):
                    outputs = self.model(inputs, training=False)
            self.comparison.measure(others, batch, outputs, {})


def compile_updates(
    model: keras.Model,
    updates: Sequence[Update],
    metrics: Metrics | Mapping[str, Metrics] | None = None,
) -> None:
    """In place of `model.compile`. The first optimizer's rate is the one that is logged."""
    model.compile(
        optimizer=updates[0].optimizer, loss=Objectives(updates), metrics=metrics
    )
