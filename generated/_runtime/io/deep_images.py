"""Images of more than 8 bits a channel, and the one scale on which they are read."""

import dataclasses
import io
import math
import re
import threading
from collections.abc import Iterable, Sequence
from typing import NoReturn, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..account import tell

# The values of black and of white, for "whole" numbers and for "float" ones.
PixelRanges: TypeAlias = dict[str, list[float]]
USUAL_WHITES = {"whole": (255, 1023, 4095, 65535), "float": (1, 255)}
OVERSHOOT = 0.1  # of a range, which filters add to floats
SAVE_ALIKE = "save it as those are"
OR_CAST = ", or give a file's own numbers an integer type"
SEEKING = threading.Lock()  # as two rows may hold one image


def raw_mode(tile: Sequence[object]) -> str:
    """How a part of a file lays out its samples, in Pillow's words."""
    arguments = tile[3]
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def is_deep(image: Image.Image) -> bool:
    """Ask before it is loaded, when Pillow has not yet cut colours to 8 bits."""
    if image.mode.startswith(("I", "F")):
        return True
    if image.format == "TIFF" and getattr(image, "tile", None):
        return 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    tiles = getattr(image, "tile", ()) if image.format == "PNG" else ()
    return any(";16" in raw_mode(tile) for tile in tiles)


def with_all_bits(image: Image.Image) -> Image.Image | bytes:
    """Its file instead, where Pillow would cut the colours on loading it."""
    file = getattr(image, "fp", None)
    if not file or image.mode.startswith(("I", "F")) or not is_deep(image):
        return image
    with SEEKING:
        file.seek(0)
        return bytes(file.read())


def unpacked_as(data: bytes, mode: str) -> np.ndarray:
    with Image.open(io.BytesIO(data)) as image:
        for at, tile in enumerate(image.tile):
            arguments = (mode, *tile[3][1:]) if isinstance(tile[3], tuple) else mode
            # They are plain tuples before Pillow 11.
            make = getattr(tile, "_make", lambda parts: parts)
            image.tile[at] = make((*tile[:3], arguments))
        return np.asarray(ImageOps.exif_transpose(image), "uint16")


def deep_pixels(image: Image.Image, data: bytes = b"") -> np.ndarray:
    """Upright, and with an axis of channels. `data` is the file that it came from."""
    if image.mode.startswith(("I", "F")):
        pixels = np.asarray(ImageOps.exif_transpose(image))[..., None]
        if not np.isfinite(pixels).all():
            raise ValueError("it holds NaN or infinity; fill those pixels")
        return pixels
    mode = raw_mode(getattr(image, "tile")[0])  # noqa: B009
    if mode == "LA;16B":
        halves = unpacked_as(data, "RGBA")
        return np.asarray(halves[..., ::2] << 8 | halves[..., 1::2])
    is_planar = image.format == "TIFF" and (
        image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2
    )
    if is_planar or not re.fullmatch("RGB[AX]?;16[BLN]", mode):
        raise ValueError("its 16-bit colours are not plain RGB; save it as a PNG file")
    # Pillow keeps each sample's high byte. In the other byte order, that is the low one.
    swapped = mode[:-1] + ("L" if mode.endswith("B") else "B")
    return np.asarray(unpacked_as(data, mode) << 8 | unpacked_as(data, swapped))


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., :-1] if pixels.shape[2] in (2, 4) else pixels


def number_kind(pixels: np.ndarray) -> str:
    return "float" if pixels.dtype.kind == "f" else "whole"


def black_and_white(kind: str, low: float, high: float) -> list[float]:
    """A usual range that these values fill in part, or else one of powers of two."""
    slack = 1 + OVERSHOOT * (kind == "float")
    usual = (
        white for white in USUAL_WHITES[kind] if white / 16 < high <= white * slack
    )
    white = next(usual, 2.0 ** math.ceil(math.log2(high)) if high > 0 else 1)
    is_signed = low < (1 - slack) * white
    return [-(2.0 ** math.ceil(math.log2(-low))) if is_signed else 0, white]


def ranges_of(extremes: Iterable[tuple[str, float, float]]) -> PixelRanges:
    """From each image's kind of number, and its lowest and highest value."""
    ends: dict[str, list[float]] = {}
    for kind, low, high in extremes:
        ends.setdefault(kind, []).extend([low, high])
    return {
        kind: black_and_white(kind, min(own), max(own)) for kind, own in ends.items()
    }


def refuse_scale(
    pixels: np.ndarray, problem: str, advice: str = SAVE_ALIKE
) -> NoReturn:
    # `as_in_files` makes int64 of floats, so that may not be the type that was given.
    kind = "whole" if pixels.dtype == "int64" else pixels.dtype
    held = f"its {kind} values run from {pixels.min():g} to {pixels.max():g}"
    raise ValueError(f"{held}, {problem}; {advice}")


def require_16_bits(pixels: np.ndarray, advice: str = SAVE_ALIKE) -> None:
    """On their scale, an image of 12 bits would be nearly black."""
    low, high = float(pixels.min()), float(pixels.max())
    if number_kind(pixels) == "float" or low < 0 or high > 65535 or 0 < high < 4096:
        refuse_scale(pixels, "on a scale that no training image has", advice)


@dataclasses.dataclass
class PixelScale:
    """Brings deep images to 0 to 255, where 8-bit ones are.

    With no `ranges` the data set has 8 bits. They are None for a run that was
    made before there were any, which may have been trained on deep files as dim
    as it read them, unless it `saw_no_files`.
    """

    ranges: PixelRanges | None = dataclasses.field(default_factory=dict)
    saw_no_files: bool = False
    told: set[str] = dataclasses.field(default_factory=set)

    @property
    def dtype(self) -> str:
        return "float32" if self.ranges else "uint8"

    def tell_once(self, name: str, fate: str) -> None:
        if fate not in self.told:
            self.told.add(fate)
            tell(f"Warning: {name}, like any other {fate}.")

    def as_in_files(self, array: np.ndarray) -> np.ndarray:
        """Floats may hold the files' whole numbers. Up to 255, they may also be scaled."""
        is_cast = number_kind(array) == "float" and list(self.ranges or ()) == ["whole"]
        if is_cast and 255 < array.max() < 2**31 and (array == array.round()).all():
            return array.astype("int64")
        return array

    def require_uncut(self, image: object) -> None:
        """Pillow and OpenCV keep the top 8 of 16 bits, which leaves 12-bit colours nearly black."""
        _, white = (self.ranges or {}).get("whole", (0, 0))
        if 255 < white < 2**14 and (pixels := np.asarray(image)).dtype == np.uint8:
            colours = pixels[..., :3] if pixels.shape[-1] == 4 else pixels
            if 0 < colours.max(initial=0) <= white // 256:
                problem = "as if only the top 8 bits of a training image were kept"
                refuse_scale(colours, problem, "give its path or its bytes")

    def range_for(self, pixels: np.ndarray, name: str) -> list[float]:
        kind = number_kind(pixels)
        if not self.ranges or kind not in self.ranges:
            has_whole = "whole" in (self.ranges or ())
            require_16_bits(pixels, SAVE_ALIKE + OR_CAST * has_whole)
            if not self.ranges:
                self.tell_once(
                    name, "16-bit image among 8-bit ones, is rounded to 8 bits"
                )
            return [0, 65535]
        black, white = self.ranges[kind]
        low, high = float(pixels.min()), float(pixels.max())
        if max(high - white, black - low) > 2 * (white - black):
            refuse_scale(
                pixels, f"far beyond the training images' {black:g} to {white:g}"
            )
        return [black, white]

    def scaled(self, pixels: np.ndarray, name: str) -> np.ndarray:
        black, white = self.range_for(pixels, name)
        step = 255 / (white - black)
        return np.asarray((pixels.astype(float) - black) * step, "float32")

    def as_bytes(self, pixels: np.ndarray, name: str) -> np.ndarray:
        """As a run with no `ranges` was trained to see a grey image."""
        low, high = float(pixels.min()), float(pixels.max())
        if pixels.dtype.kind == "f":
            top = 1 if high <= 1.5 else 255
            fits = -0.1 * top <= low and high <= 255.5
        else:
            top = 65535
            # Values that stay under 256 would be all black.
            fits = low >= 0 and high <= top and (high > 255 or high - low < 32)
        if not fits:
            held = f"its {pixels.dtype} values of {low:g} to {high:g}"
            raise ValueError(
                f"{held} fill no range that this run knows; train it again"
            )
        self.tell_once(
            name, "deep image, is rounded to 8 bits, as this run was trained"
        )
        rounded: np.ndarray = (pixels * (255 / top)).round().clip(0, 255)
        return rounded.astype("uint8")
