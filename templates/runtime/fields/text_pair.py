"""Two texts in one input, and which of them each token is of."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..examples.examples import Examples, Values
from ..examples.gathered import Gathered
from ..sources.rows import Rows, Wanted
from .derived import Derived
from .input import Port
from .text import Text
from .tokenized import are_ids

BETWEEN_TEXTS = "[NEXT TEXT]"


def with_separator(described: dict[str, Any]) -> dict[str, object]:
    """A learned tokenizer, with a last token that stands between two texts."""
    vocabulary = described["model"]["vocab"]
    own = {"id": BETWEEN_TEXTS, "ids": [len(vocabulary)], "tokens": [BETWEEN_TEXTS]}
    if isinstance(vocabulary, dict):
        vocabulary[BETWEEN_TEXTS] = len(vocabulary)
    else:
        vocabulary.append([BETWEEN_TEXTS, 0.0])
    first, second = (
        {"Sequence": {"id": name, "type_id": at}} for at, name in enumerate("AB")
    )
    joining = {
        "type": "TemplateProcessing",
        "single": [first],
        "pair": [first, {"SpecialToken": {"id": BETWEEN_TEXTS, "type_id": 0}}, second],
        "special_tokens": {BETWEEN_TEXTS: own},
    }
    return described | {"post_processor": joining}


class TextPair(Text):
    """Its `column` lists two. The tokenizer joins them, and cuts the longer first."""

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(list(self.column))

    def read(self, rows: Rows) -> Values:
        texts = [np.asarray(self.read_column(rows, name)) for name in self.column]
        for name, own in zip(self.column, texts, strict=True):
            rows.count(name, own == "", "with no text")
        return np.stack(texts, 1)

    def encodable(self, values: np.ndarray) -> list[tuple[str, str]]:
        return [(first, second) for first, second in values]

    def new_tokenizer(self, texts: Iterable[str], room: int) -> dict[str, object]:
        return with_separator(super().new_tokenizer(texts, room - 1))

    def require_tag_for_each_token(self, examples: Examples, output: str) -> None:
        """A pair has no one list of words that tags could go by."""


class Segments(Derived):
    """The tokenizer's number for the text that each token is of: 0, and then 1."""

    @property
    def pair(self) -> TextPair:
        field = self.peers[self.of]
        assert isinstance(field, TextPair)
        return field

    def wanted(self, rows: Rows) -> Wanted:
        return self.pair.wanted(rows)

    def read(self, rows: Rows) -> Values:
        texts = [
            np.asarray(self.pair.read_column(rows, own)) for own in self.pair.column
        ]
        return np.stack(texts, 1)

    def as_array(self, values: Values) -> Values:
        def read(texts: np.ndarray) -> np.ndarray:
            segments = np.zeros((len(texts), *self.shape), "int32")
            encode = self.pair.tokenizer(self.pair.length).encode_batch
            pairs = zip(segments, encode(self.pair.encodable(texts)), strict=True)
            for row, encoding in pairs:
                own = encoding.type_ids
                row[: len(own)] = own
            return segments

        if are_ids(values):
            return values
        return Gathered(values, read, self.shape, "int32").whole_if_small()

    def ports(self, training: Examples) -> list[Port]:
        about = f"The `type_ids` that {self.of}.tokenizer.json gives, padded with 0."
        return [Port(self.name, np.asarray(self.as_array(training.x[:8])), about)]
