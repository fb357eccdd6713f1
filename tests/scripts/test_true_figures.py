"""A figure is the true one or is left out, and accumulated gradients are the larger batch's."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from sklearn import metrics as scores

from tests.scripts.project import assert_weights, read_rows
from tests.specs import spec
from tpugen.templates.runtime.training.metrics import RocAuc, RSquared
from tpugen.templates.runtime.training.sums import results

pytestmark = pytest.mark.both_backends


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.mark.parametrize(
    ("make", "undefined", "defined"),
    [
        (lambda: RocAuc("figure", 1, False), [[0, 0, 0], [1, 1, 1]], scores.roc_auc_score),
        (lambda: keras.metrics.AUC(name="figure"), [[0, 0, 0], [1, 1, 1]], scores.roc_auc_score),
        (lambda: keras.metrics.Recall(name="figure"), [[0, 0, 0]], lambda y, p: scores.recall_score(y, p > 0.5)),
        (lambda: RSquared("figure"), [[0, 0, 0], [0.7, 0.7, 0.7]], scores.r2_score),
    ],
    ids=["auc", "AUC", "recall", "r2"],
)
def test_an_undefined_figure_is_left_out_and_a_true_0_is_kept(make, undefined, defined):
    chances = np.float32([0.9, 0.8, 0.1])

    def measured(y):
        (metric := make()).update_state(*(keras.ops.array(np.float32(each)[:, None]) for each in (y, chances)))
        return results([metric])

    assert [measured(y) for y in undefined] == [{}] * len(undefined)
    assert measured([0, 0, 1]) == {"figure": pytest.approx(defined([0, 0, 1], chances), abs=1e-5)}


@pytest.mark.full_on_jax
def test_a_fold_of_one_class_has_no_auc(project, cli, capsys):
    y = np.r_[[0] * 12, [0, 1] * 8, [0, 1, 1] * 6]
    x = 2 * y + np.random.RandomState(0).randn(len(y))
    pd.DataFrame({"site": np.repeat(list("abc"), [12, 16, 18]), "x": x, "y": y}).to_csv("d.csv", index=False)
    top = 'input a = numbers(["x"]); output y = label("y", classes=2, metrics=["auc"])'
    dataset = 'source = table("d.csv"); validation = folds(3, by="site"); batch = 8'
    infer = 'columns = {"second": "positive_probability"}'
    job = (
        project(spec(top, dataset=dataset, model="Dense(1)", infer=infer)).train("--replicas", 1).infer("--replicas", 1)
    )
    assert "undefined" in capsys.readouterr().out
    held = pd.DataFrame(read_rows(job.run / "oof.csv")).assign(y=y)
    second = held["second"].astype(float)
    wanted = [
        scores.roc_auc_score(rows.y, second[rows.index]) if rows.y.nunique() > 1 else None
        for _, rows in held.groupby("fold")
    ]
    assert wanted.count(None) == 1
    report = strict_json((job.run / "report.json").read_text())
    assert [fold.get("auc") for fold in report["folds"]] == pytest.approx(wanted, abs=0.01)
    histories = [strict_json(path.read_text()) for path in sorted(job.run.glob("fold-*/history.json"))]
    assert [each.get("val_auc", [None])[-1] for each in histories] == pytest.approx(wanted, abs=0.01)
    compared = strict_json(cli("compare", str(job.run), "--output-format", "json"))
    mean = np.mean([each for each in wanted if each is not None])
    assert compared["runs"][0]["scores"]["val_auc"] == pytest.approx(mean, abs=0.01)


@pytest.mark.parametrize(
    "head",
    [
        'Dense(3, activation="softmax", PENALTY)',
        'Dense(1, activation="sigmoid", PENALTY)',
        pytest.param("Dense(3, PENALTY); Softmax()", marks=pytest.mark.full),
        pytest.param("Dense(1, PENALTY)", marks=pytest.mark.full),
    ],
)
def test_a_sure_mistake_costs_its_whole_loss_and_log_loss_has_no_penalty(project, head):
    classes, dice = 3 if "(3" in head else 2, np.random.RandomState(0)
    x, y = dice.randn(16, 2).astype("float32") * 200, np.arange(16) % classes
    np.savez("data.npz", x_train=x, y_train=y)
    top = f'input x_train = array("x_train", shape=(2,)); output y = label("y_train", classes={classes}, metrics=["log_loss"])'
    dataset = 'source = npz("data.npz"); validation = npz("data.npz"); batch = 16'
    model = head.replace("PENALTY", "kernel_regularizer=L2(0.5)")
    job = project(spec(top, dataset=dataset, model=model, train="length = 1 epoch; optimizer = SGD(1e-30)"))
    kernel, bias = job.train("--replicas", 1).infer("--replicas", 1).weights()
    logits = np.float64(x @ kernel + bias)
    logits = logits if classes == 3 else np.c_[0 * logits, logits]
    losses = logsumexp(logits, 1) - logits[np.arange(16), y]
    assert losses.max() > 70
    history, report = job.json("history"), job.json("report")
    assert [history["val_log_loss"][0], report["log_loss"]] == pytest.approx([losses.mean()] * 2, rel=1e-5)
    penalized = losses.mean() + 0.5 * (kernel**2).sum()
    assert [history["loss"][0], history["val_loss"][0], report["loss"]] == pytest.approx([penalized] * 3, rel=1e-5)


def texts_job(project, name, batch, optimizer, more="", strategy=None):
    """The batches of four hold texts of very different lengths."""
    dice = np.random.RandomState(0)
    lengths = np.repeat([2, 8, 3, 7, 8, 2], 4)
    pd.DataFrame({"text": [" ".join(dice.choice(list("abcdef"), n)) for n in lengths]}).to_csv("t.csv", index=False)
    text = spec(
        'input words = text("text", length=8, vocabulary=8); output next = next_token(words)'
        + "; objective own {; return SparseCategoricalCrossentropy(from_logits=true)(next, model(words)); }"
        * ("loss = own" in more),
        dataset=f'source = table("t.csv"); validation = table("t.csv"); shuffle = false; batch = {batch}',
        model="Embedding(words.size, 4); Dense(next.size, kernel_regularizer=L2(0.01))",
        train=f"length = 2 epochs; optimizer = {optimizer}{more}",
        save="checkpoints = every(1 step)",
        strategy=strategy,
    )
    return project(text, name)


@pytest.mark.parametrize(
    ("replicas", "options", "more"),
    [
        (2, "", ""),
        (1, "", '; loss = own; loop = "custom"'),
        pytest.param(2, "", "; loss = own", marks=pytest.mark.full),
        pytest.param(1, "", '; loop = "custom"', marks=pytest.mark.full),
        pytest.param(2, ", loss_scale_factor=8.0, global_clipnorm=0.1", '; loop = "custom"', marks=pytest.mark.full),
    ],
)
def test_accumulating_over_texts_of_unequal_length_is_the_larger_batch(project, replicas, options, more):
    whole = texts_job(project, "whole", 12, f"SGD(2.0{options})").train("--replicas", 1)
    parts = texts_job(project, "parts", 4, f"SGD(2.0, gradient_accumulation_steps=3{options})", more)
    parts.stop_at(5, "--replicas", replicas).train("--replicas", replicas)
    assert_weights(parts.weights(), whole.weights(), 2e-6)
    assert parts.json("history").keys() == whole.json("history").keys()
    for name in ("loss", "val_loss"):
        assert parts.json("history")[name] == pytest.approx(whole.json("history")[name], rel=1e-5)


ENTROPY = "SparseCategoricalCrossentropy(from_logits=true)"


def two_part_job(project, name, batch, steps, part):
    """Beside the next token, its loss has `part`. The batches of two hold texts of different lengths."""
    texts = ["a b", "b c", "c a b a", "a a b c"]
    pd.DataFrame({"text": texts, "kind": list("uvuv")}).to_csv("t.csv", index=False)
    top = 'input words = text("text", length=4, vocabulary=6); output next = next_token(words)'
    model = "x = Embedding(words.size, 4)(words); Dense(next.size)"
    train = f"length = 1 epoch; optimizer = SGD(1.0, gradient_accumulation_steps={steps})"
    if part == "label":
        top += '; output kind = label("kind", classes=["u", "v"])'
        model = "x = Embedding(words.size, 4)(words)"
        model += '; return {"next": Dense(next.size)(x), "kind": Dense(2)(GlobalAveragePooling1D()(x))}'
    else:
        top += f"; objective own {{; scores = model(words); return {ENTROPY}(next, scores) + {part}; }}"
        train += "; loss = own"
    dataset = f'source = table("t.csv"); shuffle = false; batch = {batch}'
    return project(spec(top, dataset=dataset, model=model, train=train), name)


@pytest.mark.full_on_jax
@pytest.mark.parametrize("part", ["label", pytest.param("ops.sum(scores[:, 0] ** 2, axis=1)", marks=pytest.mark.full)])
def test_accumulating_stops_where_the_parts_of_a_loss_count_different_positions(project, part):
    job = two_part_job(project, "parts", 2, 2, part)
    with pytest.raises(SystemExit, match=r"skip different positions.*remove `gradient_accumulation_steps`"):
        job.train("--replicas", 1)


@pytest.mark.full
def test_accumulating_parts_that_count_the_same_positions_is_the_larger_batch(project):
    part = f"{ENTROPY}(next, 2 * scores) / 3"
    whole = two_part_job(project, "whole", 4, "none", part).train("--replicas", 1)
    assert_weights(two_part_job(project, "parts", 2, 2, part).train("--replicas", 2).weights(), whole.weights(), 2e-6)


@pytest.mark.full_on_jax
def test_the_loss_of_outputs_with_different_masks_is_the_same_at_any_batch(project, capsys):
    pd.DataFrame({"text": ["a b", "b c", "c a b a", "a a b c"], "kind": list("uvuv")}).to_csv("t.csv", index=False)
    top = 'input words = text("text", length=4, vocabulary=6); output next = next_token(words, weight=3)'
    top += '; output kind = label("kind", classes=["u", "v"])'
    model = "x = Embedding(words.size, 4, embeddings_initializer=RandomNormal(stddev=3))(words)"
    model += '; return {"next": Dense(next.size)(x), "kind": Dense(2)(GlobalAveragePooling1D()(x))}'
    data = 'source = table("t.csv"); validation = table("held.csv"); shuffle = false; batch = 2'
    pd.read_csv("t.csv").assign(text=["b a", "c b", "b a c a", "c c b a"]).to_csv("held.csv", index=False)
    job = project(spec(top, dataset=data, model=model, train="length = 1 epoch")).train("--replicas", 1).infer()
    logs, report = job.json("history"), job.json("report")
    for start in ("", "val_"):
        parts = 3 * logs[f"{start}next_loss"][0] + logs[f"{start}kind_loss"][0]
        assert logs[f"{start}loss"][0] == pytest.approx(parts, rel=1e-6)
    assert report["loss"] == pytest.approx(logs["val_loss"][0], rel=1e-6)
    assert "whole" not in " ".join([*logs, *report, capsys.readouterr().out])
