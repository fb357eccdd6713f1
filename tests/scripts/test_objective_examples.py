"""The examples with shared networks: against plain Keras, on replicas, across a stop, and at full size."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.scripts import by_hand
from tests.scripts.project import BACKEND, assert_weights, in_turn
from tests.specs import ROOT
from tpugen.templates.runtime.model.weights import networks_of

pytestmark = pytest.mark.both_backends
EXAMPLES = [
    pytest.param(name, marks=[pytest.mark.full] * (name not in ("siamese", "vae") or BACKEND == "jax"))
    for name in ("siamese", "vae", "smooth_vae", "gan", "distillation", "contrastive")
]


def steps_of(name):
    """After 5 steps with `relu`, plain Keras parts from itself if its first weights differ in their last bit."""
    return 4 if name == "vae" else 20


def example(name):
    if name == "smooth_vae":  # where rounding can't put a unit on the other side of a kink
        return example("vae").replace('"relu"', '"silu"')
    return (ROOT / "specs" / f"{name}.tpuspec").read_text()


def save_pairs(x, y):
    """Every other pair shows one digit twice."""
    dice, by_class = np.random.RandomState(0), np.argsort(y, kind="stable")
    twins = np.empty(len(y), int)
    twins[by_class] = np.roll(by_class, 1)
    others = np.where(np.arange(len(y)) % 2, twins, dice.permutation(len(y)))
    Path("data").mkdir(exist_ok=True)
    np.savez("data/pairs.npz", left=x, right=x[others], same=(y == y[others]).astype(int))


@pytest.fixture
def shortened(project, monkeypatch):
    """An example with short phases, on a few made-up digits."""
    dice = np.random.RandomState(0)
    x, y = dice.randint(0, 256, (90, 7, 7), "uint8").repeat(4, 1).repeat(4, 2), np.arange(90) % 10
    np.savez("mnist.npz", x_train=x[:70], y_train=y[:70], x_test=x[70:], y_test=y[70:])
    save_pairs(x, y)
    monkeypatch.setenv("TPUGEN_DATA", ".")

    def build(name):
        text = re.sub(r"length = \d+ epochs", f"length = {steps_of(name)} steps", example(name))
        return project(re.sub(r"batch = \d+", "batch = 8", text) + "log { every = 1 step }\n", name)

    return build


def weights_by_name(model):
    """Under "model" are those of no shared network."""
    networks = {name: network.weights for name, network in networks_of(model).items()}
    shared = {id(weight) for weights in networks.values() for weight in weights}
    networks["model"] = [weight for weight in model.weights if id(weight) not in shared]
    return {name: [weight.numpy() for weight in weights] for name, weights in networks.items() if weights}


def stored_weights(job, run=None):
    model = job.script.build_model()
    model.load_weights(Path(run or job.run, "model.keras"))
    return weights_by_name(model)


def widest_gap(first, second):
    assert first.keys() == second.keys()
    return max(np.abs(a - b).max() for name in first for a, b in zip(first[name], second[name], strict=True))


@pytest.mark.parametrize("name", EXAMPLES)
@in_turn
def test_an_example_is_its_plain_loop_on_any_replicas_and_across_a_stop(shortened, name, capsys):
    job, start = shortened(name), {}
    job.train_with("--replicas", 1, on_run_begin=lambda run: start.update(weights_by_name(run.model)))
    alone, history = stored_weights(job), job.json("history")

    networks, steps = getattr(by_hand, name)()
    for key, network in networks.items():
        network.set_weights(start[key])
    losses = []
    for number, (loop, step) in enumerate(zip(job.loops(), steps, strict=True)):
        for x, y, *_ in islice(loop.backend.whole_batches(loop.recipe(), number * steps_of(name)), steps_of(name)):
            losses.append(step(x, y[0], y[1:]) if loop.shapes else step(x, y, ()))
    plain = widest_gap(alone, {key: network.get_weights() for key, network in networks.items()})
    np.testing.assert_allclose(history["loss"], losses, rtol=1e-5, atol=1e-5)

    spread = widest_gap(alone, stored_weights(job.train("--replicas", 4, "--out", "four"), "four"))
    for figure, values in job.json("history", "four").items():
        np.testing.assert_allclose(*(np.array(each, float) for each in (values, history[figure])), rtol=1e-5, atol=1e-5)
    capsys.readouterr()
    print(f"RESULT {name}: weights differ from plain Keras's by {plain:.1e}, and on 4 replicas by {spread:.1e}")
    assert max(plain, spread) < 1e-5

    job.stop_at(steps_of(name) * 2 // 3, "--replicas", 4, "--out", "stopped").train("--replicas", 4, "--out", "stopped")
    for key, weights in stored_weights(job, "stopped").items():
        assert_weights(weights, stored_weights(job, "four")[key])
    assert job.json("history", "stopped") == job.json("history", "four")
    if "val_loss" in history:
        used = np.nanargmax(np.array(history["val_accuracy"], float)) if name == "distillation" else -1
        assert job.infer().json("report")["loss"] == pytest.approx(history["val_loss"][used], rel=1e-5)


@pytest.mark.full
def test_the_vae_on_mnist(project, real_data):
    real_data("mnist")
    job = project(example("vae"), "vae").train("--replicas", 1).infer("--samples", 100)
    counts = [job.model(name=f"{name}.keras").count_params() for name in ("encoder", "decoder")]
    print("RESULT", counts, {name: round(values[-1], 2) for name, values in job.json("history").items()})
    assert counts == [69_076, 65_089] and job.json("history")["loss"][-1] < 155


@pytest.mark.full
def test_the_probe_beats_one_on_a_random_encoder(project, real_data):
    real_data("mnist")
    untrained = re.sub(r"train pretrain \{.*?\}", "", example("contrastive"), flags=re.DOTALL)
    scores = [
        project(text, name).train("--replicas", 1).json("history")["val_accuracy"][-1]
        for name, text in (("learned", example("contrastive")), ("random", untrained))
    ]
    print("RESULT the probe's accuracy, and that on a random encoder:", scores)
    assert 1 - scores[0] < (1 - scores[1]) / 2


@pytest.mark.full
def test_the_gan_draws_every_digit(project, real_data):
    """As the teacher of the distillation example reads them."""
    real_data("mnist")
    taught = project(example("distillation"), "distillation").train("--replicas", 1)
    job = project(example("gan"), "gan").train("--replicas", 1).infer("--samples", 400)
    sheet = np.asarray(Image.open(job.run / "samples.png")) / 255
    logits = np.asarray(
        taught.model(name="teacher.keras")(sheet.reshape(20, 28, 20, 28).swapaxes(1, 2).reshape(-1, 28, 28, 1))
    )
    counts, sureness = np.bincount(logits.argmax(1), minlength=10), np.mean(
        1 / np.exp(logits - logits.max(1)[:, None]).sum(1)
    )
    print("RESULT the student's accuracy:", taught.infer().json("report")["accuracy"])
    print(
        f"RESULT samples of each digit: {counts}, with a mean probability of {sureness:.2f}; see {job.run.absolute()}"
    )
    assert counts.min() >= 10 and sureness > 0.8


@pytest.mark.full
def test_the_siamese_network_on_pairs_of_digits(project, real_data):
    save_pairs(real_data("mnist")["x_train"], real_data("mnist")["y_train"])
    score = project(example("siamese"), "siamese").train("--replicas", 1).infer().json("report")["accuracy"]
    print("RESULT accuracy on held-out pairs:", score)
    assert score > 0.95
