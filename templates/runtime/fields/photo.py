"""The input `image`, from files, bytes or arrays."""

import dataclasses
import functools
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from ..data.decoding import fitted
from ..data.examples import Examples
from ..data.images import read_image_file
from ..data.listings import FileFinder
from ..data.rows import Rows, Wanted
from ..data.streams import Stream
from .array import checked_batch, fits_shape, is_in_memory
from .base import Port
from .pixels import Pixels

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
FITS = {
    "stretch": "stretched",
    "crop": "cropped around its centre",
    "pad": "centred on black",
}


def filled_in(pattern: str, rows: Rows) -> list[str]:
    """A path for each row, from such as "photos/{id}.jpg"."""
    pieces = PLACEHOLDER.split(pattern)
    columns = [
        rows.texts(piece) if at % 2 else [piece] * len(rows)
        for at, piece in enumerate(pieces)
    ]
    return list(map("".join, zip(*columns, strict=True)))


def find_files(rows: Rows, column: str, names: list[str]) -> tuple[str, Any]:
    """The folder that a column's paths start from, and each one as it is on the disk."""
    rows.require_one_folder(column)
    finders = [FileFinder(home) for home in rows.homes]
    find = next((finder for finder in finders if finder(names[0])), finders[0])
    if find is not finders[0]:
        print(f"The files that {rows.source} lists are read from {find.folder or '.'}.")
    paths = []
    for index, name in enumerate(names):
        if len(found := find(name)) != 1:
            problem = "fits several files" if found else "is not a file"
            place = rows.place(index, column)
            sys.exit(f"{place}: {name!r} {problem} in {find.folder or '.'}.")
        paths += found
    return find.folder, np.array(paths, object)


class Photo(Pixels):
    def __init__(
        self, column: str, shape: tuple[int, ...], fit: str = "stretch", **options: Any
    ) -> None:
        super().__init__(shape, **options)
        self.column, self.fit = column, fit

    def is_pattern(self, rows: Rows) -> bool:
        return bool(PLACEHOLDER.search(self.column)) and self.column not in rows.names

    def wanted(self, rows: Rows) -> Wanted:
        if self.is_pattern(rows):
            return Wanted(PLACEHOLDER.findall(self.column))
        return Wanted(large=[self.column])

    def read(self, rows: Rows) -> Any:
        is_pattern = self.is_pattern(rows)
        cells = filled_in(self.column, rows) if is_pattern else rows.cells(self.column)
        if is_in_memory(cells) and fits_shape(np.shape(cells)[1:], self.shape):
            return checked_batch(cells, self.shape, "float32", rows, self.column)
        if isinstance(cells, list | np.ndarray) and isinstance(
            cells[0], str | os.PathLike
        ):
            home, paths = find_files(rows, self.column, list(map(str, cells)))
            fetch = functools.partial(read_image_file, home)
            return Stream(paths, fetch, self.shape, fit=self.fit)
        fetch = functools.partial(self.fetch, rows, cells)
        stream = Stream(np.arange(len(rows)), fetch, self.shape, fit=self.fit)
        dtype = stream.decode(0).dtype.name

        def fetch_alike(index: int) -> tuple[Any, str]:
            data, place = fetch(index)
            if (found := str(getattr(data, "dtype", "uint8"))) != dtype:
                sys.exit(
                    f"{place}: its pixels are {found}, but the first's are {dtype}."
                )
            return data, place

        return dataclasses.replace(stream, fetch=fetch_alike, dtype=dtype)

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
        is_picture = pixels.ndim == 2 or pixels.shape[2:] in ((1,), (3,), (4,))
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
