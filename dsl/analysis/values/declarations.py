"""The statements `input` and `output`, each by itself."""

import re

from ...catalog.records import UNKNOWN
from ...kinds import KINDS, words_for
from ...kinds.base import SCORING, Problem, folded
from ...plan import expressions as e
from ...plan.fields import Declaration
from ...syntax import tree
from . import codes
from .calls import word_argument
from .report import Report
from .values import Val, blame, show, unknown

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def columns_read(declared: Declaration) -> list[str]:
    """A pattern of paths reads those in its braces."""
    in_pattern = _PLACEHOLDER.findall(declared.columns[0]) if KINDS[declared.word].takes_patterns else []
    return [] if declared.word == "next_token" else in_pattern or declared.columns


def declaration_of(val: Val) -> Declaration:
    kind = KINDS[val.value.path]
    slots = {name: slot for name, slot in kind.word.slots.items() if name not in SCORING}
    arguments = {name: word_argument(val, name) for name in slots}
    stated = (name for name, each in arguments.items() if each.value != slots[name].default or each.params)
    size = kind.size({name: each.value for name, each in arguments.items()})
    of = declaration_of(val.items[0]) if kind.naming else None
    if of and val.value.path == "next_token":
        size = of.size
    settings = tuple((name, each.setting()) for name, each in arguments.items())
    return Declaration(val.value.path, settings, tuple(stated), size, of)


def _problem(declared: Declaration, role: str) -> Problem | None:
    first, columns = declared.arguments[0][0], list(map(folded, declared.columns))
    if not columns and declared.word != "noise":
        return first, "this reads no column", ""
    if len(set(columns)) < len(columns):
        twice = next(column for at, column in enumerate(declared.columns) if columns[at] in columns[:at])
        return first, f"the column {show(twice)} is listed twice", "remove one"
    return KINDS[declared.word].problem(declared, role)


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
