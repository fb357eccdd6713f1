"""Examples that come as arrays."""

import sys
import zipfile
from typing import Any

import numpy as np

from .examples import Examples, pairs


def read_npz(path: str, x: str, y: str | None = None, guess: bool = False) -> Examples:
    """With `guess`, prefer the only array, or one named "x" or "x_test"."""
    try:
        arrays = np.load(path)
        if isinstance(arrays, np.ndarray):
            return pairs(path, arrays)
        with arrays:
            likely = arrays.files if len(arrays.files) == 1 else ["x", "x_test"]
            x = next((name for name in likely if guess and name in arrays), x)
            if missing := [name for name in (x, y) if name and name not in arrays]:
                raise ValueError(f"it has no array {missing[0]!r}, only {arrays.files}")
            return pairs(path, arrays[x], arrays[y] if y else None)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        sys.exit(f"Could not read {path}: {error}")


def from_arrays(source: str, arrays: Any) -> Examples:
    if not isinstance(arrays, tuple) or len(arrays) not in (2, 3):
        sys.exit(f"{source} must return (x, y) or (x, y, ids).")
    given: list[Any] = [part if part is None else np.asarray(part) for part in arrays]
    return pairs(source, *given)


def check_arrays(examples: Examples, shape: tuple[int, ...]) -> Examples:
    x, problem = examples.x, None
    others = [part for part in (examples.y, examples.ids) if part is not None]
    if x.dtype.kind not in "biuf" or not x.ndim or not len(x):
        problem = "there are no examples made of numbers"
    elif shape not in (x.shape[1:], (*x.shape[1:], 1)):
        problem = f"an example is {x.shape[1:]}, but the spec says {shape}"
    elif any(part.shape[:1] != x.shape[:1] for part in others):
        problem = f"there are {len(x)} examples, but not as many labels"
    elif not np.isfinite([x.min(), x.max()]).all():
        row = next(row for row in range(len(x)) if not np.isfinite(x[row]).all())
        problem = f"example {row} holds NaN or infinity"
    if problem:
        sys.exit(f"{examples.source}: {problem}.")
    examples.x = x.reshape(-1, *shape)
    return examples
