"""What a run left in its folder. Nothing here needs more than Python."""

import json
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

SWEEP_FILE = "sweep.json"
Row = dict[str, float]


class NoRun(ValueError):
    pass


@dataclass(frozen=True)
class Run:
    name: str
    folder: Path
    state: str  # "finished", "unfinished", "folds differ", "report only", or a sweep's word for its trial
    record: dict[str, Any] = field(default_factory=dict)  # with folds, the first one's
    histories: tuple[list[Row], ...] = ()  # one for each fold
    seconds: float | None = None  # spent in training steps
    plan: Plan | None = None  # plain scripts and the first release keep no copy of the spec
    report: dict[str, Any] = field(default_factory=dict)
    mistakes: dict[str, Any] = field(default_factory=dict)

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
        names = [name for name in (rows[0] if rows else ()) if name != "learning_rate"]
        found = {name: fmean(row[name] for row in rows) for name in names if all(name in row for row in rows)}
        return found | {f"report.{name}": each for name, each in self.report.items() if isinstance(each, int | float)}


def chosen_row(history: Sequence[Row], best: Monitor | None) -> Row:
    if best and (rows := [row for row in history if best.name in row]):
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
    return as_run.plan or api.check(spec, runtime="copy").plan


def _numbered(folder: Path, prefix: str) -> list[Path]:
    found = [path for path in folder.glob(f"{prefix}-*") if re.fullmatch(rf"{prefix}-\d+", path.name)]
    return sorted(found, key=lambda path: int(path.name.rpartition("-")[2]))


def _made_with(record: dict[str, Any]) -> object:
    return record.get("fingerprint", {}) | {"examples": None}, record.get("params")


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
        found = (read_json(folder / name) for name in ("report.json", "mistakes.json"))
        return Run(str(folder), folder, "report only", {}, (), None, None, *found)
    if not records:
        raise NoRun(f"there is no run in {folder}")
    home, record = next(iter(records.items()))
    if not (isinstance(record.get("format"), int) and isinstance(record.get("settings"), dict)):
        raise NoRun(f"{home / 'run.json'} is not a run's record")
    plan = _plan(home, record)
    if plan and home != folder:  # an earlier spec may have had more
        records = {each: own for each, own in records.items() if own.get("fold", 0) < plan.dataset.folds}
    has_all = home == folder or not plan or len(records) == plan.dataset.folds
    state = "finished" if has_all and all(own.get("finished") for own in records.values()) else "unfinished"
    histories = tuple(map(_history, records))
    reports = [read_json(folder / name) for name in ("report.json", "mistakes.json")]
    seconds = [each for own in records.values() for each in own.get("epoch_seconds", ())]
    return Run(
        str(folder),
        folder,
        state if all(_made_with(own) == _made_with(record) for own in records.values()) else "folds differ",
        record,
        histories,
        sum(seconds) if seconds else None,
        plan,
        *(reports if _is_report_current(folder, record, histories) else ()),
    )


def read_runs(folder: Path) -> tuple[list[Run], dict[str, Any]]:
    """One run, or a sweep's trials with its summary."""
    if not (sweep := read_json(folder / SWEEP_FILE)):
        return [read_run(folder)], {}
    runs = []
    for trial in sweep["trials"]:
        home = folder / f"trial-{trial['number']}"
        has_run = (home / "run.json").exists() or (home / "fold-0/run.json").exists()
        runs.append(replace(read_run(home) if has_run else Run(str(home), home, ""), state=trial["state"]))
    return runs, sweep | {"name": str(folder)}
