"""Holding out each part of the examples in turn. Each function gives one fold's two splits."""

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples
from ..names import counted
from .splits import places_in_order


def fold_from(
    examples: Examples, trains: np.ndarray, validates: np.ndarray
) -> tuple[Examples, Examples]:
    if not (trains.any() and validates.any()):
        raise ScriptError(
            f"{examples.source}: {len(examples)} examples are too few for these folds."
        )
    if unused := int(np.sum(~trains & ~validates)):
        left = f"this fold leaves out {counted(unused, 'example')}"
        tell(f"{examples.source}: {left}, to keep to their order.")
    validation = examples.take(validates)
    validation.origin = examples, np.flatnonzero(validates)
    return examples.take(trains), validation


def classes_of(examples: Examples, strata: np.ndarray | None) -> np.ndarray:
    if strata is None:
        return np.zeros(len(examples), int)
    return np.unique(strata.ravel(), return_inverse=True)[1]


def fold_at_random(
    examples: Examples,
    fold: int,
    folds: int,
    strata: np.ndarray | None = None,
    seed: int = 0,
) -> tuple[Examples, Examples]:
    """Each class is dealt out like cards, so the folds differ by one example at most."""
    if len(examples) < folds:
        raise ScriptError(
            f"{examples.source}: {len(examples)} examples are too few for {folds} folds."
        )
    order = np.random.RandomState(seed).permutation(len(examples))
    order = order[np.argsort(classes_of(examples, strata)[order], kind="stable")]
    is_held = np.argsort(order) % folds == fold
    return fold_from(examples, ~is_held, is_held)


def fold_of_groups(
    examples: Examples,
    fold: int,
    folds: int,
    strata: np.ndarray | None = None,
    seed: int = 0,
) -> tuple[Examples, Examples]:
    """The largest group first, each goes to the fold that most lacks its classes."""
    assert examples.groups is not None
    group = np.unique(examples.groups, return_inverse=True)[1]
    sizes, classes = np.bincount(group), classes_of(examples, strata)
    if len(sizes) < folds:
        raise ScriptError(
            f"{examples.source} has {len(sizes)} groups, which is too few for {folds} folds."
        )
    members = np.split(classes[np.argsort(group, kind="stable")], sizes.cumsum()[:-1])
    order = np.random.RandomState(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    totals, homes = np.bincount(classes), np.empty(len(sizes), int)
    counts, filled = np.zeros((folds, len(totals))), np.zeros(folds)
    for chosen in order:
        own = members[chosen]
        crowding = (counts[:, own] / totals[own]).sum(1).round(12)
        homes[chosen] = home = np.lexsort((filled, crowding))[0]
        np.add.at(counts[home], own, 1)
        filled[home] += len(own)
    return fold_from(examples, homes[group] != fold, homes[group] == fold)


def fold_in_order(
    examples: Examples, fold: int, folds: int
) -> tuple[Examples, Examples]:
    """The rows are cut into one part more than the folds. Each trains on all before its own."""
    part = places_in_order(examples) * (folds + 1) // len(examples)
    return fold_from(examples, part <= fold, part == fold + 1)
