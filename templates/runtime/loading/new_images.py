"""Images to predict on, for a spec of the short form."""

from ..errors import ScriptError
from ..fields.collection import Fields
from ..fields.photo import Photo
from ..fields.pixels import Pixels
from ..sources.array_pairs import given_array_rows
from ..sources.arrays import ArrayRows
from ..sources.file_lists import file_rows


def given_image_rows(given: object, fields: Fields, stored: str = "x") -> ArrayRows:
    """An array, the `stored` one of a NumPy file, or image files."""
    field = fields.input
    field.is_trained = True  # so that new images never settle the scale
    if not isinstance(given, str) or given.lower().endswith((".npz", ".npy")):
        return given_array_rows(given, field.column, stored)
    if isinstance(field, Pixels) and "dtype" in field.learned and not field.takes_files:
        advice = "give it a .npz or .npy"
        raise ScriptError(f"The model was not trained on 8-bit pixels: {advice}.")
    return file_rows(given, field.column)


def given_pixel_rows(given: object, fields: Fields, stored: str = "x") -> ArrayRows:
    """The same, for a model that was trained on arrays."""
    if isinstance(field := fields.input, Photo):
        field.from_arrays = True
    return given_image_rows(given, fields, stored)
