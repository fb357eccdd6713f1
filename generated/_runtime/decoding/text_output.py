"""The output `text`, from a model that gives all of its positions at once."""

import functools
import json
from collections.abc import Iterable
from typing import NoReturn

import keras
import numpy as np

from ..account import tell
from ..backends.interface import Backend
from ..errors import ScriptError
from ..examples.examples import Examples, Values, in_chunks
from ..examples.gathered import Gathered
from ..fields.collection import Fields
from ..fields.output import Columns, log_of
from ..fields.token_classes import TokenClasses
from ..fields.tokenized import Tokenized, are_ids
from ..fields.tokenizing import SPECIAL_TOKENS, learn_tokenizer, with_limit
from ..fields.whole_output import text_column
from ..keras_fixes.operations import Tensor, ops
from ..loading.batches import EvalBatches
from ..names import counted
from ..sources.rows import Rows
from ..training.whole_outputs import Predict, SearchedOutput, compiled_pass, given_for
from .search import END_OF_TEXT, Decoded, beam_search


class TextOutput(Tokenized, TokenClasses, SearchedOutput):
    """A target is a text's tokens, and then `END_OF_TEXT` if there is room for it."""

    is_predicted = True
    beams = 1
    about_zero = "0 ends the text."

    def __init__(
        self,
        column: str,
        length: int,
        vocabulary: int | None = None,
        by: str = "word",
        tokenizer: str | None = None,
        revision: str | None = None,
        one_hot: int = 0,
        logits: bool = False,
    ) -> None:
        self.column, self.length, self.positions = column, length, (length,)
        self.vocabulary, self.by, self.compiled = vocabulary, by, {}
        self.source, self.revision = tokenizer, revision
        self.one_hot, self.logits = one_hot, logits

    def read(self, rows: Rows) -> Values:
        texts = np.asarray(super().read(rows))
        rows.refuse(self.column, texts == "", "is no text to learn or to score by")
        return texts

    def recipe(self) -> list[object]:
        return [*super().recipe(), "output"]

    def new_tokenizer(self, texts: Iterable[str], room: int) -> dict[str, object]:
        by = "spaced word" if self.by == "word" else self.by
        return learn_tokenizer(texts, by, room, is_predicted=True)

    @functools.cached_property
    def units(self) -> np.ndarray:
        """For each of the tokenizer's ids, the model's; and the other way round.

        Where id 0 is a real token, it changes places with a special one, as 0 ends a text.
        """
        described, tokenizer = json.loads(self.learned["tokenizer"]), self.tokenizer()
        special = [own["id"] for own in described["added_tokens"] if own["special"]]
        special += [0] * (tokenizer.id_to_token(0) == SPECIAL_TOKENS[0])
        if not special:
            raise ScriptError(f"{self.source} has no special token to end a text with.")
        units = np.arange(tokenizer.get_vocab_size(), dtype="int32")
        units[[END_OF_TEXT, min(special)]] = min(special), END_OF_TEXT
        return units

    @functools.cached_property
    def unknown(self) -> int:
        """The unit of a piece that is not in the vocabulary, or -1."""
        model = json.loads(self.learned["tokenizer"])["model"]
        id = model.get("unk_id")
        if model.get("unk_token"):
            id = self.tokenizer().token_to_id(model["unk_token"])
        return -1 if id is None else int(self.units[id])

    def token_lists(self, texts: np.ndarray) -> list[np.ndarray]:
        found = self.tokenizer().encode_batch(list(texts), add_special_tokens=False)
        return [self.units[list(encoding.ids)] for encoding in found]

    def refuse_text(self, examples: Examples, row: int, problem: str) -> NoReturn:
        raise ScriptError(f"{examples.source}, {examples.place(row)}: {problem}.")

    def check_tokens(self, examples: Examples, row: int, ids: np.ndarray) -> None:
        if END_OF_TEXT in ids:
            token = self.tokenizer().id_to_token(int(self.units[END_OF_TEXT]))
            problem = f"{self.column!r} has {token!r} in it, which would end it there"
            self.refuse_text(examples, row, problem)

    def check(self, examples: Examples) -> None:
        if are_ids(examples.y):
            return
        cut = unknown = 0
        each = (
            ids for chunk in in_chunks(examples.y) for ids in self.token_lists(chunk)
        )
        for row, ids in enumerate(each):
            self.check_tokens(examples, row, ids)
            cut, unknown = cut + (len(ids) > self.length), unknown + (
                self.unknown in ids
            )
        texts = f"of {counted(len(examples), 'text')} of {self.name!r}"
        if cut:
            tell(
                f"{examples.source}: {cut:,} {texts} were cut to {self.length} tokens."
            )
        if unknown:
            problem = "have a piece that is not in the vocabulary, so can't be written"
            tell(f"{examples.source}: {unknown:,} {texts} {problem}.")

    def check_later(self, part: Examples) -> None:
        self.check(part)

    def target_rows(self, texts: np.ndarray) -> np.ndarray:
        rows = np.full((len(texts), self.length), -1, "int32")
        for row, ids in zip(rows, self.token_lists(texts), strict=True):
            row[: len(ids) + 1] = np.append(ids, END_OF_TEXT)[: self.length]
        return rows

    def as_array(self, values: Values) -> Values:
        if are_ids(values):
            return values
        rows = Gathered(values, self.target_rows, (self.length,), "int32")
        return rows.whole_if_small()

    def activate(self, outputs: Tensor) -> Tensor:
        return ops.softmax(outputs) if self.logits else outputs

    def likeliest(self, outputs: Tensor, count: int) -> list[Tensor]:
        """Log-probabilities and ids, without the unknown token and ids that no token has."""
        ids = np.arange(outputs.shape[-1])
        is_real = (ids < len(self.units)) & (ids != self.unknown)
        logs = ops.log_softmax(outputs) if self.logits else log_of(outputs)
        logs += np.where(is_real, 0, -1e30).astype("float32")
        return list(ops.top_k(logs, min(count, int(is_real.sum()))))

    def as_predictions(self, found: list[Decoded]) -> np.ndarray:
        """Each one's text and probability."""
        decode = self.tokenizer().decode
        rows = [
            (decode(self.units[ids].tolist()).strip(), np.exp(log))
            for ids, log in found
        ]
        return np.array(rows, object)

    def predictor(self, backend: Backend, model: keras.Model) -> Predict:
        def forward(x: Tensor) -> list[Tensor]:
            return self.likeliest(given_for(self, model, x), self.beams)

        run = compiled_pass(backend, model, forward)

        def predict(batches: EvalBatches) -> np.ndarray:
            logs, ids = run(batches.inputs())

            def next_tokens(
                rows: np.ndarray, _: np.ndarray, at: int
            ) -> list[np.ndarray]:
                return [logs[rows, at], ids[rows, at]]

            found = beam_search(next_tokens, len(ids), self.length, self.beams)
            return self.as_predictions(found)

        return predict

    def files(self) -> dict[str, str]:
        if not (stored := self.learned.get("tokenizer")):
            return {}
        return {f"{self.name}.tokenizer.json": with_limit(json.loads(stored), None)}

    def about(self) -> dict[str, str | list[str]]:
        about = (
            f"Of each token at each position, by its id in {self.name}.tokenizer.json."
        )
        if moved := self.units[END_OF_TEXT]:
            about += f" The ids 0 and {moved} have changed places."
        return {"about": f"{about} {self.about_zero}"}

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        return {heading: text_column(predictions, content)}


def search_with(fields: Fields, beams: int) -> None:
    for output in fields.outputs.values():
        if isinstance(output, TextOutput):
            output.beams = beams
