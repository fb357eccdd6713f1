"""Comparing and showing the names of columns, categories and classes."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, ParamSpec, TypeAlias, TypeVar, cast

# Unlike "none" and "-", these are too seldom a name to be taken for one unasked.
MISSING_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "?")
EMPTY_CELLS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
# "1,000" and "1.000" are left alone, as either may be a thousand.
NEEDLESS_DECIMALS = re.compile(r"(?!-?[1-9]\d{0,2}[.,]000$)(-?\d+)[.,]0+")
MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d)(?:\.0+)?")
# Signs such as the 2 of a square metre, which Unicode would also write more plainly.
MEANINGFUL_FORMS = ("<super>", "<sub>", "<circle>", "<fraction>", "<font>")

# A word's lower, upper and title forms "join". Only stored runs "ignore" all case.
Case: TypeAlias = Literal["join", "keep", "ignore"]
TextArguments = ParamSpec("TextArguments")
OfText = TypeVar("OfText")


def remembering_short_texts(
    function: Callable[TextArguments, OfText],
) -> Callable[TextArguments, OfText]:
    """For a function of a text. Rows that come one at a time bring the same ones again and again."""
    remembering = cast(
        Callable[TextArguments, OfText], functools.lru_cache(4096)(function)
    )

    def call(*given: TextArguments.args, **named: TextArguments.kwargs) -> OfText:
        is_short = type(given[0]) is str and len(given[0]) <= 100
        return (remembering if is_short else function)(*given, **named)

    return call


@remembering_short_texts
def fold(text: object) -> str:
    """Letter case, stray spaces and "1.0" for "1" make no difference to a name."""
    name = " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())
    whole = NEEDLESS_DECIMALS.fullmatch(name)
    return whole[1] if whole else name


def shortened(value: object, most: int = 80) -> str:
    text = repr(value)
    return text if len(text) <= most else f"{text[:most]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def spelling(text: object) -> str:
    """Stray spaces, and the several ways to encode one letter, make no difference."""
    if not (name := str(text)).isascii():
        pieces = (
            (
                sign
                if unicodedata.decomposition(sign).startswith(MEANINGFUL_FORMS)
                else unicodedata.normalize("NFKD", sign)
            )
            for sign in name
        )
        name = unicodedata.normalize("NFC", "".join(pieces))
    return " ".join(name.split())


def has_own_case(name: str) -> bool:
    """Whether a word of it, as "mW" is, is in none of lower, upper and title case."""
    if name.islower() or name.isupper():
        return False
    for word in re.findall(r"[^\W_]+", name):
        capitals = [sign.isupper() for sign in word if sign.isupper() or sign.islower()]
        if any(capitals[1:]) and not all(capitals):
            return True
    return False


def name_key(text: object, case: Case) -> str:
    """What is the same for all the ways to type one value."""
    if case == "ignore":
        return fold(text)
    name = spelling(text)
    if whole := NEEDLESS_DECIMALS.fullmatch(name):
        return whole[1]
    return name if case == "keep" or has_own_case(name) else name.lower()


@remembering_short_texts
def category_key(text: object, case: Case) -> str:
    """As `name_key`, but "2,5" is "2.5", and a moment is the same however it is printed."""
    name = name_key(text, case)
    if moment := MOMENT.fullmatch(name):
        return f"{moment[1]} {moment[2]}".removesuffix(" 00:00:00")
    return re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", name) if "," in name else name


def means_missing(text: object, case: Case) -> bool:
    """Where case counts, "Na" is sodium."""
    is_a_name = case == "keep" and spelling(text) in ("Na", "Nan", "Null")
    return fold(text) in MISSING_LABELS and not is_a_name


def finder_of(
    names: Sequence[object], case: Case, *keys: Callable[[object, Case], str]
) -> Callable[[object], int]:
    """Gives a text's index: of the name spelled so, or else of the only one with its key.

    It gives -1 where there is none.
    """
    exact = {spelling(name): index for index, name in enumerate(names)}
    by_key: list[dict[str, int]] = [{} for _ in keys]
    for key, known in zip(keys, by_key, strict=True):
        for index, name in enumerate(names):
            own = key(name, case)
            known[own] = -1 if own in known else index

    def find(text: object) -> int:
        if (name := spelling(text)) in exact:
            return exact[name]
        for key, known in zip(keys, by_key, strict=True):
            if (own := key(text, case)) in known:
                return known[own]
        return -1

    return find


def id_column_among(names: Iterable[str]) -> str | None:
    """The one that names the rows where a spec states none."""
    return "id" if list(map(fold, names)).count("id") == 1 else None


def group_key(text: str) -> str:
    """A file with a gap among its numbers writes 7 as 7.0."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)
