"""Knowing training rows again after an edit, by the checksums of a few cells of each."""

import base64
import functools
import re
import zlib

import numpy as np

from .examples import Examples, Values
from .remembered import SHORT_ROWS

# A view of a row has some of its cells, and outlasts any edit of the others.
WIDE_VIEWS = 16  # each of which lacks every 16th cell
NARROW_SIZES = (2, 3, 4, 6, 9) * 4
MOST_CELLS, MOST_COMPARED_ROWS = 64, 2**15
WORD_ORDERS = np.random.RandomState(0).randint(0, 2**31, 8, "uint32") * 2 + 1
VIEW_MIXER = 0x9E3779B1


@functools.lru_cache(2**12)  # as categories repeat
def cells_of_text(text: str) -> np.ndarray:
    """Its first word in each of a few random orders. Texts that share most words share most of these."""
    words = re.findall(r"\w+", text.casefold()) or [""]
    keys = np.array(
        [zlib.crc32(word.encode(errors="replace")) for word in words], "uint32"
    )
    return np.asarray((keys[:, None] * WORD_ORDERS).min(0))


def cells_of_field(values: Values) -> np.ndarray:
    if not (isinstance(values, np.ndarray) and values.size):  # such as files
        return np.zeros((len(values), 0), "uint32")
    flat = values.reshape(len(values), -1)
    flat = flat[:, :: flat.shape[1] // MOST_CELLS + 1]
    if values.dtype.kind not in "OU":
        with np.errstate(over="ignore"):
            return np.asarray(
                np.nan_to_num(flat.astype("float32", order="C")).view("uint32")
            )
    cells = np.array([[cells_of_text(str(cell)) for cell in row] for row in flat])
    return cells[:, 0] if values.ndim == 1 else cells[..., 0]


def cells_in_views(count: int, of_inputs: int) -> list[np.ndarray]:
    """The first view has the inputs alone."""
    places, dice = np.arange(count), np.random.RandomState(0)
    wide = [places[places % WIDE_VIEWS != at] for at in range(WIDE_VIEWS)]
    narrow = [dice.permutation(places)[:size] for size in NARROW_SIZES]
    return [places[:of_inputs], *wide, *narrow]


def views_of(examples: Examples, most: int) -> np.ndarray:
    """A row for each view, with its checksums of up to `most` examples."""
    some = examples.take(np.random.RandomState(0).permutation(len(examples))[:most])
    inputs = list(map(cells_of_field, some.inputs.values()))
    cells = np.hstack([*inputs, *map(cells_of_field, some.targets.values())])
    chosen = cells_in_views(cells.shape[1], sum(own.shape[1] for own in inputs))
    views = np.zeros((len(chosen), len(some)), "<u4")
    for view, columns in zip(views, chosen, strict=True):
        for column in columns:
            view[:] = (view ^ cells[:, column]) * np.uint32(VIEW_MIXER)
            view ^= view >> 15
    return views


def sample_of_views(training: Examples) -> str:
    """Each view is sorted, so that the record does not show which belong to one row."""
    return base64.b64encode(np.sort(views_of(training, SHORT_ROWS)).data).decode()


def are_too_alike(held_out: Examples, training: Examples, sample: str) -> bool:
    """Whether far more of the sample's rows than of these training rows are like a held-out one."""
    stored = np.frombuffer(base64.b64decode(sample), "<u4")
    stored = stored.reshape(1 + WIDE_VIEWS + len(NARROW_SIZES), -1)
    now = (views_of(part, MOST_COMPARED_ROWS) for part in (held_out, training))
    for before, held, trained in zip(stored, *now, strict=True):
        usual = (np.isin(trained, held).sum() + 1) / (len(trained) + 2)
        # Both shares are of samples, and so both vary.
        variance = usual * (1 - usual) * (1 / len(before) + 1 / len(trained))
        found = np.isin(before, held)
        excess = found.mean() - usual - 5 * variance**0.5
        if excess > 4 / len(before) and len(set(before[found])) > found.sum() / 2:
            return True
    return False
