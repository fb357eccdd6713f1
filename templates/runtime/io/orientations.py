"""Boxes on a photo as it is stored, and as its EXIF orientation shows it."""

from typing import NamedTuple

import numpy as np

# Those that mirror the stored photo across and down, before any turn swaps the two.
MIRRORING = ((2, 3, 7, 8), (3, 4, 6, 7))


class PhotoForm(NamedTuple):
    width: float  # as it is stored
    height: float
    orientation: int

    @classmethod
    def of_upright(cls, size: tuple[int, int], orientation: int) -> "PhotoForm":
        width, height = size[::-1] if orientation > 4 else size
        return cls(width, height, orientation)

    @property
    def size(self) -> np.ndarray:
        return np.array([self.width, self.height], float)

    def turned(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[..., ::-1] if self.orientation > 4 else pairs

    def mirrored(self, corners: np.ndarray) -> np.ndarray:
        is_mirrored = [self.orientation in own for own in MIRRORING]
        return np.sort(np.where(is_mirrored, self.size - corners, corners), 1)

    def upright(self, boxes: np.ndarray) -> np.ndarray:
        return self.turned(self.mirrored(boxes.reshape(-1, 2, 2))).reshape(-1, 4)

    def stored(self, boxes: np.ndarray) -> np.ndarray:
        return self.mirrored(self.turned(boxes.reshape(-1, 2, 2))).reshape(-1, 4)
