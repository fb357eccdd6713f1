"""Finds the classes that masks show, by value or by colour."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.fields.mask import COLOURS, readings_of
from ..templates.runtime.io.images import open_image
from ..templates.runtime.sources.image_files import read_image_file
from .drafts import Shade

_WHITE, _VOC_BORDER = 255, COLOURS + 0xE0E0C0
_MOST_CLASSES, _MOST_BETWEEN_BLACK_AND_WHITE, _HIGHEST_SPARSE_ID = 200, 6, 40


def _refuse_blur(path: Path) -> None:
    raise ScriptError(f"The masks have too many shades to be classes, as if blurred or saved as JPEG; see {path}.")


def _pixel_counts(paths: Sequence[Path]) -> Counter[int]:
    """By value, unless some mask is in colour or palettes differ."""
    values, colours, palette = Counter[int](), Counter[int](), set[tuple[int, int]]()
    for path in paths:
        with open_image(*read_image_file("", str(path))) as image:
            readings, is_lossy = readings_of(image), image.format == "JPEG"
        codes, firsts, counts = np.unique(readings[0], return_index=True, return_counts=True)
        if len(codes) > (2 if is_lossy else _MOST_CLASSES) or (codes % 1).any():
            _refuse_blur(path)
        for code, colour, count in zip(codes.tolist(), readings[-1].ravel()[firsts].tolist(), counts, strict=True):
            values[int(code)] += count
            colours[int(colour)] += count
            palette.add((code, colour))
    return values if max(values) < COLOURS and len(palette) == len(values) else colours


def _void(counts: Mapping[int, int]) -> int | None:
    """255 far above values that count classes, or the colour of Pascal VOC's borders."""
    others = counts.keys() - {_WHITE, _VOC_BORDER}
    if len(others) < 2:
        return None
    if _WHITE in counts and max(others) <= min(max(_HIGHEST_SPARSE_ID, len(others)), _WHITE - 1):
        return _WHITE
    return _VOC_BORDER if _VOC_BORDER in counts else None


def _shade(code: int) -> Shade:
    return code if code < COLOURS else f"#{code - COLOURS:06x}"


def mask_classes(paths: Sequence[Path], guesses: list[str]) -> tuple[int | dict[str, Shade], Shade | None]:
    """`classes` and `ignore`."""
    counts = _pixel_counts(paths)
    void = _void(counts)
    codes = sorted(counts.keys() - {void or -1})
    is_two_toned = not void and counts[_WHITE] and counts[0] + counts[_WHITE] > 0.8 * counts.total()
    if len(codes) > (2 + _MOST_BETWEEN_BLACK_AND_WHITE if is_two_toned else _MOST_CLASSES):
        _refuse_blur(paths[0].parent)
    if len(codes) < 2:
        raise ScriptError(
            f"Every pixel in {paths[0].parent} is {_shade(codes[0])}, so there are no classes to tell apart."
        )
    shares = ", ".join(f"{_shade(code)} ({counts[code] / counts.total():.1%})" for code in codes[:12])
    guesses.append(f"The masks have {len(codes)} classes: {shares}{', ...' * (len(codes) > 12)}.")
    if void:
        guesses.append(f"{_shade(void)} is taken for pixels with no label, which count for nothing.")
    ignore = _shade(void) if void else None
    if codes == list(range(len(codes))):
        return len(codes), ignore
    return {f"class_{at}": _shade(code) for at, code in enumerate(codes)}, ignore
