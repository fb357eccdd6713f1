"""An image as the input."""

import dataclasses

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.data_profile import DataProfile, looks_like_pictures
from ..examples.examples import Examples, sample_of
from ..keras_fixes.operations import Tensor, ops
from .input import Input


def brightest_pixel(examples: Examples) -> float:
    if (x := sample_of(examples.x)).min() < 0:
        raise ScriptError(
            f"{examples.source}: to be augmented, pixels must start from 0."
        )
    return 255.0 if x.dtype == np.uint8 else float(x.max()) or 1.0


@dataclasses.dataclass(eq=False)
class Pixels(Input):
    column: str = "image"
    brightest: float | None = 255  # None for arrays, whose range could be anything
    learns_range: bool = False  # whether augmentation needs those arrays' range
    may_be_numbers: bool = False  # whether that augmentation suits other arrays too

    def lessons(self) -> list[str]:
        return super().lessons() + ["dtype"] * (self.brightest is None)

    def learn(self, training: Examples) -> None:
        if self.brightest is None:
            self.learned.setdefault("dtype", str(training.x.dtype))
        if self.learns_range and self.learned.get("pixel_ranges"):
            self.learned["brightest"] = 255.0
        if self.learns_range and "brightest" not in self.learned:
            was_picture = "brightest" in self.remembered
            if (
                was_picture
                or not self.may_be_numbers
                or looks_like_pictures(sample_of(training.x))
            ):
                self.learned["brightest"] = brightest_pixel(training)
        super().learn(training)
        shrinks = (self.divisor or 1 / (self.rescale or 1)) > 100
        if shrinks and self.brightest is None and 0 < sample_of(training.x).max() <= 1:
            problem = f"{training.source} has no value above 1 as it is"
            tell(f"Warning: {problem}, so `rescale` scales it a second time.")

    @property
    def takes_files(self) -> bool:
        """Whether it was trained on the scale that image files give."""
        is_bytes = self.learned.get("dtype") == "uint8"
        return bool(self.brightest or is_bytes or self.learned.get("pixel_ranges"))

    @property
    def is_picture(self) -> bool:
        return bool(self.takes_files or "brightest" in self.learned)

    def expected(self) -> DataProfile:
        if self.brightest or self.learned.get("dtype") == "uint8":
            return {"dtype": "uint8", "range": [0, self.brightest or 255]}
        return {}

    def features(self, training: Examples) -> int:
        """A grey image has one mean, where other arrays have one for each column."""
        return 1 if len(self.shape) == 2 and self.is_picture else self.shape[-1]

    @property
    def top(self) -> float:
        """The top of the pixel range, which colour amounts are fractions of."""
        return self.brightest or float(self.learned["brightest"])

    @property
    def blank(self) -> np.ndarray:
        """The colour, from 0 to 1, that standardizing turns into 0."""
        return np.asarray(np.asarray(self.learned["mean"], "float32") / self.top)

    def unit(self, x: Tensor) -> float | np.ndarray:
        """For arrays that are no pictures, what `prepare` scales to 1."""
        if self.is_picture:
            return self.top
        if not self.standardize:
            return self.divisor or 1 / (self.rescale or 1)
        deviation = np.array(self.learned["deviation"], "float32")
        has_added_axis = len(x.shape) > 1 + len(self.shape)
        return deviation[:, None] if has_added_axis else deviation

    def to_unit(self, x: Tensor) -> Tensor:
        return ops.cast(x, "float32") / self.unit(x)

    def from_unit(self, x: Tensor) -> Tensor:
        return x * self.unit(x)
