"""A Keras callback hears from both loops what it hears from Keras's own `fit`."""

from pathlib import Path

import keras
import numpy as np
import pytest

from tests.scripts.project import ARRAYS, add_callback, assert_weights, read_rows, save_arrays
from tests.specs import spec

pytestmark = pytest.mark.both_backends
HOOKS = [
    f"on_{name}_{edge}" for name in ("train", "epoch", "train_batch", "test", "test_batch") for edge in ("begin", "end")
]
SOFTMAX = 'Flatten(); Dense(classes, activation="softmax")'


def recorder(heard):
    def hook(name):
        def note(self, *arguments, logs=None):
            number = next((value for value in arguments if isinstance(value, int)), None)
            logs = next((value for value in arguments if isinstance(value, dict)), logs) or {}
            heard.append((name, number, {key: float(logs[key]) for key in logs if key != "learning_rate"}))

        return note

    return type("Recorder", (keras.callbacks.Callback,), {name: hook(name) for name in HOOKS})()


def job_with(project, loop, more="", **sections):
    train = f'loop = "{loop}"; length = 2 epochs; optimizer = SGD(0.05); metrics = ["accuracy"]; {more}'
    return project(spec(dataset=f"{ARRAYS}; shuffle = false", model=SOFTMAX, train=train, **sections))


@pytest.mark.parametrize("loop", ["fit", "custom"])
def test_every_hook_fires_as_in_plain_keras(project, loop):
    data, job, wanted, heard = save_arrays(), job_with(project, loop), [], []
    model = job.script.build_model()
    model.save_weights("start.weights.h5")
    model.compile(keras.optimizers.SGD(0.05), "sparse_categorical_crossentropy", metrics=["accuracy"])
    options = {"batch_size": 16, "epochs": 2, "shuffle": False, "verbose": 0, "callbacks": [recorder(wanted)]}
    held_out = (data["x_test"] / 255, data["y_test"])
    model.fit(data["x_train"][:96] / 255, data["y_train"][:96], validation_data=held_out, **options)
    add_callback(job.script, recorder(heard))
    job.train("--init-from", "start.weights.h5")
    assert [event[:2] for event in heard] == [event[:2] for event in wanted]
    for (name, _, logs), (_, _, keras_logs) in zip(heard, wanted, strict=True):
        assert logs == pytest.approx(keras_logs, abs=1e-5), name


def test_with_many_steps_a_call_batch_numbers_are_a_call_s_first_and_last(project):
    save_arrays()
    job, heard = job_with(project, "fit", strategy="steps_per_execution = 4"), []
    add_callback(job.script, recorder(heard))
    job.train()
    assert [number for name, number, _ in heard if "train_batch" in name] == [0, 3, 4, 5] * 2
    assert [number for name, number, _ in heard if "test_batch" in name] == [0, 2] * 2


@pytest.mark.parametrize(("loop", "replicas"), [("fit", 2), ("custom", 1)])
@pytest.mark.ci_takes(1)
@pytest.mark.full_on_jax
def test_a_callback_can_evaluate_predict_and_save_without_disturbing_the_run(project, loop, replicas):
    data, seen = save_arrays(), []
    x, y = data["x_test"] / 255, data["y_test"]

    class Prober(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if batch == 2:
                self.model.evaluate(x, y, verbose=0)
                self.model.evaluate(x[:32], y[:32], sample_weight=np.ones(32), verbose=0)

        def on_epoch_end(self, epoch, logs=None):
            scores = self.model.evaluate(x, y, verbose=0, return_dict=True)
            assert scores == pytest.approx({name: logs[f"val_{name}"] for name in ("loss", "accuracy")}, abs=1e-5)
            assert self.model.evaluate(x, y, verbose=0) == list(scores.values())
            guesses = self.model.predict(x[:32], verbose=0)
            seen.append((self.model.optimizer.iterations.numpy(), guesses.shape))
            self.model.save("mine.keras")

    job = job_with(project, loop, "schedule = cosine()", strategy="steps_per_execution = 1")
    job.train("--replicas", replicas, "--out", "alone")
    add_callback(job.script, Prober())
    job.train("--replicas", replicas)
    assert seen == [(6, (32, 3)), (12, (32, 3))]
    assert_weights(job.weights(), job.weights("alone"))
    assert_weights(job.weights(), keras.models.load_model("mine.keras").get_weights())
    for name, values in job.json("history", "alone").items():
        assert job.json("history")[name] == pytest.approx(values, rel=1e-6)


@pytest.mark.parametrize("loop", ["fit", "custom"])
def test_a_callback_can_set_the_rate_and_stop_in_mid_epoch(project, loop):
    save_arrays()
    Path("own.py").write_text(
        "import keras\n"
        "class Brake(keras.callbacks.Callback):\n"
        "    def on_epoch_end(self, epoch, logs):\n"
        "        self.model.optimizer.learning_rate = 0.0\n"
        "    def on_train_batch_end(self, batch, logs):\n"
        "        self.model.stop_training = int(self.model.optimizer.iterations) == 8\n"
    )
    job = job_with(project, loop, 'callbacks = [python("own.py:Brake")]', save="checkpoints = every(1 step, keep=1)")
    history = job.train().json("history")
    assert history["learning_rate"] == pytest.approx([0.05, 0]) and len(set(history["val_loss"])) == 1
    assert job.checkpoints() == [8]


def test_what_callbacks_log_is_kept_through_resuming_and_a_smoke_run(project):
    save_arrays()
    Path("own.py").write_text(
        "import keras\nclass Mine(keras.callbacks.Callback):\n"
        "    def on_epoch_end(self, epoch, logs):\n        logs.update(mine=epoch + 0.5, words='none')\n"
    )
    callbacks = 'callbacks = [python("own.py:Mine"), CSVLogger("log.csv")]'
    job = job_with(project, "custom", callbacks, save="checkpoints = every(2 steps)")
    job.stop_at(9).train().train("--smoke")
    assert [row["epoch"] for row in read_rows("log.csv")] == ["0", "1"]
    assert job.json("history")["mine"] == [0.5, 1.5] and "words" not in job.json("history")
