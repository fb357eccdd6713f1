"""What a model takes and gives: from `input` and `output`, or from `task` and its settings."""

from dataclasses import dataclass
from typing import Any, Literal

from .expressions import Value
from .settings import Augmentation

# Those of the short form. These are keywords, so no other field has them.
UNNAMED_INPUT, UNNAMED_OUTPUT = "input", "output"
CHATS = ("chat", "preference")
_CHAT_COLUMNS = ("column", "prompt", "answer", "chosen", "rejected", "system")


@dataclass(frozen=True)
class Declaration:
    """A named field's word, with every argument but those of its loss and metrics."""

    word: str
    arguments: tuple[tuple[str, Value[Any]], ...]
    stated: tuple[str, ...]  # those that are not at their default
    size: int | None  # its classes or columns

    def __getitem__(self, name: str) -> Value[Any]:
        return dict(self.arguments)[name]

    @property
    def columns(self) -> list[str]:
        """Its first argument, as names. A chat has several."""
        if self.word in CHATS:
            return [own.value for name, own in self.arguments if name in _CHAT_COLUMNS and own.value]
        first = () if self.word == "noise" else self.arguments[0][1].value
        return [first] if isinstance(first, str) else [each if isinstance(each, str) else each[0] for each in first]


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
    kind: str  # its word, or for the short form "image" or "array"
    shape: tuple[int, ...]
    dtype: str = "float32"  # as the model takes it
    rescale: Value[float] | None = None
    standardize: bool = False
    unscaled: int = 0  # how many last columns `standardize` leaves alone
    missing: str | float | None = None  # what fills a table's gaps: "mean", "median" or a number
    brightest: int | None = None  # the top of an image's raw range, where that is known
    learns_range: bool = False  # whether augmentation needs that top, and must find it in the data
    may_be_numbers: bool = False  # whether only the data can tell it from, say, a series
    limit: Limit | None = None
    augment: tuple[Augmentation, ...] = ()
    declared: Declaration | None = None
    is_fed: bool = True  # to the model; if not, only objectives see it

    @property
    def takes_image_files(self) -> bool:
        return self.kind == "image" and self.brightest in (None, 255) and self.shape[2:] != (2,)

    @property
    def learns(self) -> bool:
        """Whether it needs anything from the training data."""
        is_unknown_image = self.kind == "image" and self.brightest is None
        return bool(self.declared) or self.standardize or isinstance(self.missing, str) or is_unknown_image


@dataclass(frozen=True)
class OutputField:
    """A spec that names inputs and no output has one of the kind "result", which has no target."""

    name: str
    kind: Literal["label", "binary_label", "labels", "number", "reconstruction", "image", "array", "result"]
    shape: tuple[int, ...] | None  # of one target, as the loss takes it
    dtype: str
    classes: int | None = None
    names: tuple[str, ...] | None = None  # of the classes, or of the numbers' columns
    names_from: Literal["labels", "folders"] | None = None  # where unstated names are learned
    one_hot: bool = False
    logits: bool = False  # whether the model's outputs still need a softmax or a sigmoid
    limit: Limit | None = None
    positions: tuple[int, ...] = ()  # where there is a class for each of many places
    skips: bool = False  # whether a row or a position may lack its target
    follows: str | None = None  # the input whose pixels or tokens those are
    weight: Value[float] | None = None  # of its loss
    is_moved: bool = False  # whether augmentation moves it with the image
    is_answer: bool = False  # whether it is a chat's, which is predicted as text
    declared: Declaration | None = None
    bounds: tuple[int, int] | None = None  # of a result, by its last activation

    @property
    def is_one_class(self) -> bool:
        return self.kind in ("label", "binary_label")

    @property
    def is_the_input(self) -> bool:
        return self.kind == "reconstruction"

    @property
    def has_labels(self) -> bool:
        return self.kind not in ("reconstruction", "result")

    @property
    def word(self) -> str:
        return self.declared.word if self.declared else ""
