"""Finding what can be shown of a batch."""

import numpy as np

from ..fields.collection import Fields, Packed, unpacked


def pictures_in(fields: Fields, inputs: Packed) -> np.ndarray:
    """Of a batch's inputs, the first that has a height and a width."""
    names = [name for name, field in fields.inputs.items() if not field.is_drawn]
    batches = (np.asarray(unpacked(fields.inputs, inputs)[name]) for name in names)
    return next(
        batch for batch in batches if batch.ndim in (3, 4) and batch.shape[3:] <= (4,)
    )
