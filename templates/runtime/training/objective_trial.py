"""Trying a Python objective, which the compiler can't see into, for padding that counts."""

from collections.abc import Sequence

import keras
import numpy as np

from ..errors import ScriptError
from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.private import attach_mask, keras_mask
from ..keras_fixes.tensors import IS_JAX, graphed, stretched
from ..loading.batches import TrainBatches
from ..loading.recipe import Batch
from ..model.draws import drawing
from ..model.padding import TEXT_AXES
from .criterion import Criterion, Update
from .objectives import Evaluation, Shared

ROWS_SEARCHED = 256  # for the shortest texts
PUSHES = (8.0, -8.0)  # far enough to pass a maximum or a minimum


class PushedEvaluation(Evaluation):
    """It adds up to `push` to what a network gives at a text's padding."""

    def __init__(self, criterion: Criterion, batch: Batch, push: Tensor) -> None:
        super().__init__(criterion.backend, criterion.model, criterion.fields, batch)
        inputs = criterion.fields.whole.inputs.items()
        masks = (field.mask(self.tensors[name]) for name, field in inputs)
        self.masks, self.push = [mask for mask in masks if mask is not None], push

    def applying(self, network: keras.Model, is_training: bool) -> Shared:
        apply = super().applying(network, is_training)
        axes = vars(network).get(TEXT_AXES, ())
        if not any(axes):
            return apply

        def apply_and_push(inputs: Tensor, training: bool | None = None) -> Tensor:
            outputs = apply(inputs, training)
            pairs = zip(keras.tree.flatten(outputs), axes, strict=True)
            pushed = [self.pushed(x) if 1 in own else x for x, own in pairs]
            return keras.tree.pack_sequence_as(outputs, pushed)

        return apply_and_push

    def pushed(self, output: Tensor) -> Tensor:
        """Only past the end of every text that it could have come from."""
        length = output.shape[1]
        masks = [mask[:, :length] for mask in self.masks if mask.shape[1] >= length]
        if not masks or keras.backend.is_int_dtype(output.dtype):
            return output
        is_padding = ops.logical_not(ops.any(ops.stack(masks), 0))
        amounts = np.random.RandomState(0).rand(*output.shape[1:]).astype("float32")
        result = output + stretched(is_padding, output) * amounts * self.push
        if keras_mask(output) is not None:
            attach_mask(result, keras_mask(output))
        return result


def trial_batch(batches: TrainBatches) -> Batch:
    """Four examples as a step gets them, from the one with the least text to the most."""
    rows = np.linspace(0, len(batches.examples) - 1, ROWS_SEARCHED, dtype=int)
    some, lengths = batches.examples.take(rows), np.zeros(len(rows))
    for name, field in batches.fields.inputs.items():
        if field.mask(np.ones((1, 1), "int32")) is not None:
            ids = np.asarray(field.as_array(some.inputs[name]))
            lengths += np.count_nonzero(ids, 1)
    order = np.argsort(lengths, kind="stable")
    chosen = some.take(order[np.linspace(0, len(rows) - 1, 4, dtype=int)])
    raw = batches.part_arrays(chosen, np.arange(4), np.zeros(4, int))
    parts = batches.make(ops.zeros((), "int32"), *map(ops.convert_to_tensor, raw))
    return Batch(*parts[:2])


def fixed_draws(shape: tuple[int, ...]) -> Tensor:
    return ops.array(np.random.RandomState(0).randn(4, *shape), "float32")


def has_changed(before: np.ndarray, after: np.ndarray) -> bool:
    """A pushed probability may have no logarithm, and that shows nothing."""
    is_known = np.isfinite(before) & np.isfinite(after)
    return not np.allclose(before[is_known], after[is_known], 1e-4, 1e-6)


def require_no_padding(
    criterion: Criterion, update: Update, batches: TrainBatches
) -> None:
    """An example's terms must stay the same when only padding, or other rows, change."""
    batch = trial_batch(batches)

    @graphed
    def evaluate(rows: Tensor, push: Tensor) -> tuple[Tensor, bool]:
        parts = keras.tree.map_structure(lambda x: ops.take(x, rows, 0), batch[:2])
        evaluation = PushedEvaluation(criterion, Batch(*parts), push)
        with keras.StatelessScope(collect_losses=IS_JAX), drawing(fixed_draws):
            terms = evaluation.terms(update, is_training=False)
        return ops.stack(list(terms.values()), 1), evaluation.has_gathered

    def terms_of(rows: Sequence[int], push: float = 0.0) -> tuple[np.ndarray, bool]:
        terms, has_gathered = evaluate(ops.array(rows), ops.array(push))
        return ops.convert_to_numpy(terms), bool(has_gathered)

    usual, has_gathered = terms_of([0, 1, 2, 3])
    if has_changed(usual, terms_of([0, 1, 2, 3])[0]):
        return  # it draws numbers of its own, so no change can be traced to its cause
    if not has_gathered and has_changed(usual[:2], terms_of([0, 1, 1, 0])[0][:2]):
        raise ScriptError(
            f"The objective `{update.name}` mixes the examples of a batch, so a short "
            "batch's padding would count: leave axis 0 alone, or use `all_examples`."
        )
    if any(has_changed(usual, terms_of([0, 1, 2, 3], push)[0]) for push in PUSHES):
        raise ScriptError(
            f"The objective `{update.name}` counts a text's padding too: multiply by "
            'the mask, `ops.cast(ids != 0, "float32")`, and sum over the positions.'
        )
