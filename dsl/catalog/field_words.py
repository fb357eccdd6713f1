"""The words that `input` and `output` take."""

import re

from . import kinds as k
from .slots import CLASSES, LOSS, METRICS, RESCALE, Slot, Word

DATE_PARTS = ("year", "month", "day", "day_of_year", "weekday", "hour", "minute")
# What only an output takes.
SCORING = {"loss": LOSS, "metrics": METRICS, "weight": Slot(k.NOT_NEGATIVE | k.NONE, None, True)}

_COLUMN, _COLUMNS, _SHAPE = Slot(k.NAME), Slot(k.one_or_list(k.NAME)), k.list_of(k.COUNT)
_MISSING = Slot(k.one_of("error", "skip"), "error")
_TRANSFORM = Slot(k.one_of("log", "log1p") | k.NONE, None)
_COLOUR = k.Expects('a colour such as "#ff0000"', lambda value: bool(re.fullmatch("#[0-9a-fA-F]{6}", str(value))))
_SHADE = k.whole(0, 65535) | _COLOUR | k.list_of(k.whole(0, 255), 3)

FIELD_WORDS = {
    "numbers": Word(
        "input",
        "Columns of numbers",
        {
            "columns": _COLUMNS,
            "missing": Slot(k.one_of("error", "mean", "median") | k.NUMBER, "median"),
            "scale": Slot(k.one_of("standard", "quantile") | k.NONE, "standard"),
            "count": Slot(k.COUNT | k.NONE, None),
        },
    ),
    "category": Word("input", "A column as an id, for an Embedding", {"column": _COLUMN, "size": Slot(k.whole(2))}),
    "one_hot": Word("input", "Columns as 0s and 1s", {"sizes": Slot(k.map_of(k.whole(1, 100_000)))}),
    "date": Word(
        "input",
        "The parts of a date",
        {
            "column": _COLUMN,
            "parts": Slot(k.list_of(k.one_of(*DATE_PARTS)), ("year", "month", "weekday")),
            "format": Slot(k.NAME | k.NONE, None),
        },
    ),
    "image": Word(
        "input or output",
        "Pixels, from files, bytes or arrays",
        {
            "column": _COLUMN,
            "shape": Slot(_SHAPE),
            "rescale": RESCALE,
            "standardize": Slot(k.FLAG | k.NONE, False),
            "fit": Slot(k.one_of("stretch", "crop", "pad"), "stretch"),
            **SCORING,
        },
    ),
    "array": Word(
        "input or output",
        "An array, as it is",
        {"column": _COLUMN, "shape": Slot(_SHAPE), "dtype": Slot(k.one_of("float32", "int32"), "float32"), **SCORING},
    ),
    "text": Word(
        "input",
        "Text as ids, with 0 for padding",
        {
            "column": _COLUMN,
            "length": Slot(k.COUNT),
            "vocabulary": Slot(k.whole(3) | k.NONE, None),
            "by": Slot(k.one_of("word", "character", "subword"), "word"),
            "tokenizer": Slot(k.NAME | k.NONE, None),
            "revision": Slot(k.NAME | k.NONE, None),
        },
    ),
    "audio": Word(
        "input", "Mono samples", {"column": _COLUMN, "rate": Slot(k.whole(1, 10**6)), "seconds": Slot(k.POSITIVE)}
    ),
    "past": Word("input", "The rows before a moment", {"columns": _COLUMNS, "steps": Slot(k.COUNT)}),
    "noise": Word("input", "Normal draws, from the seed and the step", {"shape": Slot(_SHAPE)}),
    "future": Word(
        "output",
        "The rows from a moment on",
        {"columns": _COLUMNS, "steps": Slot(k.COUNT), "transform": _TRANSFORM, **SCORING},
    ),
    "mask": Word(
        "output",
        "A class for each pixel of the image input",
        {
            "column": _COLUMN,
            "classes": Slot(CLASSES | k.map_of(_SHADE)),
            "ignore": Slot(_SHADE | k.NONE, None),
            **SCORING,
        },
    ),
    "next_token": Word("output", "A text input, one step on", {"input": _COLUMN, **SCORING}),
    "label": Word(
        "output",
        "One class",
        {
            "column": _COLUMN,
            "classes": Slot(CLASSES),
            "shape": Slot(_SHAPE, ()),
            "ignore": Slot(k.NAME | k.INTEGER | k.NONE, None),
            "missing": _MISSING,
            **SCORING,
        },
    ),
    "labels": Word(
        "output", "Several classes", {"column": _COLUMNS, "classes": Slot(CLASSES), "missing": _MISSING, **SCORING}
    ),
    "number": Word(
        "output",
        "One number or several",
        {
            "columns": _COLUMNS,
            "transform": _TRANSFORM,
            "missing": _MISSING,
            **SCORING,
        },
    ),
}


def words_for(role: str) -> list[str]:
    return [name for name, word in FIELD_WORDS.items() if role in word.kind.split()]
