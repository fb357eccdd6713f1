"""`random_resized_crop` on the host, from a photo as it is stored."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..examples.examples import Values
from ..examples.streams import Stream
from ..io.images import Decoder, open_image, upright_size


def resized_box(
    pixels: np.ndarray, box: Sequence[float], size: tuple[int, int]
) -> np.ndarray:
    """`box` has its left, top, right and bottom, as shares of the sides."""
    height, width = pixels.shape[:2]
    left, top, right, bottom = box
    window = left * width, top * height, right * width, bottom * height
    if pixels.dtype == np.uint8 and pixels.shape[2:] == (3,):
        return np.asarray(
            Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR, window)
        )
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0).astype("float32")
    images = (
        Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR, window)
        for plane in planes
    )
    resized = np.stack(list(map(np.asarray, images)), -1).reshape(
        *size[::-1], *pixels.shape[2:]
    )
    return resized.round().astype("uint8") if pixels.dtype == np.uint8 else resized


@dataclasses.dataclass
class StoredCrop:
    height: int
    width: int
    scale: Sequence[float]
    ratio: Sequence[float]

    def box(
        self, size: tuple[int, int], draws: np.ndarray
    ) -> tuple[float, float, float, float]:
        """A crop of a shape that does not fit keeps that shape, and is made smaller."""
        area = math.prod(size) * (
            self.scale[0] + draws[0] * (self.scale[1] - self.scale[0])
        )
        aspect = self.ratio[0] * (self.ratio[1] / self.ratio[0]) ** draws[1]
        across, down = (
            math.sqrt(area * aspect) / size[0],
            math.sqrt(area / aspect) / size[1],
        )
        across, down = (side / max(across, down, 1) for side in (across, down))
        left, top = draws[2] * (1 - across), draws[3] * (1 - down)
        return left, top, min(left + across, 1), min(top + down, 1)

    def of_pixels(self, pixels: np.ndarray, draws: np.ndarray) -> np.ndarray:
        box = self.box((pixels.shape[1], pixels.shape[0]), draws)
        return resized_box(pixels, box, (self.width, self.height))

    def of_file(
        self, decoder: Decoder, data: bytes, name: str, draws: np.ndarray
    ) -> np.ndarray:
        with open_image(data, name) as image:
            size = upright_size(image)
            left, top, right, bottom = box = self.box(size, draws)
            # A JPEG decodes far faster at a half, a quarter or an eighth of its size.
            needed = max(
                self.width / (right - left) / size[0],
                self.height / (bottom - top) / size[1],
            )
            image.draft(
                None,
                (math.ceil(image.width * needed), math.ceil(image.height * needed)),
            )
            whole = Decoder(
                (*upright_size(image)[::-1], *decoder.shape[2:]), scale=decoder.scale
            )
            return resized_box(
                whole.fitted(image, name, data), box, (self.width, self.height)
            )

    def __call__(self, photos: Values, draws: np.ndarray) -> np.ndarray:
        """`draws` has four numbers from 0 to 1 for each."""
        if not (isinstance(photos, Stream) and photos.decoder):
            return np.stack(list(map(self.of_pixels, np.asarray(photos), draws)))
        fetched = zip(map(photos.fetch, photos.keys), draws, strict=True)
        return np.stack(
            [
                (
                    self.of_file(photos.decoder, data, name, own)
                    if isinstance(data, bytes)
                    else self.of_pixels(data, own)
                )
                for (data, name), own in fetched
            ]
        )
