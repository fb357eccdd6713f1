"""Masks as files, and drawn over their photos."""

import collections
import itertools
import os
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..errors import ScriptError
from ..examples.class_colours import draw_classes
from ..examples.drawing import viewable
from ..examples.examples import Examples
from ..examples.streams import Stream
from ..fields.mask import Mask
from ..fields.output import Columns, Picture
from ..io.ledger import writing
from ..sources.image_files import has_image_ending
from ..sources.tables.formats import has_table_ending
from .cells import save_picture
from .predictions import stage_predictions
from .predictor import Predictor, Scores
from .trained import Trained

SHOWN_MASKS = 4


def mask_names(ids: Iterable[object], taken: set[str]) -> list[str]:
    """After each photo, or by position where that would not do for a file's name.

    `taken` has the names of a stream's earlier masks, and gets these.
    """
    paths = [str(id).replace("\\", "/") for id in ids]
    stems = [
        posixpath.splitext(path)[0] if has_image_ending(path) else path
        for path in paths
    ]
    positions = [str(len(taken) + index) for index in range(len(paths))]
    for names in (stems, paths, positions):
        are_safe = not any(
            {"", ".", ".."} & set(name.split("/")) or ":" in name for name in names
        )
        if are_safe and len(new := {name.casefold() for name in names} - taken) == len(
            names
        ):
            taken |= new
            return [f"{name}.png" for name in names]
    raise ScriptError(
        f"The ids from {paths[0]!r} on repeat earlier ones, so they can't name masks."
    )


def require_other_folder(folder: str, sources: Sequence[str]) -> None:
    """Masks have their photos' names, so they would replace photos or true masks."""
    if os.path.isfile(folder) or has_table_ending(folder):
        raise ScriptError(
            f"Masks are written into a folder, but --output is the file {folder}."
        )
    for source in sources:
        home = Path(
            source if os.path.isdir(source) else os.path.dirname(source)
        ).resolve()
        inside = Path(folder).resolve()
        if inside == home or (os.path.isdir(source) and inside.is_relative_to(home)):
            raise ScriptError(
                f"The masks would be written among the files of {source}: change --output."
            )


def write_masks(
    trained: Trained, examples: Examples, folder: str | None, spare: Sequence[str] = ()
) -> None:
    """A PNG file for each example, and a table if there is more to tell."""
    staging = trained.run.staging(folder)
    folder = folder or trained.run.path("predictions")
    homes = [examples.source, *spare]
    for values in (examples.inputs | examples.targets).values():
        if isinstance(values, Stream):  # a table may list files anywhere
            homes += [
                name
                for name in [values.fetch(values.keys[0])[1]]
                if os.path.isfile(name)
            ]
    require_other_folder(folder, homes)
    parts = trained.in_parts(examples)
    if not trained.backend.is_chief:
        collections.deque(parts, 0)  # the other processes predict too
        return
    taken: set[str] = set()

    def with_masks_saved(part: Examples, columns: Columns) -> Columns:
        own = mask_names(part.all_ids(), taken)
        drawn = [key for key, cells in columns.items() if isinstance(cells[0], Picture)]
        for at, heading in enumerate(drawn):
            inner = f"{heading if heading.isidentifier() else at}/" * (len(drawn) > 1)
            for name, picture in zip(own, columns[heading], strict=True):
                save_picture(picture, stage(os.path.join(folder, inner + name)))
            columns[heading] = np.array([inner + name for name in own], object)
        return columns if len(columns) > len(drawn) + 1 else {}

    with staging as stage:
        tables = itertools.starmap(with_masks_saved, parts)
        if first := next(tables):
            stage_predictions(
                stage,
                os.path.join(folder, "predictions.csv"),
                itertools.chain([first], tables),
            )
        collections.deque(tables, 0)
    print(f"Wrote the masks{' and predictions.csv' * bool(first)} to {folder}.")


def report_masks(predictor: Predictor, folder: str) -> Scores:
    """Draw masks.png: some photos, plain and under their true and predicted masks."""
    examples = predictor.examples
    masks = [out for out in predictor.fields.outputs.values() if isinstance(out, Mask)]
    rows = np.unique(np.linspace(0, len(examples) - 1, SHOWN_MASKS).astype(int))
    photos = viewable(np.asarray(examples.inputs[masks[0].of][rows]))
    layers: dict[str, np.ndarray | None] = {"image": None}
    for mask in masks:
        layers[f"true {mask.name}"] = np.asarray(examples.targets[mask.name][rows])
        layers[f"predicted {mask.name}"] = predictor.predictions[mask.name][rows]
    figure = Figure(figsize=(3 * len(layers), 3 * len(rows)), layout="constrained")
    for at, panels in enumerate(figure.subplots(len(rows), len(layers), squeeze=False)):
        for axes, (title, layer) in zip(panels, layers.items(), strict=True):
            axes.imshow(photos[at], cmap="gray", vmin=0, vmax=1)
            axes.set_title(title, parse_math=False)
            axes.set_axis_off()
            if layer is not None:
                draw_classes(axes, layer[at])
    if predictor.backend.is_chief:
        with writing(folder, "masks.png") as path:
            figure.savefig(path)
    return {}
