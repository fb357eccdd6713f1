"""scikit-learn's 8 x 8 digits, which need no download."""

import sklearn.datasets

from .examples import Examples, pairs


def read_digits() -> Examples:
    digits = sklearn.datasets.load_digits()
    x, y = digits.images.astype("uint8"), digits.target.astype("int32")
    return pairs("digits", x, y, has_indices=True)
