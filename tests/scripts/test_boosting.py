"""The comparison with gradient boosting, on a small table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.boosting import Problem, compare, held_out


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
    found = compare(Problem("houses", rows, "price", ("RMSLE",)))["RMSLE"]
    print(f"RESULT a small table's RMSLE: {found}")
    assert set(pd.read_csv("train.csv")["id"]) == set(rows["id"][~held_out(count)])
    assert "price" not in pd.read_csv("test.csv") and 'transform="log"' in Path("first.tpuspec").read_text()
    assert max(found.values()) < np.log(rows["price"]).std() / 3
    assert found["tpugen"] < 1.1 * found["boosting"]
