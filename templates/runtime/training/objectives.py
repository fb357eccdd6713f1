"""Objectives: functions of a batch and the networks, which give the terms of a loss."""

import contextvars
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import TypeAlias

import keras

from ..backends.interface import Backend
from ..errors import ScriptError
from ..fields.collection import Fields, packed, unpacked
from ..fields.output import Output
from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.private import added_losses
from ..loading.recipe import Batch
from ..model.draws import random_normal, random_uniform
from ..model.weights import networks_of
from .comparison import Losses, of_shares
from .criterion import WHOLE_MODEL, Outcome, Terms, Update
from .losses import losses_and_share, with_penalties

Shared: TypeAlias = Callable[..., Tensor]  # a network, as an objective is given it


class Evaluation:
    """One objective at work on one batch, or on one replica's share of it."""

    def __init__(
        self, backend: Backend, model: keras.Model, fields: Fields, batch: Batch
    ) -> None:
        self.backend, self.model, self.batch = backend, model, batch
        self.tensors = unpacked(fields.whole.inputs, batch.inputs)
        self.own_inputs = packed({name: self.tensors[name] for name in fields.fed})
        self.rows = keras.tree.flatten(batch.inputs)[0]
        self.gapped: dict[int, Output] = {}  # by the `id` of their targets
        for name, targets in unpacked(fields.outputs, batch.targets).items():
            if fields.outputs[name].has_labels:
                self.tensors[name] = targets
                self.gapped[id(targets)] = fields.outputs[name]
        self.is_stored = fields.reads_as_stored
        self.shares: list[Tensor | None] = (
            []
        )  # of the positions that count in each loss
        self.penalties: list[Tensor] = []
        self.outputs, self.has_gathered = None, False

    def applying(self, network: keras.Model, is_training: bool) -> Shared:
        def apply(inputs: Tensor, training: bool | None = None) -> Tensor:
            outputs = network(inputs, training=is_training and training is not False)
            self.penalties += added_losses(network)
            if network is self.model and are_same(inputs, self.own_inputs):
                self.outputs = outputs
            return keras.tree.map_structure(in_float32, outputs)

        return apply

    def of_each_example(self, term: Tensor, name: str) -> Tensor:
        """A term of `all_examples` that has no row for each counts the same for all."""
        term = ops.cast(term, "float32")
        if len(term.shape) and term.shape[0] == self.rows.shape[0]:
            inner_axes = tuple(range(1, len(term.shape)))
            means = ops.mean(term, inner_axes) if inner_axes else term
            if term.shape[0] is not None or self.backend.replicas == 1:
                return means
            # TensorFlow may not know yet whether these rows are all replicas'.
            count = ops.shape(self.rows)[0]
            return ops.mean(ops.reshape(means, (-1, count)), 0)
        if not self.has_gathered:
            problem = f"A term of {name} has the shape {tuple(term.shape)}"
            raise ScriptError(
                f"{problem}: give it a row for each example, and leave the mean out."
            )
        return ops.mean(term) * ops.ones((ops.shape(self.rows)[0],))

    def terms(self, update: Update, is_training: bool) -> Losses:
        networks = {WHOLE_MODEL: self.model, **networks_of(self.model)}
        offered: dict[str, object] = {
            "random_normal": random_normal,
            "random_uniform": random_uniform,
            "all_examples": all_examples,
        }
        offered |= {
            name: self.applying(net, is_training) for name, net in networks.items()
        }
        offered |= self.tensors
        arguments = {
            name: offered[update.names.get(name, name)]
            for name, parameter in inspect.signature(update.function).parameters.items()
            if parameter.default is parameter.empty
            and update.names.get(name, name) in offered
        }
        before = EVALUATION.set(self)
        try:
            result = update.function(**arguments)
        finally:
            EVALUATION.reset(before)
        terms = result if isinstance(result, Mapping) else {"loss": result}
        if not (terms and all(map(ops.is_tensor, terms.values()))):
            raise ScriptError(f"{update.name} must return a tensor, or a dict of them.")
        return {
            name: self.of_each_example(term, update.name)
            for name, term in terms.items()
        }

    def run(self, update: Update, is_training: bool) -> Outcome:
        losses = self.terms(update, is_training)
        if self.batch.row_weights is not None:
            losses = {name: x * self.batch.row_weights for name, x in losses.items()}
        weights = [
            weight for weight in update.held_by(self.model) if weight.regularizer
        ]
        self.penalties += [weight.regularizer(weight.value) for weight in weights]
        total = with_penalties(
            functools.reduce(ops.add, losses.values()),
            self.penalties,
            self.batch,
            self.backend,
        )
        has_more = update.adds_to_losses or len(self.shares) < len(losses)
        shares = of_shares(self.shares + [None] * has_more)
        return Outcome(losses | shares | {"loss": total}, self.outputs)


EVALUATION: contextvars.ContextVar[Evaluation] = contextvars.ContextVar("evaluation")


def are_same(first: object, second: object) -> bool:
    ids = (list(map(id, keras.tree.flatten(each))) for each in (first, second))
    return next(ids) == next(ids)


def in_float32(tensor: Tensor) -> Tensor:
    """Arithmetic on 16-bit outputs is unstable."""
    is_short = keras.backend.standardize_dtype(tensor.dtype).endswith("float16")
    return ops.cast(tensor, "float32") if is_short else tensor


def all_examples(tensor: Tensor) -> Tensor:
    """Its rows on every replica, so that a loss can compare an example with them all."""
    now = EVALUATION.get()
    now.has_gathered = True
    return now.backend.gather(tensor)


def example_loss(loss: keras.Loss, y_true: Tensor, y_pred: Tensor) -> Tensor:
    """One value for each example. An output's missing targets count for nothing."""
    now, known = EVALUATION.get(), None
    if id(y_true) in now.gapped:
        y_true, known = now.gapped[id(y_true)].split(y_true)
    if len(y_pred.shape) == 1:  # or Keras would take the mean over the batch
        y_true, y_pred = ops.reshape(y_true, (-1, 1)), y_pred[:, None]
    own = Batch(None, ops.cast(y_true, "float32"), now.batch.weights)
    losses, share = losses_and_share(loss, own, in_float32(y_pred), now.backend, known)
    now.shares.append(share)
    return losses


def counting_padding(terms: Terms, fault: str) -> Terms:
    """Only a run of the first rules, which was trained so, may go on."""
    if not EVALUATION.get().is_stored:
        raise ScriptError(fault)
    return terms
