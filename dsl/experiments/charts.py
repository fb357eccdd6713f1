"""The geometry of the page's charts, and its pictures. The template draws them."""

import base64
import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

LEFT, RIGHT, TOP, BOTTOM = 58, 400, 12, 210  # of the plot, in a picture of 420 by 250


class Series(NamedTuple):
    label: str
    colour: int
    points: Sequence[tuple[float, float]]
    style: str  # "line", "dashed", "dot" or "ring"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    is_log: bool = False

    def place(self, value: float, start: float, end: float) -> float:
        at, low, high = (math.log(each) if self.is_log else each for each in (value, self.low, self.high))
        return round(start + (at - low) / (high - low) * (end - start), 1)


def axis_of(values: Sequence[float], is_log: bool = False, is_whole: bool = False) -> Axis:
    low, high = min(values), max(values)
    if is_log and 0 < low < high / 20:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [10.0**power for power in powers]
        return Axis(ticks[0], ticks[-1], [(tick, f"{tick:g}") for tick in ticks[:: len(ticks) // 7 + 1]], True)
    span = (high - low) or abs(high) or 1
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = max(next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 5), is_whole)
    first, last = math.floor(low / step), math.ceil(high / step)
    ticks = [count * step for count in range(first - (first == last), last + 1 + (first == last))]
    return Axis(ticks[0], ticks[-1], [(tick, f"{tick:.6g}") for tick in ticks])


def axis_of_choices(choices: Sequence[str]) -> Axis:
    """A value is a choice's index."""
    return Axis(-0.5, len(choices) - 0.5, [(at, text[: max(48 // len(choices), 4)]) for at, text in enumerate(choices)])


def chart(title: str, x_label: str, across: Axis, series: Sequence[Series], up: Axis) -> dict[str, Any]:
    def placed(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
        return [(across.place(x, LEFT, RIGHT), up.place(y, BOTTOM, TOP)) for x, y in points]

    return {
        "title": title,
        "x_label": x_label,
        "x_ticks": [(across.place(tick, LEFT, RIGHT), text) for tick, text in across.ticks],
        "y_ticks": [(up.place(tick, BOTTOM, TOP), text) for tick, text in up.ticks],
        "series": [each._replace(points=placed(each.points)) for each in series],
    }


def picture_address(picture: dict[str, Any]) -> str:
    """A stored thumbnail as a PNG inside the page, as comparing must work without Pillow."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    (height, width, channels), pixels = picture["shape"], base64.b64decode(picture["bytes"])
    rows = b"".join(b"\0" + pixels[at : at + width * channels] for at in range(0, len(pixels), width * channels))
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if channels == 3 else 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return "data:image/png;base64," + base64.b64encode(png).decode()
