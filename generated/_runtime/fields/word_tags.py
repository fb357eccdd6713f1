"""Telling tags that were given for each word from tags for each token."""

from collections.abc import Callable

import numpy as np

from ..examples.examples import Values, in_chunks

MOST_STRAY_ROWS = 0.1  # of those that show which it is


def first_tagged_by_word(
    texts: Values,
    tags: Values,
    tokens: Callable[[np.ndarray, int], np.ndarray],
) -> int | None:
    """Where the two would differ, only tags by token go on past the number of words."""
    found = []
    for chunk, y in zip(in_chunks(texts), in_chunks(tags), strict=True):
        words, length = [text.split() for text in chunk], y.shape[1]
        counts = np.array(list(map(len, words)))
        # What comes before the last word decides where its tag lands.
        starts = np.array([" ".join(own[:-1]) for own in words], object)
        before = (tokens(starts, length) >= 0).sum(1)
        slides = (before != counts - 1) & (counts > 0) & (counts < length)
        # A row is filled with what is ignored, or else with its last tag.
        is_tag = (y >= 0) & (y != y[:, -1:])
        goes_on = (is_tag & (np.arange(length) >= counts[:, None])).any(1)
        has_one_a_word = (y[:, -1] < 0) & (is_tag.sum(1) == counts)
        found.append(slides & [goes_on, ~goes_on, ~goes_on & has_one_a_word])
    by_token, may_be_by_word, by_word = np.concatenate(found, 1)
    if by_token.sum() > MOST_STRAY_ROWS * (by_token | by_word).sum():
        return None
    return int(may_be_by_word.argmax()) if may_be_by_word.any() else None
