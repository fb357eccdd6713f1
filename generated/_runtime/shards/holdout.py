"""`split` on shards, where a row's side follows from a hash of its own."""

import dataclasses
import zlib
from collections.abc import Iterable

import numpy as np

from ..names import group_key


def scrambled(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's last step, after which like keys have nothing in common."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(keys ^ keys >> np.uint64(31))


def text_keys(texts: Iterable[str]) -> np.ndarray:
    plain = map(group_key, texts)
    return np.array(
        [zlib.crc32(text.encode(errors="replace")) for text in plain], "uint64"
    )


@dataclasses.dataclass(frozen=True)
class Holdout:
    fraction: float
    column: str | None  # whose rows stay together. With None, a row goes by its place.
    seed: int = 0

    def holds(self, keys: np.ndarray) -> np.ndarray:
        salt = scrambled(np.array([self.seed + 1], "uint64"))
        return np.asarray(scrambled(keys ^ salt) / 2.0**64 < self.fraction)
