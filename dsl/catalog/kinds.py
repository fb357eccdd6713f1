"""Kinds of value that an argument or a setting may hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..plan.expressions import Made
from .records import Map, Quantity


@dataclass(frozen=True)
class Expects:
    words: str  # completes "must be ..."
    accepts: Callable[[Any], bool]
    choices: tuple[str, ...] = ()

    def __or__(self, other: "Expects") -> "Expects":
        return Expects(
            f"{self.words}, or {other.words}",
            lambda value: self.accepts(value) or other.accepts(value),
            self.choices + other.choices,
        )


def is_whole(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def number(words: str, fits: Callable[[float], bool]) -> Expects:
    return Expects(words, lambda value: is_number(value) and fits(value))


def whole(least: int, most: int = 2**31 - 1) -> Expects:
    span = f"from {least} to {most:,}"
    return Expects(f"a whole number {span}", lambda value: is_whole(value) and least <= value <= most)


def one_of(*words: str) -> Expects:
    quoted = [f'"{each}"' for each in words]
    listed = " or ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
    return Expects(listed, lambda value: isinstance(value, str) and value in words, words)


def list_of(item: Expects, length: int | None = None) -> Expects:
    def accepts(value: object) -> bool:
        return (
            isinstance(value, tuple)
            and not isinstance(value, Map)
            and length in (None, len(value))
            and all(map(item.accepts, value))
        )

    size = "" if length is None else f" of {length}"
    return Expects(f"a list{size} where each is {item.words}", accepts, item.choices)


def one_or_list(item: Expects, length: int | None = None) -> Expects:
    many = list_of(item, length)
    words = f"{item.words}, or a list of {length or 'them'}"
    return Expects(words, (item | many).accepts)


def made_by(module: str, words: str) -> Expects:
    """An object from `keras.<module>`, or one of the user's own."""
    return Expects(
        words, lambda value: isinstance(value, Made) and (value.path.startswith(module) or ":" in value.path)
    )


def word(*names: str) -> Expects:
    listed = ", ".join(f"`{each}(...)`" for each in names)
    words = listed if len(names) == 1 else f"one of {listed}"
    return Expects(words, lambda value: isinstance(value, Made) and value.path in names)


def quantity(amount: Expects, *units: str) -> Expects:
    return Expects(
        f"{amount.words} with the unit {' or '.join(f'`{each}`' for each in units)}",
        lambda value: isinstance(value, Quantity) and value.unit in units and amount.accepts(value.amount),
    )


def map_of(item: Expects) -> Expects:
    return Expects(
        f"a map from names to {item.words}",
        lambda value: isinstance(value, Map)
        and all(isinstance(key, str) and item.accepts(each) for key, each in value),
        item.choices,
    )


ANYTHING = Expects("anything", lambda _: True)
NONE = Expects("none", lambda value: value is None)
FLAG = Expects("true or false", lambda value: isinstance(value, bool))
TEXT = Expects("a string", lambda value: isinstance(value, str))
NAME = Expects("a string that is not empty", lambda value: isinstance(value, str) and bool(value))
NUMBER = Expects("a number", is_number)
INTEGER = Expects("a whole number", is_whole)
COUNT = Expects("a whole number above 0", whole(1).accepts)
SIZE = Expects("a whole number, 0 or more", whole(0).accepts)
POSITIVE = number("a number above 0", lambda value: value > 0)
NOT_NEGATIVE = number("a number, 0 or more", lambda value: value >= 0)
FRACTION = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
RATE = number("a number from 0 up to, but not including, 1", lambda value: 0 <= value < 1)
SHARE = number("a number above 0 and below 1", lambda value: 0 < value < 1)
