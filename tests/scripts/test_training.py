"""Schedules, phases, precision, callbacks, params, the user's own code, and exports."""

import math
from pathlib import Path

import keras
import numpy as np
import pytest

from tests.scripts.project import ARRAYS, assert_weights, needs_tensorflow, read_rows, save_arrays, tf
from tests.specs import DIGITS, spec
from tpugen.templates.runtime.export.formats import run_tflite
from tpugen.templates.runtime.export.unnamed import require_agreement
from tpugen.templates.runtime.keras_fixes.private import schedule_of

both = pytest.mark.both_backends
OWN_CODE = """
import keras
import tensorflow as tf
from neighbour import HALF

class Gate(keras.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.dense = keras.layers.Dense(units, activation="sigmoid")

    def build(self, shape):
        self.dense.build(shape)

    def call(self, x):
        return self.dense(x) * HALF

def squared(y, outputs, scale=1):
    return scale * keras.ops.mean((y - outputs) ** 2, -1)

class Stopper(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        print("saw", sorted(logs))
        self.model.stop_training = epoch == 1

def jitter(x, seed, amount):
    return x + tf.random.stateless_normal(tf.shape(x), seed, stddev=amount)
"""


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("cosine()", {0: 1, 50: 0.5, 99: (1 + math.cos(0.99 * math.pi)) / 2}),
        ('cosine(stepped="epoch", warmup=1 epoch)', {0: 0, 5: 0.5, 19: 1, 45: 0.75}),
        ("linear(warmup=10 steps, hold=1 epoch, floor=0.2)", {5: 0.5, 19: 1, 60: 0.6}),
        ("drops(after=[2 epochs, 55 steps], factor=0.5, floor=0.3)", {19: 1, 20: 0.5, 54: 0.5, 55: 0.3}),
        ("exponential(0.25, every=2 epochs, hold=1 epoch)", {10: 1, 20: 0.5, 30: 0.25}),
    ],
)
def test_schedules(project, schedule, factors):
    job = project(spec(train=f"length = 10 epochs; optimizer = SGD(2); schedule = {schedule}"))
    rate = schedule_of(job.loops(examples=10 * job.script.BATCH_SIZE)[0].optimizer)
    assert {step: float(rate(step)) / 2 for step in factors} == pytest.approx(factors, abs=1e-6)


@both
@pytest.mark.parametrize("loop", ["fit", "custom"])
@pytest.mark.full_on_jax
def test_plateau_and_early_stopping(project, loop):
    train = (
        f'loop = "{loop}"; length = 50 epochs; optimizer = SGD(1.0); '
        "schedule = plateau(0.5, patience=2 epochs, min_delta=9); early_stopping = patience(5 epochs, min_delta=9)"
    )
    job = project(spec(train=train)).train()
    assert job.json("history")["learning_rate"] == [1, 1, 1, 0.5, 0.5, 0.25]
    # A factor of 0 shows that the optimizer really follows the plateau.
    train = f'loop = "{loop}"; length = 4 epochs; optimizer = SGD(1.0); schedule = plateau(1e-30, 1 epoch, min_delta=9)'
    losses = project(spec(train=train), "other").train().json("history")["val_loss"]
    assert losses[0] != losses[1] == losses[2] == losses[3]


@both
def test_what_is_frozen_stays_bit_identical(project):
    model = 'Flatten(); Dense(8, name="body"); BatchNormalization(); Dense(classes)'
    head = 'length = 1 epoch; freeze = ["body"]; batch_norm = "frozen"; optimizer = AdamW(weight_decay=0.1)'
    job = project(spec(model=model, train=head))
    start = job.script.build_model()
    start.save("start.keras")
    after = job.train("--init-from", "start.keras").weights()
    assert_weights(after[:6], start.get_weights()[:6])
    assert not np.array_equal(after[6], start.get_weights()[6])

    job = project(
        spec(model=model, train={"head": head, "rest": 'loop = "custom"; length = 1 epoch; batch_norm = "frozen"'}),
        "two",
    )
    after = job.train("--init-from", "start.keras").weights()
    assert_weights(after[2:6], start.get_weights()[2:6])
    assert not np.array_equal(after[0], start.get_weights()[0])
    assert len(job.model().trainable_weights) == 6


def test_freezing_a_regularized_layer_does_not_flatter_the_validation_loss(project):
    model = 'Flatten(); Dense(8, name="body", kernel_regularizer="l2"); Dense(classes)'
    still = "length = 1 step; optimizer = SGD(1e-30)"
    job = project(spec(model=model, train={"a": f'{still}; freeze = ["body"]', "b": still})).train().infer()
    assert job.json("history")["val_loss"] == pytest.approx([job.json("report")["loss"]] * 2)


def test_a_phase_can_start_from_the_best_weights(project):
    phases = {
        "good": "length = 2 epochs; optimizer = Adam(0.01)",
        "ruin": "length = 1 epoch; optimizer = SGD(500)",
        "still": 'length = 1 epoch; start = "best"; optimizer = SGD(1e-30)',
    }
    losses = project(spec(train=phases, save='best = lowest("val_loss")')).train().json("history")["val_loss"]
    assert losses[2] > losses[1] == losses[3]


@both
@pytest.mark.parametrize(
    ("precision", "loop", "replicas"),
    [("mixed_bfloat16", "fit", 1), ("mixed_float16", "custom", 2), ("mixed_float16", "fit", 1)],
)
@pytest.mark.ci_takes(1)
def test_mixed_precision_learns_with_a_float32_head(project, precision, loop, replicas):
    model = 'Flatten(); Dense(32, activation="relu"); Dense(classes, activation="softmax")'
    train = f'loop = "{loop}"; length = 4 epochs; optimizer = Adam(0.02)'
    job = project(
        spec(model=model, train=train, strategy=f'precision = "{precision}"', save="checkpoints = every(1 epoch)")
    )
    assert job.train("--replicas", replicas).infer().json("report")["accuracy"] > 0.85
    assert [each.compute_dtype for each in job.model().layers[-2:]] == [precision.removeprefix("mixed_"), "float32"]
    assert keras.config.dtype_policy().name == "float32"
    assert hasattr(job.loops()[0].optimizer, "inner_optimizer") == (precision == "mixed_float16")


@both
@pytest.mark.parametrize("style", ["", "sequential", "subclass"])
@pytest.mark.parametrize("body", ["Dense(8); Dropout(0.5); Rescaling(9.0)", "repeat 1 { part(8) }"])
@pytest.mark.ci_takes(3)
def test_each_style_trains_in_training_mode_and_reloads(project, style, body):
    top = "block part(units) {; Dense(units); Dropout(0.5); Rescaling(9.0); }" * ("part" in body)
    job = project(
        spec(
            top,
            style=style,
            model=f"Flatten(); {body}; Dense(classes)",
            train="length = 1 epoch; optimizer = SGD(1e-9)",
        )
    ).train()
    history = job.json("history")
    assert history["loss"][0] > 1.2 * history["val_loss"][0]
    assert job.infer().json("report")["loss"] == pytest.approx(history["val_loss"][0])
    assert job.infer("--weights", job.run / "model.keras").json("report")["loss"] == pytest.approx(
        history["val_loss"][0]
    )
    assert type(job.model()).__name__ == {"": "Functional", "sequential": "Sequential", "subclass": "Network"}[style]
    if style == "subclass":  # JAX's step goes straight to `call`, where the oldest Keras keeps no note of the mode
        model, x = job.script.build_model(), keras.ops.ones((4, *job.script.SHAPE))
        assert not np.allclose(model.call(x, training=True), model.call(x, training=False))


@both
@needs_tensorflow
@pytest.mark.parametrize("loop", ["fit", "custom"])
def test_the_users_own_code_travels_with_the_scripts(project, capsys, loop):
    Path("own.py").write_text(OWN_CODE)
    Path("neighbour.py").write_text("HALF = 0.5\n")
    train = (
        f'loop = "{loop}"; length = 5 epochs; loss = python("own.py:squared", scale=2); metrics = [python("own.py:squared")]; '
        'callbacks = [python("own.py:Stopper"), CSVLogger("log.csv")]'
    )
    model = 'Flatten(); python("own.py:Gate", units=8, output_shape=(8,)); Dense(classes)'
    job = project(
        spec(
            dataset=f'{DIGITS}; labels = "one_hot"',
            model=model,
            train=train,
            augment='python("own.py:jitter", amount=0.1)',
        )
    )
    Path("own.py").unlink()
    history = job.train().json("history")
    assert history["loss"] == pytest.approx([2 * each for each in history["squared"]])
    assert "saw ['learning_rate', 'loss', 'squared', 'val_loss', 'val_squared']" in capsys.readouterr().out
    assert len(read_rows("log.csv")) == len(history["loss"]) == 2
    assert job.infer("--weights", job.run / "model.keras").json("report")["loss"] == pytest.approx(
        history["val_loss"][-1]
    )


def test_params_are_flags_and_inference_remembers_them(project):
    top = (
        "param scale = 0.0625; param num_epochs = 1; param lambda = 0.0; param slow = false; let half = num_epochs * 11"
    )
    text = spec(
        top,
        dataset=DIGITS.replace("1 / 16", "scale"),
        model="Flatten(); Dense(classes, kernel_regularizer=L2(lambda))",
        train="length = num_epochs epochs; optimizer = Adam(0.01 / (1 + slow)); schedule = drops([half steps], 0.5)",
    )
    job = project(text).train("--num-epochs", 2, "--scale", 0.01, "--lambda", 0.001, "--slow")
    assert job.json("history")["learning_rate"] == pytest.approx([0.005, 0.0025])
    assert job.infer().json("report")["loss"] == pytest.approx(job.json("history")["val_loss"][-1])
    assert job.train("--fresh").json("history")["learning_rate"] == pytest.approx([0.005])
    with pytest.raises(SystemExit):
        job.train("--sca", 1)


@pytest.mark.parametrize(
    ("style", "body"), [("subclass", "ReLU(max_value=twice)"), ("", "outer()"), ("sequential", "outer()")]
)
@pytest.mark.ci_takes(1)
def test_params_reach_blocks_augmentation_and_a_whole_model_file(project, style, body):
    top = "param scale = 2.0; param noise = 0.0; let twice = scale * 2"
    top += "; block inner() {; ReLU(max_value=twice); }; block outer() {; inner(); }" * ("outer" in body)
    train = "length = 1 epoch; optimizer = SGD(1e-30)"
    text = spec(
        top, style=style, model=f"Flatten(); {body}; Dense(classes)", augment="gaussian_noise(noise)", train=train
    )
    job = project(text).train("--scale", 5).infer("--weights", "runs/job/model.keras")
    assert job.json("report")["loss"] == pytest.approx(job.json("history")["val_loss"][-1])
    assert job.model().layers[-2].max_value == 10
    assert job.script.build_model().layers[-2].max_value == 4, "a run's params do not outlive it"
    noisy = job.train("--scale", 5, "--noise", 0.5, "--out", "noisy").json("history", "noisy")
    assert noisy["val_loss"] == job.json("history")["val_loss"] and noisy["loss"] != job.json("history")["loss"]


def test_exports_take_raw_input(project):
    data = save_arrays()
    dataset = ARRAYS.replace("rescale = 1 / 255", "standardize = true")
    model = "Conv2D(4, 3); BatchNormalization(); Dropout(0.5); Reshape((6, 24)); LSTM(4); Dense(classes)"
    job = project(spec(dataset=dataset, model=model, save='export = ["saved_model", "tflite"]')).train("--replicas", 2)
    raw, train = data["x_test"], data["x_train"]
    wanted = tf.nn.softmax(job.model()((raw - train.mean((0, 1, 2))) / train.std((0, 1, 2))))
    exported = tf.saved_model.load(job.run / "saved_model")
    np.testing.assert_allclose(exported.serve(raw), wanted, atol=1e-5)
    np.testing.assert_allclose(run_tflite((job.run / "model.tflite").read_bytes(), raw), wanted, atol=1e-5)
    with pytest.raises(ValueError, match="differs from the model"):
        require_agreement("tflite", wanted.numpy() + 0.01, wanted.numpy(), job.script.Exports(["tflite"]).tolerance)


@needs_tensorflow
@both
def test_a_transposed_convolution_exports_to_tflite(project):
    raw = save_arrays()["x_test"]
    grows = 'Conv2DTranspose(2, 3, strides=2, padding="same"); Conv2DTranspose(2, (5, 1), strides=2, padding="same")'
    model = f'{grows}; Reshape((32, 64)); Conv1DTranspose(2, 3, strides=2, padding="same"); Flatten(); Dense(classes)'
    job = project(spec(dataset=ARRAYS, model=model, save='export = ["tflite"]')).train()
    wanted = keras.ops.softmax(job.model()(raw / 255))
    np.testing.assert_allclose(run_tflite((job.run / "model.tflite").read_bytes(), raw), wanted, atol=1e-5)


@both
def test_profile_writes_a_trace_and_says_whether_input_is_the_limit(project, capsys):
    model = "Flatten(); Dense(2048); Dense(2048); Dense(classes)"
    job = project(spec(model=model, train="length = 8 steps")).train("--profile")
    assert "Training does not wait on its input" in capsys.readouterr().out
    assert list(job.run.glob("tensorboard/plugins/profile/*/*.xplane.pb"))


def test_profile_notices_slow_input(project, capsys):
    Path("slow.py").write_text(
        "import time\nimport tensorflow as tf\n"
        "def crawl(x):\n    return tf.numpy_function(lambda x: (time.sleep(0.05), x)[1], [x], x.dtype)\n"
    )
    project(spec(augment='python("slow.py:crawl")', train="length = 20 steps")).train("--profile")
    assert "Training waits on its input" in capsys.readouterr().out


@pytest.mark.both_backends
@pytest.mark.parametrize("replicas", [1, 4])
def test_the_repeats_that_fill_a_batch_add_nothing_to_a_penalty_on_activity(project, replicas):
    arrays = save_arrays()
    model = "Flatten(); Dense(classes, activity_regularizer=L1L2(0.5, 0.25))"
    job = project(spec(dataset=ARRAYS, model=model, train="length = 1 epoch"))
    job.train("--replicas", replicas).infer("--replicas", replicas)
    kernel, bias = job.weights()
    logits = arrays["x_test"].reshape(37, -1) / 255 @ kernel + bias
    entropies = np.log(np.exp(logits).sum(1)) - logits[range(37), arrays["y_test"]]
    wanted = np.mean(entropies + 0.5 * np.abs(logits).sum(1) + 0.25 * np.square(logits).sum(1))
    assert [job.json("report")["loss"], *job.json("history")["val_loss"]] == pytest.approx([wanted] * 2, rel=1e-6)
