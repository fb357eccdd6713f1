"""What a model takes and gives. Analysis lowers `task` and its settings to these."""

from dataclasses import dataclass
from typing import Literal

from .expressions import Value


@dataclass(frozen=True)
class Limit:
    """The values that the model or its loss can take."""

    why: str
    low: float
    high: float | None
    whole: bool = False
    warns: bool = False
    reaches: float | None = None  # what the highest value must be at least


@dataclass(frozen=True)
class InputField:
    name: str
    kind: Literal["image", "array"]
    shape: tuple[int, ...]
    dtype: str  # as the model takes it
    rescale: Value[float] | None
    standardize: bool
    unscaled: int  # how many last columns `standardize` leaves alone
    missing: str | float | None  # what fills a table's gaps: "mean", "median" or a number
    brightest: int | None  # the top of an image's raw range, where that is known
    learns_range: bool  # whether augmentation needs that top, and must find it in the data
    may_be_numbers: bool  # whether only the data can tell it from, say, a series
    limit: Limit | None

    @property
    def takes_image_files(self) -> bool:
        return self.kind == "image" and self.brightest in (None, 255) and self.shape[2:] != (2,)

    @property
    def learns(self) -> bool:
        """Whether it needs anything from the training data."""
        is_unknown_image = self.kind == "image" and self.brightest is None
        return self.standardize or isinstance(self.missing, str) or is_unknown_image


@dataclass(frozen=True)
class OutputField:
    name: str
    kind: Literal["label", "binary_label", "labels", "number", "reconstruction"]
    shape: tuple[int, ...] | None  # of one target, as the loss takes it
    dtype: str
    classes: int | None = None
    names: tuple[str, ...] | None = None  # of the classes, or of the numbers' columns
    names_from: Literal["labels", "folders"] | None = None  # where unstated names are learned
    one_hot: bool = False
    logits: bool = False  # whether the model's outputs still need a softmax or a sigmoid
    limit: Limit | None = None

    @property
    def is_one_class(self) -> bool:
        return self.kind in ("label", "binary_label")

    @property
    def is_the_input(self) -> bool:
        return self.kind == "reconstruction"
