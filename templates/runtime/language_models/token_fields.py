"""What a language model's inputs share, and the input `text` for one."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples, Values, in_chunks
from ..fields.collection import Fields
from ..fields.text import Text
from ..fields.tokenized import are_ids
from ..sources.listed_cells import is_list
from ..sources.rows import Rows
from .lexicon import Lexicon, files_beside_tokenizer
from .packing import TokenRows, Tokens, end_to_end_rows, rows_of_groups


class TokenInput(Text):
    """Its examples stay texts. Only batches have rows of ids, and maybe not one for each."""

    answers = False  # whether it predicts a whole answer, and not one token

    def __init__(
        self, column: str, length: int, pack: bool = False, **options: Any
    ) -> None:
        super().__init__(column, length, is_predicted=True, **options)
        self.packs = pack

    def learn(self, training: Examples) -> None:
        super().learn(training)
        if "tokenizer" in self.learned and "tokenizer_files" not in self.learned:
            revision = self.learned.get("revision")
            files = files_beside_tokenizer(self.source, revision) if self.source else {}
            self.learned["tokenizer_files"] = files

    @functools.cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.learned, self.source)

    @property
    def stops(self) -> list[int]:
        """The tokens that end what is generated."""
        return self.lexicon.stops

    def padded(self, ids: np.ndarray) -> np.ndarray:
        return ids

    def check(self, examples: Examples) -> None:
        """`token_rows` does that."""

    def check_later(self, part: Examples) -> None:
        pass

    def as_chats(self, examples: Examples) -> list[Examples]:
        """Where a `chat` would hold them in another form."""
        return []

    def token_rows(self, examples: Examples) -> TokenRows:
        raise NotImplementedError

    def prompt_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Of some of this input's values."""
        raise NotImplementedError

    def text_added(self, prompt: Sequence[int], added: Sequence[int]) -> str:
        return self.lexicon.continuation(prompt, added)


class Documents(TokenInput):
    """Each ends with the end token."""

    def read(self, rows: Rows) -> Values:
        texts = super().read(rows)
        if isinstance(texts, np.ndarray) and not any(
            map(is_list, np.asarray(rows.cells(self.column)))
        ):
            return rows.exact_texts(self.column)
        return texts

    def prompt_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.lexicon.start + ids for ids in self.lexicon.ids_of_texts(texts)]

    def token_rows(self, examples: Examples) -> TokenRows:
        texts = [
            Tokens(np.array([*ids, self.lexicon.end], "int32"), np.ones(1, bool))
            for chunk in in_chunks(examples.x)
            for ids in self.prompt_ids(list(chunk))
        ]
        whose = f"of {len(texts):,} texts of {self.name!r}"
        if empty := sum(not own.size for own in texts):
            tell(
                f"{examples.source}: {empty:,} {whose} are empty, and count for nothing."
            )
        if self.packs:
            return end_to_end_rows(texts, self.length)
        if cut := sum(own.size > self.length for own in texts):
            tell(
                f"{examples.source}: {cut:,} {whose} were cut to {self.length} tokens."
            )
        kept = (Tokens(ids[: self.length + 1], scored) for ids, scored in texts)
        return rows_of_groups([[own] for own in kept if own.size], self.length)


class LanguageFields(Fields):
    """One input and its `next_token`, whose rows are made together."""

    regroups = True

    @property
    def text(self) -> TokenInput:
        text = self.input
        assert isinstance(text, TokenInput)
        return text

    def encode(self, examples: Examples) -> Examples:
        """Chats that only ask have no targets, so they are answered and not scored."""
        name = self.output.name
        if (
            self.text.answers
            and name in examples.targets
            and not any(np.asarray(examples.y))
        ):
            del examples.targets[name]
        return examples

    def known_forms(self, examples: Examples) -> list[Examples]:
        return [examples, *self.text.as_chats(examples)]

    def as_arrays(
        self, examples: Examples, left_out: Collection[str]
    ) -> dict[str, Values]:
        if are_ids(examples.x):  # a text file's pieces, or a stream's rows
            return examples.inputs | examples.targets
        rows = self.text.token_rows(examples)
        if not (len(rows[0]) or examples.is_a_part):
            raise ScriptError(f"{examples.source} has no text in {self.text.column!r}.")
        return dict(zip([self.text.name, self.output.name], rows, strict=True))
