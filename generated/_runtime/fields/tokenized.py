"""What a text has as an input and as an output: its cells and its tokenizer."""

import functools
import json
import os
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tokenizers

from ..errors import ScriptError
from ..examples.examples import Examples, Values, in_chunks
from ..examples.gathered import Gathered
from ..keras_fixes.operations import late_keras
from ..sources.arrays import cell_text
from ..sources.listed_cells import is_list
from ..sources.rows import Rows, Wanted
from ..sources.text_file import read_texts
from .base import Field
from .tokenizing import compiled_tokenizer, fetch_tokenizer, learn_tokenizer


def are_ids(values: Values) -> bool:
    """A text file's pieces are tokens already."""
    return bool(np.dtype(values.dtype) != object)


def spaced_words(cell: object) -> str:
    """A cell may list its words, and a list of them its sentences."""
    if isinstance(cell, Iterable) and is_list(cell):
        return " ".join(map(spaced_words, cell))
    return cell_text(cell)


class Tokenized(Field):
    """Its tokenizer is learned, with `vocabulary` tokens, or comes from `source`."""

    column: str
    vocabulary: int | None
    by: str
    source: str | None
    revision: str | None
    is_predicted: bool
    compiled: dict[int | None, tokenizers.Tokenizer]  # by the length that it cuts to
    keeps_spaces = False  # around a text, as offsets into it count them

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted([self.column])

    def read(self, rows: Rows) -> Values:
        return self.read_column(rows, self.column)

    def read_column(self, rows: Rows, column: str) -> Values:
        cells = np.asarray(rows.cells(column))
        if rows.file_column == column or isinstance(cells[0], os.PathLike):
            return Gathered(
                cells, functools.partial(read_texts, rows.homes[0]), (), "object"
            )
        if self.is_predicted and not self.reads_as_stored:
            are_records = [isinstance(cell, Mapping) for cell in cells]
            rows.refuse(
                column,
                are_records,
                "is a record; to learn JSON, store its text as a string",
            )
        if self.reads_as_stored or not any(map(is_list, cells)):
            read = rows.exact_texts if self.keeps_spaces else rows.texts
            return np.asarray(read(column))
        return np.fromiter(map(spaced_words, cells), object)

    def encodable(self, values: np.ndarray) -> Sequence[str | tuple[str, str]]:
        """Its values as a tokenizer takes them."""
        return list(values)

    def lessons(self) -> list[str]:
        return ["tokenizer"]

    def learn(self, training: Examples) -> None:
        texts = (training.inputs | training.targets)[self.name]
        if not ("tokenizer" in self.learned or are_ids(texts)):
            self.take_tokenizer(texts)

    def new_tokenizer(self, texts: Iterable[str], room: int) -> dict[str, object]:
        return learn_tokenizer(texts, self.by, room, self.is_predicted)

    def recipe(self) -> list[object]:
        return [self.source, self.revision, self.by, self.vocabulary]

    def take_tokenizer(self, texts: Values) -> None:
        if (
            self.remembered.get("recipe") == self.recipe()
        ):  # stored weights know its ids
            self.learned.update(self.remembered)
        elif self.source:
            self.learned.update(fetch_tokenizer(self.source, self.revision))
        else:
            chunks = map(self.encodable, in_chunks(texts))
            each = (text for chunk in chunks for text in late_keras.tree.flatten(chunk))
            made = self.new_tokenizer(each, self.vocabulary or 0)
            self.learned["tokenizer"] = json.dumps(made)
        self.learned["recipe"] = self.recipe()
        if (size := self.tokenizer().get_vocab_size()) > (self.vocabulary or size):
            raise ScriptError(
                f"{self.source} has {size:,} tokens: state `vocabulary={size}`."
            )

    def tokenizer(self, most: int | None = None) -> tokenizers.Tokenizer:
        if most not in self.compiled:
            described = json.loads(self.learned["tokenizer"])
            self.compiled[most] = compiled_tokenizer(described, most)
        return self.compiled[most]
