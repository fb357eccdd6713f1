"""The comparison with gradient boosting and with the last season, on small data."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.boosting import Problem, compare
from benchmarks.forecasts import SeriesProblem, forecast_figures


@pytest.mark.full
def test_init_alone_keeps_up_with_boosting_on_rows_that_it_never_saw(cli):
    dice, count = np.random.RandomState(0), 300
    area, town = dice.rand(count), dice.randint(3, size=count)
    rows = pd.DataFrame(
        {
            "id": np.arange(count),
            "area": np.where(dice.rand(count) < 0.02, np.nan, area),
            "town": np.take(["Aix", "Brest", "Caen"], town),
            "sold": pd.date_range("2020-01-01", periods=count).strftime("%Y-%m-%d"),
            "price": np.exp(8 + 2 * area + town + 0.1 * dice.randn(count)),
        }
    )
    found = compare(Problem("houses", rows, "price"))
    print(f"RESULT a small table's RMSLE: {found}")
    assert (found.test_rows, found.error) == (45, "RMSLE")
    assert max(found.figures.values()) < np.log(rows["price"]).std() / 3 and found.ratio < 1.1


def test_init_alone_beats_the_last_season_on_series_of_many_sizes(cli):
    dice, times = np.random.RandomState(0), pd.date_range("2024-01-01", periods=150)
    week = np.tile([0, 1, 1, 2, 3, 6, 5], 22)[:150]
    rows = pd.concat(
        pd.DataFrame({"series": f"s{at}", "time": times, "value": 4.0**at * (20 + week + dice.randn(150))})
        for at in range(4)
    )
    found = forecast_figures(SeriesProblem("shops", rows, pd.offsets.Day(), 7))
    assert found["tpugen"] < 0.9 * found["last season"] < found["last value"] and 0.7 < found["coverage"] < 0.9
