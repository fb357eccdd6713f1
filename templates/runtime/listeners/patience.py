"""Waiting for a figure to improve: stopping early, and lowering the learning rate."""

import dataclasses
import math

from ..keras_fixes.operations import Tensor
from ..keras_fixes.private import inner_optimizer, schedule_of
from ..runs.record import Logs
from ..training.state import Listener, RunState


@dataclasses.dataclass
class Patience:
    steps: int
    monitor: str
    goal: str
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        self.best, self.rows_seen, self.exhausted = math.inf, 0, 0
        self.since: float | None = None

    def times_exhausted(self, history: list[Logs], first_step: int) -> int:
        """Worked out from the history, so there is nothing more to save or restore."""
        for row in history[self.rows_seen :]:
            if row["step"] >= first_step:
                self.note(row)
        self.rows_seen = len(history)
        return self.exhausted

    def note(self, row: Logs) -> None:
        if self.monitor not in row:  # it is undefined on these rows
            return
        sign = 1 if self.goal == "lowest" else -1
        score = sign * row[self.monitor]
        if self.since is None:
            self.since = row["step"]
        if score < self.best - self.min_delta:
            self.best, self.since = score, row["step"]
        elif row["step"] - self.since >= self.steps:
            self.exhausted, self.since = self.exhausted + 1, row["step"]


class EarlyStopping(Listener):
    def __init__(self, patience: Patience) -> None:
        self.patience = patience

    def on_period_end(self, run: RunState, logs: Logs) -> None:
        if self.patience.times_exhausted(run.history, run.phase.start + 1):
            print(f"Stopping early: {self.patience.monitor} is not improving.")
            run.phase.is_stopped = True


class Plateau(Listener):
    """A schedule's decay. Its scale is the optimizer's variable, so checkpoints hold it."""

    def __init__(self, factor: float, patience: Patience) -> None:
        self.factor, self.patience = factor, patience

    def __call__(self, step: Tensor, schedule: object) -> Tensor:
        return self.scale.value

    def on_phase_begin(self, run: RunState) -> None:
        optimizer = inner_optimizer(run.model.optimizer)
        self.scale = optimizer.add_variable((), "ones", name="plateau")

    def on_period_end(self, run: RunState, logs: Logs) -> None:
        waited = max(schedule_of(run.model.optimizer).decay_start, 1)
        times = self.patience.times_exhausted(run.history, run.phase.start + waited)
        self.scale.assign(self.factor**times)
