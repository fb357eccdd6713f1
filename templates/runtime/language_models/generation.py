"""Going on from prompts in a batch, with each block's keys and values kept.

Prompts are padded on the left, so that all rows write to one slot of the cache.
"""

import dataclasses
import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import keras
import numpy as np

from ..backends.interface import Backend
from ..errors import ScriptError
from ..keras_fixes.operations import Tensor, ops
from ..model.borrowed import variables_read_by
from .decoder import decoder_of
from .transformer import KeysAndValues, Sight, sight_within_texts

SIZE_STEP = 32  # sizes are rounded up to it, as each new one is compiled for
SHARED_STEP = 8  # and shared columns are rounded down to this


@dataclasses.dataclass(frozen=True)
class Sampling:
    length: int  # the most tokens to add
    temperature: float = 0.0  # 0 takes the likeliest
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        if not (self.length >= 0 and self.temperature >= 0):
            raise ScriptError("The length and the temperature must be 0 or more.")
        if self.top_k is not None and self.top_k < 1:
            raise ScriptError("Top-k must be 1 or more.")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise ScriptError("Top-p must be above 0, and at most 1.")

    def shares(self, logits: np.ndarray) -> np.ndarray:
        """Each token's chance to be drawn."""
        shares = np.exp((logits.astype(float) - logits.max()) / self.temperature)
        if self.top_k:
            shares[shares < np.sort(shares)[-self.top_k :][0]] = 0
        if self.top_p:
            falling = np.sort(shares)[::-1]
            last = falling.cumsum().searchsorted(self.top_p * falling.sum())
            shares[shares < falling[min(last, len(falling) - 1)]] = 0
        return np.asarray(shares / shares.sum())


def rounded_up(size: int) -> int:
    return size + -size % SIZE_STEP


def left_padded(prompts: Sequence[Sequence[int]], rows: int, width: int) -> np.ndarray:
    ids = np.full((rows, width), -1, "int32")
    for row, prompt in zip(ids, prompts, strict=False):
        row[width - len(prompt) :] = prompt
    return ids


class PromptColumns(NamedTuple):
    """Of padded prompts."""

    width: int
    # In so many, each row has only padding and the start that all prompts share.
    shared: int = 0


def columns_for(prompts: list[list[int]]) -> PromptColumns:
    longest = max(map(len, prompts), default=0)
    at_each_place = map(set, zip(*prompts, strict=False) if prompts[1:] else ())
    same = itertools.takewhile(lambda ids: len(ids) == 1, at_each_place)
    alike = min(len(list(same)), longest - 1)
    width = rounded_up(longest)
    shared = (width - longest + alike) // SHARED_STEP * SHARED_STEP
    return PromptColumns(width, shared if alike >= SHARED_STEP else 0)


class TokenWriter:
    """`is_allowed` has a flag for each of the model's tokens."""

    def __init__(
        self, backend: Backend, model: keras.Model, is_allowed: np.ndarray
    ) -> None:
        self.decoder, self.is_allowed = decoder_of(model), is_allowed
        variables = variables_read_by(model)
        self.begin = backend.compiled(self.read_prompts, variables)
        self.go_on = backend.compiled(self.read_more, variables)
        self.begin_alike = backend.compiled(self.read_alike_prompts, variables)

    def with_likeliest(
        self, logits: Tensor, caches: list[KeysAndValues]
    ) -> tuple[Tensor, ...]:
        logits = ops.where(self.is_allowed, logits, -np.inf)
        return caches, logits, ops.argmax(logits, -1)

    def read_prompts(self, _: None, ids: Tensor, room: Tensor) -> tuple[Tensor, ...]:
        """`room` has a place for each token that may be added."""
        sight = sight_within_texts(ids >= 0)
        logits, caches = self.decoder.transformer().next_logits(ids, sight, None)
        spare = [(0, 0), (0, 0), (0, room.shape[0]), (0, 0)]
        caches = [
            (ops.pad(keys, spare), ops.pad(values, spare)) for keys, values in caches
        ]
        return self.with_likeliest(logits, caches)

    def read_alike_prompts(
        self, _: None, lead: Tensor, rest: Tensor, starts: Tensor, room: Tensor
    ) -> tuple[Tensor, ...]:
        """A system prompt is read once. `lead` has it, and `rest` the later columns."""
        sight, shared = sight_within_texts(lead >= 0), lead.shape[1]
        _, caches = self.decoder.transformer().next_logits(lead, sight, None)
        places = ops.maximum(ops.arange(shared, dtype="int32") - starts[:, None], 0)
        spare = [(0, 0), (0, 0), (0, rest.shape[1] + room.shape[0]), (0, 0)]

        def for_each_row(kept: Tensor) -> Tensor:
            return ops.pad(ops.moveaxis(ops.take(kept[0], places, 1), 0, 1), spare)

        caches = [(for_each_row(keys), for_each_row(values)) for keys, values in caches]
        return self.read_more(caches, rest, shared, starts)

    def read_more(
        self, caches: list[KeysAndValues], ids: Tensor, slot: Tensor, starts: Tensor
    ) -> tuple[Tensor, ...]:
        """The ids go to `slot` and after it. `starts` has the slot of each row's first token."""
        slots = ops.arange(caches[0][0].shape[2], dtype="int32")
        new = slot + ops.arange(ids.shape[1], dtype="int32")
        distances = new[:, None] - slots
        visible = ops.logical_and(slots >= starts[:, None, None], distances >= 0)
        sight = Sight(new - starts[:, None], visible, distances, slot)
        found = self.decoder.transformer().next_logits(ids, sight, caches)
        return self.with_likeliest(*found)

    def next_logits(
        self, prompts: Sequence[Sequence[int]], rows: int, width: int
    ) -> np.ndarray:
        _, logits, _ = self.begin(
            None, left_padded(prompts, rows, width), np.zeros(0, bool)
        )
        return np.asarray(logits)[: len(prompts)]

    def write(
        self,
        prompts: Sequence[Sequence[int]],
        rows: int,
        columns: PromptColumns,
        limits: Sequence[int],
        stops: Collection[int],
        sampling: Sampling,
        dice: Sequence[np.random.RandomState],
    ) -> list[list[int]]:
        """Up to its limit of tokens for each prompt, with any stop token."""
        ids = left_padded(prompts, rows, width := columns.width)
        starts = np.sum(ids < 0, 1, dtype="int32").clip(max=width - 1)
        added: list[list[int]] = [[] for _ in prompts]
        room = np.zeros(rounded_up(max(limits)), bool)
        if shared := columns.shared:
            lead = np.roll(ids[starts.argmin()], -starts.min())[None, :shared]
            given = lead, ids[:, shared:], starts, room
            caches, logits, likeliest = self.begin_alike(None, *given)
        else:
            caches, logits, likeliest = self.begin(None, ids, room)
        writing = [row for row, limit in enumerate(limits) if limit]
        for slot in range(width, width + len(room)):
            chosen = np.array(likeliest, "int32")
            for row in writing:
                if sampling.temperature:
                    shares = sampling.shares(np.asarray(logits)[row])
                    chosen[row] = dice[row].choice(len(shares), p=shares)
                added[row].append(int(chosen[row]))
            writing = [
                row
                for row in writing
                if chosen[row] not in stops and len(added[row]) < limits[row]
            ]
            if not writing:
                break
            caches, logits, likeliest = self.go_on(
                caches, chosen[:, None], np.int32(slot), starts
            )
        return added
