"""The loss of a `span`."""

import keras

from ..keras_fixes.operations import Tensor, ops


class SpanLoss(keras.Loss):
    """The mean cross-entropy of the two ends, each among the tokens of the span's text."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        targets = ops.cast(y_true, "int32")[:, None]
        positions = ops.arange(y_pred.shape[1], dtype="int32")[None, :, None]
        is_text = (positions >= targets[..., 2:3]) & (positions <= targets[..., 3:])
        logs = ops.log_softmax(ops.where(is_text, y_pred, -1e9), 1)
        chosen = ops.where(ops.equal(positions, targets[..., :2]), logs, 0.0)
        return -ops.sum(chosen, (1, 2)) / 2
