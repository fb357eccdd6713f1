"""Telling which of a column's different cells were taken as one, or as missing."""

import collections
from collections.abc import Callable, Collection, Hashable, Iterable

from ..account import tell
from ..names import fold, shortened

KEEPING_CASE = 'case="keep" keeps letter case'
SHOWN_GROUPS = 20


def groups_by(texts: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    """Those of two or more texts that have the same key."""
    groups = collections.defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return sorted(sorted(group) for group in groups.values() if group[1:])


def some_groups(groups: list[list[str]]) -> str:
    shown = ", ".join(shortened(group, 200) for group in groups[:SHOWN_GROUPS])
    more = len(groups) - SHOWN_GROUPS
    return shown + f" and {more:,} more" * (more > 0)


def tell_of_spellings(
    where: str, texts: Collection[str], key: Callable[[str], Hashable], advice: str = ""
) -> None:
    """Of different `texts`, of which those with the same key are one value."""
    if len(texts) < 2:
        return
    keys = {text: key(text) for text in texts}
    if joined := groups_by(texts, keys.__getitem__):
        by_case = any(groups_by(group, str.lower) for group in joined)
        hint = f"; {advice}" if advice and by_case else ""
        tell(
            f"{where} has spellings that are taken as one: {some_groups(joined)}{hint}."
        )
    alike = [own for own in groups_by(texts, fold) if len({*map(keys.get, own)}) > 1]
    if alike:
        tell(
            f"{where} has values that look alike, and stay apart: {some_groups(alike)}."
        )


def tell_of_missing_words(where: str, texts: Iterable[str]) -> None:
    if words := sorted(set(filter(None, texts))):
        tell(f"{where}: took {', '.join(map(repr, words))} as missing.")
