"""An image as the input."""

import dataclasses
import sys
from typing import Any

import numpy as np

from ..backend.interface import Tensor
from ..backend.tensors import ops
from ..data.examples import Examples
from .base import Input


def brightest_pixel(examples: Examples) -> float:
    if examples.x.min() < 0:
        sys.exit(f"{examples.source}: to be augmented, pixels must start from 0.")
    return 255.0 if examples.x.dtype == np.uint8 else float(examples.x.max()) or 1.0


@dataclasses.dataclass(eq=False)
class Pixels(Input):
    brightest: float | None = 255  # None for arrays, whose range could be anything
    learns_range: bool = False  # whether augmentation needs those arrays' range

    def lessons(self) -> list[str]:
        return super().lessons() + ["dtype"] * (self.brightest is None)

    def learn(self, training: Examples) -> None:
        if self.brightest is None:
            self.learned.setdefault("dtype", str(training.x.dtype))
        if self.learns_range and "brightest" not in self.learned:
            self.learned["brightest"] = brightest_pixel(training)
        super().learn(training)

    def features(self, training: Examples) -> int:
        """A grey image has one mean, unless it is floats that nothing treats as one."""
        is_picture = self.brightest or self.learns_range or training.x.dtype == np.uint8
        return 1 if len(self.shape) == 2 and is_picture else self.shape[-1]

    def require_bytes(self) -> None:
        """Image files give 8-bit pixels, which a model of other arrays can't take."""
        if self.learned["dtype"] != "uint8":
            advice = "give it a .npz or .npy"
            sys.exit(f"The model was not trained on 8-bit pixels: {advice}.")

    @property
    def top(self) -> float:
        """The top of the pixel range, which colour amounts are fractions of."""
        return self.brightest or float(self.learned["brightest"])

    @property
    def blank(self) -> Any:
        """The colour, from 0 to 1, that standardizing turns into 0."""
        return np.float32(self.learned["mean"]) / self.top

    def to_unit(self, x: Tensor) -> Tensor:
        return ops.cast(x, "float32") / self.top

    def from_unit(self, x: Tensor) -> Tensor:
        return x * self.top
