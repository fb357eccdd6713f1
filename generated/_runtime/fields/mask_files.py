"""What mask files hold, and the ways in which a whole set of them may be read."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from PIL import Image, ImageColor, ImageOps

from ..errors import ScriptError
from ..io.deep_images import deep_pixels, is_deep, without_alpha
from ..io.images import orientation_of

Shade: TypeAlias = int | str | Sequence[int]  # a value, "#ff0000" or (255, 0, 0)
# A pixel's grey value or colour, its place in a palette, or its opacity.
Reading: TypeAlias = Literal["shown", "index", "alpha"]
COLOURS = 2**24  # added to a packed colour, so that none is taken for a value
MOST_DRAWN_COLOURS = 256  # with more, it is a photo that was cut out


def colour_codes(pixels: np.ndarray) -> np.ndarray:
    """A grey's code is its value."""
    red, green, blue = (pixels[..., at].astype("int32") for at in range(3))
    is_grey = (red == green) & (red == blue)
    return np.where(is_grey, red, COLOURS + (red << 16 | green << 8 | blue))


def shade_code(shade: Shade) -> int:
    """As the spec writes it, where a grey may be a colour."""
    if isinstance(shade, int):
        return shade
    colour = ImageColor.getrgb(shade) if isinstance(shade, str) else shade
    return COLOURS + int.from_bytes(bytes(colour[:3]), "big")


def as_shade(code: int) -> int | tuple[int, ...]:
    return code if code < COLOURS else tuple((code - COLOURS).to_bytes(3, "big"))


def pixel_code(code: int) -> int:
    """From a `shade_code` to what `colour_codes` gives for it."""
    return code if code < COLOURS else int(colour_codes(np.array(as_shade(code))))


def shade_name(code: int) -> str:
    return f"the {'value' if code < COLOURS else 'colour'} {as_shade(code)}"


def code_counts(codes: np.ndarray) -> collections.Counter[int]:
    present, counts = np.unique(codes, return_counts=True)
    return collections.Counter(
        dict(zip(present.tolist(), counts.tolist(), strict=True))
    )


@dataclasses.dataclass
class MaskFile:
    """One mask, upright."""

    name: str
    shown: np.ndarray
    index: np.ndarray | None = None
    alpha: np.ndarray | None = None
    palette: Sequence[int] = ()
    orientation: int = 1

    @property
    def size(self) -> tuple[int, int]:
        return self.shown.shape[1], self.shown.shape[0]

    def codes(self, reading: Reading) -> np.ndarray:
        """A file with no palette holds its indices as values, and one with no alpha too."""
        own = {"shown": None, "index": self.index, "alpha": self.alpha}[reading]
        return self.shown if own is None else own

    def hidden_twin(self) -> int | None:
        """A shade that both transparent and visible pixels have."""
        if self.alpha is None or self.alpha.all():
            return None
        codes = self.codes("index")
        both = np.intersect1d(codes[self.alpha == 0], codes[self.alpha > 0])
        return int(both[0]) if both.size else None


def mask_file(image: Image.Image, name: str, data: bytes = b"") -> MaskFile:
    """`data` is the file that the image came from."""
    if is_deep(image) and (data or image.mode.startswith(("I", "F"))):
        pixels = deep_pixels(image, data)
        colours = without_alpha(pixels)
        is_grey = (colours == colours[..., :1]).all()
        mask = MaskFile(
            name, colours[..., 0] if is_grey else colour_codes(colours >> 8)
        )
        mask.alpha = None if colours is pixels else pixels[..., -1] >> 8
        mask.orientation = orientation_of(image)
        return mask
    orientation = orientation_of(image)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return MaskFile(name, np.asarray(image.convert("L")), orientation=orientation)
    pixels = np.asarray(image.convert("RGBA"))
    mask = MaskFile(name, colour_codes(pixels), orientation=orientation)
    if image.has_transparency_data:
        mask.alpha = pixels[..., 3]
    if image.mode in ("P", "PA"):
        mask.index, mask.palette = (
            np.asarray(image.getchannel(0)),
            image.getpalette() or (),
        )
    return mask


class MaskSurvey:
    """All that the masks of one source hold. It keeps no pixels."""

    def __init__(self) -> None:
        self.counts: dict[Reading, collections.Counter[int]] = collections.defaultdict(
            collections.Counter
        )
        self.holders: dict[tuple[Reading, int], str] = (
            {}
        )  # the first file with each code
        self.visible: set[int] = set()  # the shades of pixels that are not transparent
        self.has_transparency = False
        self.palette: list[int] = []
        self.colours: dict[int, tuple[int, str]] = {}  # of each index in use, and where
        self.clash = ""  # where two palettes give one index different colours

    def add(self, mask: MaskFile) -> None:
        shown = code_counts(mask.shown)
        for reading in ("shown", "index", "alpha"):
            codes = mask.codes(reading)
            own = shown if codes is mask.shown else code_counts(codes)
            if (
                len(self.counts[reading]) <= 2**16
            ):  # more are no classes, and fill memory
                self.counts[reading].update(own)
                for code in own:
                    self.holders.setdefault((reading, code), mask.name)
            if reading == "index" and mask.palette:
                self.add_palette(mask, list(own))
        if len(self.visible) <= MOST_DRAWN_COLOURS:
            seen = (
                shown if mask.alpha is None else code_counts(mask.shown[mask.alpha > 0])
            )
            # An empty mask is often saved with no alpha.
            self.visible |= (
                set() if mask.alpha is None and set(seen) == {0} else set(seen)
            )
        self.has_transparency |= mask.alpha is not None and bool(mask.alpha.min() < 255)

    def add_palette(self, mask: MaskFile, used: Sequence[int]) -> None:
        palette = [*mask.palette, *[0] * (768 - len(mask.palette))]
        self.palette = self.palette or palette
        codes = colour_codes(np.reshape(palette, (-1, 3))).tolist()
        for index in used:
            first, holder = self.colours.setdefault(index, (codes[index], mask.name))
            self.palette[3 * index : 3 * index + 3] = palette[3 * index : 3 * index + 3]
            if first != codes[index] and not self.clash:
                self.clash = (
                    f"Index {index} is {shade_name(first)} in the palette of {holder}"
                )
                self.clash += f", but {shade_name(codes[index])} in that of {mask.name}"

    def readings(self, as_stored: bool = False) -> list[Reading]:
        """The likeliest first. The first runs knew no alpha, and compared no palettes."""
        found: list[Reading] = ["shown"]
        # A palette of greys is only a smaller way to store them, unless two are alike.
        is_plain = (colour_codes(np.reshape(self.palette, (-1, 3))) < COLOURS).all()
        greys = [grey for grey, _ in self.colours.values()]
        is_plain &= as_stored or len(set(greys)) == len(greys)
        # A file that was saved again in colours has no indices to compare.
        is_mixed = max(self.counts["index"], default=0) >= COLOURS
        if self.palette and (as_stored or not (self.clash or is_mixed)):
            found.insert(int(is_plain), "index")
        is_drawn = 1 < len(self.visible) <= MOST_DRAWN_COLOURS
        if self.has_transparency and not (is_drawn or as_stored):
            has_indices = found[0] == "index" and len(self.counts["index"]) > 1
            found.insert(int(has_indices), "alpha")
        return found


def refuse_hidden_twin(mask: MaskFile) -> None:
    if (code := mask.hidden_twin()) is not None:
        problem = f"{mask.name} has {shade_name(code)} both where it is transparent and where it is not"
        raise ScriptError(
            f"{problem}: give each class a colour of its own, or save it with no alpha channel."
        )
