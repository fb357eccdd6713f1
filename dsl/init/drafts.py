"""What `init` saw in some data, from which it writes a spec."""

import json
from dataclasses import dataclass, field
from typing import Any

SPLIT = "split(0.2)"
EVEN_SPLIT = "split(0.15)"  # for validation and for a test, where both are split off
FEWEST_FOR_A_TEST = 200  # examples
Shade = int | str  # a mask's value, or its colour


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def call(word: str, first: Any, **named: Any) -> str:
    """Arguments that are empty are left to their defaults."""
    stated = [f"{name}={quoted(value)}" for name, value in named.items() if value]
    return f"{word}({', '.join([quoted(first), *stated])})"


def section(name: str, lines: list[str]) -> list[str]:
    return [f"{name} {{", *lines, "}"]


@dataclass
class Target:
    column: str
    task: str
    classes: list[str] = field(default_factory=list)
    largest_class: int = 0
    values: Any = None  # of a regression
    is_logged: bool = False
    has_gaps: bool = False
    keeps_case: bool = False


@dataclass
class Tensor:
    """An image, or an array."""

    column: str
    shape: tuple[int, ...]
    is_bytes: bool = True

    @property
    def is_picture(self) -> bool:
        return len(self.shape) == 2 or self.shape[2:] in ((1,), (3,), (4,))


@dataclass
class Text:
    column: str
    length: int
    vocabulary: int


@dataclass
class Sound:
    rate: int
    seconds: float
    column: str


@dataclass
class Recipe:
    """Lines of a spec, for data whose output is not a column."""

    statements: list[str]
    model: list[str]
    train: list[str]
    batch: int
    has_predictions: bool = True
    report: list[str] = field(default_factory=list)
    best: str | None = None  # a figure of validation that should rise, in place of the loss
    pretrained: list[str] = field(default_factory=list)  # the lines of a spec that extends it


@dataclass
class Columns:
    """A table's inputs. A column of whole numbers may be in both `numbers` and `one_hot`."""

    numbers: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)  # a shorter way to list `numbers`, if there is one
    one_hot: dict[str, int] = field(default_factory=dict)
    categories: dict[str, int] = field(default_factory=dict)
    dates: dict[str, list[str]] = field(default_factory=dict)
    texts: list[Text] = field(default_factory=list)
    arrays: dict[str, tuple[int, ...]] = field(default_factory=dict)
    keep_case: set[str] = field(default_factory=set)  # those of the categories in which letter case counts

    @property
    def names(self) -> set[str]:
        texts = (text.column for text in self.texts)
        return {*self.numbers, *self.one_hot, *self.categories, *self.dates, *self.arrays, *texts}

    @property
    def are_all_texts(self) -> bool:
        return 0 < len(self.texts) == len(self.names)


@dataclass
class Draft:
    source: str
    count: int
    tensor: Tensor | None = None
    sound: Sound | None = None
    recipe: Recipe | None = None
    columns: Columns = field(default_factory=Columns)
    targets: list[Target] = field(default_factory=list)
    validation: str | None = SPLIT
    test: str | None = None
    has_fields: bool = True  # or else the source picks its own columns
    is_streamed: bool = False  # from shards, of which only a sample was read
    # Each heading, what goes under it, and of which target. An id is of none.
    submission: list[tuple[str, str, Target | None]] = field(default_factory=list)
    submission_file: str = "submission.csv"
    submitted_ids: set[str] = field(default_factory=set)
    guesses: list[str] = field(default_factory=list)

    def split_off_test(self) -> None:
        """Unless the data has its own, or too few examples."""
        if self.validation == SPLIT and not self.test and self.count >= FEWEST_FOR_A_TEST:
            self.validation = self.test = EVEN_SPLIT
