"""Tables from another country are read rightly, or named."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.scripts.reading import read_csv
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.date import Date
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.sources.table import TableRows

FORMS = ("%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y")
JANUARY, EARLY_MARCH = pd.date_range("2012-01-01", periods=31), pd.date_range("2015-03-01", periods=10)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dates_of(fields, *parts):
    pd.DataFrame({"day": [text for part in parts for text in part], "n": 1}).to_csv("t.csv", index=False)
    return read_fields(TableRows("t.csv"), fields).x[:, :3].tolist()


@pytest.mark.parametrize("later", FORMS)
@pytest.mark.parametrize("first", FORMS)
def test_the_order_of_day_and_month_holds_for_one_mark(first, later):
    shown, unclear = JANUARY.strftime(first), EARLY_MARCH.strftime(later)
    dates_of(trained := Fields(day=Date("day")), shown)
    for fields, parts in ((trained, [unclear]), (Fields(day=Date("day")), [shown, unclear])):
        if first == later:
            assert dates_of(fields, *parts)[-10:] == [[day.year, day.month, day.day] for day in EARLY_MARCH]
        else:
            with pytest.raises(ValueError, match="could be swapped"):
                dates_of(fields, *parts)


def test_dates_that_a_spreadsheet_half_converted_are_named():
    cells = [day.strftime("%Y-%d-%m" if day.day <= 12 else "%d/%m/%Y") for day in JANUARY]
    with pytest.raises(ValueError, match=r"row 2.*may have its day and month swapped"):
        dates_of(Fields(day=Date("day")), cells)


def random_table(seed):
    dice = np.random.RandomState(seed)
    rows, width = dice.choice([25, 60, 400]), dice.randint(2, 6)
    values = dice.lognormal(3, 1, (rows, width)).round(dice.choice([0, 2]))
    return pd.DataFrame(values, [f"shop {at}" for at in range(rows)], list("abcde"[:width]))


@pytest.mark.parametrize("footer", [{"Summe": "sum"}, {"合計": "sum", "平均": "mean"}, {"All": "mean"}], ids=ascii)
def test_a_summary_is_known_by_its_numbers_in_any_language(footer):
    for seed in range(40):
        (table := random_table(seed)).to_csv("t.csv", index_label="shop")
        assert len(read_csv("t.csv", list(table))) == len(table)
        summaries = table.agg(list(footer.values())).round(2).set_axis(list(footer))
        pd.concat([table, summaries]).to_csv("t.csv", index_label="shop")
        with pytest.raises(ValueError, match=f"row {len(table) + 2}: this looks like a row of totals"):
            read_csv("t.csv", list(table))


def test_the_lock_of_an_open_workbook_is_no_table():
    pd.DataFrame({"a": [1, 2]}).to_excel("a.xlsx", index=False)
    Path("~$a.xlsx").write_bytes(b"\x05owner")
    assert read_csv("*.xlsx", ["a"]).x.ravel().tolist() == [1, 2]
