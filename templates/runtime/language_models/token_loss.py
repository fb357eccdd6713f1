"""The loss of `next_token` for a decoder: the mean over all of a step's scored tokens."""

import json
from collections.abc import Sequence

import keras

from ..backends.interface import Backend
from ..errors import ScriptError
from ..fields.collection import Fields
from ..fields.text import Text
from ..keras_fixes.operations import Tensor, ops
from ..loading.recipe import Batch
from ..training.comparison import SHARE, add_loss, both_weights
from ..training.criterion import Outcome, PlainLoss, Update
from ..training.losses import masked
from ..training.sums import Metrics, to_be_logged
from .decoder import decoder_of
from .model_files import vocabulary_digest
from .token_scores import TokenScores, token_scores


class TokenMean(keras.metrics.Mean):
    """Of something that a criterion has worked out already."""

    of: str


class TokenAccuracy(TokenMean):
    of = "accuracy"


class TokenPerplexity(TokenMean):
    of = "perplexity"

    def result(self) -> Tensor:
        return ops.exp(super().result())


class TokenCriterion(PlainLoss):
    """An outcome's outputs are the values and weights of each `TokenMean`."""

    def study(self, backend: Backend, model: keras.Model, fields: Fields) -> None:
        super().study(backend, model, fields)
        self.decoder, text = decoder_of(model), fields.input
        if not (tokenizer := text.learned.get("tokenizer")):  # `verify` makes ids up
            return
        source = self.decoder.source
        own = self.decoder.origin[source].get("tokens")
        if own not in (None, vocabulary_digest(tokenizer)):
            problem = f"{source} is given the ids of another tokenizer than its own"
            raise ScriptError(
                f"{problem}: give {text.name!r} `tokenizer={json.dumps(source)}`."
            )
        assert isinstance(text, Text)
        if (size := text.tokenizer().get_vocab_size()) > self.decoder.plan.vocabulary:
            problem = f"{source} knows {self.decoder.plan.vocabulary:,} tokens"
            raise ScriptError(f"{problem}, but the tokenizer has {size:,}.")

    def scores(self, rows: Tensor, targets: Tensor, is_training: bool) -> TokenScores:
        trained = self.decoder.held.trained if is_training else None
        return token_scores(
            self.decoder.transformer(), rows, targets, self.backend, trained
        )

    def outcome(self, update: Update, batch: Batch, is_training: bool) -> Outcome:
        losses, are_right, counted = self.scores(
            batch.inputs, batch.targets, is_training
        )
        made_up, share = masked(losses, counted, batch, self.backend)
        means = {"perplexity": (losses, counted), "accuracy": (are_right, counted)}
        return Outcome({"loss": ops.mean(made_up, 1), SHARE: share}, means)

    def measure(
        self, metrics: Metrics, batch: Batch, outcomes: Sequence[Outcome]
    ) -> None:
        [(losses, means)] = outcomes
        for metric in to_be_logged(metrics):
            if isinstance(metric, TokenMean):
                values, weights = means[metric.of]
                weights = both_weights(batch.weights, weights)
                metric.update_state(
                    ops.reshape(values, (-1,)), ops.reshape(weights, (-1,))
                )
            else:
                add_loss(metric, losses["loss"], batch.weights, losses.get(SHARE))


class NextTokenLoss(keras.Loss):
    """It names its criterion, which never makes all of the logits that `call` would take."""

    criterion = TokenCriterion
