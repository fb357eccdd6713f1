"""One worker of a sweep: it takes trials until none is left."""

import json
import math
import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from optuna.trial import TrialState

from .. import api
from ..analysis.training.sweep import as_written
from ..plan.plan import Plan
from .runs import SWEEP_FILE, read_run
from .study import Study, WrongStudy, values_of
from .trial import Hopeless, TrialFailed, train_trial

MOST_STARTS = 6  # a trial that takes its process down with it is then given up
MOST_FAILURES_IN_A_ROW = 5
SPARED_SHARE = 0.2  # of a run, as a low rate or a warm-up looks hopeless at first


def _replace(path: Path, text: str) -> None:
    """Whole or not at all."""
    path.parent.mkdir(exist_ok=True)
    (scratch := path.with_name(f".{path.name}.{os.getpid()}")).write_text(text, encoding="utf-8")
    scratch.replace(path)


class Worker:
    def __init__(
        self, spec: Path, plan: Plan, study: Study, folder: Path, flags: Sequence[str], say: Callable[[str], None]
    ) -> None:
        self._spec, self._study, self._folder, self._flags, self._say = spec, study, folder, flags, say
        self._params = {constant.name for constant in plan.constants if constant.is_param}
        self._goal = study.sweep.goal

    def _write_spec(self, path: Path, title: str, values: dict[str, str]) -> Path:
        base = os.path.relpath(self._spec.resolve(), path.parent.resolve()).replace(os.sep, "/")
        lines = [f"{'param' if name in self._params else 'let'} {name} = {text}" for name, text in values.items()]
        _replace(path, api.format_spec("\n".join([f"# {title}", "", f"extends {as_written(base)}", "", *lines])))
        return path

    def _score(self, trial: Any) -> float:
        """Raises `Hopeless` or `TrialFailed`."""
        name, pick = self._goal.name, min if self._goal.goal == "lowest" else max

        def watch(history: Sequence[dict[str, float]], done: float) -> None:
            if name in history[-1]:
                with warnings.catch_warnings(action="ignore"):  # a resumed trial tells of some rows again
                    trial.report(pick(row[name] for row in history if name in row), len(history))
                if SPARED_SHARE <= done < 1 and trial.should_prune():
                    raise Hopeless

        spec = self._folder / f"specs/trial-{trial.number}.tpuspec"
        analysis = api.check(self._write_spec(spec, f"Trial {trial.number} of a sweep.", values_of(trial)))
        if analysis.plan is None:
            raise TrialFailed(
                next(f"{each.code} {each.message}" for each in analysis.diagnostics if each.severity == "error")
            )
        if trial.user_attrs["starts"] > MOST_STARTS:
            raise TrialFailed(f"its process died {MOST_STARTS} times")
        folder, vet = self._study.trial_folder(trial.number), partial(self._study.require_same_data, analysis.plan)
        train_trial(analysis.plan, spec, folder, self._flags, watch, vet)
        if not math.isfinite(score := read_run(folder).scores.get(name, math.nan)):
            raise TrialFailed(f"it has no finite {name}")
        return score

    def _take(self, trial: Any) -> str | None:
        """Gives why it failed, if it did."""
        values = ", ".join(f"{name} = {text}" for name, text in values_of(trial).items())
        self._say(f"Trial {trial.number}{' goes on' * (trial.user_attrs['starts'] > 1)}: {values}")
        error = None
        try:
            self._study.end(trial, TrialState.COMPLETE, score := self._score(trial))
            outcome = f"{self._goal.name} = {score:.5g}"
        except Hopeless:
            self._study.end(trial, TrialState.PRUNED)
            outcome = "stopped early"
        except TrialFailed as failure:
            trial.set_user_attr("error", error := str(failure))
            self._study.end(trial, TrialState.FAIL)
            outcome = f"failed ({error.rstrip('.')})"
        self._say(f"  {outcome}; {self._progress(self._publish())}")
        return error

    def _publish(self) -> dict[str, Any]:
        with self._study.lock:
            summary = self._study.summary()
            _replace(self._folder / SWEEP_FILE, json.dumps(summary, indent=2) + "\n")
            if summary["best"] is not None:
                best = summary["trials"][summary["best"]]
                title = f"The best of a sweep: trial {best['number']}, whose {self._goal.name} is {best['score']:.5g}."
                self._write_spec(self._folder / "best.tpuspec", title, best["values"])
        return summary

    def _progress(self, summary: dict[str, Any]) -> str:
        done = sum(trial["state"] in ("finished", "pruned") for trial in summary["trials"])
        failed = sum(trial["state"] == "failed" for trial in summary["trials"])
        best = "" if summary["best"] is None else f", and the best is {summary['trials'][summary['best']]['score']:.5g}"
        return f"{done} of {self._study.budget} are done{f' ({failed} failed)' * bool(failed)}{best}"

    def run(self) -> dict[str, Any]:
        """Gives the summary."""
        errors: list[str | None] = []
        while True:
            with self._study.next_trial() as trial:
                if trial is None:
                    return self._publish()
                errors.append(self._take(trial))
            latest = errors[-MOST_FAILURES_IN_A_ROW:]
            is_stuck = len(errors) >= MOST_FAILURES_IN_A_ROW and latest[0] and len(set(latest)) == 1 and all(errors)
            if is_stuck or sum(map(bool, errors)) > max(self._study.budget, MOST_FAILURES_IN_A_ROW):
                raise WrongStudy(f"too many trials have failed, the last with: {errors[-1]}")
