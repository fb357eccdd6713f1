"""A column that is too large to hold in memory."""

from collections.abc import Callable

import numpy as np


class LazyColumn:
    """Its cells are read as batches need them. `places` says where each is stored."""

    def __init__(
        self,
        read: Callable[[int], object],
        count: int,
        places: np.ndarray | None = None,
    ) -> None:
        self.read, self.count, self.places = read, count, places

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> object:
        return self.read(int(index))
