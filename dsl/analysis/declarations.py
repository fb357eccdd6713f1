"""The statements `input` and `output`, each by itself."""

import re
from typing import Any

from ..catalog.field_words import FIELD_WORDS, SCORING, words_for
from ..catalog.hub import HUB, facts_of
from ..catalog.records import UNKNOWN, Map
from ..plan import expressions as e
from ..plan.fields import Declaration
from ..syntax import tree
from . import codes
from .calls import word_argument
from .report import Report
from .values import Val, blame, show, unknown

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_MOST_MASK_CLASSES = 30_000
_Problem = tuple[str, str, str]  # the argument at fault, a message and a hint


def folded(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def columns_read(declared: Declaration) -> list[str]:
    """A pattern of paths reads those in its braces."""
    in_pattern = _PLACEHOLDER.findall(declared.columns[0]) if declared.word in ("image", "audio", "mask") else []
    return [] if declared.word == "next_token" else in_pattern or declared.columns


def _size(word: str, given: dict[str, Any]) -> int | None:
    match word:
        case "numbers" | "number" | "past" | "future":
            return given.get("count") or (1 if isinstance(given["columns"], str) else len(given["columns"]))
        case "category":
            return int(given["size"])
        case "one_hot":
            return sum(size for _, size in given["sizes"])
        case "date":
            return sum(1 if part == "year" else 2 for part in given["parts"])
        case "text":
            return given["vocabulary"] or facts_of(given["tokenizer"]).get("vocabulary")
        case "label" | "labels" | "mask":
            return len(given["classes"]) if isinstance(given["classes"], tuple) else int(given["classes"])
    return given["shape"][0] if word in ("array", "noise") and len(given["shape"]) == 1 else None


def declaration_of(val: Val) -> Declaration:
    slots = {name: slot for name, slot in FIELD_WORDS[val.value.path].slots.items() if name not in SCORING}
    arguments = {name: word_argument(val, name) for name in slots}
    stated = (name for name, each in arguments.items() if each.value != slots[name].default or each.params)
    size = _size(val.value.path, {name: each.value for name, each in arguments.items()})
    if val.value.path == "next_token":
        size = declaration_of(val.items[0]).size
    return Declaration(
        val.value.path, tuple((name, each.setting()) for name, each in arguments.items()), tuple(stated), size
    )


def _numbers_problem(declared: Declaration) -> _Problem | None:
    count, has_pattern = declared["count"].value, any("*" in column for column in declared.columns)
    if count is None and has_pattern and isinstance(declared["columns"].value, str):
        return "columns", "a pattern needs the number of its columns", "add `count=`"
    if count not in (None, len(declared.columns)) and not has_pattern:
        return "count", f"{len(declared.columns)} columns are listed, not {count}", "`count` is for a pattern with `*`"
    return None


def _dense_problem(declared: Declaration, role: str) -> _Problem | None:
    shape = declared["shape"].value
    if declared.word == "array":
        return (
            ("dtype", "a dense target is float32", "for classes use `label` with a `shape`")
            if (role == "output" and "dtype" in declared.stated)
            else None
        )
    if len(shape) != 2 and shape[2:] not in ((1,), (3,), (4,)):
        return "shape", "an image's shape is (height, width), or that with 1, 3 or 4 channels", "or use `array`"
    if role == "output" and declared["standardize"].value:
        return "standardize", "a target image can't be standardized", "use `rescale`"
    return None


def _classes_problem(declared: Declaration) -> _Problem | None:
    classes, columns = declared["classes"].value, declared.columns
    if isinstance(classes, tuple) and len(set(map(folded, classes))) < max(len(classes), 2):
        return "classes", "`classes` needs two or more names that differ by more than letter case", ""
    if declared.word == "labels":
        is_right = len(columns) in (1, declared.size)
        return None if is_right else ("column", f"there are {len(columns)} columns for {declared.size} classes", "")
    ignore = declared["ignore"].value
    if declared["shape"].value and isinstance(ignore, str):
        return "ignore", "the labels of positions are whole numbers", ""
    if declared["shape"].value and "missing" in declared.stated:
        return "missing", "a position can't be empty", "give it a number of its own, and name that in `ignore`"
    return None


def format_problem(format: str | None) -> tuple[str, str] | None:
    """Of a date's format, with a hint."""
    if format is None:
        return None
    found, hint = re.findall("%(.)", format.replace("%%", "")), 'write it as Python does, such as "%d.%m.%Y %H:%M"'
    if not found or set(found) - set("aAwdbBmyYHIpMSfzZjUWcxXGuV"):
        return "this is not a date's format", hint
    if len(set(found)) < len(found) or ("M" in found and not {"H", "I"} & set(found)):
        return "`%m` is the month and `%M` the minute, and each part comes once", hint
    return None


def _text_problem(declared: Declaration) -> _Problem | None:
    tokenizer, vocabulary = declared["tokenizer"].value, declared["vocabulary"].value
    if tokenizer is None and vocabulary is None:
        return "column", "a text needs `vocabulary`, or a `tokenizer`", "add `vocabulary=10000`"
    if tokenizer and "by" in declared.stated:
        return "by", "a tokenizer splits text in its own way", "remove `by`"
    if declared["revision"].value and not str(tokenizer).startswith(HUB):
        return "revision", f"only an {HUB} tokenizer has a revision", "remove it"
    if vocabulary and vocabulary < (size := facts_of(tokenizer).get("vocabulary", 0)):
        return "vocabulary", f"this tokenizer has {size:,} tokens", "remove `vocabulary`"
    return None


def _shade(value: Any) -> object:
    return tuple(bytes.fromhex(value[1:])) if isinstance(value, str) else value


def _mask_problem(declared: Declaration) -> _Problem | None:
    classes, ignore, size = declared["classes"].value, declared["ignore"].value, declared.size or 0
    names = list(dict(classes)) if isinstance(classes, Map) else classes if isinstance(classes, tuple) else range(size)
    shades = [_shade(value) for _, value in classes] if isinstance(classes, Map) else list(range(size))
    if not 2 <= len(set(map(folded, names))) == size:
        return "classes", "`classes` needs two or more names that differ by more than letter case", ""
    if len(set(shades)) < size:
        return "classes", "two classes have the same value", ""
    return ("ignore", "this is also a class", "leave it out of `classes`") if _shade(ignore) in shades else None


def _problem(declared: Declaration, role: str) -> _Problem | None:
    first, columns = declared.arguments[0][0], list(map(folded, declared.columns))
    if not columns and declared.word != "noise":
        return first, "this reads no column", ""
    if len(set(columns)) < len(columns):
        twice = next(column for at, column in enumerate(declared.columns) if columns[at] in columns[:at])
        return first, f"the column {show(twice)} is listed twice", "remove one"
    match declared.word:
        case "numbers":
            return _numbers_problem(declared)
        case "date" if len(set(parts := declared["parts"].value)) < max(len(parts), 1):
            return "parts", "`parts` needs one or more parts, each once", ""
        case "date" if problem := format_problem(declared["format"].value):
            return "format", *problem
        case "text":
            return _text_problem(declared)
        case "mask" if (declared.size or 0) > _MOST_MASK_CLASSES:
            return "classes", f"a mask has at most {_MOST_MASK_CLASSES:,} classes", ""
        case "mask":
            return _mask_problem(declared)
        case "audio" if not 1 <= declared["rate"].value * declared["seconds"].value < 2**31:
            return "seconds", "a clip has from 1 to 2 ** 31 samples", ""
        case "image" | "array":
            return _dense_problem(declared, role)
        case "label" | "labels":
            return _classes_problem(declared)
    return None


def checked_field(report: Report, node: tree.Field, val: Val) -> Val:
    """Its value, which is unknown after a mistake and none where it is turned off."""
    if val.value is UNKNOWN or val.value is None:
        return val
    words = words_for(node.role)
    if not (isinstance(val.value, e.Made) and val.value.path in words):
        hint = f"an {node.role} is one of {', '.join(f'`{word}(...)`' for word in words)}"
        blame(report, codes.FIELD, f"{show(val.value)} is not an {node.role}", val, hint)
        return unknown(val.span)
    declared = declaration_of(val)
    problem = _problem(declared, node.role)
    if node.role == "input" and (scoring := sorted(SCORING.keys() & val.arguments.keys())):
        problem = scoring[0], f"only an output takes `{scoring[0]}`", "remove it"
    if problem:
        blame(report, codes.FIELD, problem[1], word_argument(val, problem[0]), problem[2])
        return unknown(val.span)
    if declared.word == "image" and declared["standardize"].value and declared["rescale"].value:
        blame(report, codes.NO_EFFECT, "`rescale` has no effect: `standardize` undoes it", val.arguments["rescale"])
    return val
