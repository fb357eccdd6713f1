"""The input `noise`."""

import zlib

import numpy as np

from ..errors import ScriptError
from ..examples.data_profile import DataProfile
from ..examples.examples import Examples, Values
from ..sources.array_pairs import input_array
from ..sources.rows import Rows, Wanted
from .collection import Fields
from .input import Input, Port


class Noise(Input):
    """Examples hold only a number. Outside training, each place always gets the same draws."""

    is_drawn = True

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted()

    def read(self, rows: Rows) -> np.ndarray:
        return np.arange(len(rows), dtype="int32")

    def as_array(self, values: Values) -> np.ndarray:
        if (given := np.asarray(values)).dtype.kind == "f":  # the caller's own
            return given
        draws = np.random.RandomState(zlib.crc32(self.name.encode()))
        return draws.standard_normal((len(values), *self.shape)).astype("float32")

    def profile(self, training: Examples) -> DataProfile:
        return {}

    def ports(self, training: Examples) -> list[Port]:
        return [
            Port(self.name, self.as_array(training.x[:8]), "Standard normal draws.")
        ]


def given_noise(given: object, fields: Fields) -> Examples:
    """For a model that is fed nothing else: an array, or a NumPy file, of its codes."""
    source = given if isinstance(given, str) else "the input"
    if len(fields.inputs) > 1:
        raise ScriptError("This model takes several kinds of noise, so use --samples.")
    field = fields.input
    values = np.asarray(
        input_array(given, field.name) if isinstance(given, str) else given
    )
    if (
        values.shape[1:] != field.shape
        or values.dtype.kind not in "iuf"
        or not np.isfinite(values).all()
    ):
        raise ScriptError(
            f"{source} must hold a code of {field.shape} numbers for each example."
        )
    return Examples(source, {field.name: values.astype("float32")})
