"""The output `mask`: a class for each pixel of the image input."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Unpack

import numpy as np
from PIL import Image

from ..account import tell
from ..errors import ScriptError, failing_as
from ..examples.examples import Examples, Values
from ..examples.streams import Stream
from ..io.data_files import passing_over_damage
from ..io.images import RESIZERS, fitted_place, open_image
from ..io.threads import in_threads
from ..keras_fixes.operations import Tensor, index_of_largest, ops
from ..sources.file_columns import cells_or_paths, column_or_pattern
from ..sources.image_files import read_image_file
from ..sources.rows import Rows, Wanted
from .label import BinaryLabel
from .label_grid import LabelGrid, LabelOptions
from .mask_classes import MaskClasses
from .mask_files import (
    COLOURS,
    MaskFile,
    MaskSurvey,
    Reading,
    Shade,
    as_shade,
    mask_file,
    refuse_hidden_twin,
    shade_code,
)
from .output import Columns, Picture
from .photo import Photo, image_cell

TURN_ADVICE = "save the photos upright, with masks that lie on them so, or give each mask its photo's EXIF orientation"


def require_photos_size(
    mask: MaskFile, size: tuple[int, int], orientation: int
) -> None:
    if mask.size == size:
        return
    own, wanted = (" x ".join(map(str, sides)) for sides in (mask.size, size))
    problem = f"{mask.name} is {own} pixels, but its image is {wanted}"
    if mask.size == size[::-1] and orientation > 4:
        problem += (
            f" once its EXIF orientation {orientation} has turned it: {TURN_ADVICE}"
        )
    elif mask.size == size[::-1] and mask.orientation > 4:
        problem += f", and the mask's own EXIF orientation {mask.orientation} has turned it: remove that"
    raise ScriptError(f"{problem}.")


class Mask(LabelGrid):
    """`of` is the image input that it lies on."""

    gives_probabilities = False

    def __init__(
        self,
        classes: int | Sequence[str] | Mapping[str, Shade],
        of: str,
        positions: tuple[int, ...],
        **options: Unpack[LabelOptions],
    ) -> None:
        super().__init__(
            classes if isinstance(classes, int) else list(classes),
            positions,
            None,
            **options,
        )
        self.of, self.shades = of, MaskClasses(classes, self.ignore)

    @property
    def photo(self) -> Photo:
        field = self.peers[self.of]
        assert isinstance(field, Photo)
        return field

    def wanted(self, rows: Rows) -> Wanted:
        return column_or_pattern(self.column, rows)

    def opened(self, cell: object, home: str, place: str) -> MaskFile:
        if isinstance(cell := image_cell(cell), str | os.PathLike):
            cell, place = read_image_file(home, os.fspath(cell))
        if isinstance(cell, bytes):
            with open_image(cell, place) as image:
                return mask_file(image, place, cell)
        if isinstance(cell, Image.Image):
            with failing_as(f"Could not read the mask in {place}"):
                return mask_file(cell.copy(), place)
        pixels = np.asarray(cell)
        if pixels.shape[2:] in ((3,), (4,)) and pixels.dtype == np.uint8:
            return mask_file(Image.fromarray(pixels), place)
        if (
            pixels.dtype.kind not in "biuf"
            or pixels.shape[2:] not in ((), (1,))
            or pixels.ndim < 2
        ):
            raise ScriptError(f"{place}: this is not a mask.")
        return MaskFile(place, pixels.reshape(pixels.shape[:2]))

    def surveyed(
        self, mask_at: Callable[[int], MaskFile], photos: Values
    ) -> MaskSurvey:
        """A file that can't be read is named later, with its row."""

        def look(index: int) -> tuple[MaskFile, tuple[int, int], int] | None:
            with passing_over_damage():
                return mask_at(index), *self.photo.own_form(photos, index)
            return None

        survey, doubt = MaskSurvey(), ""
        seen = in_threads(look, range(len(photos)), ahead=16)  # as each is a whole mask
        for mask, size, orientation in filter(None, seen):
            survey.add(mask)
            if orientation > 4 and size[0] != size[1] and mask.orientation == 1:
                require_photos_size(mask, size, orientation)
                self.learned["are_upright"] = True
            elif orientation > 1 and mask.orientation == 1 and not doubt:
                doubt = (
                    f"The photo of {mask.name} has the EXIF orientation {orientation}"
                )
        if doubt and not (self.learned.get("are_upright") or self.reads_as_stored):
            problem = "the mask may be drawn on it as it is stored or as it is shown"
            raise ScriptError(f"{doubt}, and {problem}: {TURN_ADVICE}.")
        return survey

    def reading_of(self, survey: MaskSurvey, source: str) -> Reading:
        """The first masks, which are those of training, say how predictions are stored."""
        shades, as_stored = self.shades, self.reads_as_stored
        reading = shades.best_reading(survey, self.learned.get("reading"), as_stored)
        if not as_stored:
            shades.require_one_meaning(survey, reading)
        if reading == "alpha":
            tell(f"{source}: the masks are read from their alpha channel.")
        if "codes" not in self.learned:
            if not as_stored:
                shades.require_several(survey, reading, f"{self.column!r} of {source}")
            has_white = shades.takes_white and 255 in survey.counts[reading]
            self.learned["codes"] = [0, 255] if has_white else shades.codes
            self.learned["reading"] = reading
            if reading == "index" and max(self.written_codes()) < 256:
                self.learned["palette"] = bytes(survey.palette).hex()
        return reading

    def read(self, rows: Rows) -> Stream[int]:
        home, cells = cells_or_paths(self.column, rows)
        photos, size = self.photo.read(rows), (self.positions[1], self.positions[0])

        def mask_at(index: int) -> MaskFile:
            return self.opened(cells[index], home, rows.place(index, self.column))

        reading = self.reading_of(self.surveyed(mask_at, photos), rows.source)

        def fetch(index: int) -> tuple[np.ndarray, str]:
            mask = mask_at(index)
            require_photos_size(mask, *self.photo.own_form(photos, index))
            if reading != "alpha" and not self.reads_as_stored:
                refuse_hidden_twin(mask)
            # With 1 added, the border that padding brings has no class.
            image = Image.fromarray(self.shades.of_pixels(mask, reading) + 1)
            fitted = RESIZERS[self.photo.fit](image, size, Image.Resampling.NEAREST)
            return np.asarray(fitted, "int16") - 1, mask.name

        return Stream(np.arange(len(rows)), fetch, self.positions, "int16")

    def encode_with_gaps(self, examples: Examples) -> Values:
        return examples.y

    def targets(self, y: Tensor) -> Tensor:
        return super().targets(ops.cast(y, "int32"))

    def lessons(self) -> list[str]:
        return ["codes"]

    def prediction(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        top = index_of_largest(super().prediction(inputs, outputs))
        return ops.cast(top, "uint8" if len(self.stated) < 256 else "int32")

    def share(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return super().prediction(inputs, outputs)

    def from_share(self, mean: np.ndarray) -> np.ndarray:
        dtype = "uint8" if len(self.stated) < 256 else "int32"
        return np.asarray(mean.argmax(-1), dtype)

    def top_classes(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def about(self) -> dict[str, str | list[str]]:
        return super().about() | {"about": "Each pixel's index among `classes`."}

    def written_codes(self) -> list[int]:
        """Those of the classes, and then that of pixels with none."""
        codes = self.learned["codes"]
        return [*codes, codes[0] if self.ignore is None else shade_code(self.ignore)]

    def drawn(self, classes: np.ndarray, photos: Values, index: int) -> np.ndarray:
        """At the photo's own size. What a crop left out is ignored, or the first class."""
        sizes = np.array([self.photo.own_size(photos, index)[::-1], classes.shape])
        starts, spans = fitted_place(sizes[0], sizes[1], self.photo.fit)
        rows, columns = (
            np.floor((np.arange(own) + 0.5) * span / own + start).astype(int)
            for own, span, start in zip(sizes[0], spans, starts, strict=True)
        )
        codes = self.written_codes()
        bordered = np.pad(classes.astype(int), 1, constant_values=-1)
        ends = [
            np.clip(at + 1, 0, side + 1)
            for at, side in zip((rows, columns), sizes[1], strict=True)
        ]
        shades = [as_shade(code) for code in codes]
        if max(codes) >= COLOURS:
            shades = [
                shade if isinstance(shade, tuple) else (shade,) * 3 for shade in shades
            ]
        table = np.array(shades)
        table = table.astype("uint8" if table.max() < 256 else "uint16")
        return table.take(bordered[np.ix_(*ends)], 0)

    def warn_of_unseen_parts(self, photos: Values) -> None:
        sizes = np.array([self.photo.own_size(photos, at) for at in range(len(photos))])
        scales = sizes / self.positions[::-1]
        if count := np.sum(scales.min(1) < 0.99 * scales.max(1)):
            problem = f'fit="crop" hides part of {count} images, and their masks have the first class there'
            tell(f'Warning: {problem}. State `ignore` to mark it, or use fit="pad".')

    def finished(self, predictions: np.ndarray, examples: Examples) -> np.ndarray:
        photos = examples.inputs[self.of]
        if self.photo.fit == "crop" and self.ignore is None:
            self.warn_of_unseen_parts(photos)
        palette = list(bytes.fromhex(self.learned.get("palette", "")))
        pictures = [
            Picture(functools.partial(self.drawn, classes, photos, index), palette)
            for index, classes in enumerate(predictions)
        ]
        return np.array(pictures, object)

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        return {heading: predictions}


class BinaryMask(Mask, BinaryLabel):
    """From a model with one output for each pixel."""
