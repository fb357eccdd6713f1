"""Tables from another country are read rightly, or named."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.scripts.reading import read_csv
from tpugen.templates.runtime.examples.times import read_times
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.date import Date
from tpugen.templates.runtime.fields.number import Number
from tpugen.templates.runtime.fields.numbers import Numbers
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.sources.python import python_rows
from tpugen.templates.runtime.sources.rows import Wanted
from tpugen.templates.runtime.sources.table import TableRows
from tpugen.templates.runtime.sources.tables.formats import open_table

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


def test_a_file_to_predict_on_is_read_with_the_mark_of_training_or_named():
    Path("train.csv").write_text('price,carat\n4.733,"1,1"\n844,"0,3"\n')
    fields = Fields(x=Numbers(["price"]), y=Number(["carat"]))
    fields.learn(read_fields(TableRows("train.csv"), fields))
    assert read_fields(TableRows("train.csv"), fields, "unread").x.tolist() == [[4733], [844]]
    Path("new.csv").write_text("price,cut\n4.733,Ideal\n")
    with pytest.raises(ValueError, match=r"'4.733' is ambiguous"):
        read_fields(TableRows("new.csv"), fields, "unread")
    with pytest.raises(ValueError, match=r"'4.733' is ambiguous"):
        read_csv("train.csv", ["price"])


@pytest.mark.parametrize("times", [["10.1967", "11.1967", "12.1967"], ["08.30", "09.45", "10.15"]])
def test_times_do_not_show_the_decimal_mark(times):
    Path("t.csv").write_text("when;count\n" + "".join(f"{time};2.944\n" for time in times))
    with pytest.raises(ValueError, match=r"'2.944' is ambiguous"):
        read_csv("t.csv", ["when", "count"])
    assert read_csv("t.csv", ["when"]).x[:, 0] == pytest.approx(list(map(float, times)))


@pytest.mark.parametrize(
    ("form", "step"),
    [("%m.%Y", "MS"), ("%m%Y", "MS"), ("%V.%G", "7D"), ("%d.%m", "D"), ("%d%m%y", "D"), ("%m%d%y", "D")],
)
def test_times_that_end_with_their_year_or_month_are_never_counted_as_numbers(form, step):
    times = pd.date_range("2015-01-01", periods=90, freq=step)
    rows = python_rows("rows", {"t": list(times.strftime(form))})
    rows.open(["t"], [])
    rows.gather(Wanted(["t"]))
    if form == "%m.%Y":
        assert list(read_times(rows, "t").values) == list(times.to_numpy())
    else:
        with pytest.raises(ValueError, match="look like dates"):
            read_times(rows, "t")


@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("title", ["{} Total", "{} Ergebnis"])
def test_a_subtotal_that_is_titled_in_any_column(title, is_above):
    dice = np.random.RandomState(0)
    tips = pd.DataFrame(
        {"bill": dice.rand(30).round(2), "day": ["Fri", "Sat", "Sun"] * 10, "tip": dice.rand(30).round(2)}
    )
    groups = [
        [own, pd.DataFrame([{"day": title.format(day), "tip": own.tip.sum()}])] for day, own in tips.groupby("day")
    ]
    pd.concat([part for group in groups for part in group[:: -1 if is_above else 1]])[list(tips)].to_csv(
        "t.csv", index=False
    )
    with pytest.raises(ValueError, match=f"row {2 if is_above else 12}: this looks like a row of totals"):
        read_csv("t.csv", ["bill"], target=["tip"], allow_missing=True)


def test_totals_under_the_header():
    Path("t.csv").write_text("car,a,b\nAlle,10,26\nw,1,5\nx,2,6\ny,3,7\nz,4,8\n")
    with pytest.raises(ValueError, match="row 2: this looks like a row of totals"):
        read_csv("t.csv", ["a", "b"])


def test_a_column_named_id_gives_the_ids():
    Path("t.csv").write_text("ID,a\n7,1\n3,2\n")
    assert list(read_csv("t.csv", ["a"]).ids) == ["7", "3"]


def test_a_first_row_that_comes_again_is_no_header():
    Path("t.csv").write_text("first,adult,yes\ncrew,adult,no\nfirst,adult,yes\nfirst,child,yes\n")
    assert len(open_table("t.csv")) == 4


@pytest.mark.parametrize(
    "statistics", [["count", "mean", "std", "min", "25%", "50%", "75%", "max"], ["50%"], ["max", "min"]]
)
def test_statistics_below_a_table(statistics):
    table = pd.DataFrame(np.random.RandomState(0).rand(30, 2), columns=["a", "b"])
    pd.concat([table, table.describe().loc[statistics].rename({"50%": "Median"})]).to_csv("t.csv")
    with pytest.raises(ValueError, match="row 32: this looks like a statistic"):
        read_csv("t.csv", ["a", "b"])


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (JANUARY.strftime("%Y%j").append(EARLY_MARCH.strftime("%Y%j")), 'format="%Y%j"'),
        (pd.date_range("1967-01-01", periods=99, freq="MS", unit="ms").asi8, "milliseconds since 1970"),
        (pd.date_range("2015-01-01", periods=30, freq="B", unit="s").asi8, "as seconds since 1970"),
    ],
)
def test_dates_as_numbers_that_would_count_on_wrongly(times, words):
    rows = python_rows("rows", {"t": list(map(str, times))})
    rows.open(["t"], [])
    rows.gather(Wanted(["t"]))
    with pytest.raises(ValueError, match=words):
        read_times(rows, "t")


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("order", [1, -1])
def test_two_stray_quotes_do_not_join_rows_of_text_and_labels(separator, order):
    rows = [["text", "kind"], *([f"question {at}", ("card", "loan")[at % 2]] for at in range(9))]
    rows[3][0], rows[5][0] = f'"{rows[3][0]}', f'{rows[5][0]}"'
    Path("t.csv").write_text("".join(separator.join(row[::order]) + "\n" for row in rows))
    with pytest.raises(ValueError, match="row 4: a quote makes one cell of several rows"):
        open_table("t.csv", ["text", "kind"])


def test_a_pivot_table_s_margin():
    sales = pd.DataFrame({"city": list("aabccd"), "price": [1.0, 3, 9, 4, 4, 20]})
    sales.pivot_table("price", "city", margins=True).to_csv("t.csv")
    with pytest.raises(ValueError, match="row 6: this looks like a row of totals"):
        read_csv("t.csv", ["price"])


@pytest.mark.parametrize(("title", "more"), [("audi Average", "ford,b,3\n"), ("", "")])
def test_a_row_of_averages(title, more):
    Path("t.csv").write_text(f"make,model,mpg\naudi,a,10\naudi,b,20\naudi,c,33\n{title},,21\n{more}")
    with pytest.raises(ValueError, match="row 5: this looks like a row of totals"):
        read_csv("t.csv", ["mpg"])
