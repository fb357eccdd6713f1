"""Training with named inputs and outputs gives what plain Keras gives."""

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.scripts.listings import BODY, CITIES, FACTS, HEADS, PRICE, SOLD, TABLE, homes, named, save_photos
from tests.scripts.project import assert_weights, first_batches, read_rows

pytestmark = pytest.mark.both_backends
SKIPPING = f"{FACTS}; {PRICE}; {SOLD}".replace("metrics=", 'missing="skip", metrics=')


def with_gaps(count=100):
    frame = homes(count)
    frame.loc[1::7, "price"], frame.loc[2::7, "sold"], frame.loc[::9, "area"] = np.nan, None, np.nan
    frame.to_csv("homes.csv", index=False)
    return frame


@pytest.mark.parametrize(("loop", "replicas"), [("fit", 1), ("custom", 4)])
@pytest.mark.ci_takes(1)
def test_weights_and_skipped_targets_agree_with_plain_keras(project, loop, replicas):
    frame = with_gaps(105)
    dataset = f'{TABLE}; shuffle = false; last_batch = "keep"; weights = "trust"'
    train = f'loop = "{loop}"; length = 3 epochs; optimizer = SGD(learning_rate=0.05, momentum=0.5)'
    job = project(named(SKIPPING, dataset=dataset, train=train))
    model, rows = job.script.build_model(), frame[:84]
    model.save_weights("start.weights.h5")

    numbers = rows[["area", "rooms"]].fillna(rows.area.median())
    ids = {name: id for id, name in enumerate(rows.city.value_counts().index, 1)}
    log_price = np.log(rows.price)
    x = {"facts": ((numbers - numbers.mean()) / numbers.std(ddof=0)).to_numpy(), "city": rows.city.map(ids).to_numpy()}
    y = {"price": ((log_price - log_price.mean()) / log_price.std(ddof=0)).fillna(0), "sold": rows.sold == "yes"}
    y = {name: values.to_numpy("float32")[:, None] for name, values in y.items()}
    weights = {name: (rows.trust * rows[name].notna()).to_numpy() for name in y}
    losses = {"price": "mse", "sold": keras.losses.BinaryCrossentropy(from_logits=True)}
    model.compile(keras.optimizers.SGD(0.05, momentum=0.5), losses, loss_weights={"price": 1, "sold": 0.3})
    wanted = model.fit(x, y, sample_weight=weights, batch_size=16, epochs=3, shuffle=False, verbose=0)

    job.train("--init-from", "start.weights.h5", "--device", "cpu", "--replicas", replicas)
    assert_weights(job.weights(), model.get_weights(), 1e-5)
    assert job.json("history")["loss"] == pytest.approx(wanted.history["loss"], abs=1e-5)


@pytest.mark.full_on_jax
def test_metrics_are_in_the_columns_units_and_leave_out_skipped_rows(project):
    frame = with_gaps()
    top = SKIPPING.replace('["mae"]', '["mae", "mse", "rmse", "rmsle", "r2"]')
    columns = 'columns = {"price": "price.value", "p": "sold.positive_probability"}'
    job = project(named(top, infer=f'output = "out.csv"; {columns}')).train().infer()
    got, truth, report = pd.read_csv("out.csv"), frame[80:].reset_index(), job.json("report")
    has_price, has_sold = truth.price.notna(), truth.sold.notna()
    prices, sold = (truth.price[has_price], got.price[has_price]), (truth.sold[has_sold] == "yes", got.p[has_sold])
    deviation = np.log(frame.price[:80]).std(ddof=0)
    wanted = {
        "price_mae": metrics.mean_absolute_error(*prices),
        "price_mse": metrics.mean_squared_error(*prices),
        "price_rmse": metrics.root_mean_squared_error(*prices),
        "price_rmsle": metrics.root_mean_squared_log_error(*prices),
        "price_r2": metrics.r2_score(*prices),
        "price_loss": metrics.mean_squared_error(*map(np.log, prices)) / deviation**2,
        "sold_auc": metrics.roc_auc_score(*sold),
        "sold_loss": metrics.log_loss(*sold),
    }
    assert {name: report[name] for name in wanted} == pytest.approx(wanted, rel=1e-4)
    assert {name: job.json("history")[f"val_{name}"][-1] for name in wanted} == pytest.approx(wanted, rel=1e-4)


def test_r2_keeps_its_digits_far_from_zero(project):
    frame = homes()
    frame.assign(year=2000 + frame.area / 100).to_csv("homes.csv", index=False)
    top = f'{FACTS}; output year = number("year", metrics=["r2"])'
    job = project(named(top, model=f"{BODY}; Dense(1)", infer='output = "out.csv"')).train().infer()
    wanted = metrics.r2_score(2000 + frame.area[80:] / 100, pd.read_csv("out.csv").year)
    assert job.json("report")["r2"] == pytest.approx(wanted, abs=1e-3)


def test_nothing_is_learned_from_validation_rows(project):
    frame = with_gaps()
    more = 'input ranks = numbers("area", scale="quantile"); input kind = one_hot({"heating": 3}); input day = date("listed")'
    job = project(named(f"{SKIPPING}; {more}", model=f"{BODY}; Concatenate()([x, ranks, kind, day]); {HEADS}"))
    before, learned = first_batches(job.batches(), 3), job.fields.learned
    frame.loc[80:, ["area", "rooms", "price", "city", "heating", "listed"]] = [1e6, 99, 5, "Baku", "coal", "1950-01-01"]
    frame.to_csv("homes.csv", index=False)
    after = first_batches(job.batches(), 3)
    assert job.fields.learned == learned and learned["fields"]["city"]["values"] == {"city": CITIES}
    for old, new in zip(keras.tree.flatten(before), keras.tree.flatten(after), strict=True):
        np.testing.assert_array_equal(old, new)


@pytest.mark.full
def test_a_photo_beside_columns_resumes_exactly(project):
    save_photos(with_gaps())
    top = f'{SKIPPING}; input photo = image("photos/{{id}}.png", shape=(8, 8, 3), rescale=1 / 255, fit="crop")'
    model = f"{BODY}; Concatenate()([x, Flatten()(photo)]); Dropout(0.2); {HEADS}"
    sections = {"augment": "random_flip(); random_brightness(0.1)", "augment facts": "gaussian_noise(0.1)"}
    sections |= {
        "save": "checkpoints = every(2 steps)",
        "log": "preview = true; tensorboard = every(3 steps, images=2)",
    }
    job = project(named(top, dataset=f'{TABLE}; weights = "trust"', model=model, **sections))
    job.train("--out", "whole").stop_at(7).train()
    assert_weights(job.weights(), job.weights("whole"))
    assert job.json("history") == job.json("history", "whole") and (job.run / "preview.png").exists()


@pytest.mark.full_on_jax
def test_stored_weights_keep_their_ids_on_other_data(project):
    frame = homes()
    job = project(named(f"{FACTS.replace('size=5', 'size=7')}; {PRICE}; {SOLD}")).train("--out", "first")
    frame.assign(city=["Baku"] * 70 + ["Köln"] * 30).to_csv("homes.csv", index=False)
    job.train("--init-from", "first/model.keras")
    assert job.json("run")["learned"]["fields"]["city"]["values"] == {"city": [*CITIES, "Baku"]}


@pytest.mark.parametrize("style", ["", "subclass"])
@pytest.mark.ci_takes(1)
def test_mixed_precision_keeps_ids_and_heads_exact(project, style):
    homes()
    job = project(named(style=style, strategy='precision = "mixed_bfloat16"')).train().infer("--output", "out.csv")
    outputs = job.script.build_model()({"facts": np.zeros((1, 2), "float32"), "city": np.ones(1, "int32")})
    assert {keras.backend.standardize_dtype(each.dtype) for each in outputs.values()} == {"float32"}
    assert list(read_rows("out.csv")[0]) == ["id", "price", "sold"]


DENSE = """input photo = image("x", shape=(8, 8, 1))
output copy = image("x", shape=(8, 8, 1), loss="mse")
output bright = label("y", classes=3, shape=(8, 8), ignore=9, metrics=["accuracy", "iou", "dice", "perplexity"])"""


def dense_job(project, **more):
    y = np.random.RandomState(0).randint(0, 3, (40, 2, 2)).repeat(4, 1).repeat(4, 2)
    np.savez("data.npz", x=(y * 100).astype("uint8"), y=np.where(np.arange(8) == 0, 9, y))
    dataset = 'source = npz("data.npz"); validation = split(0.25, by="order"); batch = 10'
    model = 'Rescaling(0.01); return {"copy": Conv2D(1, 1)(x), "bright": Conv2D(3, 1)(x)}'
    return project(named(DENSE, dataset=dataset, model=model, **more)), y


def test_dense_targets_move_with_their_image(project):
    job, _ = dense_job(project, augment="random_flip(); pad(2); random_crop(8, 8); random_rotate(20 degrees)")
    for x, y in first_batches(job.batches(), 3):
        np.testing.assert_allclose(y["copy"], x, atol=1e-3)
        is_plain = (np.abs(x[..., 0] - 100 * np.round(x[..., 0] / 100)) < 1e-3) & (y["bright"] >= 0)
        assert is_plain.mean() > 0.25 and set(np.unique(y["bright"])) == {-1, 0, 1, 2}
        np.testing.assert_allclose(100 * y["bright"][is_plain], x[..., 0][is_plain], atol=1e-3)


def test_a_class_for_each_position_is_scored_without_the_ignored_ones(project):
    job, y = dense_job(project, infer='output = "out.csv"')
    job.train().infer()
    got = job.infer_script.load().predict({"x": (y[30:] * 100).astype("uint8")})
    pairs = y[30:, :, 1:].ravel(), np.stack(got.bright).astype(int)[:, :, 1:].ravel()
    wanted = [metrics.accuracy_score(*pairs), metrics.jaccard_score(*pairs, average="macro")]
    wanted += [metrics.f1_score(*pairs, average="macro"), np.exp(job.json("report")["bright_loss"])]
    names = ("accuracy", "iou", "dice", "perplexity")
    assert [job.json("report")[f"bright_{name}"] for name in names] == pytest.approx(wanted, rel=1e-4)
    assert got["copy"][0].shape == (8, 8, 1) and read_rows("out.csv")[3]["copy"] == "out-images/3-1.png"
