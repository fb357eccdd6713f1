"""The files that a sweep writes. It replaces one only if it can show that it wrote it."""

import json
import os
import re
from pathlib import Path
from typing import Any

from .. import api
from ..analysis.training.sweep import as_written
from ..plan.plan import Plan
from ..replacing import replace_files
from .runs import SWEEP_FILE, NoRun, read_json
from .study import Summary, WrongStudy

_ELSEWHERE = "move it, or choose another --out"


def _gist(text: str) -> str:
    """Without its layout, or the way to the spec that it extends, which may have moved."""
    return re.sub(r"\s", "", re.sub(r'(?m)^extends ".*"$', "extends", text))


def _is_earlier(stored: Any, trial: dict[str, Any]) -> bool:
    """Whether sweep.json could have said that of this trial."""
    keys = ["number", "values"] + ["state", "score"] * (isinstance(stored, dict) and stored.get("state") != "running")
    return isinstance(stored, dict) and all(stored.get(key) == trial[key] for key in keys)


class SweepFiles:
    def __init__(self, spec: Path, plan: Plan, folder: Path) -> None:
        self._spec, self._folder, self._best = spec, folder, folder / "best.tpuspec"
        self._params = {constant.name for constant in plan.constants if constant.is_param}

    def _text(self, path: Path, title: str, values: dict[str, str]) -> str:
        base = os.path.relpath(self._spec.resolve(), path.parent.resolve()).replace(os.sep, "/")
        lines = [f"{'param' if name in self._params else 'let'} {name} = {text}" for name, text in values.items()]
        return "\n".join([f"# {title}", "", f"extends {as_written(base)}", "", *lines])

    def _as_best(self, summary: Summary, trial: dict[str, Any]) -> str:
        goal = summary["goal"]["name"]
        title = f"The best of a sweep: trial {trial['number']}, whose {goal} is {trial['score']:.5g}."
        return api.format_spec(self._text(self._best, title, trial["values"]))

    def write_trial(self, number: int, values: dict[str, str]) -> Path:
        path = self._folder / f"specs/trial-{number}.tpuspec"
        text = api.format_spec(self._text(path, f"Trial {number} of a sweep.", values))
        if path.exists() and _gist(path.read_text("utf-8", "replace")) != _gist(text):
            raise WrongStudy(f"{path} is not as this sweep wrote it: {_ELSEWHERE}")
        replace_files({path: text})
        return path

    def require_own(self, summary: Summary) -> None:
        """Stop if the folder holds what these trials did not leave there."""
        trials, listing = summary["trials"], self._folder / SWEEP_FILE
        strays = [
            path
            for path in sorted(self._folder.glob("trial-*"))
            if (number := path.name.removeprefix("trial-")).isdecimal() and int(number) >= len(trials)
        ]
        if strays:
            raise WrongStudy(
                f"{strays[0]} is no trial of this sweep's database: name its own with --storage, or choose another --out"
            )
        try:
            stored = read_json(listing).get("trials") if listing.exists() else []
        except NoRun:
            stored = None
        if not isinstance(stored, list) or len(stored) > len(trials) or not all(map(_is_earlier, stored, trials)):
            raise WrongStudy(f"{listing} is not as this sweep wrote it: {_ELSEWHERE}")
        if self._best.exists():
            text = self._best.read_text("utf-8", "replace")
            named = [each for each in trials if each["state"] == "finished" and f"trial {each['number']}," in text]
            if _gist(text) not in [_gist(self._as_best(summary, trial)) for trial in named]:
                raise WrongStudy(f"{self._best} is not as this sweep wrote it: {_ELSEWHERE}")

    def publish(self, summary: Summary) -> None:
        self.require_own(summary)
        replace_files({self._folder / SWEEP_FILE: json.dumps(summary, indent=2) + "\n"})
        if summary["best"] is not None:
            replace_files({self._best: self._as_best(summary, summary["trials"][summary["best"]])})
