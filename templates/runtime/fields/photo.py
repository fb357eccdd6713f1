"""The input `image`, from files, bytes or arrays."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypedDict, Unpack

import numpy as np
from PIL import Image

from ..account import tell
from ..errors import ScriptError, failing_as
from ..examples.array_checks import checked_batch, fits_shape, is_in_memory
from ..examples.data_profile import DataProfile, check_new_input
from ..examples.examples import Examples, Values
from ..examples.limits import Limit
from ..examples.streams import Fetched, Stream
from ..io.data_files import file_bytes, passing_over_damage, path_from
from ..io.deep_images import PixelRanges, PixelScale, ranges_of, with_all_bits
from ..io.images import (
    Decoder,
    deep_extremes,
    may_be_deep,
    open_image,
    orientation_of,
    upright_size,
)
from ..io.process_group import PROCESSES
from ..io.threads import in_threads
from ..sources.file_columns import (
    PLACEHOLDER,
    are_paths,
    cells_or_paths,
    column_or_pattern,
)
from ..sources.image_files import read_image_file
from ..sources.indexed import Indexed
from ..sources.lazy_column import LazyColumn
from ..sources.rows import Rows, Wanted
from .input import Port
from .pixels import Pixels

FITS = {
    "stretch": "stretched",
    "crop": "cropped around its centre",
    "pad": "centred on black",
}


EIGHT_BIT_ENDINGS = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".webp",
    ".bmp",
    ".gif",
    ".avif",
    ".heic",
)
CELLS_TO_JUDGE = 128  # where looking at all would mean reading a source once more


def image_cell(cell: object) -> object:
    """Hugging Face's datasets store an image as a record of its bytes and its path."""
    if isinstance(cell, Image.Image):
        return with_all_bits(cell)
    return cell.get("bytes") or cell.get("path") if isinstance(cell, Mapping) else cell


def find_ranges(home: str, cells: Indexed) -> PixelRanges:
    """Of the deep images among these. A damaged one is named when it is decoded."""

    def extremes(index: int) -> tuple[str, float, float] | None:
        with passing_over_damage():
            if isinstance(cell := image_cell(cells[index]), str | os.PathLike):
                if not may_be_deep(file_bytes(path := path_from(home, cell), 32)):
                    return None
                cell = file_bytes(path)
            if isinstance(cell, Image.Image) or (
                isinstance(cell, bytes) and may_be_deep(cell)
            ):
                return deep_extremes(cell, "")
        return None

    def of_share(rows: Iterable[int]) -> Iterable[tuple[str, float, float]]:
        if are_paths(cells):
            rows = (
                at
                for at in rows
                if not str(cells[at]).lower().endswith(EIGHT_BIT_ENDINGS)
            )
        return filter(None, in_threads(extremes, rows))

    rows = range(len(cells))
    if not are_paths(cells) and not isinstance(cells, np.ndarray):
        sample = rows[:: max(len(rows) // CELLS_TO_JUDGE, 1)]
        rows = rows if any(map(extremes, sample)) else range(0)
    return ranges_of(PROCESSES.divide(of_share, rows))


class PhotoOptions(TypedDict, total=False):
    rescale: float | None
    divisor: float | None
    standardize: bool
    limit: Limit | None
    brightest: float | None
    learns_range: bool
    may_be_numbers: bool


class Photo(Pixels):
    """Its pixels run from 0 to 255: whole numbers, or floats if any image is deep."""

    def __init__(
        self,
        column: str,
        shape: tuple[int, ...],
        fit: str = "stretch",
        from_arrays: bool = False,  # whether its training images are no files
        **options: Unpack[PhotoOptions],
    ) -> None:
        super().__init__(shape, column=column, **options)
        self.fit, self.from_arrays, self.is_settled = fit, from_arrays, False

    def wanted(self, rows: Rows) -> Wanted:
        return column_or_pattern(self.column, rows)

    def settled_ranges(self, find: Callable[[], PixelRanges]) -> PixelRanges | None:
        """The first images, which are those of training, settle them."""
        if self.reads_as_stored:
            return None
        if not self.is_settled:
            stored = (self.remembered | self.learned).get("pixel_ranges", {})
            if ranges := stored if self.is_trained else find():
                self.learned["pixel_ranges"] = ranges
            self.is_settled = True
        return dict(self.learned.get("pixel_ranges", {}))

    def decoder_for(self, home: str, cells: Indexed, is_new: bool) -> Decoder:
        ranges = self.settled_ranges(lambda: find_ranges(home, cells))
        for black, white in (ranges or {}).values():
            scale = f"{black:g} is black and {white:g} is white"
            tell(f"The images in {self.column!r} have more than 8 bits: {scale}.")
        return Decoder(
            self.shape, self.fit, PixelScale(ranges, self.from_arrays and is_new)
        )

    def in_memory(self, rows: Rows) -> np.ndarray:
        """Arrays that hold deep files' values are scaled as those files were."""
        batch = np.asanyarray(Pixels.read(self, rows))
        scale = PixelScale(self.settled_ranges(dict))
        with failing_as(f"Could not read the images of {rows.source}"):
            if rows.is_new:
                scale.require_uncut(batch)
            if not scale.ranges or batch.dtype == np.uint8:
                return batch
            return scale.scaled(scale.as_in_files(batch), rows.source)

    def read(self, rows: Rows) -> Values:
        home, cells = cells_or_paths(self.column, rows)
        if is_in_memory(cells) and fits_shape(cells.shape[1:], self.shape):
            return self.in_memory(rows)
        decoder = self.decoder_for(home, cells, rows.is_new)
        if are_paths(cells):
            read = functools.partial(read_image_file, home)
            return Stream(
                np.asarray(cells), read, self.shape, decoder.scale.dtype, decoder
            )
        fetch = functools.partial(self.fetch, decoder, rows, cells)
        stream = Stream(
            np.arange(len(rows)), fetch, self.shape, decoder.scale.dtype, decoder
        )
        if isinstance(cells, LazyColumn) and cells.places is not None:  # all encoded
            return dataclasses.replace(stream, places=cells.places)
        dtype = stream.decode(0).dtype.name

        def fetch_alike(index: int) -> Fetched:
            data, place = fetch(index)
            if (found := str(getattr(data, "dtype", stream.dtype))) != dtype:
                raise ScriptError(
                    f"{place}: its pixels are {found}, but the first's are {dtype}."
                )
            return data, place

        return dataclasses.replace(stream, fetch=fetch_alike, dtype=dtype, cells=cells)

    def check_new(self, examples: Examples, profile: DataProfile) -> None:
        ranges = self.learned.get("pixel_ranges", {})
        if profile and list(ranges) == ["whole"]:
            check_new_input(examples, profile, True, ranges["whole"])
        else:
            super().check_new(examples, profile)

    def own_form(self, images: Values, index: int) -> tuple[tuple[int, int], int]:
        """An image's upright width and height before it was fitted, and its orientation."""
        if not isinstance(images, Stream):
            return (self.shape[1], self.shape[0]), 1
        data, name = images.fetch(key := images.keys[index])
        if not isinstance(data, np.ndarray):
            with open_image(data, name) as image:
                orientation = orientation_of(image)
                return upright_size(image), orientation
        assert images.cells is not None
        if isinstance(cell := images.cells[key], Image.Image):
            return upright_size(cell), orientation_of(cell)
        pixels = np.asarray(cell)
        height, width, *_ = pixels.shape if pixels.ndim > 1 else self.shape
        return (width, height), 1

    def own_size(self, images: Values, index: int) -> tuple[int, int]:
        return self.own_form(images, index)[0]

    def fetch(
        self, decoder: Decoder, rows: Rows, cells: Indexed, index: int
    ) -> Fetched:
        """An encoded image, or finished pixels."""
        cell, place = image_cell(cells[index]), rows.place(index, self.column)
        if isinstance(cell, bytes):
            return cell, place
        if isinstance(cell, str | os.PathLike):
            return read_image_file(rows.homes[0], os.fspath(cell))
        with failing_as(f"Could not read the image in {place}"):
            if rows.is_new:
                decoder.scale.require_uncut(cell)
            if isinstance(cell, Image.Image):
                return decoder.fitted(cell.copy(), place), place
            return self.from_array(np.asarray(cell), decoder, rows, index), place

    def from_array(
        self, pixels: np.ndarray, decoder: Decoder, rows: Rows, index: int
    ) -> np.ndarray:
        if pixels.shape == (np.prod(self.shape),):
            pixels = pixels.reshape(self.shape)
        # A row of one image's pixels is no picture.
        is_grey = pixels.ndim == 2 and pixels.shape[1] > 4
        is_picture = is_grey or pixels.shape[2:] in ((1,), (3,), (4,))
        is_resizable = is_picture and self.shape[2:] != (2,)
        place, is_bytes = rows.place(index, self.column), pixels.dtype == np.uint8
        if is_resizable and is_bytes and not fits_shape(pixels.shape, self.shape):
            grey = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
            return decoder.fitted(Image.fromarray(grey), place)
        if decoder.scale.ranges and not is_bytes and (is_resizable or pixels.ndim == 2):
            return decoder.from_deep(
                np.atleast_3d(decoder.scale.as_in_files(pixels)), place
            )
        [pixels] = checked_batch(
            pixels[None], self.shape, "float32", rows, self.column, index
        )
        return np.ascontiguousarray(
            pixels, decoder.scale.dtype if is_bytes else "float32"
        )

    def ports(self, training: Examples) -> list[Port]:
        sample, ranges = np.asarray(training.x[:8]), self.learned.get("pixel_ranges")
        about = "Pixels on the scale of the training arrays."
        if sample.dtype == np.uint8 or ranges:
            scales = (
                f"{black:g} is 0 and {white:g} is 255"
                for black, white in (ranges or {}).values()
            )
            pixels = (
                f"pixels scaled so that {' or '.join(scales)}"
                if ranges
                else "8-bit pixels"
            )
            about = (
                f"A graph can't read image files, so give {pixels}: upright, on white"
            )
            about += f" where transparent, {FITS[self.fit]} and resized bilinearly."
        if sample.dtype != np.uint8:
            sample = sample.astype("float32")
        name = self.name if PLACEHOLDER.search(self.column) else self.column
        return [Port(name, sample, about)]


class Images(Photo):
    """Those of the short form, which resizes files but not arrays."""

    def __init__(
        self,
        shape: tuple[int, ...],
        column: str = "image",
        **options: Unpack[PhotoOptions],
    ) -> None:
        super().__init__(column, shape, **options)

    def read(self, rows: Rows) -> Values:
        is_array = is_in_memory(rows.cells(self.column))
        return self.in_memory(rows) if is_array else super().read(rows)
