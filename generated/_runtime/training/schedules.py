"""Learning rates that change."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import keras

from ..errors import ScriptError
from ..keras_fixes.operations import Tensor

# From the step and the schedule, the factor on the learning rate.
Decay: TypeAlias = Callable[[Tensor, "Schedule"], Tensor]


@dataclasses.dataclass
class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """`rate` times a factor that rises from 0, holds at 1, then follows `decay`."""

    rate: float
    decay: Decay
    warmup: int = 0
    hold: int = 0
    floor: float = 0.0
    stepped: int = 1

    @property
    def decay_start(self) -> int:
        return self.warmup + self.hold

    def __call__(self, step: Tensor) -> Tensor:
        step, start = keras.ops.cast(step, "float32"), self.decay_start
        stair = keras.ops.floor(step / self.stepped) * self.stepped
        factor = self.decay(keras.ops.maximum(stair, start), self)
        factor = keras.ops.maximum(factor, self.floor)
        factor = keras.ops.where(step < start, 1.0, factor)
        rise = keras.ops.minimum(step / self.warmup, 1) if self.warmup else 1
        return self.rate * factor * rise


def falling(steps: int, curve: Callable[[Tensor], Tensor]) -> Decay:
    def decay(step: Tensor, schedule: Schedule) -> Tensor:
        start = schedule.decay_start
        progress = keras.ops.minimum((step - start) / max(steps - start, 1), 1)
        return schedule.floor + (1 - schedule.floor) * curve(progress)

    return decay


def cosine(steps: int) -> Decay:
    def curve(progress: Tensor) -> Tensor:
        return keras.ops.cos(math.pi / 2 * progress) ** 2

    return falling(steps, curve)


def linear(steps: int) -> Decay:
    def curve(progress: Tensor) -> Tensor:
        return 1 - progress

    return falling(steps, curve)


def drops(after: Sequence[int], factor: float) -> Decay:
    def decay(step: Tensor, schedule: Schedule) -> Tensor:
        passed = 0
        for boundary in after:
            passed += keras.ops.cast(step >= boundary, "float32")
        return factor**passed

    return decay


def exponential(factor: float, every: int) -> Decay:
    def decay(step: Tensor, schedule: Schedule) -> Tensor:
        return factor ** ((step - schedule.warmup - schedule.hold) / every)

    return decay


def own_decay(function: Callable[..., Tensor], *steps: int) -> Decay:
    """The user's function of the step, and of the phase's length if it takes that."""

    def decay(step: Tensor, schedule: Schedule) -> Tensor:
        try:
            return keras.ops.cast(function(step, *steps), "float32")
        except TypeError as error:
            if not type(error).__name__.startswith(
                ("OperatorNotAllowed", "Tracer", "Concretization")
            ):
                raise
        raise ScriptError(
            "A schedule's `step` is a tensor: use `ops.where` for `if`, and `ops` for `math`."
        )

    return decay
