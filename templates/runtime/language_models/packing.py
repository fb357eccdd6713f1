"""From texts' tokens to rows of ids and of targets, where -1 is padding or not scored."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

TokenRows: TypeAlias = tuple[np.ndarray, np.ndarray]


class Tokens(NamedTuple):
    ids: np.ndarray
    are_scored: np.ndarray

    @property
    def size(self) -> int:
        """The positions that it takes. Its last token is only a target."""
        return len(self.ids) - 1


def end_to_end_rows(texts: Sequence[Tokens], length: int) -> TokenRows:
    """A text that does not fit goes on in the next row. `Transformer` tells of the marks."""
    ids = np.concatenate([np.zeros(0, "int32"), *(own.ids[:-1] for own in texts)])
    targets = np.concatenate(
        [ids[:0], *(np.where(own.are_scored, own.ids, -1)[1:] for own in texts)]
    )
    starts = np.unique(np.cumsum([own.size for own in texts], dtype=int))[:-1]
    starts = starts[starts % length > 0]
    ids[starts] = -2 - ids[starts]
    ids, targets = (
        np.pad(own, (0, -len(own) % length), constant_values=-1).reshape(-1, length)
        for own in (ids, targets)
    )
    return ids, targets


def rows_of_groups(groups: Sequence[Sequence[Tokens]], length: int) -> TokenRows:
    """Each group fits one row."""
    ids, targets = np.full((2, len(groups), length), -1, "int32")
    for at, group in enumerate(groups):
        [ids[at]], [targets[at]] = end_to_end_rows(group, length)
    return ids, targets


def fitted_groups(texts: Sequence[Tokens], length: int) -> list[list[Tokens]]:
    """From the longest on, each text goes whole into the fullest row that has room."""
    groups: list[list[Tokens]] = []
    with_room: dict[int, list[list[Tokens]]] = {}
    rooms: list[int] = []  # the keys of `with_room`, in order
    for text in sorted(texts, key=lambda own: -own.size):
        if (at := bisect.bisect_left(rooms, text.size)) == len(rooms):
            groups.append(group := [])
            room = length
        else:
            group = with_room[room := rooms[at]].pop()
            if not with_room[room]:
                del with_room[rooms.pop(at)]
        group.append(text)
        if (room := room - text.size) not in with_room:
            bisect.insort(rooms, room)
        with_room.setdefault(room, []).append(group)
    return groups
