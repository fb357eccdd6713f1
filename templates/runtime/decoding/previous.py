"""The output `text`, from a model that reads the tokens before each one."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator

import keras
import numpy as np

from ..backends.interface import Backend
from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..examples.gathered import Gathered
from ..fields.derived import Derived
from ..fields.input import Port
from ..fields.text_masks import text_mask
from ..keras_fixes.operations import Tensor, ops
from ..loading.batches import EvalBatches
from ..loading.recipe import BatchParts, Recipe
from ..sources.rows import Rows
from ..training.whole_outputs import Pass, Predict, compiled_pass, given_for
from .search import beam_search
from .stages import Stages
from .text_output import TextOutput

START_OF_TEXT = 1  # not 0, which `mask_zero` would hide
BATCHES_SEARCHED = 16  # together, so that those that have not ended still fill one
LEAST_LEAK = 1e-3  # of what the hidden tokens change at their own positions
FAINT_WEIGHT = 0.02


@contextlib.contextmanager
def with_no_faint_weights(model: keras.Model) -> Iterator[None]:
    """A branch that starts at zero would show what it sees only once it is trained."""
    dice, kept = np.random.RandomState(0), []
    for weight in model.trainable_weights:
        if float(ops.max(ops.abs(weight))) < FAINT_WEIGHT:
            kept.append((weight, ops.copy(weight)))
            weight.assign(dice.normal(0, 0.1, weight.shape).astype(weight.dtype))
    try:
        yield
    finally:
        for weight, values in kept:
            weight.assign(values)


def moved_on(targets: np.ndarray) -> np.ndarray:
    start = np.full_like(targets[:, :1], START_OF_TEXT)
    return np.hstack([start, np.maximum(targets[:, :-1], 0)])


class Previous(Derived):
    """`NAME.previous`: a start, and then the target's tokens."""

    def read(self, rows: Rows) -> Values:
        return np.zeros(len(rows), "int32")

    def view(self, examples: Examples) -> Examples:
        return examples.of(self.name, self.of)

    def mask(self, values: Tensor) -> Tensor:
        return text_mask(values)

    def as_array(self, values: Values) -> Values:
        """With no target, no text has begun."""
        return moved_on(np.zeros((len(values), *self.shape), "int32"))

    def for_batches(self, examples: Examples) -> Values:
        if not examples.targets:
            return self.as_array(examples.x)
        targets = self.peers[self.of].as_array(examples.y)
        return Gathered(targets, moved_on, self.shape, "int32").whole_if_small()

    def ports(self, training: Examples) -> list[Port]:
        about = f"{START_OF_TEXT}, and then the ids of {self.of!r} so far, padded with 0. Call it once for each token."
        return [Port(self.name, np.asarray(self.as_array(training.x[:8])), about)]


def as_one_input(step: Tensor, *raw: Tensor) -> BatchParts:
    return (list(raw),)


def next_tokens_by(
    step: Pass,
    context: list[np.ndarray],
    size: int,
    rows: np.ndarray,
    tokens: np.ndarray,
    position: int,
) -> list[np.ndarray]:
    at = np.full(len(rows), position, "int32")
    arrays = (moved_on(tokens), at, *(own[rows] for own in context))
    return step(Recipe(arrays, as_one_input, size, math.ceil(len(rows) / size)))


class DecodedText(TextOutput):
    @property
    def previous(self) -> str:
        peers = self.peers.items()
        [name] = (
            n for n, own in peers if isinstance(own, Previous) and own.of == self.name
        )
        return name

    def predictor(self, backend: Backend, model: keras.Model) -> Predict:
        stages = Stages(model, self.previous, self.name)

        def forward(given: list[Tensor]) -> list[Tensor]:
            outputs = stages.decode(given[0], given[1], given[2:])
            return self.likeliest(outputs, self.beams)

        encode, step = (
            compiled_pass(backend, model, own) for own in (stages.encode, forward)
        )

        def predict(batches: EvalBatches) -> np.ndarray:
            examples, found = dataclasses.replace(batches.examples, targets={}), []
            together = batches.size * max(BATCHES_SEARCHED // self.beams, 1)
            for first in range(0, len(examples), together):
                some = examples.take(slice(first, first + together))
                context = encode(dataclasses.replace(batches, examples=some).inputs())
                next_tokens = functools.partial(
                    next_tokens_by, step, context, batches.size
                )
                found += beam_search(next_tokens, len(some), self.length, self.beams)
            return self.as_predictions(found)

        return predict

    def try_model(
        self, backend: Backend, model: keras.Model, batches: EvalBatches
    ) -> None:
        """`check` can't follow every layer, but a position must give the same without the later ones."""
        run = compiled_pass(backend, model, lambda x: [given_for(self, model, x)])
        recipe, count = batches.inputs(), len(batches.examples)
        at = list(batches.fields.fed).index(self.previous)
        ids = np.random.RandomState(0).randint(1, len(self.units), (count, self.length))
        known = np.linspace(1, self.length - 1, count).astype(int)
        is_known = np.arange(self.length) < known[:, None]
        results = []
        with with_no_faint_weights(model):
            for previous in (ids, ids * is_known):
                arrays = list(recipe.arrays)
                arrays[at] = previous.astype("int32")
                results += run(dataclasses.replace(recipe, arrays=tuple(arrays)))
        change = np.abs(results[0] - results[1]).max(-1)
        if change[is_known].max(initial=0) > LEAST_LEAK * change.max():
            problem = f"A position of {self.name!r} sees later ones of `{self.name}.previous`, and so its own target"
            raise ScriptError(f"{problem}: use only layers that read forwards.")
