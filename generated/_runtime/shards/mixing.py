"""The source `mix`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ..errors import failing_as
from ..examples.examples import Examples, Values, checksum
from ..examples.gathered import Gathered
from ..fields.collection import Fields
from ..loading.fed_examples import FedExamples
from ..loading.reading import read_fields
from ..sources.rows import Rows
from .lanes import Deck
from .shard_examples import ShardFeeder
from .source import Shards
from .supply import SAMPLE_OF_FILES, SAMPLE_OF_ROWS, ShardSupply, Supply, checked_part

MOST_HELD_PIECES = 2**14


class HeldDeck(Deck):
    """Its rows are only their numbers."""

    is_counted = True

    def __init__(self, examples: Examples) -> None:
        self.source, count = examples.source, min(len(examples), MOST_HELD_PIECES)
        self.starts = np.arange(count + 1) * len(examples) // count
        self.weights = np.diff(self.starts)

    def read(self, piece: int) -> Iterator[pa.Table]:
        yield pa.table({"row": np.arange(*self.starts[piece : piece + 2])})


class HeldSupply(Supply):
    """Any other source, which is read as it is without a mix."""

    row_bytes = 8

    def __init__(self, examples: Examples, fields: Fields, seed: Sequence[int]) -> None:
        self.held, self.fields, self.pieces = examples, fields, HeldDeck(examples)
        self.source, self.identity = examples.source, str(checksum(examples))
        most = SAMPLE_OF_FILES if examples.are_streamed else SAMPLE_OF_ROWS
        self.sample = examples.take(
            np.random.RandomState(seed).permutation(len(examples))[:most]
        )

    def deck(self, counts: bool = False) -> Deck:
        return self.pieces

    def count(self, exactly: bool = False) -> int:
        return len(self.held)

    def examples(self, rows: pa.Table) -> Examples:
        return checked_part(self.held.take(rows["row"].to_numpy()), self.fields)


def joined_values(parts: Sequence[Values]) -> Values:
    """What is streamed stays so. Labels may be numbers in one source and text in another."""
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts):
        if any(part.dtype.kind in "OU" for part in arrays):
            arrays = [
                part.astype(str).astype(object) if part.dtype != object else part
                for part in arrays
            ]
        return np.concatenate(arrays)
    starts, firsts = np.cumsum([0, *map(len, parts)]), [
        np.asarray(part[:1]) for part in parts
    ]

    def read(keys: np.ndarray) -> np.ndarray:
        owners = starts.searchsorted(keys, "right") - 1
        rows = (
            parts[at][np.array([key - starts[at]])]
            for at, key in zip(owners, keys, strict=True)
        )
        return np.concatenate(list(map(np.asarray, rows)))

    return Gathered(
        np.arange(starts[-1]), read, firsts[0].shape[1:], np.result_type(*firsts).name
    )


def joined_examples(parts: Sequence[Examples]) -> Examples:
    def joined(sides: list[dict[str, Values]]) -> dict[str, Values]:
        with failing_as("The sources of `mix` differ in the form of their rows"):
            return {
                name: joined_values([side[name] for side in sides]) for name in sides[0]
            }

    places = [
        f"{part.place(at).removeprefix('row ')} in {part.source}"
        for part in parts
        for at in range(len(part))
    ]
    weights = [part.weights for part in parts if part.weights is not None]
    return Examples(
        " and ".join(part.source for part in parts),
        joined([part.inputs for part in parts]),
        joined([part.targets for part in parts]),
        rows=np.array(places, object),
        weights=np.concatenate(weights) if weights else None,
    )


def mix_sources(
    sources: Sequence[Shards | Rows],
    shares: Sequence[float],
    fields: Fields,
    *,
    seed: int,
    counts: bool = False,
    weights: str | None = None,
) -> FedExamples:
    """The fields learn from all of the sources' samples together."""
    supplies = [
        (
            ShardSupply(source, fields, [seed, at], counts=counts, weights=weights)
            if isinstance(source, Shards)
            else HeldSupply(
                read_fields(source, fields, weights=weights), fields, [seed, at]
            )
        )
        for at, source in enumerate(sources)
    ]
    sample = joined_examples([supply.sample for supply in supplies])
    return ShardFeeder(supplies, shares).behind(fields.encode(sample))
