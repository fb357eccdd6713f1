"""The loss of a forecast's quantiles."""

from collections.abc import Sequence

import keras
import numpy as np

from ..keras_fixes.operations import Tensor, ops


@keras.saving.register_keras_serializable("tpugen")
class Pinball(keras.Loss):
    """It is least where each quantile has its share of the targets below it."""

    def __init__(self, quantiles: Sequence[float], **options: object) -> None:
        super().__init__(**options)
        self.quantiles = list(quantiles)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        shares, misses = np.array(self.quantiles, "float32"), y_true - y_pred
        return ops.mean(ops.maximum(misses * shares, misses * (shares - 1)), -1)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "quantiles": self.quantiles}
