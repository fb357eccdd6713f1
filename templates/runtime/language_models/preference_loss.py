"""The loss `dpo`: Direct Preference Optimization, after Rafailov and others (2023)."""

import keras

from ..backends.interface import Backend
from ..fields.collection import Fields
from ..keras_fixes.operations import ops
from ..loading.recipe import Batch
from ..training.criterion import Outcome, Update
from .token_loss import TokenCriterion
from .token_scores import token_scores


class PreferenceCriterion(TokenCriterion):
    """An example is two rows: the chosen answer's, and the rejected one's."""

    def study(self, backend: Backend, model: keras.Model, fields: Fields) -> None:
        super().study(backend, model, fields)
        with backend.scope():
            self.decoder.borrow()

    def outcome(self, update: Update, batch: Batch, is_training: bool) -> Outcome:
        length = batch.inputs.shape[-1]
        rows, targets = (ops.reshape(own, (-1, length)) for own in batch[:2])
        tuned = self.scores(rows, targets, is_training)
        reference = self.decoder.transformer(as_loaded=True)
        before = token_scores(reference, rows, targets, self.backend)
        gains = ops.reshape(ops.sum(before.losses - tuned.losses, 1), (-1, 2))
        assert isinstance(self.loss, Dpo)
        margins = self.loss.beta * (gains[:, 0] - gains[:, 1])
        means = {
            "accuracy": (ops.cast(margins > 0, "float32"), ops.ones_like(margins)),
            "perplexity": (tuned.losses[::2], tuned.are_scored[::2]),
        }
        return Outcome({"loss": ops.softplus(-margins)}, means)


class Dpo(keras.Loss):
    criterion = PreferenceCriterion

    def __init__(self, beta: float = 0.1) -> None:
        super().__init__()
        self.beta = beta
