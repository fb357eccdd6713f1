"""Follows the range of pixels through a layer, and says where one gets another range than it takes."""

from __future__ import annotations

import re
from math import isclose

from ...catalog import applications, hub
from ...catalog.expects import is_number
from ...catalog.signatures import argument
from ...diagnostics import Label
from ..values import codes
from ..values.report import Report
from ..values.values import Flow, Val, show

KEEPS_PIXELS = re.compile(
    r"layers\.(Identity|Reshape|Permute|Resizing|CenterCrop|Concatenate|GaussianNoise|RandAugment|AugMix"
    r"|AutoContrast|Equalization|Solarization|Random\w+|(UpSampling|ZeroPadding|Cropping|\w+Pooling)2D)"
)
_RANGES = {"raw": (0.0, 255.0), "symmetric": (-1.0, 1.0)}


def _is_scaled_as(pixels: tuple[float, float] | str, scaling: str) -> bool:
    if isinstance(pixels, str) or scaling not in _RANGES:
        return pixels == scaling
    return all(isclose(a, b, abs_tol=0.02) for a, b in zip(pixels, _RANGES[scaling], strict=True))


def _describe(pixels: tuple[float, float] | str) -> str:
    pixels = _RANGES.get(pixels, pixels) if isinstance(pixels, str) else pixels
    if isinstance(pixels, tuple):
        return f"pixels from {pixels[0]:.3g} to {pixels[1]:.3g}"
    return "standardized pixels" if pixels == "standardized" else f"{pixels.title()}'s scaling"


class PixelRange:
    """Of what one layer gives. `scaled_at` is the last place that scaled them."""

    def __init__(self, report: Report, layer: Val, sources: list[Flow]) -> None:
        self._report = report
        self.scaled_at = next((each.scaled_at for each in sources if each.scaled_at), None)
        self.pixels = self._after(layer, sources)

    def _after(self, layer: Val, sources: list[Flow]) -> tuple[float, float] | str | None:
        made, ranges = layer.value, {each.pixels for each in sources}
        pixels = ranges.pop() if len(ranges) == 1 else None
        if "scaling" in layer.arguments:
            if pixels is not None and not _is_scaled_as(pixels, "raw"):
                self._wrong_scaling(layer, "`preprocess_input`", pixels, "raw", codes.SCALING)
                return None
            scaling: str = layer.arguments["scaling"].value
            self.scaled_at = self.scaled_at if scaling == "raw" else layer.span
            return None if pixels is None else _RANGES.get(scaling, scaling)
        if pixels is None:
            return None
        if applications.is_pretrained(made) and not _is_scaled_as(
            pixels, wanted := applications.expected_scaling(made)
        ):
            name = made.path.partition(".")[2]
            if argument(made, "weights") == "imagenet":
                self._wrong_scaling(layer, f"pretrained `{name}`", pixels, wanted, codes.SCALING)
            else:  # a file may have been trained with any scaling
                who = f"if its file holds ImageNet's weights, `{name}`"
                self._wrong_scaling(layer, who, pixels, wanted, codes.FILE_SCALING)
        if hub.takes_raw_pixels(made) and not _is_scaled_as(pixels, "raw"):
            self._wrong_scaling(layer, "a model from a hub scales them itself, so it", pixels, "raw", codes.SCALING)
        scale, offset = argument(made, "scale"), argument(made, "offset")
        if made.path == "layers.Rescaling" and isinstance(pixels, tuple) and is_number(scale) and is_number(offset):
            self.scaled_at = layer.span
            return pixels[0] * scale + offset, pixels[1] * scale + offset
        stated = argument(made, "value_range")
        if (
            isinstance(pixels, tuple)
            and stated
            and not all(isclose(a, b, abs_tol=0.02) for a, b in zip(pixels, stated, strict=True))
        ):
            message = f"{show(made)} takes {_describe(tuple(stated))}, but gets {_describe(pixels)}"
            self._report.add(codes.DOUBTFUL, message, layer.span, "set its `value_range`")
        return pixels if KEEPS_PIXELS.fullmatch(made.path) else None

    def _wrong_scaling(self, layer: Val, who: str, pixels: tuple[float, float] | str, wanted: str, code: str) -> None:
        message = f"{who} takes {_describe(wanted)}, but gets {_describe(pixels)}"
        add = f'`preprocess_input("{layer.value.path.partition(".")[2]}")` before the application'
        if self.scaled_at is None:
            hint = f"add {add}" if _is_scaled_as(pixels, "raw") else "bring the pixels to 0 to 255 first"
            self._report.add(code, message, layer.span, hint)
        else:
            hint = "remove this scaling" + ("" if wanted == "raw" else f", and put {add}")
            related = (Label(layer.span, f"takes {_describe(wanted)}"),)
            self._report.add(code, message, self.scaled_at, hint, label="scaled here", related=related)
