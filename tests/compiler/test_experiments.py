"""Folds, views and sweeps in the language, and `compare` on released runs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import tpugen
from tests.specs import DIGITS, RELEASES, plan, spec
from tpugen.experiments.charts import axis_of
from tpugen.experiments.comparison import comparison
from tpugen.experiments.runs import Run

FOLDS = DIGITS.replace("split(0.2)", "folds(5)")
WIDTH = {"top": 'let width = 4; let kind = "relu"', "model": "Flatten(); Dense(width, kind); Dense(classes)"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spec(dataset=FOLDS.replace("(5)", "(1)")), "E103 `n` of `folds` must be a whole number from 2"),
        (spec("param n = 5", dataset=FOLDS.replace("(5)", "(n)")), "E110"),
        (spec(dataset=FOLDS.replace("(5)", '(5, by="order", seed=1)')), "W300 `seed` has no effect"),
        (spec(dataset=FOLDS.replace("(5)", '(5, by="who")')), "E303 only a table has columns"),
        (
            spec(
                dataset='source = npz("a.npz"); shape = (4, 6); classes = 2; batch = 2', infer='views = ["rotate_90"]'
            ),
            "E303 an image of (4, 6)",
        ),
        (
            spec(
                dataset='source = npz("a.npz"); shape = (4,); classes = 2; batch = 2', infer='views = ["flip_vertical"]'
            ),
            "E303 views are of images",
        ),
        (spec(**WIDTH, sweep='over = {"widht": [1, 2]}'), 'E100 there is no constant or param "widht"'),
        (spec(**WIDTH, sweep='over = {"width": [1, 1]}'), "E103 `width` needs one or more values, each once"),
        (spec(**WIDTH, sweep='over = {"width": range(9, 2)}'), "E103 a range's `low`"),
        (spec(**WIDTH, sweep='over = {"kind": range(1, 2)}'), 'E103 `kind` is "relu", so it needs a list'),
        (spec(**WIDTH, sweep='over = {"kind": [ReLU()]}'), "E103 a sweep chooses among plain values"),
        (spec(**WIDTH, sweep='over = {"width": [1]}; goal = highest("val_auc")'), 'E306 "val_auc" is never logged'),
        (spec(**WIDTH, sweep="trials = 3"), "E302 `sweep` needs `over`"),
    ],
    ids=lambda value: value[:30] if value[0] in "EW" else "",
)
def test_mistakes(text, message):
    [found] = tpugen.check(text=text).diagnostics
    assert f"{found.code} {found.message}".startswith(message)


def test_a_range_is_whole_only_for_a_whole_constant_and_choices_are_a_spec_s_text():
    top = 'let width = 4; let rate = 0.5; let more = (2, "a\\"b")'
    over = '{"width": range(1, 9), "rate": range(0, 1), "more": [(1e-7,), [none, true], 3 epochs]}'
    found = dict(
        plan(
            spec(top, model="Flatten(); Dense(width); Dropout(rate); Dense(classes)", sweep=f"over = {over}")
        ).sweep.over
    )
    assert (found["width"].is_whole, found["rate"].is_whole, found["more"]) == (
        True,
        False,
        ("(1e-07,)", "[none, true]", "3 epochs"),
    )


def test_folds_and_a_split_s_seed_stop_a_run_from_resuming():
    old = plan(spec())
    assert tpugen.diff(old, plan(spec(dataset=DIGITS.replace("0.2", "0.2, seed=0"))))["changes"] == []
    for dataset in (FOLDS, DIGITS.replace("0.2", "0.2, seed=1")):
        assert tpugen.diff(old, plan(spec(dataset=dataset)))["resume_blocked_by"] == ["data"]


@pytest.mark.parametrize("values", [[0, 0], [5], [-3, 1e-9], [1e-6, 0.1], [0.9991, 0.9993], [1e20, 3e20]])
def test_an_axis_holds_its_values(values):
    axis = axis_of(values, is_log=True)
    assert (
        all(0 <= axis.place(value, 0, 100) <= 100 for value in values)
        and 2 <= len({text for _, text in axis.ticks}) <= 8
    )


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_released_runs_are_compared_with_no_heavy_library(cli, release):
    runs = [str(path.parent) for path in sorted(release.rglob("run.json"))]
    code = "import sys; sys.modules.update(dict.fromkeys(['keras', 'tensorflow', 'numpy'])); from tpugen.cli import main; main()"
    page = subprocess.check_output([sys.executable, "-c", code, "compare", *runs, "--output-format", "html"], text=True)
    home = release if release == RELEASES[0] else release / "runs/fit"
    finished, stopped = json.loads(
        cli("compare", str(home / "finished"), str(home / "stopped"), "--output-format", "json")
    )["runs"]
    assert "<polyline" in page and (finished["state"], stopped["state"]) == ("finished", "unfinished")
    assert finished["scores"]["val_loss"] == json.loads((home / "finished/history.json").read_text())["val_loss"][-1]
    assert cli("compare", *runs, "--output-format", "markdown").count("\n") == len(runs) + 2
    assert "there is no run in" in cli("compare", str(release), status=2)


def test_each_run_s_column_holds_its_own_layers():
    middles = ["Dropout(0.3)", "ReLU(); ReLU()", "Dropout(0.1)", "Dropout(0.3); ReLU()"]
    plans = [plan(spec(model=f"Flatten(); {middle}; Dense(classes)")) for middle in middles]
    runs = [Run(str(at), Path(), "finished", {"format": 1}, plan=each) for at, each in enumerate(plans)]
    settings = [run["settings"] for run in comparison(runs)["runs"]]
    assert [own["layer 2"] for own in settings] == ["Dropout(rate=0.3)", None, "Dropout(rate=0.1)", "Dropout(rate=0.3)"]
    assert [own["after layer 1"] for own in settings] == [None, "ReLU(); ReLU()", None, None]
    assert [own["after layer 2"] for own in settings] == [None, None, None, "ReLU()"]
