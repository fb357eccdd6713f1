"""Holding out examples whose groups must stay whole."""

import numpy as np

from ..examples.examples import Examples
from .splits import hold_out


def split_groups(
    examples: Examples, fraction: float, seed: int = 0
) -> tuple[Examples, Examples]:
    """Hold out whole groups, coming as near to the fraction as their sizes allow."""
    assert examples.groups is not None
    group = np.unique(examples.groups, return_inverse=True)[1]
    sizes = np.bincount(group)
    order = np.random.RandomState(seed).permutation(len(sizes))
    excess = np.abs(np.cumsum(sizes[order]) - fraction * len(examples))
    count = 1 + (excess[:-1].argmin() if len(order) > 1 else 0)
    return hold_out(examples, np.isin(group, order[:count]))
