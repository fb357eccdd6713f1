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
twins = [keras.layers.GaussianNoise(1.0, seed=7) for _ in range(2)]
network = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.GaussianNoise(1.0), keras.layers.Dense(3)])
"""


def job_with(project, result, parameters="x", times=1):
    Path("own.py").write_text(f"{HEADER}def change({parameters}):\n    return {result}\n")
    np.savez("data.npz", x_train=np.zeros((16, 8, 8, 3), "uint8"), y_train=np.arange(16) % 3)
    dataset = 'source = npz("data.npz"); shape = (8, 8, 3); classes = 3; rescale = 1 / 255; batch = 16'
    return project(spec(dataset=dataset, augment="; ".join(['python("own.py:change")'] * times)))


def batches_with(*given, **options):
    return job_with(*given, **options).batches()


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


@pytest.mark.parametrize(
    "result",
    [
        "noise(x, training=True)",
        "noise(x)",
        "twins[0](x)",
        "keras.ops.cond(keras.ops.sum(x) < 1e9, lambda: noise(x), lambda: x)",
    ],
)
def test_a_keras_layer_draws_anew_for_each_batch_and_each_use(project, capsys, result):
    batches = batches_with(project, result, times=2)
    (first, _), (second, _) = first_batches(batches, 2)
    assert first.var() == pytest.approx(2, abs=0.2) and np.abs(first - second).mean() > 1
    assert "Warning" not in capsys.readouterr().out
    assert np.array_equal(first_batches(batches, first_step=1)[0][0], second)


@pytest.mark.skipif(BACKEND == "jax", reason="a loop of JAX has no state")
def test_a_keras_layer_draws_anew_in_each_turn_of_a_loop(project):
    batches = batches_with(project, "keras.ops.map(lambda image: noise(image, training=True), x)")
    assert len({image.tobytes() for x, _ in first_batches(batches, 4) for image in x}) == 64


@pytest.mark.parametrize("result", ["noise(x, training=False)", "network(x)", "twins[0](x) - twins[1](x)"])
def test_a_layer_that_is_off_a_network_and_twins_that_cancel_give_no_noise(project, result):
    assert not first_batches(batches_with(project, result))[0][0].any()


def test_layers_with_one_seed_keep_two_inputs_aligned(project):
    functions = "".join(f"def of_{name}(x):\n    return twins[{at}](x)\n" for at, name in enumerate("ab"))
    Path("own.py").write_text(HEADER + functions)
    np.savez("data.npz", a=np.zeros((16, 64), "float32"), b=np.zeros((16, 64), "float32"), y=np.arange(16) % 3)
    top = "; ".join(
        f'input {name} = array("{name}", shape=(64,)); augment {name} {{ python("own.py:of_{name}") }}' for name in "ab"
    )
    text = spec(
        f'{top}; output y = label("y", classes=3)',
        dataset='source = npz("data.npz"); batch = 16',
        model="Concatenate()([a, b]); Dense(3)",
    )
    (first, _), (second, _) = first_batches(project(text).batches(), 2)
    assert np.array_equal(first["a"], first["b"]) and np.abs(first["a"] - second["a"]).mean() > 1


@pytest.mark.skipif(BACKEND == "jax", reason="this is TensorFlow's")
def test_a_function_that_the_user_compiles_draws_anew_in_each_pipeline(project):
    batches = batches_with(project, "noise(x)\nimport tensorflow\nchange = tensorflow.function(change)")
    assert len({x.tobytes() for _ in range(2) for x, _ in first_batches(batches, 3)}) == 6


def test_a_layer_at_the_top_of_the_file_leaves_the_devices_to_be_set_up(project):
    assert "replicas: 2" in job_with(project, "noise(x)").execute("--device", "cpu", "--replicas", 2)


@pytest.mark.full
def test_the_cause_inside_a_keras_layer_is_named(project):
    said, _ = job_with(project, "keras.layers.Lambda(lambda x: x + 1 / 0)(x)").spawn().communicate()
    assert re.search(r"can't be compiled \(.*division by zero", said) and "Traceback" not in said


@jax_only
def test_the_seed_follows_from_the_step(project):
    batches = batches_with(project, "x + keras.random.normal(keras.ops.shape(x), seed=seed)", "x, seed")
    (first, _), (second, _) = first_batches(batches, 2)
    assert first.std() == pytest.approx(1, abs=0.05) and np.abs(first - second).mean() > 1
    assert np.array_equal(first_batches(batches, first_step=1)[0][0], second)


@pytest.mark.parametrize("result", ["np.asarray(x)", "x[:, :4]", "__import__('tensorflow').image.resize(x, (4, 4))"])
def test_one_that_cannot_be_compiled_stops_in_one_line(project, result):
    with pytest.raises(ValueError) as refusal:
        first_batches(batches_with(project, result))
    assert re.fullmatch(r"change.* can't be compiled .*keras.ops.*", str(refusal.value))
