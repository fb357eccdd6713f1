"""Images to predict on, for a spec of the short form."""

from PIL import Image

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
    needs_arrays = (
        isinstance(field, Pixels) and "dtype" in field.learned and not field.takes_files
    )
    if not isinstance(given, str) or given.lower().endswith((".npz", ".npy")):
        # As an array, an image would lose its palette, its orientation and its depth.
        files = (Image.Image,) if isinstance(field, Photo) and not needs_arrays else ()
        return given_array_rows(given, field.column, stored, files)
    if needs_arrays:
        advice = "give it a .npz or .npy"
        raise ScriptError(f"The model was not trained on 8-bit pixels: {advice}.")
    return file_rows(given, field.column)


def given_pixel_rows(given: object, fields: Fields, stored: str = "x") -> ArrayRows:
    """The same, for a model that was trained on arrays."""
    if isinstance(field := fields.input, Photo):
        field.from_arrays = True
    return given_image_rows(given, fields, stored)
