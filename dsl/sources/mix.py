"""The source `mix`. Its `parts` are other sources, so `emit/streams.py` prints its call."""

from collections.abc import Iterator

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..plan.settings import Source
from .base import Flaw, SourceKind

_PART = k.word("shards", "table", "tfrecord", "folders", "paired", "npz") | k.made_by(":", "`python(...)`")


class Mix(SourceKind):
    word = Word(
        "source",
        "Each batch from several sources, in proportion to their weights",
        {"sources": Slot(k.list_of(_PART), tunable=True), "weights": Slot(k.list_of(k.POSITIVE) | k.NONE, None, True)},
    )

    def flaws(self, source: Source) -> Iterator[Flaw]:
        count, weights = len(source.parts), source["weights"].value
        if count < 2:
            yield Flaw("wrong value", "`mix` needs two sources or more")
        elif weights is not None and len(weights) != count:
            yield Flaw("conflict", f"`mix` has {count} sources, but {len(weights)} weights", "give one for each")
