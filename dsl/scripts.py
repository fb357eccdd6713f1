"""Loads a plan's own scripts, so that a command sees exactly what training will."""

import contextlib
import importlib
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from . import api
from .plan.plan import Plan


def is_script_error(error: Exception) -> bool:
    """Each loaded script has a runtime of its own, and so a class of its own."""
    return type(error).__name__ == "ScriptError"


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


@contextlib.contextmanager
def built(plan: Plan) -> Iterator[Path]:
    """Its train.py fetches no pretrained weights."""
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), api.render(replace(plan, runtime="copy"), plan.name, downloads=False))
        yield Path(folder)


def for_reading(plan: Plan) -> Plan:
    """On the backend that Keras runs on here, as both have the same readers."""
    backend = importlib.import_module("keras").backend.backend()
    return replace(plan, strategy=replace(plan.strategy, backend=backend, sharding="none"))


def for_sampling(plan: Plan) -> Plan:
    """Its scripts do not count the rows of shards, as they must for a `length` in epochs."""
    if not plan.dataset.source.is_fed:
        return plan
    phases = tuple(replace(phase, length=replace(phase.length, unit="steps")) for phase in plan.phases)
    return replace(plan, phases=phases)


def load(path: Path) -> Any:
    # AutoGraph looks for a lambda's source through its module.
    module = sys.modules["__generated__"] = ModuleType("__generated__")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def rehearse(script: Any, backend: Any, fields: Any, splits: Sequence[Any], visit: Callable[[Any, Any], None]) -> None:
    """Go through a script's `train` without taking a step. `visit` gets each phase's loop and step."""

    class IdleLoop(script.Run.loop_type):  # type: ignore[misc]
        def repeat(self, step: Any) -> None:
            visit(self, self.for_recipe(step))

        def epochs(self) -> Iterator[int]:
            return iter(())

    class Rehearsal(script.Run):  # type: ignore[misc]
        loop_type = IdleLoop

        def open(self, phase_steps: list[int]) -> None:
            self.folder = self.cleanup.enter_context(tempfile.TemporaryDirectory())

        def begin_phase(self, *parts: Any) -> None:
            super().begin_phase(*parts)
            self.phase.is_resumed = True  # so that it does not look for the best weights

        def save(self, *_: Any, **__: Any) -> None:
            pass

    run = Rehearsal(script.training_flags(["--fresh"], out=""), backend, fields, script.SPEC)
    with run.cleanup:
        script.train(run, *splits)
