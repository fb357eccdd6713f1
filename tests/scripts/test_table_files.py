"""Other kinds of table file, and what `init` makes of tables."""

import csv
import random
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tpugen
from tests.scripts.datasets import photo_folder, write_folder, write_table
from tests.scripts.project import read_rows
from tests.scripts.reading import read_csv, read_photos
from tests.specs import fields_of, spec
from tpugen.templates.runtime.errors import ScriptError
from tpugen.templates.runtime.sources.image_csv import ListingRows
from tpugen.templates.runtime.sources.tables.formats import open_table
from tpugen.templates.runtime.sources.tables.header import TableFormat
from tpugen.templates.runtime.sources.tables.totals import read_numbers

FRAME = pd.DataFrame({"id": ["007", "008"], "size": [1234.5, None], "town": ["Тверь", "Metz"], "price": [10, 20]})


def read(path, **form):
    examples = read_csv(str(path), ["size"], {"town": ["Тверь", "Metz"]}, ["price"], "id", True, TableFormat(**form))
    return np.nan_to_num(examples.x, nan=-1).tolist(), examples.y.tolist(), examples.ids.tolist()


def source_of(name):
    return {key: value.value for key, value in tpugen.check(f"{name}.tpuspec").plan.dataset.source.arguments}


def write_workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Prices")
    for row in [["A title"], [], list(FRAME), ["007", 1234.5, "Тверь", 10], ["008", None, "Metz", 20]]:
        sheet.append(row)
    book.save(path)


@pytest.mark.parametrize(
    ("write", "form"),
    [
        (lambda path: FRAME.to_excel(path, index=False), {}),
        (write_workbook, {"sheet": "Prices"}),
        (write_workbook, {"sheet": 2}),
        (lambda path: FRAME.assign(tags=[[1], [2]], blob=[b"\xff", b""]).to_parquet(path), {}),
        (lambda path: FRAME.astype({"town": "category", "size": "float32"}).to_parquet(path), {}),
        (lambda path: FRAME.to_json(path, orient="records", lines=True, compression="gzip"), {}),
        (lambda path: FRAME.to_csv(path, encoding="cp1251"), {"encoding": "cp1251"}),
        (lambda path: FRAME.to_csv(path), {"encoding": "cp1251", "sheet": "Prices", "is_new": True}),
        (lambda path: FRAME.to_csv(path, index=False, header=False), {"columns": list(FRAME)}),
        (lambda path: FRAME.to_csv(path), {"columns": list(FRAME)}),
    ],
)
def test_every_kind_of_file_reads_the_same(tmp_path, write, form):
    write(path := tmp_path / "t.xlsx")
    assert read(path, **form) == ([[1234.5, 1, 0], [-1, 0, 1]], [[10], [20]], ["007", "008"])


def test_stored_numbers_have_one_reading_and_pandas_index_is_a_column(tmp_path):
    frame = pd.DataFrame({"a": [1.234, 2.125], "b": ["$ -", "2,5"]}, pd.RangeIndex(892, 894, name="id"))
    frame.to_parquet(path := str(tmp_path / "t.parquet"))
    assert read_csv(path, ["a"], id="id").ids.tolist() == [892, 893]
    assert read_csv(path, ["a", "b"]).x.tolist() == np.float32([[1.234, 0], [2.125, 2.5]]).tolist()


def test_a_guess_is_told_and_a_missing_library_or_sheet_is_one_line(tmp_path, capsys, monkeypatch):
    for encoding, said in {"utf-16": "took it as UTF-16", "cp1252": "took it as Windows-1252", "utf-8-sig": ""}.items():
        (tmp_path / "t.csv").write_bytes("a,b\né,1\n".encode(encoding))
        assert open_table(str(tmp_path / "t.csv"), ["a"])["a"].all().tolist() == ["é"]
        assert said in (printed := capsys.readouterr().out) and bool(printed) == bool(said)
    write_workbook(path := tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"no sheet 'Nope', only \['Sheet', 'Prices'\]"):
        read(path, sheet="Nope")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ValueError, match=r"^Reading .*t.xlsx needs a library: pip install openpyxl$"):
        read(path)


def test_a_thousand_is_not_one_and_average_may_be_a_category(tmp_path):
    write_table(
        path := str(tmp_path / "t.csv"),
        ["grade", "size", "y"],
        [("Good", "1", 1), ("Poor", "1.0", 2), ("Average", "1,000", 9)],
    )
    x = read_csv(path, ["y"], {"size": ["1"], "grade": ["Average"]}, allow_missing=True).x
    assert x.tolist() == [[1, 1, 0], [2, 1, 0], [9, 0, 1]]
    assert len(read_csv(path, ["y"], target="grade")) == 3


def test_a_row_of_units_is_warned_of_and_a_listing_s_accents_may_be_decomposed(project, capsys):
    write_table("t.csv", ["id", "size", "town"], [("no.", "", "-"), (1, "", "a"), (2, 5, "b")])
    read_csv("t.csv", ["size"], {"town": ["a"]}, allow_missing=True)
    assert "has 1 row with no known input, first row 2" in capsys.readouterr().out
    write_folder("photos", photo_folder()[0][:2], ["\xe9.png", "o\u0308.png"])
    write_table("list.csv", ["file"], [["e\u0301.png"], ["\xf6"]])
    assert np.asarray(read_photos(ListingRows("list.csv", "photos", "file"), (8, 8)).x).shape == (2, 8, 8)


def test_init_reads_money_and_percentages_and_keeps_zeros(cli, project):
    rows = [
        (f"{n:05}", f"${n * 450:,}", f"{n % 40}%", ("TRUE", "FALSE")[n % 3 == 0], f"0100{n % 3}", f"0{n % 3}")
        for n in range(1, 41)
    ]
    write_table("t.csv", ["id", "price", "share", "member", "zip", "grade"], rows)
    cli("init", "--from", "t.csv")
    assert fields_of("t.tpuspec")["measures"]["columns"] == ("price", "share")
    job = project(Path("t.tpuspec").read_text() + "\n").train().infer("--input", "t.csv")
    values = job.json("run")["learned"]["fields"]["kinds"]["values"]
    assert {name: sorted(each) for name, each in values.items()} == {
        "member": ["FALSE", "TRUE"],
        "zip": ["01000", "01001", "01002"],
    }
    assert job.json("run")["data"]["fields"]["measures"]["columns"]["share"][1] < 1
    assert [(row["id"], row["prediction"] in ("00", "01", "02")) for row in read_rows(job.run / "predictions.csv")] == [
        (row[0], True) for row in rows
    ]


def test_init_says_that_a_table_has_no_header(cli, project):
    rows = [(n / 7, n % 5 + 0.5, "ab"[n % 2]) for n in range(40)]
    write_table("t.csv", rows[0], rows[1:])
    write_table("new.csv", rows[0][:2], [row[:2] for row in rows[1:]])
    assert "no header" in cli("init", "--from", "t.csv")
    job = project(Path("t.tpuspec").read_text()).train()
    with_target, without = (
        read_rows(job.infer("--input", name).run / "predictions.csv") for name in ("t.csv", "new.csv")
    )
    assert len(without) == 40 and with_target == without


@pytest.mark.parametrize("mark", ["NA", "?", "", "null"])
def test_a_missing_text_target_is_no_class(cli, project, mark):
    write_table("t.csv", ["a", "y"], [(n, mark if n % 10 == 3 else "pq"[n % 2]) for n in range(40)])
    assert "4 rows have no 'y', first row 5" in cli("init", "--from", "t.csv")
    assert fields_of("t.tpuspec")["y"].items() >= {"classes": ("p", "q"), "missing": "skip"}.items()
    dataset = 'source = csv("t.csv", target="y", numbers=["a"]); batch = 4; classes = '
    with pytest.raises(SystemExit, match=r"row 5, column 'y': .* is no label"):
        project(spec(dataset=f"{dataset}3")).train()
    if mark:
        assert project(spec(dataset=f'{dataset}["p", "q", "{mark}"]'), "stated").data()[0].y[3] == 2


def test_letter_case_does_not_decide_the_positive_class(project):
    write_table("t.csv", ["a", "y"], [(n, "Yes" if n == 1 else ("no", "yes")[n % 2]) for n in range(9)])
    job = project(
        spec('task = "binary"', dataset='source = csv("t.csv", target="y", numbers=["a"]); batch = 4', model="Dense(1)")
    )
    assert job.data()[0].y.tolist() == [0, 1] * 4 + [0] and job.fields.output.names == ["no", "yes"]


def test_one_long_cell_costs_its_own_size(cli):
    write_table("t.csv", ["a", "note", "y"], [(n, "x" * (20_000 if n == 7 else 3), "pq"[n % 2]) for n in range(20_000)])
    cli("init", "warm")
    import tpugen.init.guess  # noqa: F401 (not to be measured)

    tracemalloc.start()
    cli("init", "--from", "t.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # every cell at that width would take 1.6 GB


def test_init_finds_a_listing_of_ids_beside_its_images(cli, project):
    x, y, _ = photo_folder()
    for split in ("train", "test"):
        write_folder(f"data/{split}_images", x, [f"{n:04}.png" for n in range(len(x))])
        write_table(f"data/{split}.csv", ["id_code", "kind"], [(f"{n:04}", label) for n, label in enumerate(y)])
    cli("init", "mine", "--from", "data")
    assert source_of("mine") == {
        "path": "data/train.csv",
        "folder": "data/train_images",
        "file": "id_code",
        "label": "kind",
    }
    job = project(Path("mine.tpuspec").read_text()).train()
    with pytest.raises(SystemExit, match="both in data/train_images and in data/test_images"):
        job.infer("--input", "data/test.csv")
    assert read_rows(job.infer("--input", "data/train.csv").run / "predictions.csv")[7]["id"] == "0007"


def test_addresses_over_several_lines_are_not_taken_for_hidden_rows(tmp_path):
    rows = [(1, "a", "Flat 2\n12, High St, Leeds"), (2, "b", "Dear all\nbye, then, now"), (3, "c", "one\ntwo")]
    write_table(path := str(tmp_path / "t.csv"), ["id", "kind", "address"], rows)
    assert open_table(path, ["address"])["address"].all().tolist() == [row[2] for row in rows]


AWKWARD = [
    "a",
    "b c",
    'say "hi"',
    '"',
    '24"',
    "x,y",
    "x;y",
    "two\nlines",
    "1\t2",
    "é",
    "東京",
    "Total",
    "-",
    "007",
    "1.5",
    " ",
    "",
    "=1+1",
    "#",
    "\\",
]


@pytest.mark.parametrize("seeds", [range(300), pytest.param(range(300, 5000), marks=pytest.mark.full)])
def test_a_written_table_comes_back_with_every_row_or_is_refused_by_name(tmp_path, seeds):
    path, refused = tmp_path / "t.csv", 0
    for seed in seeds:
        dice = random.Random(seed)
        rows = [[f"r{n}", *dice.choices(AWKWARD, k=2), str(n * 3)] for n in range(dice.randint(1, 12))]
        separator, encoding = dice.choice(",;\t|"), dice.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"])
        is_quoted = dice.random() < 0.7
        with open(path, "w", newline="", encoding=encoding) as file:
            if is_quoted:
                options = {
                    "quoting": dice.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
                    "lineterminator": dice.choice(["\n", "\r\n"]),
                }
                csv.writer(file, delimiter=separator, **options).writerows([["id", "p", "q", "n"], *rows])
            else:  # as a careless program writes it
                file.writelines(separator.join(row) + "\n" for row in [["id", "p", "q", "n"], *rows])
        try:
            table = open_table(str(path), ["id", "p", "q", "n"])
        except ValueError as refusal:
            assert not is_quoted and "t.csv, row " in str(refusal), (seed, refusal)
            refused += 1
            continue
        for at, name in enumerate(["id", "p", "q", "n"]):
            if is_quoted or name in ("id", "n"):
                assert table[name].all().tolist() == [row[at].strip() for row in rows], seed
    print(f"RESULT {len(seeds)} tables, {refused} refused")


def long_table(path, last_cell="2.5", ending="\n"):
    """Its first rows show only plain fractions. Gives those of the column `b`."""
    dice = random.Random(0)
    cells = [repr(dice.gauss() * 10 ** dice.randint(-20, 20)) for _ in range(300)] + ["1.50", "", last_cell]
    lines = ["id,a,b", *(f"r{row},{row}.5,{cell}" for row, cell in enumerate(cells))]
    path.write_bytes(ending.join(lines).encode())
    return cells


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("cell", "value"), [("2.5", 2.5), ('"2.5"', 2.5), ('"1,200.5"', 1200.5), ("(5)", -5)])
def test_fractions_have_python_s_bits_and_keep_their_text(tmp_path, ending, cell, value):
    cells = long_table(path := tmp_path / "t.csv", cell, ending)
    table = open_table(str(path), ["a", "b"])
    wanted = [*(float(text or "nan") for text in cells[:-1]), value]
    np.testing.assert_array_equal(read_numbers(table, ["a", "b"])["b"], wanted)
    assert table["b"].all().tolist() == [text.strip('"') for text in cells]


def test_plain_fractions_are_never_held_as_text(tmp_path):
    long_table(path := tmp_path / "t.csv")
    read_numbers(table := open_table(str(path), ["a", "b"]), ["a", "b"])
    assert list(table.columns) == [0]


@pytest.mark.parametrize("word", ["NA", "nan"])
def test_a_word_far_below_fractions_is_told_or_named(tmp_path, capsys, word):
    long_table(path := tmp_path / "t.csv", word)
    read_numbers(open_table(str(path), ["b"]), ["b"])
    assert f"'b' has 2 cells with no value ('{word}'), first in row 303" in capsys.readouterr().out
    for wrong, problem in {"inf": "is not a number", "1e39": "is too large", "x": "is not a number"}.items():
        long_table(path, wrong)
        with pytest.raises(ValueError, match=f"row 304, column 'b': '{wrong}' {problem}"):
            read_numbers(open_table(str(path), ["b"]), ["b"])


def test_a_header_with_no_name_for_r_s_row_names_is_named(tmp_path):
    (path := tmp_path / "r.tsv").write_text('"a"\t"y"\n"1"\t3.5\t1\n"2"\t4.5\t0\n')
    with pytest.raises(ScriptError, match=r"col\.names=NA"):
        open_table(str(path), ["a", "y"])
