"""The checksums of some training rows, by which a run knows them again."""

import base64
import itertools
import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from .examples import Examples

# So many of its training rows does a run keep the checksums of.
REMEMBERED_ROWS = 256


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


def sample_of_rows(examples: Examples) -> str:
    """Their checksums, as the record holds them."""
    chosen = np.random.RandomState(0).permutation(len(examples))[:REMEMBERED_ROWS]
    return base64.b64encode(row_checksums(examples.take(np.sort(chosen))).data).decode()


def found_among(examples: Examples, samples: Sequence[str]) -> list[np.ndarray]:
    """For each sample, which of its rows are among these."""
    checksums = row_checksums(examples)
    return [
        np.isin(np.frombuffer(base64.b64decode(sample), "<u4"), checksums)
        for sample in samples
    ]
