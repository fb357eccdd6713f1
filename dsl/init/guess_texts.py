"""Tells prose from names and codes, and sizes a `text` input."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import regex

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.fields.tokenizing import PIECES, SPECIAL_TOKENS
from .drafts import Text

_Item = TypeVar("_Item")
_TOKEN = regex.compile(PIECES["word"], regex.VERSION1)
_NAMED_AS_NAMES = re.compile(r"name|address", re.IGNORECASE)
_JUDGED, _MEASURED = 1000, 50_000  # texts
_WORDS_IN_A_PHRASE, _WORDS_IN_A_REMARK, _WORDS_IN_A_SENTENCE = 2, 4, 8
_LONGEST, _MOST_TOKENS = 512, 20_000


def spread_over(items: Sequence[_Item], count: int = _MEASURED) -> Sequence[_Item]:
    return items[:: max(len(items) // count, 1)]


def is_prose(column: str, distinct: Sequence[str], is_all_there_is: bool = False) -> bool:
    """Its cells have several words, which other cells have too. Phrases serve where there is no other input."""
    tokens = (_TOKEN.findall(cell[:2000]) for cell in spread_over(distinct, _JUDGED) if cell)
    cells = [[token for token in cell if token[0].isalpha() and not re.search(r"\d", token)] for cell in tokens]
    words = [word for cell in cells for word in cell]
    holders = Counter(word for cell in cells for word in set(map(str.lower, cell)))
    if 3 * sum(holders[word.lower()] > 1 for word in words) <= len(words):
        return False
    if (length := len(words) / len(cells)) >= _WORDS_IN_A_SENTENCE:
        return True
    if _NAMED_AS_NAMES.search(column):
        return False
    has_few_capitals = 2 * sum(word[0].isupper() for word in words) < len(words)
    return length >= _WORDS_IN_A_PHRASE if is_all_there_is else length >= _WORDS_IN_A_REMARK and has_few_capitals


def text_input(column: str, texts: Sequence[str], guesses: list[str]) -> Text:
    counts, lengths = Counter[str](), []
    for text in spread_over(texts):
        counts.update(tokens := _TOKEN.findall(text.lower()))
        lengths += [len(tokens)] * bool(tokens)
    # Words seen once are left to the unknown token, which so gets trained.
    if not (repeated := sum(count > 1 for count in counts.values())):
        raise ScriptError("No word comes twice in the texts, so there is nothing to learn from them.")
    length = min(8 * math.ceil(np.percentile(lengths, 99) / 8), _LONGEST)
    found = Text(column, length, min(repeated + len(SPECIAL_TOKENS), _MOST_TOKENS))
    whole = math.floor(100 * np.mean(np.array(lengths) <= length))
    guesses.append(
        f"{column!r} is read as text, with a vocabulary of {found.vocabulary:,}; {whole}% of the texts fit in {length} tokens."
    )
    return found
