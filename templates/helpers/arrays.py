"""Examples that come as arrays, and what is learned from inputs."""

import sys
import zipfile
from typing import Any

import numpy as np

from .examples import Examples


def read_npz(path: str, x: str, y: str | None = None, guess: bool = False) -> Examples:
    """With `guess`, prefer the only array, or one named "x" or "x_test"."""
    try:
        arrays = np.load(path)
        if isinstance(arrays, np.ndarray):
            return Examples(path, arrays)
        with arrays:
            likely = arrays.files if len(arrays.files) == 1 else ["x", "x_test"]
            x = next((name for name in likely if guess and name in arrays), x)
            if missing := [name for name in (x, y) if name and name not in arrays]:
                raise ValueError(f"it has no array {missing[0]!r}, only {arrays.files}")
            return Examples(path, arrays[x], arrays[y] if y else None)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        sys.exit(f"Could not read {path}: {error}")


def from_arrays(source: str, arrays: Any) -> Examples:
    if not isinstance(arrays, tuple) or len(arrays) not in (2, 3):
        sys.exit(f"{source} must return (x, y) or (x, y, ids).")
    given = [each if each is None else np.asarray(each) for each in arrays]
    return Examples(source, *given)


def check_arrays(examples: Examples, shape: tuple[int, ...]) -> Examples:
    x, problem = examples.x, None
    others = [each for each in (examples.y, examples.ids) if each is not None]
    if x.dtype.kind not in "biuf" or not x.ndim or not len(x):
        problem = "there are no examples made of numbers"
    elif shape not in (x.shape[1:], (*x.shape[1:], 1)):
        problem = f"an example is {x.shape[1:]}, but the spec says {shape}"
    elif any(each.shape[:1] != x.shape[:1] for each in others):
        problem = f"there are {len(x)} examples, but not as many labels"
    elif not np.isfinite([x.min(), x.max()]).all():
        row = next(row for row, each in enumerate(x) if not np.isfinite(each).all())
        problem = f"example {row} holds NaN or infinity"
    if problem:
        sys.exit(f"{examples.source}: {problem}.")
    examples.x = x.reshape(-1, *shape)
    return examples


def brightest(examples: Examples) -> float:
    """The top of the pixel range, which colour amounts are fractions of."""
    if examples.x.min() < 0:
        sys.exit(f"{examples.source}: to be augmented, pixels must start from 0.")
    return 255.0 if examples.x.dtype == np.uint8 else float(examples.x.max()) or 1.0


def mean_and_deviation(
    examples: Examples, features: int, fill: Any = None
) -> dict[str, list[float]]:
    """For each feature or channel, a chunk at a time so that memory stays bounded."""
    count, mean, squares = 0, np.zeros(features), np.zeros(features)
    for start in range(0, len(examples), 64):
        chunk = np.asarray(examples.x[start : start + 64], float).reshape(-1, features)
        if fill is not None:
            chunk = np.where(np.isnan(chunk), fill, chunk)
        shift, share = chunk.mean(0) - mean, len(chunk) / (count + len(chunk))
        squares += chunk.var(0) * len(chunk) + shift**2 * count * share
        mean, count = mean + shift * share, count + len(chunk)
    deviation = np.sqrt(squares / count)
    varies = deviation > 1e-6 * np.abs(mean)
    return {"mean": mean.tolist(), "deviation": np.where(varies, deviation, 1).tolist()}


def fill_values(examples: Examples, average: Any) -> list[float]:
    """A column's `average` stands in for its empty cells; 0 if it has no others."""
    known = [column[~np.isnan(column)] for column in examples.x.T]
    return [float(average(each)) if len(each) else 0.0 for each in known]
