"""Several keys, columns that are known beforehand, quantiles and the last season, against pandas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

import tpugen
from tests.specs import fields_of, spec
from tpugen.templates.runtime.examples.seasons import season_of
from tpugen.templates.runtime.examples.timeline import timeline_of
from tpugen.templates.runtime.examples.times import Times

KEYS = [("a", "b, c"), ("a, b", "c"), ("a", "c")]
FIELDS = 'input plan = known("offer", steps=3); input history = past("sales", steps=2); output ahead = future("sales", steps=3{})'
BAND = ', quantiles=[0.1, 0.5, 0.9], metrics=["mse"]'


def write_sales(days=200):
    """An offer adds 10, and the noise has a deviation of 1."""
    dice, times = np.random.RandomState(0), pd.date_range("2024-01-01", periods=days).strftime("%F")
    rows = pd.concat(pd.DataFrame({"store": store, "item": item, "day": times}) for store, item in KEYS)
    rows["offer"] = dice.randint(2, size=len(rows))
    rows["sales"] = (20 + 10 * rows.offer + dice.randn(len(rows))).round(3)
    rows.sample(frac=1, random_state=0).to_csv("sales.csv", index=False)
    return rows.reset_index(drop=True)


def job_text(fields=None, model="Dense(3)(plan)", splits="validation = split(0.2); test = split(0.2)", **sections):
    dataset = f'source = series("sales.csv", time="day", by=["store", "item"]); {splits}; batch = 32'
    train = "length = 15 epochs; optimizer = Adam(0.05); schedule = cosine()"
    return spec(fields or FIELDS.format(BAND), dataset=dataset, model=model, train=train, **sections)


@pytest.mark.both_backends
@pytest.mark.full_on_jax
def test_a_band_from_what_is_known_beforehand(project):
    rows, model = write_sales(), "Dense(3)(plan) + 0 * history[:, :1]"
    job = project(job_text(model=f"x = {model}", infer='report = ["loss", "mse", "baselines"]')).train()
    job.infer("--output", "test.csv")
    found, report = pd.read_csv("test.csv").merge(rows, on=["store", "item", "day"]), job.json("report")
    assert len(found) == 3 * report["windows"] and found.day.min() > "2024-06-05" and found.day.max() == rows.day.max()
    assert max(job.data()[1].ids) < found.day.min()
    errors = found["ahead_0.5"] - found.sales
    assert (report["mae"], report["mse"]) == pytest.approx((errors.abs().mean(), (errors**2).mean()), rel=1e-4)
    assert report["mae"] < 1 and 0.7 < report["coverage"] < 0.9
    assert report["coverage"] == pytest.approx(found.sales.between(found["ahead_0.1"], found["ahead_0.9"]).mean())
    pinball = np.mean([mean_pinball_loss(found.sales, found[f"ahead_{q}"], alpha=q) for q in (0.1, 0.5, 0.9)])
    assert report["loss"] == pytest.approx(pinball / job.fields.output.learned["deviation"][0], rel=1e-3)
    rows["before"] = rows.groupby(["store", "item"]).sales.shift(7)
    seasonal = found[["store", "item", "day"]].merge(rows)
    assert report["last_season_mae"] == pytest.approx((seasonal.sales - seasonal.before).abs().mean())

    trained, new = job.infer_script.load(), rows.drop(columns="before")
    with pytest.raises(ValueError, match=r"the series .* ends in 0 rows to forecast, but `known` needs 3"):
        trained.predict(new)
    ahead = trained.predict(new.assign(sales=new.sales.where(new.day < "2024-07-15"))).merge(rows)
    assert len(ahead) == 9 and set(ahead.day) == {"2024-07-15", "2024-07-16", "2024-07-17"}
    assert ahead["ahead_0.5"].tolist() == pytest.approx((20 + 10 * ahead.offer).tolist(), abs=0.5)


@pytest.mark.full
def test_quantiles_of_several_columns_are_averaged_over_folds_and_exported(project):
    rows = write_sales().assign(cost=lambda own: 100 * own.sales)
    rows.to_csv("sales.csv", index=False)
    fields = FIELDS.format(BAND).replace('future("sales"', 'future(["sales", "cost"]')
    model = "x = Dense(6)(plan) + 0 * history[:, :1]; Reshape((3, 2, 3))"
    job = project(job_text(fields, model, "validation = folds(2)", save='export = ["saved_model"]')).train().infer()
    found = pd.read_csv(job.run / "oof.csv").merge(rows, on=["store", "item", "day"])
    errors = [found[f"ahead_{name}_0.5"] - found[name] for name in ("sales", "cost")]
    assert job.json("report")["mse"] == pytest.approx(np.mean(np.square(errors)), rel=1e-3)
    assert (found["ahead_cost_0.1"] <= found["ahead_cost_0.9"]).all() and errors[1].abs().mean() < 200


@pytest.mark.parametrize(
    ("step", "season"),
    [
        ("h", 24),
        ("15min", 96),
        ("min", 1440),
        ("s", 60),
        ("D", 7),
        ("B", 5),
        ("W", 52),
        ("MS", 12),
        ("ME", 12),
        ("QS", 4),
        ("YS", None),
    ],
)
def test_a_calendar_s_season(step, season):
    times = pd.date_range("1990-01-01", periods=30, freq=step).to_numpy("datetime64[s]")
    assert season_of(timeline_of(Times(times), None, ("t", None))[1].most_regular(None)) == season


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        (FIELDS.format(BAND).replace('"offer"', '"Sales"'), "is a target"),
        (FIELDS.format(", quantiles=[0.1, 0.9]"), "have 0.5"),
        (FIELDS.format(f'{BAND}, loss="mae"'), "a loss of their own"),
        (FIELDS.format(", quantiles=[0.1, 0.5]"), "needs (3, 2)"),
    ],
)
def test_refusals(fields, problem):
    [found] = tpugen.check(text=job_text(fields, "x = Dense(3)(plan) + history[:, :1]")).diagnostics
    assert problem in found.message


@pytest.mark.both_backends
@pytest.mark.full_on_jax
def test_each_window_is_scaled_by_its_own_past_and_its_forecast_back(project):
    rows = write_sales(30).assign(visits=lambda own: own.sales * 3 + own.offer)
    rows.loc[rows.store == "a, b", ["sales", "visits"]] *= 1e5
    rows.loc[rows.item == "b, c", "visits"] = 7.0
    rows.to_csv("sales.csv", index=False)
    fields = 'input history = past(["sales", "visits"], steps=4, scale="window"); output ahead = future(["visits", "sales"], steps=4)'
    model = "x = Dense(2)(history) * 0 + history[:, :, ::-1] ** 2"
    job = project(job_text(fields, model, "validation = split(0.3)", infer="report = [last_season(3)]")).train().infer()
    found = job.infer_script.load().predict(rows)
    for keys, own in rows.groupby(["store", "item"]):
        past, got = own[["visits", "sales"]].to_numpy()[-4:], found.set_index(["store", "item"]).sort_index().loc[keys]
        wanted = past.mean(0) + (past - past.mean(0)) ** 2 / np.maximum(past.std(0), 1e-30)
        np.testing.assert_allclose(got[["ahead_visits", "ahead_sales"]], wanted, rtol=1e-4)
    truth = job.data()[1].targets["ahead"]
    before = truth.table[truth.starts[:, None] - 3 + np.arange(4) % 3]
    assert job.json("report")["last_season_mae"] == pytest.approx(np.abs(before - np.asarray(truth)).mean())


def test_init_finds_the_keys_the_season_and_what_is_known(cli):
    rows = write_sales(120).rename(columns={"offer": "promo"})
    rows = rows.assign(day=(at := rows.groupby(["store", "item"]).cumcount()), sales=rows.sales + 30 * (at % 5 == 0))
    rows.to_csv("sales.csv", index=False)
    cli("init", "first", "--from", "sales.csv", "--time", "day", "--target", "sales")
    plan, fields = tpugen.check("first.tpuspec").plan, fields_of("first.tpuspec")
    assert plan.dataset.source["by"].value == ("store", "item") and plan.infer.season == fields["ahead"]["steps"] == 5
    assert (fields["plan"]["word"], fields["plan"]["columns"], fields["history"]["scale"]) == (
        "known",
        ("promo",),
        "window",
    )
    assert plan.dataset.test.fraction.value == 0.15
