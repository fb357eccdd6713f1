"""Training one trial's spec, in this process."""

import contextlib
import gc
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import api
from ..plan.plan import Plan
from ..scripts import load, write_files
from .study import WrongStudy

LOG_FILE = "train.log"
# Hears of a row of the history: the rows so far, and the share of the run that is done.
Watch = Callable[[Sequence[dict[str, float]], float], None]
# Hears of a run's record before its first step, and may raise `WrongStudy`.
Vet = Callable[[dict[str, Any]], None]


class Hopeless(Exception):
    """A `Watch` raises it to stop the trial."""


class TrialFailed(Exception):
    pass


def _add_watch(script: Any, watch: Watch, vet: Vet) -> None:
    class Watcher(sys.modules["_runtime.training.state"].Listener):  # type: ignore[misc]
        def on_run_begin(self, run: Any) -> None:
            if not run.fold:
                vet(run.record)

        def on_period_end(self, run: Any, logs: Any) -> None:
            if not run.fold:  # the other folds' figures are not comparable with the first's
                watch(run.history, run.step / run.record["settings"]["steps"])

    class WatchedRun(script.Run):  # type: ignore[misc]
        def loop(self, model: Any, batches: Any, *, callbacks: Sequence[Any] = (), **options: Any) -> Any:
            return super().loop(model, batches, callbacks=[*callbacks, Watcher()], **options)

    script.Run = WatchedRun


@contextlib.contextmanager
def _leaving_no_trace() -> Iterator[None]:
    """The next trial begins as in a new process, and the traces of this one are freed."""
    path = list(sys.path)
    try:
        yield
    finally:
        sys.path[:] = path
        if keras := sys.modules.get("keras"):
            is_off = keras.config.is_flash_attention_enabled() is False
            keras.utils.clear_session(free_memory=False)
            if is_off:
                keras.config.disable_flash_attention()
        if jax := sys.modules.get("jax"):
            jax.clear_caches()
        gc.collect()


def train_trial(plan: Plan, spec: Path, folder: Path, flags: Sequence[str], watch: Watch, vet: Vet) -> None:
    """What it prints goes to a file in its folder. A signal that stops it stops the caller too."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, _leaving_no_trace(), open(folder / LOG_FILE, "a", 1, "utf-8") as log:
        write_files(
            Path(scratch), api.render(replace(plan, runtime="copy"), os.path.abspath(spec).replace(os.sep, "/"))
        )
        try:
            with contextlib.redirect_stdout(log):
                _add_watch(script := load(Path(scratch, "train.py")), watch, vet)
                script.main(["--out", str(folder), *flags])
        except SystemExit as refusal:
            if not isinstance(refusal.code, str):
                raise
            print(refusal.code, file=log)
            raise TrialFailed(refusal.code) from None
        except (Hopeless, WrongStudy):
            raise
        except Exception as error:  # whatever the user's code or the libraries raise
            traceback.print_exc(file=log)
            raise TrialFailed(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}") from None
