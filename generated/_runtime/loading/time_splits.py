"""Holding out the latest windows of a series."""

import numpy as np

from ..examples.examples import Examples
from ..fields.windows import past_of
from .folds import fold_from
from .splits import hold_out


def target_times(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Of each example's first target, and of its last."""
    past = past_of(examples)
    steps = (getattr(values, "steps", 1) for values in examples.targets.values())
    moments, times = past.starts + past.steps, past.timeline.times
    return times[moments], times[moments + max(steps, default=1) - 1]


def fold_in_time(
    examples: Examples, fold: int, folds: int
) -> tuple[Examples, Examples]:
    """As `fold_in_order`, but at the same times for all series."""
    firsts, lasts = target_times(examples)
    cuts = np.sort(firsts)[np.arange(1, folds + 1) * len(firsts) // (folds + 1)]
    is_held = np.searchsorted(cuts, firsts, "right") == fold + 1
    return fold_from(examples, lasts < cuts[fold], is_held)


def split_in_time(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    """At one time for all series, so that no training target is a validation row."""
    firsts, lasts = target_times(examples)
    cut = np.sort(firsts)[
        min(len(firsts) - round(fraction * len(firsts)), len(firsts) - 1)
    ]
    is_clear = (lasts < cut) | (firsts >= cut)
    return hold_out(examples.take(is_clear), firsts[is_clear] >= cut)
