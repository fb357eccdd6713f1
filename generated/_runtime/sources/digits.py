"""scikit-learn's 8 x 8 digits, which need no download."""

import sklearn.datasets

from .arrays import ArrayRows


def digit_rows() -> ArrayRows:
    digits = sklearn.datasets.load_digits()
    x, y = digits.images.astype("uint8"), digits.target.astype("int32")
    rows = ArrayRows("digits", {"image": x, "label": y})
    rows.has_indices = True
    return rows
