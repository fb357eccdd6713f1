"""What a run left in its folder. Nothing here needs more than Python."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from .. import api
from ..analysis.training.sweep import as_written
from ..plan.plan import Plan
from ..plan.settings import Monitor
from ..review.compare import compare

SWEEP_FILE, _BEST_FILE = "sweep.json", "best.weights.h5"
_BESIDE_TRAINING = ("infer.", "log.", "strategy.", "save.checkpoints", "save.export", "sweep.")
Row = dict[str, float]


class NoRun(ValueError):
    pass


@dataclass(frozen=True)
class Run:
    name: str
    folder: Path
    state: str  # "finished", "unfinished", "folds differ", "report only", "changed", or a sweep's word for its trial
    record: dict[str, Any] = field(default_factory=dict)  # with folds, the first one's
    histories: tuple[list[Row], ...] = ()  # one for each fold
    seconds: float | None = None  # spent in training steps
    plan: Plan | None = None  # plain scripts and the first release keep no copy of the spec
    report: dict[str, Any] = field(default_factory=dict)
    mistakes: dict[str, Any] = field(default_factory=dict)
    remark: str | None = None  # on what its folder holds that is left out

    @property
    def best(self) -> Monitor | None:
        """What picked the weights that infer.py uses. A plain script's record says, as it keeps no spec."""
        if self.plan:
            return self.plan.save.best if self.plan.infer.weights == "best" else None
        return Monitor(*self.record["best"]) if "best" in self.record else None

    @property
    def scores(self) -> Row:
        """The history's at the weights that infer.py uses, as a mean over any folds. Then the report's."""
        rows = [chosen_row(history, self.best) for history in self.histories if history]
        names = dict.fromkeys(name for row in rows for name in row if name != "learning_rate")
        # A fold lacks a figure that is undefined on its rows.
        found = {name: fmean(row[name] for row in rows if name in row) for name in names}
        found |= {f"report.{name}": each for name, each in self.report.items() if isinstance(each, int | float)}
        return {name: score for name, score in found.items() if math.isfinite(score)}


def chosen_row(history: Sequence[Row], best: Monitor | None) -> Row:
    if best and (rows := [row for row in history if math.isfinite(row.get(best.name, math.nan))]):
        return (min if best.goal == "lowest" else max)(rows, key=lambda row: row[best.name])
    return history[-1]


def read_json(path: Path) -> dict[str, Any]:
    """Nothing where there is no such file."""
    try:
        found = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise NoRun(f"{path} is damaged: {error}") from None
    if not isinstance(found, dict):
        raise NoRun(f"{path} is not a run's file")
    return found


def _history(folder: Path) -> list[Row]:
    columns = read_json(folder / "history.json")
    try:
        rows = [zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True)]
        return [{name: float(value) for name, value in row if value is not None} for row in rows]
    except (TypeError, ValueError):
        raise NoRun(f"{folder / 'history.json'} is damaged") from None


def _plan(folder: Path, record: dict[str, Any]) -> Plan | None:
    """The spec that the run kept, with the values that its flags gave the params."""
    if not isinstance(name := record.get("spec"), str) or not (spec := folder / name).is_file():
        return None
    lines = [f"param {param} = {as_written(value)}" for param, value in record.get("params", {}).items()]
    text = "\n".join([f"extends {as_written(spec.name)}", *lines])
    # Only the runtime keeps a spec, so that is what ran, whatever the spec says.
    as_run = api.check(spec.with_name(f"as run {spec.name}"), text=text, runtime="copy")
    if not (plan := as_run.plan or api.check(spec, runtime="copy").plan):
        return None
    # A finished run may have been told to use its other weights.
    return replace(plan, infer=replace(plan.infer, weights="best" if record.get("weights") == _BEST_FILE else "final"))


def _numbered(folder: Path, prefix: str) -> list[Path]:
    found = [path for path in folder.glob(f"{prefix}-*") if re.fullmatch(rf"{prefix}-\d+", path.name)]
    return sorted(found, key=lambda path: int(path.name.rpartition("-")[2]))


def _differences(first: dict[str, Any], other: dict[str, Any], plans: Sequence[Plan | None]) -> list[str]:
    """Between two folds, given their records and specs. Each has examples of its own."""
    old, new = (
        record.get("fingerprint", {})
        | {f"param {name}": value for name, value in record.get("params", {}).items()}
        | {"examples": None}
        for record in (first, other)
    )
    names = [name for name in old | new if old.get(name) != new.get(name)]
    if len({record.get("data", {}).get("whole") for record in (first, other)} - {None}) > 1:
        names.append("the data")
    if not names and plans[0] and plans[1]:
        changes = compare(plans[0], plans[1])["changes"]
        names = [each["what"] for each in changes if not each["what"].startswith(_BESIDE_TRAINING)]
    return names


def _is_report_current(folder: Path, record: dict[str, Any], histories: Sequence[list[Row]]) -> bool:
    """Whether it is of the weights that the run has now. A run of the first release does not say."""
    basis = read_json(folder / "report-basis.json")
    # A plain script names the run's length, and the runtime its last rows.
    is_latest = basis == record["settings"] or basis.get("last_rows") == [rows[-1:] for rows in histories]
    return not basis or (is_latest and not basis.get("weights"))


def read_run(folder: Path) -> Run:
    homes = [folder] if (folder / "run.json").exists() else _numbered(folder, "fold")
    records = {home: record for home in homes if (record := read_json(home / "run.json"))}
    if not records and (folder / "report.json").exists():  # such as an ensemble's
        report, mistakes = (read_json(folder / name) for name in ("report.json", "mistakes.json"))
        return Run(str(folder), folder, "report only", report=report, mistakes=mistakes)
    if not records:
        raise NoRun(f"there is no run in {folder}")
    home, record = next(iter(records.items()))
    if not (isinstance(record.get("format"), int) and isinstance(record.get("settings"), dict)):
        raise NoRun(f"{home / 'run.json'} is not a run's record")
    plan = _plan(home, record)
    if plan and home != folder:  # an earlier spec may have had more
        records = {each: own for each, own in records.items() if own.get("fold", 0) < plan.dataset.folds}
    if home != folder:  # a copy of another fold is none
        records = {each: own for each, own in records.items() if each.name == f"fold-{own.get('fold', each.name[5:])}"}
    has_all = home == folder or not plan or len(records) == plan.dataset.folds
    state = "finished" if has_all and all(own.get("finished") for own in records.values()) else "unfinished"
    histories = tuple(map(_history, records))
    reports = [read_json(folder / name) for name in ("report.json", "mistakes.json")]
    seconds = [each for own in records.values() for each in own.get("epoch_seconds", ())]
    run = Run(str(folder), folder, state, record, histories, sum(seconds) if seconds else None, plan)
    for other, own in list(records.items())[1:]:
        if names := _differences(record, own, [plan, _plan(other, own)]):
            remark = f"It has no scores, as {home.name} and {other.name} differ in: {', '.join(names)}."
            return replace(run, state="folds differ", histories=([],) * len(records), remark=remark)
    if reports[0] and not _is_report_current(folder, record, histories):
        return replace(run, remark="Its report.json is left out, as it is of other weights: run infer.py again.")
    if reports[0] and (file := read_json(folder / "report-basis.json").get("file")) not in (
        None,
        record.get("weights"),
    ):
        problem = f"Its report.json is left out, as it is of {file}, and the run's model is {record.get('weights')}"
        return replace(run, remark=f"{problem}: `tpugen run` makes both follow the spec.")
    return replace(run, report=reports[0], mistakes=reports[1])


def _trial_run(home: Path, trial: dict[str, Any], goal: str) -> Run:
    if not ((home / "run.json").exists() or (home / "fold-0/run.json").exists()):
        return Run(str(home), home, trial["state"])
    run = read_run(home)
    if trial["state"] == "finished" and not math.isclose(run.scores.get(goal, math.nan), trial["score"]):
        remark = run.remark or f"It is not the sweep's trial, whose {goal} was {trial['score']:.5g}."
        return replace(run, state="changed", remark=remark)
    return replace(run, state=trial["state"])


def read_runs(folder: Path) -> tuple[list[Run], dict[str, Any]]:
    """One run, or a sweep's trials with its summary."""
    if not (sweep := read_json(folder / SWEEP_FILE)):
        return [read_run(folder)], {}
    if not {"goal", "over", "trials"} <= sweep.keys():
        raise NoRun(f"{folder / SWEEP_FILE} is not a sweep's summary")
    runs = [_trial_run(folder / f"trial-{each['number']}", each, sweep["goal"]["name"]) for each in sweep["trials"]]
    return runs, sweep | {"name": str(folder)}
