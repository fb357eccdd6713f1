"""The source `builtin`."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call
from ..plan.settings import Source
from .base import Flaw, Known, SourceKind


class Builtin(NamedTuple):
    shape: tuple[int, ...]
    classes: int
    train: int
    test: int | None
    brightest: int | None = 255


BUILTINS = {
    "mnist": Builtin((28, 28), 10, 60_000, 10_000),
    "fashion_mnist": Builtin((28, 28), 10, 60_000, 10_000),
    "cifar10": Builtin((32, 32, 3), 10, 50_000, 10_000),
    "cifar100": Builtin((32, 32, 3), 100, 50_000, 10_000),
    "digits": Builtin((8, 8), 10, 1_797, None, 16),
}


class BuiltinSource(SourceKind):
    word = Word(
        "source",
        "A well-known dataset",
        {"name": Slot(k.one_of(*BUILTINS)), "split": Slot(k.one_of("train", "test"), "train")},
    )
    is_for_short_form = gives_indices = True

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        if source["name"].value == "digits":
            return call("digit_rows")
        return call("builtin_rows", script.value(source["name"]), script.value(source["split"]))

    def columns(self, source: Source) -> Sequence[str]:
        return "image", "label"

    def known(self, source: Source) -> Known:
        facts = BUILTINS[source["name"].value]
        return Known(facts.shape, facts.classes, facts.train if source["split"].value == "train" else facts.test)

    def flaws(self, source: Source) -> Iterator[Flaw]:
        if self.known(source).examples is None:
            yield Flaw("conflict", "this dataset has no test split", "use `validation = split(0.2)`")

    def brightest(self, source: Source) -> int | None:
        return BUILTINS[source["name"].value].brightest

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return "image", "label"
