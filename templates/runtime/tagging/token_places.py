"""Where each token lies in its text.

`tokenizers` 1.0 gives no offsets. But a text that is cut at the end of a token
gives the same tokens up to there, by which those ends are found.
"""

import functools
import re
from typing import NamedTuple

import numpy as np

from ..errors import ScriptError
from ..fields.text import Text

SPACED_PIECE = re.compile(r"[ \t\r\n]*[^ \t\r\n]+|[ \t\r\n]+")
STAND_IN_WORD = "a"  # for the text before a piece
LONGEST_PIECE = 8192  # characters, after which its tokens share one place
STARTS_AT_ONCE = 64


class Placed(NamedTuple):
    """The tokens of a text, or of the last of two, that are in its row of ids."""

    first: int  # the position of the first
    starts: np.ndarray  # of each, in characters; the bytes of a character share one
    ends: np.ndarray
    is_whole: bool

    def token_at(self, offsets: np.ndarray | int) -> np.ndarray:
        """Among these, the last of those that hold each character. Past them all, their count."""
        ends = np.append(self.ends, 0)[np.searchsorted(self.ends, offsets, "right")]
        last = np.searchsorted(self.ends, ends, "right") - 1
        return np.where(ends > 0, last, len(self.ends))


class TokenPlaces:
    def __init__(self, text: Text) -> None:
        self.whole, self.cutting = text.tokenizer(), text.tokenizer(text.length)
        self.name, self.most = text.name, text.length
        self.has_tokens = functools.lru_cache(2**16)(lambda word: bool(self.ids(word)))
        self.ends_in = functools.lru_cache(2**16)(self.find_ends)

    def ids(self, text: str) -> list[int]:
        return list(self.whole.encode(text, add_special_tokens=False).ids)

    def find_ends(self, piece: str, before: str) -> tuple[list[int], list[int]]:
        """Its ids, and where each ends. One with no end of its own has the next one's."""
        skipped = len(self.ids(before))
        ids = self.ids(before + piece)[skipped:]
        ends, size = [len(piece)] * len(ids), min(len(piece), LONGEST_PIECE)
        for first in range(1, size if ids[1:] else 0, STARTS_AT_ONCE):
            for end in range(first, min(first + STARTS_AT_ONCE, size)):
                own = self.ids(before + piece[:end])[skipped:]
                if 0 < len(own) < len(ids) and own == ids[: len(own)]:
                    ends[len(own) - 1] = end
            if len(own) > self.most + 1:
                break
        return ids, np.minimum.accumulate(ends[::-1])[::-1].tolist()

    def token_ends(self, text: str, ids: list[int]) -> list[int]:
        """Of its first tokens, which are these. Word by word, as words repeat."""
        found, ends = list[int](), list[int]()
        for piece in SPACED_PIECE.finditer(text):
            if len(found) >= len(ids):
                break
            before = STAND_IN_WORD if piece.start() else ""
            own, own_ends = self.ends_in(piece[0], before)
            found += own
            ends += [piece.start() + end for end in own_ends]
        if found[: len(ids)] != ids:  # a token reaches across a space
            ends = self.ends_in(text, "")[1]
        return ends[: len(ids)]

    @functools.cache  # noqa: B019 (it lives as long as its field)
    def marks(self, texts: int) -> list[list[int]]:
        """The tokens that go before, between and after so many texts."""
        word = self.ids(STAND_IN_WORD)
        given = (STAND_IN_WORD,) * texts if texts > 1 else STAND_IN_WORD
        [encoding], marks = self.whole.encode_batch([given]), []
        row = list(encoding.ids)
        for _ in range(texts):
            marks.append(row[: (at := row.index(word[0]))])
            row = row[at + len(word) :]
        return [*marks, row]

    def place(self, texts: str | tuple[str, str]) -> Placed:
        *earlier, text = [texts] if isinstance(texts, str) else texts
        [encoding], ids = self.cutting.encode_batch([texts]), self.ids(text)
        row, marks = list(encoding.ids), self.marks(len(earlier) + 1)
        between = marks[1] if earlier else []
        room = len(row) - sum(map(len, marks))
        for used in range(min(len(self.ids("".join(earlier))), room), -1, -1):
            start, kept = len(marks[0]) + used, ids[: room - used]
            if row[start : len(row) - len(marks[-1])] == between + kept:
                ends = np.array(self.token_ends(text, kept), int)
                starts = np.append(0, ends)[np.searchsorted(ends, ends)]
                return Placed(start + len(between), starts, ends, kept == ids)
        raise ScriptError(f"The tokens of {self.name!r} can't be found in their text.")
