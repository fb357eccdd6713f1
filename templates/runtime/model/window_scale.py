"""Scaling each window of a series by its own past, and its forecast back."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np

from ..keras_fixes.operations import Tensor, ops

# A past that never changes still has a spread: this share of its level, and a little more.
LEAST_SPREAD_SHARE, LEAST_SPREAD = 1e-4, 1e-9


def level_and_spread(past: Tensor) -> tuple[Tensor, Tensor]:
    level = ops.mean(past, 1, keepdims=True)
    variance = ops.mean(ops.square(past - level), 1, keepdims=True)
    return level, ops.sqrt(
        variance + ops.square(level * LEAST_SPREAD_SHARE) + LEAST_SPREAD**2
    )


def scaled_by_window(
    model: keras.Model,
    pasts: Sequence[str],
    forecasts: Mapping[str, tuple[str, Sequence[int]]],
) -> keras.Model:
    """`forecasts` has for each of those outputs its past, and its columns' places there."""
    given = {
        own.name: keras.Input(own.shape[1:], dtype=own.dtype, name=own.name)
        for own in model.inputs
    }
    scales = {name: level_and_spread(given[name]) for name in pasts}
    scaled = given | {
        name: (given[name] - level) / spread for name, (level, spread) in scales.items()
    }

    def as_packed(by_name: Mapping[str, Tensor]) -> Tensor:
        return dict(by_name) if len(by_name) > 1 else next(iter(by_name.values()))

    found = model(as_packed(scaled))
    outputs = (
        dict(found)
        if isinstance(found, Mapping)
        else {next(iter(forecasts), ""): found}
    )
    for name, (past, places) in forecasts.items():
        # Steps come first, then any axis of columns, and then any of quantiles.
        shape = (-1, 1, len(places), 1) if places[1:] else (-1, 1, 1, 1)
        level, spread = (
            ops.reshape(
                ops.take(own, np.array(places, "int32"), 2),
                shape[: len(outputs[name].shape)],
            )
            for own in scales[past]
        )
        outputs[name] = outputs[name] * spread + level
    return keras.Model(as_packed(given), as_packed(outputs))
