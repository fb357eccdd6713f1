"""Decoding images."""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import ScriptError, failing_as
from .deep_images import (
    PixelScale,
    deep_pixels,
    is_deep,
    number_kind,
    require_16_bits,
    without_alpha,
)
from .libraries import library_for

IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
MOST_PIXELS = 120_000_000
GREY_SHARES = (0.299, 0.587, 0.114)  # of red, green and blue, as Pillow has them
RESIZERS: dict[str, Callable[[Image.Image, tuple[int, int], int], Image.Image]] = {
    "stretch": Image.Image.resize,
    "crop": ImageOps.fit,
    "pad": ImageOps.pad,
}


def formats_for(start: bytes, name: str) -> list[str]:
    """Those that Pillow may try on a file, once it has what this one needs."""
    Image.init()
    if start[4:8] == b"ftyp" and b"avif" in start[8:32]:
        if "AVIF" not in Image.OPEN:
            raise ScriptError(
                f"Reading {name} needs a newer library: pip install -U pillow"
            )
    elif (
        start[4:8] == b"ftyp"
        and start[8:12] in HEIF_BRANDS
        and "HEIF" not in Image.OPEN
    ):
        library_for(f"Reading {name}", "pillow_heif").register_heif_opener()
    return [kind for kind in IMAGE_FORMATS if kind in Image.OPEN]


@contextlib.contextmanager
def open_image(data: bytes, name: str) -> Iterator[Image.Image]:
    problem = f"Could not read the image {name}"
    with failing_as(problem):
        try:
            image = Image.open(io.BytesIO(data), formats=formats_for(data, name))
        except UnidentifiedImageError:
            raise ScriptError(f"{problem}: it is none of {IMAGE_FORMATS}.") from None
        with image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
            image.decodermaxblock = len(data)  # libjpeg is quicker with all of it
            yield image


def orientation_of(image: Image.Image) -> int:
    """EXIF's number for how it is turned or mirrored to be shown. 1 is not at all."""
    stated = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(stated) if stated in range(2, 9) else 1


def upright_size(image: Image.Image) -> tuple[int, int]:
    if image.format == "TIFF":  # some Pillows turn its size at once, and all on loading
        image.load()
    return image.size[::-1] if orientation_of(image) > 4 else image.size


def fitted_place(
    own: np.ndarray, sides: np.ndarray, fit: str
) -> tuple[np.ndarray, np.ndarray]:
    """Where an image of its `own` sides starts once it is fitted, and how far it spans."""
    scales = sides / own
    if fit != "stretch":
        scales[:] = scales.max() if fit == "crop" else scales.min()
    spans = own * scales
    if fit != "pad":
        return (sides - spans) / 2, spans
    spans = np.maximum(spans.round(), 1)  # Pillow pastes it at whole pixels
    return ((sides - spans) / 2).round(), spans


def fitted_deep(
    values: np.ndarray, opacity: np.ndarray | None, shape: tuple[int, ...], fit: str
) -> np.ndarray:
    """As `fitted`, in floats, of which Pillow takes one channel at a time."""
    height, width, channels = (*shape, 1)[:3]
    if opacity is not None and channels != 4:
        values = values * opacity + 255 * (1 - opacity)
    if channels == 1 and values.shape[2] == 3:
        values = values @ np.array(GREY_SHARES)[:, None]
    planes = list(np.moveaxis(values, 2, 0)) * (min(channels, 3) // values.shape[2])
    if channels == 4:
        planes.append(
            np.full_like(planes[0], 255) if opacity is None else 255 * opacity[..., 0]
        )
    images = (Image.fromarray(plane.astype("float32")) for plane in planes)
    resized = [
        RESIZERS[fit](image, (width, height), Image.Resampling.BILINEAR)
        for image in images
    ]
    return np.stack(list(map(np.asarray, resized)), -1).reshape(shape)


@dataclasses.dataclass
class Decoder:
    """Makes images upright, white where they are transparent, and of one shape."""

    shape: tuple[int, ...]
    fit: str = "stretch"
    scale: PixelScale = dataclasses.field(default_factory=PixelScale)

    def decode(self, data: bytes, name: str) -> np.ndarray:
        with open_image(data, name) as image:
            # A JPEG decodes far faster at a half, a quarter or an eighth of its size.
            image.draft(None, (max(self.shape[:2]),) * 2)
            return self.fitted(image, name, data)

    def check(self, data: bytes, name: str) -> None:
        """Name a damaged image now. A JPEG with a header and an end needs no decoding."""
        with open_image(data, name) as image:
            if is_deep(image):
                self.fitted(image, name, data)
            elif not (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")):
                image.draft(None, (1, 1))
                image.load()

    def fitted(self, image: Image.Image, name: str, data: bytes = b"") -> np.ndarray:
        """`data` is the file that it came from."""
        # A phone's JPEG may hold a depth map or a preview, which is no frame.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            self.scale.tell_once(name, "image of several frames, gives only its first")
        if is_deep(image) and self.scale.ranges is not None:
            return self.from_deep(deep_pixels(image, data), name)
        if self.scale.saw_no_files and is_deep(image) and image.mode != "F":
            require_16_bits(without_alpha(deep_pixels(image, data)))
        height, width, channels = (*self.shape, 1)[:3]
        mode = {1: "L", 3: "RGB", 4: "RGBA"}[channels]
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(self.scale.as_bytes(np.asarray(image), name))
        if image.has_transparency_data and mode != "RGBA":
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        resize = RESIZERS[self.fit]
        image = image if image.mode == mode else image.convert(mode)
        image = resize(image, (width, height), Image.Resampling.BILINEAR)
        return np.asarray(image, self.scale.dtype).reshape(self.shape)

    def from_deep(self, pixels: np.ndarray, name: str) -> np.ndarray:
        colours = without_alpha(pixels)
        opacity = None if colours is pixels else pixels[..., -1:] / 65535
        values = self.scale.scaled(colours, name)
        values = fitted_deep(values, opacity, self.shape, self.fit)
        return values if self.scale.ranges else values.round().astype("uint8")


def deep_extremes(
    data: bytes | Image.Image, name: str
) -> tuple[str, float, float] | None:
    """Its kind of number, and its lowest and highest value. None for 8 bits."""
    if isinstance(data, bytes):
        with open_image(data, name) as image:
            pixels = deep_pixels(image, data) if is_deep(image) else None
    else:
        with failing_as(f"Could not read the image {name}"):
            pixels = deep_pixels(data) if data.mode.startswith(("I", "F")) else None
    if pixels is None:
        return None
    colours = without_alpha(pixels)
    return number_kind(colours), float(colours.min()), float(colours.max())


def may_be_deep(start: bytes) -> bool:
    """By its first 32 bytes: a TIFF file, or a PNG file of 16 bits."""
    is_deep_png = start.startswith(b"\x89PNG") and start[24:25] == b"\x10"
    return is_deep_png or start.startswith((b"II", b"MM"))
