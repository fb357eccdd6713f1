"""Whatever table or folder `init` accepts, its spec checks clean and trains."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.scripts.datasets import write_folder
from tpugen.cli import main

NAMES = [
    "a",
    "Size (m²)",
    "id",
    "label",
    'say "x"',
    "two\nlines",
    "é",
    "class",
    "2020",
    "x y",
    "{{z}}",
    "%s",
    "#",
    "b\\c",
]
COLUMNS = {
    "floats": lambda dice, n: f"{dice.gauss(0, 1) * 10 ** dice.choice([0, 6]):.4f}",
    "gaps": lambda dice, n: dice.choice(["", "NA", "1.5", "2"]),
    "counter": lambda dice, n: n,
    "few": lambda dice, n: dice.choice([-1, 0, 3]),
    "padded": lambda dice, n: f"{dice.randrange(3):02}",
    "decimals": lambda dice, n: dice.choice(["0.0", "1.0", "1.000"]),
    "signs": lambda dice, n: dice.choice(["+1", "-1", "+", "-"][: dice.choice([2, 4])]),
    "words": lambda dice, n: dice.choice(["yes", "Yes", "no", " no", "none"]),
    "odd": lambda dice, n: dice.choice(['a"b', "c,d", "é\n", "東京", "😀", "a;b"]),
    "truth": lambda dice, n: dice.choice(["TRUE", "FALSE"]),
    "money": lambda dice, n: f"${dice.randrange(99999):,}",
    "constant": lambda dice, n: 7,
    "empty": lambda dice, n: "",
    "text": lambda dice, n: f"note {dice.random()}",
    "huge": lambda dice, n: f"{dice.random()}e{dice.choice([12, 15])}",
}
FOLDERS = [
    ["00", "01", "02"],
    ["1", "10", "2"],
    ["A", "b", "C"],
    ["a b", "é", "-1"],
    ["A", "a"],
    ["1.0", "2.5"],
    ["NA", "none"],
    ["only"],
]


def write_table(dice):
    kinds, count = dice.sample(list(COLUMNS), dice.randint(2, 5)), dice.choice([3, 9, 40])
    rows = [[COLUMNS[kind](dice, n) for kind in kinds] for n in range(count)]
    with open("data.csv", "w", newline="", encoding=dice.choice(["utf-8", "utf-16"])) as file:
        csv.writer(file, delimiter=dice.choice(",;\t")).writerows(
            [dice.sample(NAMES, len(kinds))] * (dice.random() < 0.85) + rows
        )
    return "data.csv"


def write_photos(dice):
    classes, shape = dice.choice(FOLDERS), dice.choice([(8, 8, 3), (3, 40), (20, 9, 3)])
    for split in dice.choice([[""], ["train/", "val/"], ["train/", "test/"]]):
        names = [
            f"{split}{name}/{n}.png" for name in classes[dice.random() < 0.1 :] for n in range(dice.choice([1, 6]))
        ]
        write_folder("data", np.zeros((len(names), *shape), "uint8"), names)
    Path("data").mkdir(exist_ok=True)
    return "data"


@pytest.mark.parametrize(
    "seeds", [range(10), *(pytest.param(range(start, start + 70), marks=pytest.mark.full) for start in (10, 80))]
)
def test_what_init_writes_runs(cli, project, monkeypatch, tmp_path, seeds):
    accepted = 0
    for seed in seeds:
        (folder := tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(folder)
        dice = random.Random(seed)
        path = (write_photos if seed % 4 == 3 else write_table)(dice)
        result = CliRunner().invoke(main, ["init", "mine", "--from", path], catch_exceptions=False)
        print(seed, result.output)
        if result.exit_code == 0:
            cli("check", "--strict", "mine.tpuspec")
            project(Path("mine.tpuspec").read_text(encoding="utf-8")).train("--smoke")
            accepted += 1
        else:
            assert result.exit_code == 2 and not Path("mine.tpuspec").exists()
    print(f"RESULT init accepted {accepted} of {len(seeds)}")
    assert accepted >= len(seeds) / 3
