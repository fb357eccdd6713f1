"""Holding out examples for validation or for a test."""

import re

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples


def hold_out(examples: Examples, held_out: np.ndarray) -> tuple[Examples, Examples]:
    if held_out.all() or not held_out.any():
        raise ScriptError(
            f"{examples.source}: {len(examples)} examples are too few to split."
        )
    return examples.take(~held_out), examples.take(held_out)


def split_at_random(
    examples: Examples, fraction: float, strata: np.ndarray | None = None, seed: int = 0
) -> tuple[Examples, Examples]:
    """Hold out the same share of each stratum, and the same rows in every run."""
    order = np.random.RandomState(seed).permutation(len(examples))
    strata = np.zeros(len(order)) if strata is None else strata.ravel()[order]
    held_out = np.zeros(len(order), bool)
    for stratum in np.unique(strata):
        rows = order[strata == stratum]
        held_out[rows[: min(round(fraction * len(rows)), len(rows) - 1)]] = True
    return hold_out(examples, held_out)


def places_in_order(examples: Examples) -> np.ndarray:
    """Files are read by their names, but part2 is earlier than part10."""

    def as_people_count(at: int) -> list[str | int]:
        pieces = re.split(r"(\d+)", examples.parts[at][0])
        return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)]

    sizes = [size for _, size in examples.parts]
    if sum(sizes) != len(examples):  # they are no rows of files
        return np.arange(len(examples))
    turns = np.argsort(sorted(range(len(sizes)), key=as_people_count))
    return np.argsort(np.argsort(np.repeat(turns, sizes), kind="stable"))


def split_tail(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    count = len(examples)
    return hold_out(
        examples, places_in_order(examples) >= count - round(fraction * count)
    )


def split_off_tail(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    """As `split_tail`, with the rest in its order, so that it can be split again."""
    return split_tail(examples.take(np.argsort(places_in_order(examples))), fraction)
