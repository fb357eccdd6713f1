"""The source `builtin`, for the datasets that Keras can download."""

import os

import keras
import numpy as np

from ..errors import ScriptError
from .arrays import ArrayRows

# Each one's image shape, and its number of classes.
BUILTINS = {
    "mnist": ((28, 28), 10),
    "fashion_mnist": ((28, 28), 10),
    "cifar10": ((32, 32, 3), 10),
    "cifar100": ((32, 32, 3), 100),
}


def builtin_rows(name: str, split: str) -> ArrayRows:
    path = os.path.join(os.environ.get("TPUGEN_DATA", ""), f"{name}.npz")
    if "TPUGEN_DATA" in os.environ and os.path.exists(path):
        with np.load(path) as arrays:
            x, y = arrays[f"x_{split}"], arrays[f"y_{split}"]
    else:
        try:
            x, y = getattr(keras.datasets, name).load_data()[split == "test"]
        except Exception:
            hint = f"set TPUGEN_DATA to a folder that holds {name}.npz"
            raise ScriptError(f"Could not download {name}: {hint}.") from None
    shape, classes = BUILTINS[name]
    if x.shape[1:] != shape or not np.isin(y, range(classes)).all():
        wanted = f"images of {shape} with labels from 0 to {classes - 1}"
        raise ScriptError(f"{name}.npz must hold {wanted}.")
    rows = ArrayRows(name, {"image": x, "label": y.ravel().astype("int32")})
    rows.has_indices = True
    return rows
