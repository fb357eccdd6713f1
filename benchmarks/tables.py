"""Reading tables: against pandas, and as they grow."""

import contextlib
import io
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from tpugen.templates.runtime.fields.categories import OneHot
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.label import Label
from tpugen.templates.runtime.fields.number import Number
from tpugen.templates.runtime.fields.numbers import Numbers
from tpugen.templates.runtime.fields.table_row import TableRow
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.sources.table import TableRows

from .measure import interleaved, process, report, seconds
from .processes import TPUGEN

_TOWNS = ["Aix", "Brest", "Caen"]


def _write_table(path: str, rows: int, numbers: int, longest_cell: int = 0) -> None:
    """An id, a category, a target and that many numbers, a few of which are missing."""
    dice = np.random.RandomState(0)
    table = pd.DataFrame(dice.randn(rows, numbers).round(4) * 100, columns=[f"n{at}" for at in range(numbers)]).round(2)
    table.loc[::50, "n0"] = np.nan
    table.insert(0, "id", np.arange(rows))
    table.insert(1, "town", dice.choice(_TOWNS, rows))
    if longest_cell:
        table.insert(2, "note", ["x" * longest_cell, *["short"] * (rows - 1)])
    table.assign(label=dice.choice(["no", "yes"], rows)).to_csv(path, index=False)


def _reading(path: str, id: str | None = None, **fields: Any) -> Callable[[], float]:
    return lambda: seconds(lambda: read_fields(TableRows(path, id), Fields(**fields)))


def table_reading() -> None:
    _write_table("table.csv", 500_000, 19)
    numbers, label = [f"n{at}" for at in range(19)], Label(["no", "yes"], column="label")
    row = TableRow(numbers, {"town": _TOWNS}, missing="median")
    readers = {
        "the short form": _reading("table.csv", "id", input=row, output=label),
        "named fields": _reading("table.csv", "id", sizes=Numbers(numbers), town=OneHot({"town": 3}), label=label),
        "`pandas.read_csv`": lambda: seconds(lambda: pd.read_csv("table.csv")),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        found = interleaved(readers, 5)
    ratios = [(form, "`pandas.read_csv`") for form in ("the short form", "named fields")]
    report("A table of 500,000 rows and 22 columns", found, ratios)


def parquet_reading() -> None:
    columns = np.random.RandomState(0).randn(100, 500_000)
    pd.DataFrame({f"n{at}": column for at, column in enumerate(columns)}).to_parquet("wide.parquet")
    readers = {
        "tpugen": _reading("wide.parquet", size=Numbers(["n7"]), price=Number(["n70"])),
        "pyarrow": lambda: seconds(lambda: pyarrow.parquet.read_table("wide.parquet", columns=["n7", "n70"])),
    }
    report("Two of a Parquet file's 100 columns, of 500,000 rows", interleaved(readers, 21), [("tpugen", "pyarrow")])


def _jobs(name: str, rows: int, numbers: int, longest_cell: int) -> dict[str, tuple[float, float]]:
    """Each job's seconds and peak memory, as a whole process."""
    _write_table(f"{name}.csv", rows, numbers, longest_cell)
    found = {"init": process(TPUGEN, "init", "--from", f"{name}.csv")}
    spec = Path(f"{name}.tpuspec")
    one_epoch = re.sub(r"length = \d+ epochs", "length = 1 epoch", spec.read_text())
    spec.write_text(re.sub(r"warmup=\d+ epochs?", "", one_epoch))
    process(TPUGEN, "build", spec)
    found["audit"] = process(TPUGEN, "audit", spec)
    found["training"] = process(sys.executable, f"generated/{name}/train.py")
    found["predicting"] = process(sys.executable, f"generated/{name}/infer.py", "--input", f"{name}.csv")
    return found


def table_growth() -> None:
    """From 20,000 rows of 19 numbers, whose longest cell has 200,000 characters."""
    small = _jobs("small", 20_000, 19, 200_000)
    larger = {
        "rows": (200_000, 19, 200_000),
        "columns": (20_000, 226, 200_000),
        "longest cell": (20_000, 19, 2_000_000),
    }
    for index, (grown, sizes) in enumerate(larger.items()):
        large = _jobs(f"large{index}", *sizes)
        for at, (measure, unit) in enumerate({"time": "s", "peak memory": "MB"}.items()):
            job = max(small, key=lambda job: large[job][at] / small[job][at])
            found = {"ten times": [large[job][at]], "once": [small[job][at]]}
            report(f"A table's {grown}: the {measure} that grows most, of {job}", found, [("ten times", "once")], unit)
