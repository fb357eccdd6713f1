"""Examples that are too many to hold, and come to the batches as a stream."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

import numpy as np

from ..examples.examples import Examples, Picks
from ..runs.record import Record
from ..runs.shard_list import Listing

COUNTS_FILE = "shard-counts.json"
# From some examples, and each one's step and place in its batch, to a recipe's arrays.
Convert: TypeAlias = Callable[[Examples, np.ndarray, np.ndarray], list[np.ndarray]]


class FeedOrder(NamedTuple):
    size: int  # of a batch
    per_epoch: int
    count: int  # type: ignore[assignment]  # of the rows, of which an epoch may leave some out
    seed: int | None  # None shuffles nothing
    is_exact: bool  # whether each row must come once, in any order


class Feed(abc.ABC):
    @abc.abstractmethod
    def batches(
        self,
        first: int,
        end: int | None,
        places: np.ndarray,
        convert: Convert,
        filler: list[np.ndarray],
    ) -> Iterator[list[np.ndarray]]:
        """The rows at these places of each step's batch. `filler` has a few rows, to pad with."""

    @abc.abstractmethod
    def bookmarks(self, step: int) -> list[list[int]]:
        """What makes it quick to go on from that step. Every process must call it."""

    @abc.abstractmethod
    def restore(self, bookmarks: Sequence[Sequence[int]]) -> None: ...


class Feeder(abc.ABC):
    """All of the rows that a sample stands for."""

    is_mixed = False

    @property
    @abc.abstractmethod
    def listings(self) -> list[Listing]: ...

    @property
    @abc.abstractmethod
    def is_counted(self) -> bool: ...

    @abc.abstractmethod
    def count(self, exactly: bool = False) -> int:
        """Of all the rows. Unless they are counted, it is an estimate."""

    @abc.abstractmethod
    def feed(self, order: FeedOrder) -> Feed: ...

    @abc.abstractmethod
    def facts(self, sample: Examples) -> Record:
        """For a run's record."""

    @abc.abstractmethod
    def counts(self) -> dict[str, object]:
        """For a run's folder, so that no other machine counts again."""

    @abc.abstractmethod
    def parts(self, row_bytes: int = 0) -> Iterator[Examples]:
        """All of the rows in order, a few at a time. Each may need `row_bytes` more."""

    @abc.abstractmethod
    def whole(self) -> Examples:
        """All of the rows, whose large columns are copied to a disk."""

    @abc.abstractmethod
    def naming_rows(self) -> AbstractContextManager[object]:
        """Inside it, an error names its row as a reader would find it."""


@dataclasses.dataclass(kw_only=True)
class FedExamples(Examples):
    """As `Examples` they are a sample, and what is taken from them has only that."""

    feeder: Feeder

    def take(self, chosen: Picks) -> Examples:
        own = {name: value for name, value in vars(self).items() if name != "feeder"}
        return Examples(**own).take(chosen)


def feeder_of(examples: Examples) -> Feeder | None:
    return examples.feeder if isinstance(examples, FedExamples) else None
