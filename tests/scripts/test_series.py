"""Series: which windows there are, what is learned from them, and forecasts."""

import keras
import numpy as np
import pandas as pd
import pytest

from tests.scripts.listings import named
from tests.scripts.project import assert_weights, first_batches
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.windows import Future, Past
from tpugen.templates.runtime.loading.series import Series
from tpugen.templates.runtime.loading.time_splits import split_in_time
from tpugen.templates.runtime.sources.python import python_rows

pytestmark = pytest.mark.both_backends
FIELDS = 'input history = past(["sales", "visits"], steps=6); output ahead = future("sales", steps=3, metrics=["mae"])'
SOURCE = 'source = series("shops.csv", time="day", by="shop"); validation = split(0.25); batch = 8'


def windows(frame, by=None, skips=False, step=None, **options):
    fields = Fields(history=Past(["v"], 3), ahead=Future(["v"], 2))
    return Series("t", by, skips_gaps=skips, step=step).read(python_rows("rows", frame), fields, **options)


def values_of(examples):
    parts = [*examples.inputs.values(), *examples.targets.values()]
    return np.concatenate(parts, 1)[..., 0].astype(int).tolist()


def counting(count=10, **more):
    return pd.DataFrame({"t": pd.date_range("2024-02-27", periods=count, **more), "v": np.arange(count)})


def shops():
    days = pd.date_range("2023-12-01", periods=60)
    frames = [
        pd.DataFrame({"shop": name, "day": days, "sales": level + 10 * np.sin(np.arange(60))})
        for name, level in (("b", 50), ("a", 90))
    ]
    frame = pd.concat(frames, ignore_index=True).assign(visits=lambda rows: rows.day.dt.weekday)
    frame.to_csv("shops.csv", index=False)
    return frame


def test_the_future_lies_within_start_and_end_and_the_past_may_reach_back():
    got = windows(counting()[::-1], start="2024-03-02", end="2024-03-05")
    assert values_of(got) == [[1, 2, 3, 4, 5], [2, 3, 4, 5, 6]] and list(got.ids) == ["2024-03-02", "2024-03-03"]


def test_years_with_their_months_are_months_and_a_count_of_rows_is_not():
    months = counting(24, freq="MS").assign(t=lambda rows: rows.t.dt.strftime("%Y%m").astype(int))
    assert len(windows(months)) == 20 and list(windows(months[:22], forecasts=True).ids) == ["2026-01-01"]
    one_year = counting(12).assign(t=range(201901, 201913))
    assert list(windows(one_year, step=1, forecasts=True).ids) == ["201913"]
    with pytest.raises(ValueError, match='format="%Y%m" for months, format="%G%V" for weeks, or step=1'):
        windows(one_year)


def test_a_window_never_spans_two_series():
    frame = pd.concat([counting(6).assign(s="x"), counting(5).assign(s="y", v=lambda rows: rows.v + 10)]).sort_values(
        "t"
    )
    assert values_of(windows(frame, "s")) == [[0, 1, 2, 3, 4], [1, 2, 3, 4, 5], [10, 11, 12, 13, 14]]


@pytest.mark.parametrize(
    ("spoil", "message", "left"),
    [
        (
            lambda rows: rows.drop(5),
            r"\(2024-03-04\) comes after a gap in 't', where 2024-03-03 was",
            [0, 6, 7],
        ),
        (lambda rows: pd.concat([rows, rows[5:6]]), r"\(2024-03-03\) repeats a time", [0, 6, 7]),
        (
            lambda rows: rows.assign(v=rows.v.where(rows.v != 5)),
            r"\(2024-03-03\) lacks a value of 'v'",
            [0, 6, 7],
        ),
    ],
)
def test_a_gap_is_named_or_skipped(spoil, message, left):
    with pytest.raises(ValueError, match=message):
        windows(spoil(counting(12)))
    assert [window[0] for window in values_of(windows(spoil(counting(12)), skips=True))] == left
    assert len(windows(spoil(counting(12)), end="2024-03-03")) == 1


@pytest.mark.parametrize("freq", ["MS", "ME", "QS", "YS", "B", "W", "15min"])
def test_calendars_have_no_false_gaps_and_forecasts_keep_to_them(freq):
    frame = counting(42, freq=freq)
    assert len(windows(frame[:40])) == 36
    past = windows(frame[:40], forecasts=True).x
    assert list(pd.to_datetime(past.timeline.after(np.array([39]), 2)[0])) == list(frame.t[40:])


def test_times_may_be_numbers():
    assert list(windows({"t": np.arange(7) / 10, "v": np.arange(7)}, start=0.4).ids) == ["0.4", "0.5"]


def test_months_as_decimal_years_do_not_drift():
    years = [float(f"{1959 + month / 12:.15g}") for month in range(36)]  # as R writes them
    past = windows({"t": years[:24], "v": np.arange(24)}, forecasts=True).x
    coming = past.timeline.after(np.array([23]), 12)[0]
    assert coming[0] == "1961" and coming.astype(float) == pytest.approx(years[24:], abs=2e-11)


def test_decimal_years_come_back_with_all_of_their_digits():
    years = 2012 + np.arange(24) / 12
    assert list(map(float, windows({"t": years, "v": np.arange(24)}).ids)) == list(years[3:23])


def test_rounded_years_have_no_false_gaps():
    frame = pd.DataFrame({"t": (1949 + np.arange(37) / 12).round(2), "v": np.arange(37)})
    assert len(windows(frame)) == 33 and float(windows(frame, forecasts=True).ids[0]) == pytest.approx(1952 + 1 / 12)
    with pytest.raises(ValueError, match="after a gap"):
        windows(frame.drop(9))


@pytest.mark.parametrize(("format", "freq"), [("%G%V", "W-MON"), ("%Y-%W", "W-MON"), ("%Y-%U", "W-SUN")])
def test_a_week_is_its_first_day(format, freq):
    frame = counting(60, freq=freq)
    rows = python_rows("rows", frame[:59].assign(t=frame.t.dt.strftime(format)))
    fields = Fields(history=Past(["v"], 58), ahead=Future(["v"], 2))
    assert list(Series("t", format=format).read(rows, fields, forecasts=True).ids) == [str(frame.t[59].date())]


def test_no_training_target_is_a_validation_row():
    frame = pd.concat([counting(30).assign(s="x"), counting(20).assign(s="y")])
    training, validation = map(np.array, map(values_of, split_in_time(windows(frame, "s"), 0.25)))
    assert training.max() + 1 == validation[:, 3:].min() and len(validation) == 10


def test_changing_the_validation_rows_changes_no_training_batch(project):
    frame = shops()
    job = project(named(FIELDS, dataset=SOURCE, model="Flatten(); Dense(3)"))
    before, first = first_batches(job.batches(), 12), min(job.data()[1].ids)
    frame.loc[frame.day >= first, ["sales", "visits"]] = 1e6
    frame.to_csv("shops.csv", index=False)
    assert_weights(keras.tree.flatten(first_batches(job.batches(), 12)), keras.tree.flatten(before))


@pytest.mark.parametrize(("loop", "head"), [("fit", "Dense(3)"), ("custom", "Dense(3); Reshape((3, 1))")])
@pytest.mark.ci_takes(1)
@pytest.mark.full_on_jax
def test_a_forecast_has_a_row_for_each_step(project, loop, head):
    frame = shops()
    train = f'loop = "{loop}"; length = 200 steps; optimizer = Adam(0.05); schedule = cosine()'
    sections = {"save": "checkpoints = every(70 steps)", "log": "every = 100 steps"}
    job = project(named(FIELDS, dataset=SOURCE, model=f"Flatten(); {head}", train=train, **sections))
    job.train("--out", "whole").stop_at(100).train().infer("--output", "held.csv")
    assert_weights(job.weights(), job.weights("whole"))

    held, report = pd.read_csv("held.csv", parse_dates=["id", "day"]).merge(frame), job.json("report")
    last = frame.set_index(["shop", "day"]).sales.loc[list(zip(held.shop, held.id - pd.Timedelta(days=1), strict=True))]
    assert len(held) == 3 * report["windows"] and (job.run / "forecasts.png").exists()
    assert report["mae"] == pytest.approx((held.ahead - held.sales).abs().mean(), rel=1e-3)
    assert report["last_value_mae"] == pytest.approx(np.abs(last.to_numpy() - held.sales).mean())
    assert report["loss"] == pytest.approx(report["standardized_mse"], rel=1e-3)

    job.infer("--input", "shops.csv", "--output", "next.csv")
    got = pd.read_csv("next.csv")
    assert list(got.shop) == list("aaabbb") and list(got.day[:3]) == ["2024-01-30", "2024-01-31", "2024-02-01"]
    np.testing.assert_allclose(got.ahead, np.add.outer([90, 50], 10 * np.sin([60, 61, 62])).ravel(), atol=2)
    np.testing.assert_allclose(
        job.infer_script.load().predict(frame.groupby("shop").tail(6)).ahead, got.ahead, rtol=1e-6
    )


@pytest.mark.parametrize(
    "times",
    [
        [2020010100 + 100 * day + hour for day in range(3) for hour in range(1, 25)],
        pd.date_range("2023-01", periods=24, freq="MS").strftime("%y%m"),
        pd.date_range("2023-01-01 17:00", periods=180, freq="min").strftime("%H%M"),
        [100 * year + (year + 1) % 100 for year in range(1980, 1999)],
    ],
    ids=["hours to 24", "months", "minutes", "seasons"],
)
def test_digits_of_dates_are_not_counted_on(times):
    with pytest.raises(ValueError, match="look like"):
        windows({"t": list(times), "v": np.arange(len(times))}, skips=True)


def test_one_series_at_each_month_s_start_and_one_at_its_end():
    frame = pd.concat(counting(14, freq=freq).assign(shop=freq) for freq in ("MS", "ME"))
    due = [
        str(frame[frame.shop == shop].t.iloc[-1] + pd.tseries.frequencies.to_offset(shop))[:10] for shop in ("ME", "MS")
    ]
    assert [str(id)[-10:] for id in windows(frame, "shop", forecasts=True).ids] == due


def test_one_table_to_predict_on_does_not_teach_the_order_of_day_and_month_to_the_next():
    fields = Fields(history=Past(["v"], 3), ahead=Future(["v"], 2))

    def read(form, **options):
        frame = {"t": [form.format(year) for year in range(1900, 1910)], "v": np.arange(10)}
        return Series("t").read(python_rows("rows", frame), fields, **options)

    read("{}-07-01"), read("12/31/{}", forecasts=True)
    with pytest.raises(ValueError, match="could be swapped"):
        read("01/07/{}", forecasts=True)
