"""What the training data looked like, and whether new input looks like it."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import TypeAlias, TypedDict

import numpy as np

from ..account import tell
from ..errors import ScriptError
from .examples import Examples, sample_of

Range: TypeAlias = Sequence[float | None]  # the lowest value and the highest, if any
Ends: TypeAlias = tuple[float, float]  # the same to reckon with, where none is NaN
SMALLEST_PICTURE = 8  # pixels a side
FEWEST_TO_JUDGE = 20  # examples, before a narrow range means anything
SAMPLED_FILES = 64  # from all through them, as they are often sorted
FAR = 4  # times the width of the training range, beyond either end of it


class DataProfile(TypedDict, total=False):
    """Of one field. It is stored as JSON with the run and its weights."""

    dtype: str
    range: Range
    is_picture: bool
    columns: Mapping[str, Range] | list[str]
    units: Mapping[str, str] | None  # "%" or a currency's sign, by column
    # These, like `columns`, are in the order that the weights need.
    categories: list[str]
    parts: list[str]
    classes: list[str]
    # In a run's record: each field's own where they have names, and the rules' number.
    fields: Mapping[str, "DataProfile"]
    reading: int


def looks_like_pictures(x: np.ndarray) -> bool:
    """As against, say, so many steps of so many measurements."""
    if not (x.ndim == 3 or (x.ndim == 4 and x.shape[3] <= 4)):
        return False
    is_wide = min(x.shape[1:3]) >= SMALLEST_PICTURE
    return bool(x.dtype == np.uint8 or (is_wide and x.min() >= 0))


def plain_range(values: np.ndarray) -> Range:
    with warnings.catch_warnings(action="ignore"):  # where all of them are missing
        ends = float(np.nanmin(values)), float(np.nanmax(values))
    return [None if np.isnan(end) else end for end in ends]


def ends_of(stored: Range) -> Ends:
    low, high = (np.nan if end is None else end for end in stored)
    return low, high


def profile_of(training: Examples, columns: Sequence[str] | None = None) -> DataProfile:
    x = training.x
    if not isinstance(x, np.ndarray) and x.dtype == "uint8":  # image files
        return {"dtype": "uint8", "range": [0, 255]}
    x = sample_of(x)
    profile: DataProfile = {"dtype": str(x.dtype), "range": plain_range(x)}
    profile["is_picture"] = looks_like_pictures(x)
    if columns is not None:
        ranges = (plain_range(x[:, at]) for at in range(len(columns)))
        profile["columns"] = dict(zip(columns, ranges, strict=True))
    return profile


def lie_far(lows: np.ndarray, highs: np.ndarray, seen: Ends) -> np.ndarray:
    """For each example, from its lowest and highest value."""
    low, high = seen
    margin = FAR * (high - low or max(abs(high), 1))
    return (lows < low - margin) | (highs > high + margin)


def is_shrunk(now: Ends, seen: Ends) -> bool:
    return 0 < now[1] - now[0] < (seen[1] - seen[0]) / 100


def has_other_scale(x: np.ndarray, now: Ends, seen: Ends) -> bool:
    """Pixels of more bits, or ones that were centred on 0 or scaled to 1 already."""
    if x.dtype.kind != "f":
        return bool(now[1] > 2 * max(seen[1], 1))
    is_centred = now[0] < -0.25 and seen[0] >= 0 and now[1] < max(seen[1] / 4, 4)
    return bool(is_centred or (0 < now[1] <= 1 and seen[1] > 8))


def check_new_input(
    examples: Examples,
    profile: DataProfile,
    is_picture: bool,
    file_scale: Sequence[float] | None = None,
) -> None:
    """Stop at pictures that the model can't have been meant for; warn of other data.

    `file_scale` has black and white, where whole numbers were brought to 0 to 255.
    """
    x, seen = examples.x, ends_of(profile["range"])
    if not isinstance(x, np.ndarray):
        if x.dtype == "uint8" and seen[1] > 255 / (FAR + 1):
            return
        x = np.asarray(x[:: math.ceil(len(x) / SAMPLED_FILES)])
    rows, now = x.reshape(len(x), -1), ends_of(plain_range(x))
    far, ends = lie_far(rows.min(1), rows.max(1), seen), np.array([*now, *seen])
    is_odd, kind = is_picture and has_other_scale(x, now, seen), profile["dtype"]
    if file_scale:
        black, white = file_scale
        ends, kind = (black + ends * (white - black) / 255).round(), "values"
    problem = f"{examples.source} has values from {ends[0]:g} to {ends[1]:g}"
    problem += f", but the model was trained on {kind} from {ends[2]:g} to {ends[3]:g}"
    # Whole numbers can't have been scaled to 1, so such a picture is only dark.
    if (is_picture and far.mean() > 0.5) or (is_odd and not file_scale):
        raise ScriptError(
            f"{problem}: give it raw values as in training, which it scales itself."
        )
    if is_odd or far.any() or (len(x) >= FEWEST_TO_JUDGE and is_shrunk(now, seen)):
        tell(f"Warning: {problem}.")
