"""Padding never reaches a metric, whichever of Keras's it is, and a user's own may branch."""

from pathlib import Path

import keras
import numpy as np
import pytest

from tests.specs import spec
from tpugen.catalog import signatures
from tpugen.templates.runtime.training.sums import add_batch

BATCH, REAL = 8, 5
IMAGE = (BATCH, BATCH, 3)  # sides as long as the batch, so that a wrong broadcast raises nothing
ARGUMENTS = {
    "F1Score": {"average": "macro"},
    "FBetaScore": {"average": "micro", "beta": 2.0},
    "IoU": {"num_classes": 3, "target_class_ids": [0, 1], "sparse_y_pred": False},
    "MeanIoU": {"num_classes": 3, "sparse_y_pred": False},
    "OneHotIoU": {"num_classes": 3, "target_class_ids": [0, 1]},
    "OneHotMeanIoU": {"num_classes": 3},
    "SparseTopKCategoricalAccuracy": {"k": 2},
    "TopKCategoricalAccuracy": {"k": 2},
}


def make(name):
    if name == "own function":
        return keras.metrics.MeanMetricWrapper(lambda y, outputs: keras.ops.reshape(y * outputs, (len(y), -1))[:, 0])
    return getattr(keras.metrics, name)(*[0.5] * ("At" in name), **ARGUMENTS.get(name, {}))


def output_shapes(name):
    needs_classes = "Categorical" in name or ("IoU" in name and name != "BinaryIoU")
    return [(3,)] if needs_classes else [(1,), (3,), *[IMAGE] * (not name.endswith("Score"))]


@pytest.mark.parametrize("name", [*signatures.names("metric"), "own function"])
def test_masked_rows_do_not_count(name):
    for shape in output_shapes(name):
        dice = np.random.RandomState(0)
        outputs, y = dice.rand(BATCH, *shape).astype("float32"), dice.randint(0, 2, (BATCH, *shape)).astype("float32")
        if name.startswith("Sparse") or name in ("IoU", "MeanIoU"):
            y = y.argmax(-1)
        plain, masked, mask = make(name), make(name), np.float32(np.arange(BATCH) < REAL)
        plain.update_state(y[:REAL], outputs[:REAL])
        y, outputs, mask = map(keras.ops.convert_to_tensor, (y, outputs, mask))
        add_batch(masked, y, outputs, mask)
        assert float(masked.result()) == pytest.approx(float(plain.result()), rel=1e-5, nan_ok=True), shape


BRANCHING = """
import keras


class Doubled(keras.Loss):
    def call(self, y, outputs):
        errors = keras.ops.mean((y - outputs) ** 2, -1)
        if keras.ops.sum(errors) > 0:
            errors *= 2
        return errors


class Errors(keras.metrics.Mean):
    def update_state(self, y, outputs, sample_weight=None):
        errors = keras.ops.mean((y - outputs) ** 2, -1)
        if keras.ops.sum(errors) < 0:
            errors *= 0
        super().update_state(errors, sample_weight)
"""


def test_tensorflow_lets_a_user_s_loss_and_metric_branch_on_a_tensor(project):
    Path("own.py").write_text(BRANCHING)
    np.savez("data.npz", x_train=np.random.RandomState(0).rand(16, 4), y_train=np.ones((16, 1)))
    train = 'length = 2 steps; loss = python("own.py:Doubled"); metrics = [python("own.py:Errors"), "mse"]'
    dataset = 'source = npz("data.npz"); shape = (4,); batch = 8'
    text = spec('task = "regression"', dataset=dataset, model="Dense(1)", train=train)
    history = project(text).train().json("history")
    assert history["errors"] == pytest.approx(history["mse"]) == [history["loss"][0] / 2]
