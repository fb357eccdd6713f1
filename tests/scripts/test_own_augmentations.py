"""Augmentations that users write, in the ways that they write them."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.scripts.project import BACKEND, first_batches, jax_only
from tests.specs import spec

pytestmark = pytest.mark.both_backends
HEADER = """
import random
from random import uniform
import keras
import numpy as np
dice, noise = np.random.default_rng(0), keras.layers.GaussianNoise(1.0)
"""


def batches_with(project, result, parameters="x", times=1):
    Path("own.py").write_text(f"{HEADER}def change({parameters}):\n    return {result}\n")
    np.savez("data.npz", x_train=np.zeros((16, 8, 8, 3), "uint8"), y_train=np.arange(16) % 3)
    dataset = 'source = npz("data.npz"); shape = (8, 8, 3); classes = 3; rescale = 1 / 255; batch = 16'
    return project(spec(dataset=dataset, augment="; ".join(['python("own.py:change")'] * times))).batches()


@pytest.mark.parametrize(
    "draw",
    ["np.random.rand()", "random.random()", "uniform(0, 1)", "dice.random()", "np.random.default_rng().random()"],
)
def test_a_draw_that_compiling_freezes_stops_a_new_run_and_no_stored_one(project, draw):
    batches = batches_with(project, f"x + {draw}")
    with pytest.raises(ValueError, match="change draws from NumPy or `random` only once"):
        first_batches(batches)
    batches.fields.follow({"data": {}})
    assert np.ptp(first_batches(batches)[0][0]) == 0


def test_a_keras_layer_draws_anew_for_each_batch_and_each_use(project, capsys):
    batches = batches_with(project, "noise(x, training=True)", times=2)
    (first, _), (second, _) = first_batches(batches, 2)
    assert first.var() == pytest.approx(2, abs=0.2) and np.abs(first - second).mean() > 1
    assert "Warning" not in capsys.readouterr().out
    assert np.array_equal(first_batches(batches, first_step=1)[0][0], second)


@pytest.mark.skipif(BACKEND == "jax", reason="a loop of JAX has no state")
def test_a_keras_layer_draws_anew_in_each_turn_of_a_loop(project):
    batches = batches_with(project, "keras.ops.map(lambda image: noise(image, training=True), x)")
    assert len({image.tobytes() for x, _ in first_batches(batches, 4) for image in x}) == 64


@jax_only
def test_the_seed_follows_from_the_step(project):
    batches = batches_with(project, "x + keras.random.normal(keras.ops.shape(x), seed=seed)", "x, seed")
    (first, _), (second, _) = first_batches(batches, 2)
    assert first.std() == pytest.approx(1, abs=0.05) and np.abs(first - second).mean() > 1
    assert np.array_equal(first_batches(batches, first_step=1)[0][0], second)


@pytest.mark.parametrize("result", ["np.asarray(x)", "x[:, :4]"])
def test_one_that_cannot_be_compiled_stops_in_one_line(project, result):
    with pytest.raises(ValueError) as refusal:
        first_batches(batches_with(project, result))
    assert re.fullmatch(r"change.* can't be compiled .*keras.ops.*", str(refusal.value))
