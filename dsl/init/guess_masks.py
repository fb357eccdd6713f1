"""Drafts a spec from a folder of photos and a folder of their masks."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.sources.image_files import has_image_ending, list_images
from ..templates.runtime.sources.paired import paired_rows
from .draft_recipes import UNET_STRIDE, unet_recipe
from .drafts import Draft, quoted
from .guess_images import SPLIT_NAMES, image_shape, subfolder
from .guess_shades import mask_classes

_PHOTOS = "(jpeg)?images?|imgs?|photos?|pictures?|frames?|inputs?"
_MASKS = "masks?|labels?|annotations?|anns?|segmentations?(class)?|segs?|trimaps?|targets?|gt|ground[ _-]?truths?"
_LARGEST_SIDE = 128


class Pair(NamedTuple):
    photos: str
    masks: str | None

    @property
    def has_masks(self) -> bool:
        return bool(self.masks and list_images(self.masks, has_image_ending))

    @property
    def source(self) -> str:
        return f"paired(image={quoted(self.photos)}{f', mask={quoted(self.masks)}' * self.has_masks})"


def _named(folder: str | None, pattern: str) -> str | None:
    names = (name for name in sorted(os.listdir(folder)) if re.fullmatch(pattern, name, re.I)) if folder else ()
    return next((path for name in names if os.path.isdir(path := os.path.join(folder or "", name))), None)


def _folders(folder: str, split: str, role: str) -> Iterator[str | None]:
    """As train/images, images/train and train_images."""
    prefix = "|".join(SPLIT_NAMES[split])
    yield _named(subfolder(folder, split), role)
    yield _named(_named(folder, role), prefix)
    yield _named(folder, f"({prefix})[ _-]?({role})")


def _pair_of(folder: str, split: str) -> Pair | None:
    photos, masks = (next(filter(None, _folders(folder, split, role)), None) for role in (_PHOTOS, _MASKS))
    return Pair(photos, masks) if photos else None


def training_pair(folder: str) -> Pair | None:
    photos = _named(folder, _PHOTOS)
    pairs = (_pair_of(folder, "train"), Pair(photos, _named(folder, _MASKS)) if photos else None)
    return next((pair for pair in pairs if pair and pair.masks), None)


def draft_from_masks(folder: str, train: Pair, target: str | None, test: str | None) -> Draft:
    if not train.has_masks:
        raise ScriptError(f"{train.masks} has no images; each photo needs a mask that is one, such as a PNG file.")
    if target:
        raise ScriptError("--target has no use with photos and masks: the masks are the target.")
    if test and not os.path.isdir(test):
        raise ScriptError(f"{test} is not a folder, as --test must be with photos and masks.")
    files = paired_rows({"image": train.photos, "mask": str(train.masks)}).columns
    *sides, channels = image_shape(files["image"], _LARGEST_SIDE)
    shape = (*(max(round(side / UNET_STRIDE), 1) * UNET_STRIDE for side in sides), channels)
    draft = Draft(train.source, len(files["image"]))
    draft.guesses.append(
        f"{train.photos} has {draft.count:,} images, which are read at {shape}, and {train.masks} has their masks."
    )
    draft.recipe = unet_recipe(draft.count, shape, *mask_classes(files["mask"], draft.guesses))
    if (validation := _pair_of(folder, "validation")) and validation.has_masks:
        draft.validation = validation.source
    if test:
        draft.test = (training_pair(test) or Pair(_named(test, _PHOTOS) or test, None)).source
    elif found := _pair_of(folder, "test"):
        draft.test = found.source
    return draft
