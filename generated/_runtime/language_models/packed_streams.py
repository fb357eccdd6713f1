"""Shards for a language model. A lane makes rows of ids from each window of texts."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..account import telling_once
from ..errors import ScriptError
from ..examples.examples import Examples
from ..fields.collection import Fields
from ..loading.batches import spread_rows
from ..loading.fed_examples import feeder_of
from ..shards.lanes import Deck
from ..shards.seating import MOST_LANES
from ..shards.shard_examples import ShardFeeder
from ..shards.supply import Supply
from .token_fields import LanguageFields

HELD_TEXT_BYTES = 2**25  # up to which shards are read whole, so that epochs are exact
WINDOW_SHRINKING = 8  # as ids and targets take more room than their text, and more time
TEXTS_TO_ESTIMATE_BY = 2**11


class TokenDeck(Deck):
    """No one knows how many rows a piece will give, so its lanes keep bookmarks."""

    is_counted = False

    def __init__(self, texts: Supply, fields: LanguageFields) -> None:
        self.texts, self.fields, self.inner = texts, fields, texts.deck()
        self.source, self.weights = texts.source, self.inner.weights
        self.told: set[str] = set()

    def read(self, piece: int) -> Iterator[pa.Table]:
        return self.inner.read(piece)

    def read_soon(self, piece: int) -> None:
        self.inner.read_soon(piece)

    def finished(self, window: pa.Table) -> pa.Table:
        with telling_once(self.told), self.texts.naming_rows():
            arrays = self.fields.text.token_rows(self.texts.examples(window))
        columns = (
            pa.FixedSizeListArray.from_arrays(own.ravel(), math.prod(own.shape[1:]))
            for own in arrays
        )
        return pa.table(list(columns), ["ids", "targets"])


class TokenSupply(Supply):
    def __init__(self, texts: Supply, fields: LanguageFields) -> None:
        self.fields, self.pieces = fields, TokenDeck(texts, fields)
        self.source, self.row_bytes = texts.source, texts.row_bytes * WINDOW_SHRINKING
        some = spread_rows(texts.sample, TEXTS_TO_ESTIMATE_BY)
        with telling_once(set(), is_silent=True), texts.naming_rows():
            ids, _ = fields.text.token_rows(some)
        self.shape = ids.shape[1:]
        self.estimate = int(float(f"{texts.count() * len(ids) / len(some):.2g}"))
        if self.pieces.weights.sum() < MOST_LANES:
            raise ScriptError(f"{self.source} has too few rows to be read as a stream.")

    def deck(self, counts: bool = False) -> Deck:
        return self.pieces

    def count(self, exactly: bool = False) -> int:
        return self.estimate

    def examples(self, rows: pa.Table) -> Examples:
        ids, targets = (
            np.asarray(column.combine_chunks().flatten()).reshape(-1, *self.shape)
            for column in rows.columns
        )
        names = self.fields.text.name, self.fields.output.name
        return Examples(self.source, {names[0]: ids}, {names[1]: targets})


def held_whole(examples: Examples) -> Examples:
    """Held-out texts count once each, so their rows must be known."""
    feeder = feeder_of(examples)
    return feeder.whole() if feeder else examples


def as_token_stream(examples: Examples, fields: Fields) -> Examples:
    texts = feeder_of(examples)
    assert isinstance(texts, ShardFeeder) and isinstance(fields, LanguageFields)
    if not texts.is_mixed and texts.of_shards[0].shards.size <= HELD_TEXT_BYTES:
        return texts.whole()
    feeder = ShardFeeder(
        [TokenSupply(own, fields) for own in texts.supplies], texts.shares
    )
    feeder.of_shards = texts.of_shards
    return dataclasses.replace(examples, feeder=feeder)  # type: ignore[call-arg]
