"""From predictions to the columns of a prediction file, and to cells that any format holds."""

from collections.abc import Mapping
from typing import IO

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples
from ..fields.collection import Fields
from ..fields.output import Columns, Picture
from ..io.libraries import library_for


def shown_column(examples: Examples, column: str, may_lack: bool = False) -> np.ndarray:
    if column not in examples.shown and not may_lack:
        problem = f"{examples.source} has no column {column!r}"
        raise ScriptError(f"{problem}, which the spec's `infer` names.")
    return examples.shown.get(column, np.full(len(examples), "", object))


def predicted_columns(
    fields: Fields,
    examples: Examples,
    predictions: Mapping[str, np.ndarray],
    contents: Mapping[str, str],
    more: Columns,
) -> Columns:
    """`contents` says what goes under each heading, as in "value", "price.value" or "column:city"."""
    columns: Columns = {}
    for heading, content in contents.items():
        name, _, word = content.rpartition(".")
        source, _, column = content.partition(":")
        if content == "id":
            own = {heading: examples.all_ids()}
        elif column:
            own = {heading: shown_column(examples, column, may_lack=source == "target")}
        else:
            output = fields.outputs[name] if name else fields.output
            finished = output.finished(predictions[output.name], examples)
            own = output.columns(heading, word, finished)
        if twice := own.keys() & columns.keys():
            raise ScriptError(
                f"Two columns would be named {min(twice)!r}: set `infer.columns`."
            )
        columns |= own
    for heading, values in more.items():
        columns[heading + "_" * (heading in columns)] = values
    others = (output.laid_out(columns, examples) for output in fields.outputs.values())
    return next(filter(None, others), columns)


def as_plain(value: object) -> object:
    """In JSON's types. A float32 is the decimal that it prints as."""
    if isinstance(value, np.ndarray | list):
        return [as_plain(part) for part in value]
    if isinstance(value, float | np.floating):
        return float(str(value)) if np.isfinite(value) else None
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    return value if isinstance(value, int | str | None) else str(value)


def spelled_times(times: np.ndarray) -> np.ndarray:
    """With the digits that they need, and no more."""
    is_gap = np.isnat(times)
    units = (f"datetime64[{unit}]" for unit in ("D", "s", "ms", "us", "ns"))
    unit = next(
        unit for unit in units if (is_gap | (times.astype(unit) == times)).all()
    )
    texts = np.char.replace(times.astype(unit).astype(str), "T", " ").astype(object)
    texts[is_gap] = None
    return texts


def save_picture(picture: Picture, file: str | IO[bytes]) -> None:
    image, pixels = library_for("Writing images", "PIL.Image"), picture.draw()
    drawn = image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    if picture.palette:
        drawn.putpalette(picture.palette)
    drawn.save(file, "PNG")
