"""The input `image`, from files, bytes or arrays."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from ..errors import ScriptError
from ..examples.array_checks import checked_batch, fits_shape, is_in_memory
from ..examples.examples import Examples
from ..examples.streams import Stream
from ..io.images import fitted, open_image, upright_size
from ..sources.file_columns import (
    PLACEHOLDER,
    are_paths,
    cells_or_paths,
    column_or_pattern,
)
from ..sources.image_files import read_image_file
from ..sources.rows import Rows, Wanted
from .input import Port
from .pixels import Pixels

FITS = {
    "stretch": "stretched",
    "crop": "cropped around its centre",
    "pad": "centred on black",
}


class Photo(Pixels):
    def __init__(
        self, column: str, shape: tuple[int, ...], fit: str = "stretch", **options: Any
    ) -> None:
        super().__init__(shape, column=column, **options)
        self.fit = fit

    def wanted(self, rows: Rows) -> Wanted:
        return column_or_pattern(self.column, rows)

    def read(self, rows: Rows) -> Any:
        home, cells = cells_or_paths(self.column, rows)
        if is_in_memory(cells) and fits_shape(cells.shape[1:], self.shape):
            return super().read(rows)
        if are_paths(cells):
            fetch = functools.partial(read_image_file, home)
            return Stream(cells, fetch, self.shape, fit=self.fit)
        fetch = functools.partial(self.fetch, rows, cells)
        stream = Stream(np.arange(len(rows)), fetch, self.shape, fit=self.fit)
        if getattr(cells, "places", None) is not None:  # all of which are encoded
            return dataclasses.replace(stream, places=cells.places)
        dtype = stream.decode(0).dtype.name

        def fetch_alike(index: int) -> tuple[Any, str]:
            data, place = fetch(index)
            if (found := str(getattr(data, "dtype", "uint8"))) != dtype:
                raise ScriptError(
                    f"{place}: its pixels are {found}, but the first's are {dtype}."
                )
            return data, place

        return dataclasses.replace(stream, fetch=fetch_alike, dtype=dtype, cells=cells)

    def own_size(self, images: Any, index: int) -> tuple[int, int]:
        """An image's upright width and height, before it was fitted."""
        if not isinstance(images, Stream):
            return self.shape[1], self.shape[0]
        data, name = images.fetch(key := images.keys[index])
        if not isinstance(data, np.ndarray):
            with open_image(data, name) as image:
                return upright_size(image)
        if isinstance(cell := images.cells[key], Image.Image):
            return upright_size(cell)
        height, width, *_ = np.shape(cell) if np.ndim(cell) > 1 else self.shape
        return width, height

    def fetch(self, rows: Rows, cells: Any, index: int) -> tuple[Any, str]:
        """An encoded image, or finished pixels."""
        cell, place = cells[index], rows.place(index, self.column)
        if isinstance(cell, Mapping):  # as Hugging Face's datasets store one
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, bytes):
            return cell, place
        if isinstance(cell, str | os.PathLike):
            return read_image_file(rows.homes[0], os.fspath(cell))
        if isinstance(cell, Image.Image):
            return fitted(cell.copy(), self.shape, self.fit), place
        pixels = np.asarray(cell)
        if pixels.shape == (np.prod(self.shape),):
            pixels = pixels.reshape(self.shape)
        # A row of one image's pixels is no picture.
        is_grey = pixels.ndim == 2 and pixels.shape[1] > 4
        is_picture = is_grey or pixels.shape[2:] in ((1,), (3,), (4,))
        is_resizable = (
            is_picture and pixels.dtype == np.uint8 and self.shape[2:] != (2,)
        )
        if is_resizable and not fits_shape(pixels.shape, self.shape):
            grey = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
            return fitted(Image.fromarray(grey), self.shape, self.fit), place
        [pixels] = checked_batch(
            pixels[None], self.shape, "float32", rows, self.column, index
        )
        dtype = "uint8" if pixels.dtype == np.uint8 else "float32"
        return np.ascontiguousarray(pixels, dtype), place

    def ports(self, training: Examples) -> list[Port]:
        sample = np.asarray(training.x[:8])
        about = "Pixels on the scale of the training arrays."
        if sample.dtype == np.uint8:
            about = "A graph can't read image files, so give 8-bit pixels: upright, on white"
            about += f" where transparent, {FITS[self.fit]} and resized bilinearly."
        else:
            sample = sample.astype("float32")
        name = self.name if PLACEHOLDER.search(self.column) else self.column
        return [Port(name, sample, about)]


class Images(Photo):
    """Those of the short form, which resizes files but not arrays."""

    def __init__(
        self, shape: tuple[int, ...], column: str = "image", **options: Any
    ) -> None:
        super().__init__(column, shape, **options)

    def read(self, rows: Rows) -> Any:
        is_array = is_in_memory(rows.cells(self.column))
        return Pixels.read(self, rows) if is_array else super().read(rows)
