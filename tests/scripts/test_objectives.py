"""Objectives and shared networks at their boundaries, on a small table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tpugen
from tests.docs import as_whole_spec, blocks
from tests.scripts.listings import named
from tests.scripts.made_up import write_data_for
from tests.scripts.project import assert_weights, in_turn
from tests.specs import spec
from tpugen.templates.runtime.model.draws import drawing, random_uniform
from tpugen.templates.runtime.model.weights import networks_of

pytestmark = pytest.mark.both_backends
TABLE = 'source = table("rows.csv"); validation = split(0.25, by="order"); batch = 8'
FACTS = 'input facts = numbers(["a", "b"], scale=none)'
PRICE = 'output price = array("price", shape=(1,))'
ONE_LAYER = "shared net {; Dense(3); }"


@pytest.fixture
def rows(project):
    """33 train and 11 validate, so that neither fills its last batch."""
    frame = pd.DataFrame(np.random.RandomState(0).randn(44, 3).round(3), columns=["a", "b", "price"])
    frame["kind"], frame["share"] = np.where(frame.a > 0, "up", "down"), np.arange(44) % 3
    frame.to_csv("rows.csv", index=False)
    return frame


def job_with(project, *top, name="job", dataset=TABLE, **sections):
    return project(named("; ".join([FACTS, *top]), dataset=dataset, **sections), name)


def test_an_objective_that_restates_a_loss_is_that_loss(project, rows):
    """With a short batch, row weights, skipped targets, both kinds of penalty and a schedule."""
    rows.assign(kind=rows.kind.where(rows.index % 5 > 0)).to_csv("rows.csv", index=False)
    kind = 'output kind = label("kind", classes=["down", "up"], missing="skip", metrics=["accuracy"])'
    model = 'Dense(4, kernel_regularizer="l2", activity_regularizer="l1"); Dense(2)'
    same = "objective same {; return SparseCategoricalCrossentropy(from_logits=true)(kind, model(facts)); }"
    options = {"dataset": f'{TABLE}; last_batch = "keep"; weights = "share"', "model": model}
    train = "length = 2 epochs; optimizer = SGD(0.1, clipnorm=1); schedule = cosine()"
    plain = job_with(project, kind, name="plain", train=train, **options).train("--replicas", 1)
    own = job_with(project, kind, same, train=f'{train}; loss = same; loop = "custom"', **options).train(
        "--replicas", 1
    )
    assert_weights(own.weights(), plain.weights(), 1e-6)
    for figure in ("accuracy", "val_accuracy"):
        assert own.json("history")[figure] == plain.json("history")[figure]


def test_terms_are_logged_validated_and_reported_over_every_example_once(project, rows):
    terms = '{"gap": (model(facts) - price) ** 2, "spread": ops.mean(all_examples(facts) ** 2)}'
    sections = {"train": "length = 1 epoch; loss = both", "save": 'best = lowest("val_gap")'}
    job = job_with(project, PRICE, f"objective both {{; return {terms}; }}", model="Dense(1)", **sections)
    history, held = job.train("--replicas", 4).json("history"), rows[33:]
    x = held[["a", "b"]].to_numpy("float32")
    gap = np.mean((np.asarray(job.model()(x))[:, 0] - held.price) ** 2)
    # The last three are filled up with the first five, and not with themselves again.
    spread = (8 * np.mean(x[:8] ** 2) + 3 * np.mean(x[[8, 9, 10, 0, 1, 2, 3, 4]] ** 2)) / 11
    wanted = {"gap": gap, "spread": spread, "loss": gap + spread}
    assert {name: history[f"val_{name}"][0] for name in wanted} == pytest.approx(wanted, rel=1e-5)
    assert job.infer("--replicas", 1).json("report") == pytest.approx(wanted, rel=1e-5)


GAN = """
input code = noise((2,))
shared artist {; x = x + 0.1 * random_normal((2,)); Dense(4); BatchNormalization(); Dense(16, activation="tanh"); Reshape((4, 4)); }
shared critic {; Flatten(); Dropout(0.1); Dense(1); }
objective judge {; return ops.softplus(critic(artist(code))) + ops.softplus(-critic(facts[:, :1, none] + random_normal((4, 4)))); }
objective fool {; return {"miss": ops.softplus(-critic(artist(code)))}; }
""".replace("\n", "; ")
TURNS = "updates = [update(critic, judge, SGD(0.1, momentum=0.5)), update(artist, fool, Adam(0.01, use_ema=true))]"


@pytest.mark.full_on_jax
@in_turn
def test_a_generator_resumes_and_draws_samples(project, rows):
    sections = {"train": f"length = 3 epochs; schedule = linear(); {TURNS}", "save": "checkpoints = every(3 steps)"}
    job = job_with(project, GAN, model="artist(code)", **sections)
    job.train("--out", "whole", "--replicas", 1).stop_at(7, "--replicas", 1).train("--replicas", 1)
    for file in ("artist.keras", "critic.keras", "model.keras"):
        assert_weights(*(job.model(run, file).get_weights() for run in ("whole", None)))
    history = job.json("history")
    assert history == job.json("history", "whole") and {"judge", "fool", "miss", "val_judge"} < history.keys()
    assert history["loss"] == pytest.approx(np.add(history["judge"], history["fool"]))

    sheet = np.asarray(Image.open(job.infer("--samples", 5, "--replicas", 1).run / "samples.png"))
    assert sheet.shape == (8, 12) and sheet[:4, :4].std() > 0 and not sheet[4:, 8:].any()
    codes = np.ones((1, 2), "float32")
    [drawn] = job.infer_script.load(job.run).predict(codes).prediction
    assert np.abs(drawn - (np.asarray(job.model()(codes))[0] + 1) * 127.5).max() <= 0.501
    with pytest.raises(SystemExit, match=r"must end in \.png"):
        job.infer("--samples", 4, "--output", "samples.csv")


def test_draws_are_new_for_each_step_example_and_use(project, rows):
    job = job_with(project, GAN, model="artist(code)", train=f"length = 1 epoch; {TURNS}")
    [loop] = job.loops()
    batches = loop.backend.whole_batches(loop.recipe())
    numbers = np.concatenate(
        [each.ravel() for _ in range(20) for x, y in [next(batches)] for each in (x["code"], *y[1:])]
    )
    assert loop.shapes == [(2,), (4, 4), (2,)] and len(numbers) == 20 * 8 * 22
    assert len(set(numbers)) > 0.99 * len(numbers) and abs(numbers.mean()) < 0.05 and abs(numbers.std() - 1) < 0.05


def test_uniform_draws_fill_their_range_evenly():
    normal = np.random.RandomState(0).randn(20_000, 1).astype("float32")
    with drawing(lambda shape: normal):
        counts, _ = np.histogram(random_uniform((1,)), 10, (0, 1))
    assert counts.sum() == 20_000 and np.abs(counts - 2_000).max() < 150


def test_a_model_that_draws_trains_alike_on_any_replicas_and_predicts_its_mean(project, rows):
    model = 'Dense(2); x = x * weights((2,), initializer="ones") + random_normal((2,)); Dense(1)'
    job = job_with(project, PRICE, model=model, train='length = 1 epoch; optimizer = SGD(0.1); loss = "mse"')
    job.train("--replicas", 1).train("--replicas", 4, "--out", "four")
    assert_weights(job.weights(), job.weights("four"), 1e-6)
    first, bias, scale, last, offset = job.weights()
    x = rows[["a", "b"]].to_numpy("float32")
    np.testing.assert_allclose(job.model()(x), ((x @ first + bias) * scale) @ last + offset, atol=1e-5)


def test_a_later_phase_leaves_alone_what_it_does_not_train(project, rows):
    """Weight decay would shrink a spare network, and its penalty would count in the loss."""
    top = [PRICE, ONE_LAYER, 'shared back {; Dense(2, kernel_regularizer="l2"); }', 'input other = numbers(["share"])']
    top.append("objective again {; return (back(net(facts)) - other) ** 2; }")
    decaying = "length = 1 epoch; optimizer = AdamW(0.1, weight_decay=0.5)"
    phases = {
        "first": f"{decaying}; loss = again",
        "second": f'{decaying}; loss = "mse"; freeze = ["net"]; metrics = ["mse"]',
    }
    job = job_with(project, *top, model="net(facts); Dense(1)", train=phases, save='best = lowest("val_mse")')
    seen = []

    def note(run):
        seen.append({name: network.get_weights() for name, network in networks_of(run.model).items()})

    history = job.train_with("--replicas", 1, on_phase_begin=note).json("history")
    for name, weights in seen[1].items():
        assert_weights(job.model(name=f"{name}.keras").get_weights(), weights)
        assert (weights[0] != seen[0][name][0]).all()
    assert history["val_loss"][1] == pytest.approx(history["val_mse"][1]) == job.infer().json("report")["loss"]
    assert len(job.infer_script.load(job.run).predict(rows[["a", "b"]])) == 44  # with no column for `other`


def test_an_objective_recovers_from_an_overflow_as_a_loss_does(project, rows):
    rows.assign(price=rows.price + 6).to_csv("rows.csv", index=False)
    options = {"model": "Dense(4); Dense(1)", "strategy": 'precision = "mixed_float16"'}
    same, train = (
        "objective same {; return (model(facts) - price) ** 2; }",
        "length = 3 epochs; optimizer = SGD(0.02); loss = ",
    )
    plain = (
        job_with(project, PRICE, name="plain", train=f'{train}"mse"', **options).train("--replicas", 1).json("history")
    )
    own = job_with(project, PRICE, same, train=f"{train}same", **options).train("--replicas", 1).json("history")
    assert (
        own["val_loss"] == pytest.approx(plain["val_loss"], rel=1e-2) and own["val_loss"][-1] < 0.7 * own["val_loss"][0]
    )


def test_a_frozen_network_inside_another_has_no_dropout_and_types_mix(project, rows):
    top = [
        'output kind = label("kind", classes=2)',
        "shared inner {; Dropout(0.5); Dense(2); }",
        "shared outer {; inner(); Dense(2); }",
    ]
    terms = '{"twice": (model(facts) - model(facts)) ** 2, "half": 0 * outer(facts)[:, 0] + kind / 2}'
    top.append(f"objective goal {{; return {terms}; }}")
    train = 'length = 1 epoch; loss = goal; freeze = ["inner"]'
    job = job_with(project, *top, model="ops.arange(2) / 2 * outer(facts) + inner(facts)", train=train)
    history = job.train("--smoke").train("--replicas", 1).json("history")
    assert history["twice"] == [0] and history["val_half"] == [pytest.approx((rows.kind[33:] == "up").mean() / 2)]


def test_an_activity_penalty_on_a_short_batch_is_the_same_on_any_replicas(project, rows):
    options = {"dataset": f'{TABLE}; last_batch = "keep"', "model": 'Dense(4, activity_regularizer="l2"); Dense(1)'}
    job = job_with(project, PRICE, train='length = 1 epoch; optimizer = SGD(0.1); loss = "mse"', **options)
    job.train("--replicas", 1).train("--replicas", 4, "--out", "four")
    assert_weights(job.weights(), job.weights("four"), 1e-6)
    assert job.json("history")["val_loss"] == pytest.approx(job.json("history", "four")["val_loss"], rel=1e-6)


def test_a_shared_network_skips_a_text_s_padding(project):
    top = 'input words = text("text", length={}, vocabulary=9); output y = number("y")'
    top += "; shared read {{; Embedding(9, 4); GlobalAveragePooling1D(); }}"
    short, long = (
        project(named(top.format(n), dataset=TABLE, model="read(); Dense(1)"), f"n{n}").script.build_model()
        for n in (3, 6)
    )
    long.set_weights(short.get_weights())
    np.testing.assert_allclose(short(np.array([[4, 5, 0]])), long(np.array([[4, 5, 0, 0, 0, 0]])), atol=1e-6)


def test_names_that_python_or_the_script_has(project, rows):
    top = [
        "param lambda = 0.5",
        'input model = numbers(["share"])',
        "shared keras(def, params) {; Dense(1)(def * params); }",
    ]
    top += ["block twice(k) {; return keras(x, x) * k, 2; }"]
    top += [
        PRICE,
        "objective train {; _, ops = twice(lambda)(facts); return (twice(lambda)(facts)[0] * ops - price - model) ** 2; }",
    ]
    job = job_with(project, *top, model="keras(facts, facts)", train="length = 2 steps; loss = train", style="subclass")
    assert np.isfinite(job.train("--lambda", 2, "--replicas", 1).infer("--replicas", 1).json("report")["loss"])


OWN = """
import keras
from keras import ops


class Twice(keras.Layer):
    def call(self, x):
        return 2 * x


def doubled(width):
    return keras.Sequential([keras.layers.Dense(width, use_bias=False), Twice()])


def fit(facts, price, model, random_normal, power):
    return {"gap": (model(facts) - price + 0 * random_normal((1,))) ** power}


def halving(step, steps):
    return 0.5 ** (step * 4 / steps)


class Plain(keras.optimizers.Optimizer):
    def update_step(self, gradient, variable, learning_rate):
        self.assign_sub(variable, ops.cast(learning_rate, variable.dtype) * gradient)
"""


def test_an_objective_an_optimizer_a_schedule_and_a_model_in_python(project, rows):
    Path("own.py").write_text(OWN)
    train = 'length = 4 steps; loss = python("own.py:fit", power=2); schedule = python("own.py:halving")'
    train += (
        '; optimizer = python("own.py:Plain", learning_rate=0.1); early_stopping = patience(3 steps, monitor="val_gap")'
    )
    job = job_with(
        project,
        PRICE,
        dataset=f"{TABLE}; shuffle = false",
        model='python("own.py:doubled", width=1, output_shape=(1,))',
        train=train,
    )
    start = []
    job.train_with("--replicas", 2, on_run_begin=lambda run: start.extend(run.model.get_weights())).train("--smoke")
    [kernel], x, y = start, rows[["a", "b"]].to_numpy(), rows[["price"]].to_numpy()
    for step in range(4):
        batch = slice(8 * step, 8 * step + 8)
        kernel = kernel - 0.1 * 0.5**step * 4 * x[batch].T @ (2 * x[batch] @ kernel - y[batch]) / 8
    np.testing.assert_allclose(job.infer_script.load(job.run).model.get_weights()[0], kernel, atol=1e-5)


@pytest.mark.full
@pytest.mark.parametrize(
    "text", [each for each in blocks("tpuspec") if "own.py" in each or "ops." in each or "shared" in each]
)
def test_the_manual_s_python_and_arithmetic_run(project, tmp_path, text, capsys):
    text = as_whole_spec(text, tmp_path).replace('"mnist"', '"digits"').replace("28, 28", "8, 8").replace("784", "64")
    if "source = table(" in text:
        write_data_for(tpugen.check(text=text).plan, 200)
    project(text).train("--smoke")
    assert "The smoke run passed." in capsys.readouterr().out


def test_training_false_holds_for_that_network_alone(project):
    top = "shared base { BatchNormalization() }"
    model = "Flatten(); x = base(x, training=false); BatchNormalization(); Dense(classes)"
    job = project(spec(top, model=model, train="length = 2 steps")).train("--replicas", 1)
    held, learning = (weight.numpy() for weight in job.model().weights if weight.name == "moving_mean")
    assert not held.any() and learning.any()


@pytest.mark.full_on_jax
def test_accumulating_over_a_short_batch_is_the_larger_batch(project, rows):
    top = "objective small {; return model(facts) ** 2; }"
    jobs = [
        job_with(
            project,
            top,
            name=f"by{batch}",
            dataset=f'source = table("rows.csv"); shuffle = false; last_batch = "keep"; batch = {batch}',
            model="Dense(3)",
            train=f"length = 2 epochs; loss = small; optimizer = SGD(0.1{more})",
        ).train("--replicas", 1)
        for batch, more in ((44, ""), (40, ", gradient_accumulation_steps=2"))
    ]
    assert_weights(jobs[1].weights(), jobs[0].weights(), 1e-6)
    assert [(job.folder / "_runtime/training/accumulation.py").exists() for job in jobs] == [False, True]
