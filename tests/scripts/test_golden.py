"""The six example specs compute what the source examples computed."""

import contextlib
import math

import keras
import numpy as np
import pytest

import tpugen
from tests.scripts.golden import EXAMPLES, fix_weights, golden, shares_of_tolerance, synthesize, variant
from tests.scripts.project import BACKEND


@pytest.fixture
def follow(project, tmp_path, monkeypatch):
    """Run train.py for the golden steps; give each loss's error as a share of its tolerance."""

    def run(name, replicas=1, extra=""):
        trajectory = golden(name)["trajectory"]
        synthesize(f"{EXAMPLES[name][1]}.npz", trajectory)
        monkeypatch.setenv("TPUGEN_DATA", str(tmp_path))
        job = project(variant(name, f"log {{ every = 1 step }}\n{extra}"))
        wanted = trajectory["step_loss"]

        def stop_after_the_golden_steps(run):
            if run.step == len(wanted):
                raise InterruptedError

        with contextlib.suppress(InterruptedError):
            job.train_with(
                *("--device", "cpu", "--replicas", replicas),
                on_run_begin=lambda run: fix_weights(run.model, trajectory),
                on_period_begin=stop_after_the_golden_steps,
            )
        history = job.json("history")
        return shares_of_tolerance(trajectory, history["loss"], history["val_loss"][-1])

    return run


@pytest.mark.both_backends
@pytest.mark.parametrize(
    ("name", "replicas"),
    [
        # JAX takes minutes to compile the CIFAR examples on a CPU. CI has EfficientNet as a plain script.
        *(
            pytest.param(each, 1, marks=[pytest.mark.full] * (("cifar" if BACKEND == "jax" else "efficient") in each))
            for each in EXAMPLES
        ),
        ("mnist_mlp_tpu", 2),
    ],
)
def test_the_loss_follows_the_example(follow, name, replicas):
    shares = follow(name, replicas)
    print(f"{name}: the worst error is {shares.max():.2f} of its tolerance")
    assert (shares <= 1).all()


def test_a_rate_a_tenth_too_high_is_caught(follow):
    assert (follow("mnist_mlp", extra="train { optimizer = Adam(learning_rate=0.0011) }") > 1).any()


def setting(layer, key):
    value = layer.get_config()[key]
    if key.endswith("initializer"):
        return {"GlorotUniform": "glorot_uniform"}.get(value["class_name"], value["class_name"].lower())
    return list(value) if isinstance(value, tuple) else value


@pytest.mark.parametrize("name", EXAMPLES)
def test_layers_optimizer_and_rates_are_the_examples(project, name):
    """This also covers dropout rates, initializers and BatchNorm's momentum."""
    wanted, epoch, job = golden(name), EXAMPLES[name][2], project(variant(name))
    [loop] = job.loops(examples=epoch * tpugen.check("job.tpuspec", runtime="copy").plan.dataset.batch.size.value)
    script, model = job.script, loop.model
    x, layers = keras.Input(script.SHAPE), []
    for layer in model.layers:
        if not isinstance(layer, keras.layers.InputLayer):
            x = layer(x)
            layers += [] if isinstance(layer, keras.layers.Reshape) else [(layer, list(x.shape[1:]))]
    for (layer, shape), each in zip(layers, wanted["layers"], strict=True):
        assert (shape, layer.count_params()) == (each["output_shape"], each["params"])
        if isinstance(layer, keras.Model):
            assert (layer.name, layer.trainable) == (each["class"].lower(), True)
        else:
            assert type(layer).__name__ == each["class"]
            assert {key: setting(layer, key) for key in each["settings"]} == each["settings"]
    assert sum(math.prod(weight.shape) for weight in model.trainable_weights) == wanted["trainable_params"]
    assert sum(math.prod(weight.shape) for weight in model.non_trainable_weights) == wanted["non_trainable_params"]

    assert type(loop.optimizer).__name__ == wanted["optimizer"].pop("class")
    for key, value in wanted["optimizer"].items():
        assert float(np.asarray(getattr(loop.optimizer, key))) == pytest.approx(float(value))
    rates = wanted.get("learning_rate_per_epoch")
    assert loop.phase.steps == (len(rates) * epoch if rates else 1000)
    for index, rate in enumerate(rates or [wanted["learning_rate_constant"]]):
        for step in (index * epoch, (index + 1) * epoch - 1):
            loop.optimizer._iterations.assign(step)
            assert float(np.asarray(loop.optimizer.learning_rate)) == pytest.approx(rate, rel=1e-5)
