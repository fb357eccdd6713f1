"""Learning rates that change, and waiting for a figure to improve."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops


@dataclasses.dataclass
class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """`rate` times a factor that rises from 0, holds at 1, then follows `decay`."""

    rate: float
    decay: Callable[[Any, "Schedule"], Any]
    warmup: int = 0
    hold: int = 0
    floor: float = 0.0
    stepped: int = 1

    def __call__(self, step: Any) -> Any:
        step, start = ops.cast(step, "float32"), self.warmup + self.hold
        stair = ops.floor(step / self.stepped) * self.stepped
        factor = self.decay(ops.maximum(stair, start), self)
        factor = ops.where(step < start, 1.0, ops.maximum(factor, self.floor))
        rise = ops.minimum(step / self.warmup, 1) if self.warmup else 1
        return self.rate * factor * rise


def falling(steps: int, curve: Callable[[Any], Any]) -> Callable[[Any, Schedule], Any]:
    def decay(step: Any, schedule: Schedule) -> Any:
        start = schedule.warmup + schedule.hold
        progress = ops.minimum((step - start) / max(steps - start, 1), 1)
        return schedule.floor + (1 - schedule.floor) * curve(progress)

    return decay


def cosine(steps: int) -> Callable[[Any, Schedule], Any]:
    return falling(steps, lambda progress: ops.cos(math.pi / 2 * progress) ** 2)


def linear(steps: int) -> Callable[[Any, Schedule], Any]:
    return falling(steps, lambda progress: 1 - progress)


def drops(after: Sequence[int], factor: float) -> Callable[[Any, Schedule], Any]:
    return lambda step, _: factor ** sum(
        ops.cast(step >= each, "float32") for each in after
    )


def exponential(factor: float, every: int) -> Callable[[Any, Schedule], Any]:
    return lambda step, schedule: factor ** (
        (step - schedule.warmup - schedule.hold) / every
    )


@dataclasses.dataclass
class Patience:
    steps: int
    monitor: str
    goal: str
    min_delta: float = 0.0

    def times_exhausted(self, rows: list[dict[str, float]]) -> int:
        """Worked out from the history, so there is nothing more to save or restore."""
        best, since, count = math.inf, rows[0]["step"] if rows else 0, 0
        sign = 1 if self.goal == "lowest" else -1
        for row in rows:
            score = sign * row.get(self.monitor, math.nan)
            if score < best - self.min_delta:
                best, since = score, row["step"]
            elif row["step"] - since >= self.steps:
                count, since = count + 1, row["step"]
        return count


@dataclasses.dataclass
class Plateau:
    """Its factor is one of the optimizer's variables, so checkpoints hold it."""

    factor: float
    patience: Patience
    scale: Any = None

    def __call__(self, step: Any, schedule: Schedule) -> Any:
        return self.scale.value

    def attach(self, optimizer: keras.Optimizer) -> None:
        optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        self.scale = optimizer.add_variable((), "ones", name="plateau")

    def update(self, rows: list[dict[str, float]], start: int) -> None:
        watched = [row for row in rows if row["step"] >= start]
        self.scale.assign(self.factor ** self.patience.times_exhausted(watched))
