"""Comparing the names of columns, categories and classes."""

import re
import unicodedata


def fold(text: object) -> str:
    """Letter case, stray spaces and "1.0" for "1" make no difference to a name."""
    words = unicodedata.normalize("NFKC", str(text)).casefold().split()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(words))
