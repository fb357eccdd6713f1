"""Comparing and showing the names of columns, categories and classes."""

import re
import unicodedata

# Unlike "none" and "-", these are too seldom a name to be taken for one unasked.
MISSING_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "?")
EMPTY_CELLS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
# "1,000" and "1.000" are left alone, as either may be a thousand.
NEEDLESS_DECIMALS = re.compile(r"(?!-?[1-9]\d{0,2}[.,]000$)(-?\d+)[.,]0+")
MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d:\d\d)(?:\.0+)?")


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


def category_key(text: str) -> str:
    """As `fold`, but "2,5" is "2.5", and a moment is the same however a library prints it."""
    name = fold(text)
    if moment := MOMENT.fullmatch(name):
        return f"{moment[1]} {moment[2]}".removesuffix(" 00:00:00")
    return re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", name) if "," in name else name
