"""The checksums of some training rows, by which a run knows them again."""

import base64
import dataclasses
import itertools
import os
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .examples import Examples

# Of so many training rows does run.json keep the checksums, or of so many files.
REMEMBERED_ROWS, REMEMBERED_FILES = 2**15, 2**11
# A weights file holds fewer, as it travels. So many rows fill whole letters of base64.
SHORT_ROWS = 255
SHORT_SAMPLE = SHORT_ROWS * 16 // 3  # in letters


def row_bytes(values: np.ndarray) -> list[bytes]:
    if values.dtype.kind in "OU":
        return [str(row).encode(errors="replace") for row in values.tolist()]
    return [row.tobytes() for row in values]


def row_checksums(examples: Examples) -> np.ndarray:
    """Of each one's inputs and targets. What is costly to read counts by its name."""
    totals = [0] * len(examples)
    for name, values in (*examples.inputs.items(), *examples.targets.items()):
        rows: Iterable[bytes] | None
        if isinstance(values, np.ndarray):
            rows = row_bytes(values)
        elif name in examples.targets:
            rows = itertools.repeat(b"target")
        elif (rows := values.stored_rows()) is None:
            rows = (
                f"{examples.source}/{id}".encode(errors="replace")
                for id in examples.all_ids()
            )
        totals = list(map(zlib.crc32, rows, totals))
    return np.array(totals, "<u4")


def sample_of_rows(examples: Examples, most: int = REMEMBERED_ROWS) -> str:
    """Their checksums, as the record holds them. Its start is a smaller sample."""
    most = min(most, REMEMBERED_FILES) if examples.are_streamed else most
    chosen = np.random.RandomState(0).permutation(len(examples))[:most]
    return base64.b64encode(row_checksums(examples.take(chosen)).data).decode()


def by_inputs(examples: Examples) -> Examples:
    """Which outlast an edit of the targets."""
    return dataclasses.replace(examples, targets={})


def by_targets(examples: Examples) -> Examples:
    """Those that are at hand, and so no masks."""
    targets = examples.targets.items()
    kept = {name: own for name, own in targets if isinstance(own, np.ndarray)}
    return dataclasses.replace(examples, inputs={}, targets=dict(kept))


def by_groups(examples: Examples) -> Examples:
    """One for each group that a split keeps whole."""
    keys = sorted(set(map(str, () if examples.groups is None else examples.groups)))
    return Examples(examples.source, {"group": np.array(keys, object)})


def by_ids(examples: Examples) -> Examples | None:
    """Ids and targets, which outlast an edit of the inputs. A file's ending does not."""
    if (ids := examples.ids) is None or ids.dtype.kind not in "OU":
        return None
    if examples.rows is None:
        ids = np.array([os.path.splitext(str(name))[0] for name in ids], object)
    return dataclasses.replace(examples, inputs={"id": ids})


class Matches(NamedTuple):
    rows: int  # that are in a sample
    by_chance: (
        float  # how many new rows would be, as often as the sample repeats itself
    )


def matches_in(examples: Examples, samples: Sequence[str]) -> list[Matches]:
    checksums, found = row_checksums(examples), []
    for sample in samples:
        stored = np.frombuffer(base64.b64decode(sample), "<u4")
        counts = np.unique(stored, return_counts=True)[1]
        repeating = counts[counts > 1].sum() / len(stored)
        found.append(
            Matches(int(np.isin(checksums, stored).sum()), repeating * len(checksums))
        )
    return found


def rows_among(examples: Examples, samples: Sequence[str]) -> int:
    stored = np.frombuffer(b"".join(map(base64.b64decode, samples)), "<u4")
    return int(np.isin(row_checksums(examples), stored).sum())


def was_trained_on(
    held_out: Examples, samples: Sequence[str], slack: float = 0
) -> bool:
    """`slack` is a share of the rows that does not count."""
    limit, size = 2 + slack * len(held_out), len(held_out)
    return any(
        rows > limit + min(2 * by_chance, (size + by_chance) / 2) + 4 * by_chance**0.5
        for rows, by_chance in matches_in(held_out, samples)
    )
