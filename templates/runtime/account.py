"""The one account of what reading did to rows and values.

Whatever leaves out a row, or takes a value for anything but what was written, says so
here. A run prints each entry once, and keeps them all in its run.json.
"""

import contextlib
import re
import threading
from collections.abc import Iterator

OPEN_ACCOUNTS: list[list[str]] = []  # no context variable, as threads read data too


class Unprinted(list[str]):
    """An account whose owner shows the entries."""


class Repeats(threading.local):
    kinds: set[str] | None = (
        None  # of the entries that were told, inside `telling_once`
    )
    is_silent = False


REPEATS = Repeats()


@contextlib.contextmanager
def telling_once(kinds: set[str], is_silent: bool = False) -> Iterator[None]:
    """For the parts of a stream, each of which would say the same of other rows."""
    before, REPEATS.kinds, REPEATS.is_silent = dict(vars(REPEATS)), kinds, is_silent
    try:
        yield
    finally:
        vars(REPEATS).clear()
        vars(REPEATS).update(before)


def kind_of_entry(entry: str) -> str:
    """The first name that it quotes, and its words with no numbers, paths or values."""
    quoted = r"'[^']*'"
    words = re.sub(rf"{quoted}|\S*[\d/]\S*|s\b|[^\w\s]", "", entry).split()
    return " ".join([*re.findall(quoted, entry)[:1], *words[:12]])


def tell(entry: str) -> None:
    if REPEATS.kinds is not None:
        earlier = (own for account in OPEN_ACCOUNTS for own in account)
        kind = kind_of_entry(entry)
        is_known = kind in REPEATS.kinds or kind in map(kind_of_entry, earlier)
        REPEATS.kinds.add(kind)
        if is_known or REPEATS.is_silent:
            return
        entry += " Later rows may have more."
    if not any(entry in own or isinstance(own, Unprinted) for own in OPEN_ACCOUNTS):
        print(entry)
    for account in OPEN_ACCOUNTS:
        if entry not in account:
            account.append(entry)


@contextlib.contextmanager
def accounting(is_printed: bool = True) -> Iterator[list[str]]:
    """Yield the entries that are told inside it. It may lie inside another."""
    entries: list[str] = [] if is_printed else Unprinted()
    OPEN_ACCOUNTS.append(entries)
    try:
        yield entries
    finally:
        OPEN_ACCOUNTS[:] = [own for own in OPEN_ACCOUNTS if own is not entries]
