"""`random_resized_crop` on the host, from a photo as it is stored."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TypeAlias

import cv2
import numpy as np

from ..errors import failing_as
from ..examples.examples import Values
from ..examples.streams import Stream, stacked
from ..io.images import Decoder, open_image, upright_size
from .plain_jpeg import PlainJpeg, as_plain_jpeg

Draws: TypeAlias = Sequence[float]  # four numbers from 0 to 1
cv2.setNumThreads(0)  # as each photo has a thread already


def in_pixels(box: Sequence[float], size: tuple[int, int]) -> tuple[int, int, int, int]:
    """From a left, top, right and bottom that are shares of the sides."""
    left, top, right, bottom = (
        share * side for share, side in zip(box, size * 2, strict=True)
    )
    left, top = min(round(left), size[0] - 1), min(round(top), size[1] - 1)
    return left, top, max(round(right), left + 1), max(round(bottom), top + 1)


@dataclasses.dataclass
class StoredCrop:
    height: int
    width: int
    scale: Sequence[float]
    ratio: Sequence[float]

    def box(
        self, size: tuple[int, int], draws: Draws
    ) -> tuple[float, float, float, float]:
        """Its area is drawn among those that fit at its shape. Where none does, it is the largest."""
        aspect = self.ratio[0] * (self.ratio[1] / self.ratio[0]) ** draws[1]
        wider = aspect * size[1] / size[0]  # than the photo
        most = min(self.scale[1], wider, 1 / wider)
        least = min(self.scale[0], most)
        area = least + draws[0] * (most - least)
        across, down = math.sqrt(area * wider), math.sqrt(area / wider)
        left, top = draws[2] * (1 - across), draws[3] * (1 - down)
        return left, top, min(left + across, 1), min(top + down, 1)

    def resized(self, pixels: np.ndarray) -> np.ndarray:
        """OpenCV takes a ninth of Pillow's time. From twice the size on, it would skip pixels."""
        factors = pixels.shape[1] / self.width, pixels.shape[0] / self.height
        values = pixels if pixels.dtype == np.uint8 else pixels.astype("float32")
        method = cv2.INTER_AREA if max(factors) > 3 else cv2.INTER_LINEAR
        if 2 < max(factors) <= 3:  # where a slight blur is far quicker than averaging
            taps = [3 if factor > 2 else 1 for factor in factors]
            values = cv2.GaussianBlur(values, taps, 0)
        resized = cv2.resize(values, (self.width, self.height), interpolation=method)
        return np.reshape(resized, (self.height, self.width, *pixels.shape[2:]))

    def of_pixels(self, pixels: np.ndarray, draws: Draws) -> np.ndarray:
        size = pixels.shape[1], pixels.shape[0]
        left, top, right, bottom = in_pixels(self.box(size, draws), size)
        return self.resized(pixels[top:bottom, left:right])

    def of_jpeg(self, jpeg: PlainJpeg, draws: Draws) -> np.ndarray:
        left, top, right, bottom = box = self.box((jpeg.width, jpeg.height), draws)
        spare = min(
            jpeg.width * (right - left) / self.width,
            jpeg.height * (bottom - top) / self.height,
            jpeg.width / 16,  # so that its width tells the decoder the factor
        )
        shrinking = max(factor for factor in (1, 2, 4, 8) if factor <= max(spare, 1))
        left, top, right, bottom = in_pixels(box, jpeg.size_at(shrinking))
        return self.resized(jpeg.top(bottom, shrinking)[top:bottom, left:right])

    def of_file(
        self, decoder: Decoder, data: bytes, name: str, draws: Draws
    ) -> np.ndarray:
        with failing_as(f"Could not read the image {name}"):
            if decoder.shape[2:] == (3,) and (jpeg := as_plain_jpeg(data)):
                return np.asarray(self.of_jpeg(jpeg, draws), decoder.scale.dtype)
        with open_image(data, name) as image:
            left, top, right, bottom = self.box(upright_size(image), draws)
            # A JPEG decodes far faster at a half, a quarter or an eighth of its size.
            needed = max(self.width / (right - left), self.height / (bottom - top))
            image.draft(None, (math.ceil(needed),) * 2)
            unshrunk = Decoder(
                (*upright_size(image)[::-1], *decoder.shape[2:]), scale=decoder.scale
            )
            return self.of_pixels(unshrunk.fitted(image, name, data), draws)

    def __call__(self, photos: Values, draws: np.ndarray) -> np.ndarray:
        """`draws` has a row for each."""
        if not (isinstance(photos, Stream) and (decoder := photos.decoder)):
            return np.stack(list(map(self.of_pixels, np.asarray(photos), draws)))
        fetched = zip(map(photos.fetch, photos.keys), draws.tolist(), strict=True)
        crops = (
            (
                self.of_file(decoder, data, name, own)
                if isinstance(data, bytes)
                else self.of_pixels(data, own)
            )
            for (data, name), own in fetched
        )
        return stacked(crops, len(photos))
