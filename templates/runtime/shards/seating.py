"""Which source and which lane fill each place of each batch."""

import abc
from collections.abc import Sequence

import numpy as np

from ..errors import ScriptError

PADDING = -1
FEWEST_LANES, MOST_LANES, PLACES_A_LANE = 32, 256, 16
MIXED_STEPS = 1024  # after so many, the sources' turns repeat
MIXED_STRIDE = 633  # near the golden share of that, so that few steps are even already


def lane_edges(size: int, is_one: bool = False) -> np.ndarray:
    """Each lane's first place in a batch, and the end. A power of two divides among most pods' hosts."""
    count = 1 << max(size // PLACES_A_LANE, 1).bit_length() - 1
    count = 1 if is_one else min(max(count, FEWEST_LANES), MOST_LANES, size)
    return np.arange(count + 1) * size // count


class Seating(abc.ABC):
    period: int  # in steps, after which it repeats

    @abc.abstractmethod
    def sources_at(self, steps: np.ndarray) -> np.ndarray:
        """For each of these steps and each place, a source's index or `PADDING`."""

    @abc.abstractmethod
    def filled_within(self, source: int, steps: int) -> np.ndarray:
        """For each place, how often that source fills it in a period's first steps."""

    def filled(self, source: int, step: int, edges: np.ndarray) -> np.ndarray:
        """For each lane, how many rows it gives before that step."""
        periods, steps = divmod(step, self.period)
        by_place = periods * self.filled_within(
            source, self.period
        ) + self.filled_within(source, steps)
        return np.asarray(np.add.reduceat(by_place, edges[:-1]))


class OneSource(Seating):
    """The rows that an epoch's last batch lacks are padding."""

    def __init__(self, size: int, per_epoch: int, count: int) -> None:
        self.size, self.period, self.count = size, per_epoch, count

    def sources_at(self, steps: np.ndarray) -> np.ndarray:
        rows = (steps % self.period * self.size)[:, None] + np.arange(self.size)
        return np.where(rows < self.count, 0, PADDING)

    def filled_within(self, source: int, steps: int) -> np.ndarray:
        full, rest = divmod(min(steps * self.size, self.count), self.size)
        return np.asarray(full + (np.arange(self.size) < rest))


class SeveralSources(Seating):
    """Every batch has each source's share, to within a row."""

    period = MIXED_STEPS

    def __init__(self, size: int, weights: Sequence[float]) -> None:
        ends = np.cumsum(weights)[:-1] / np.sum(weights)
        offsets = (
            np.arange(MIXED_STEPS) * MIXED_STRIDE % MIXED_STEPS + 0.5
        ) / MIXED_STEPS
        turns = ends.searchsorted((np.arange(size) + offsets[:, None]) / size)
        dice = np.random.RandomState(0)
        self.turns = np.array([dice.permutation(own) for own in turns], "int16")
        if len(np.unique(self.turns)) < len(weights):
            problem = (
                f"A source of `mix` has less than one row in {MIXED_STEPS} batches"
            )
            raise ScriptError(f"{problem}: raise its weight.")

    def sources_at(self, steps: np.ndarray) -> np.ndarray:
        return np.asarray(self.turns[steps % self.period])

    def filled_within(self, source: int, steps: int) -> np.ndarray:
        return np.asarray((self.turns[:steps] == source).sum(0))
