"""The input `text`."""

import json
from collections.abc import Callable

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.data_profile import DataProfile
from ..examples.examples import Examples, Values, in_chunks
from ..examples.gathered import Gathered
from ..io.libraries import tensorflow_for
from ..keras_fixes.operations import Tensor
from ..names import shortened
from .input import Input, Port
from .text_masks import text_mask, with_lengths
from .tokenized import Tokenized, are_ids
from .tokenizing import may_end_in_zero, with_limit
from .word_tags import first_tagged_by_word


class Text(Tokenized, Input):
    about_cuts = ""  # what more there is to say of a long text

    def __init__(
        self,
        column: str,
        length: int,
        vocabulary: int | None = None,
        by: str = "word",
        tokenizer: str | None = None,
        revision: str | None = None,
        is_predicted: bool = False,
        keeps_spaces: bool = False,
    ) -> None:
        super().__init__((length,), dtype="int32")
        self.column, self.length, self.vocabulary, self.by = (
            column,
            length,
            vocabulary,
            by,
        )
        self.source, self.revision, self.is_predicted = (
            tokenizer,
            revision,
            is_predicted,
        )
        self.keeps_spaces, self.has_told_of_cuts = keeps_spaces, False
        self.compiled = {}

    def mask(self, values: Tensor) -> Tensor:
        return text_mask(values)

    def take_tokenizer(self, texts: Values) -> None:
        super().take_tokenizer(texts)
        if (
            self.source
            and not self.reads_as_stored
            and may_end_in_zero(self.tokenizer())
        ):
            self.learned["zero_is_token"] = True

    def tokens(self, texts: np.ndarray, most: int) -> np.ndarray:
        """A row of `most` ids for each text, which is filled with -1."""
        ids = np.full((len(texts), most), -1, "int32")
        found = self.tokenizer(most).encode_batch(self.encodable(np.asarray(texts)))
        for row, encoding in zip(ids, found, strict=True):
            own = encoding.ids
            row[: len(own)] = own
        return ids

    def padded(self, ids: np.ndarray) -> np.ndarray:
        """From rows that are filled with -1 to those that the model takes."""
        rows: np.ndarray = np.maximum(ids, 0)
        if not self.learned.get("zero_is_token"):
            return rows
        return with_lengths(rows, (ids >= 0).sum(1))

    def check(self, examples: Examples) -> None:
        if are_ids(examples.x):
            return
        most, cut, empty = self.length + self.is_predicted, 0, 0
        for chunk in in_chunks(examples.x):
            ids = self.tokens(chunk, most + 1)
            cut += int(np.sum(ids[:, -1] >= 0))
            empty += int(np.sum(ids[:, 0] < 0))
        texts = f"of {len(examples):,} texts of {self.name!r}"
        if cut or len(examples) > 100:
            tell(
                f"{examples.source}: {cut:,} {texts} were cut to {self.length} tokens.{self.about_cuts}"
            )
        if empty and self.learned.get("zero_is_token"):
            tell(
                f"{examples.source}: {empty:,} {texts} are empty, and count as the token of id 0."
            )

    def check_later(self, part: Examples) -> None:
        if self.has_told_of_cuts:
            return
        ids = self.tokens(np.asarray(part.x), self.length + self.is_predicted + 1)
        if len(cut := np.flatnonzero(ids[:, -1] >= 0)):
            self.has_told_of_cuts = True
            tell(
                f"{part.source}: long texts of {self.name!r}, as in {part.place(cut[0])}, are cut to {self.length} tokens."
            )

    def require_tag_for_each_token(self, examples: Examples, output: str) -> None:
        """Tags that go by word would slide off their words where one is split."""
        texts = examples.inputs[self.name]
        row = first_tagged_by_word(texts, examples.targets[output], self.tokens)
        if row is None:
            return
        [text], tokenizer = np.asarray(texts[row : row + 1]), self.tokenizer()
        tokens = list(map(tokenizer.id_to_token, tokenizer.encode(text).ids))
        problem = (
            f"the tags of {output!r} go no further than its {len(text.split())} words"
        )
        problem += f", but {self.name!r} has {len(tokens)} tokens there, {shortened(tokens, 200)}"
        advice = (
            "give a tag for each token, and fill the rest with the number in `ignore`"
        )
        raise ScriptError(
            f"{examples.source}, {examples.place(row)}: {problem}: {advice}."
        )

    def as_array(self, values: Values) -> Values:
        def read(texts: np.ndarray) -> np.ndarray:
            ids = self.tokens(texts, self.length + self.is_predicted)
            return self.padded(ids[:, : self.length])

        if are_ids(values):
            return values
        return Gathered(values, read, self.shape, "int32").whole_if_small()

    def files(self) -> dict[str, str]:
        if not (stored := self.learned.get("tokenizer")):
            return {}
        most = None if self.is_predicted else self.length
        return {f"{self.name}.tokenizer.json": with_limit(json.loads(stored), most)}

    def profile(self, training: Examples) -> DataProfile:
        return {}

    def ports(self, training: Examples) -> list[Port]:
        about = (
            f"A graph can't split text, so give the ids of {self.name}.tokenizer.json"
        )
        about += f": {self.length} of them, padded with 0."
        ids = np.asarray(self.as_array(training.x[:8]))
        name = self.column if isinstance(self.column, str) else self.name
        ports = [Port(name, np.maximum(ids, 0), about)]
        if self.learned.get("zero_is_token"):
            lengths = np.max((ids != 0) * np.arange(1, self.length + 1), 1)
            about = "How many of its ids are tokens, as 0 is one in this tokenizer."
            ports.append(Port(f"{self.name}_length", lengths.astype("int32"), about))
        return ports

    def joined(
        self, ports: list[Tensor], stack: Callable[[list[Tensor], int], Tensor]
    ) -> Tensor:
        if len(ports) == 1:
            return ports[0]
        tf, (ids, lengths) = tensorflow_for("`export`"), ports
        left = tf.minimum(lengths, self.length)[:, None] - tf.range(self.length)
        is_last_zero = tf.equal(left, 1) & tf.equal(ids, 0)
        return ids * tf.cast(left > 0, "int32") - tf.cast(is_last_zero, "int32")
