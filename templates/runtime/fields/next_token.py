"""The output `next_token`, and a text file as pieces for it."""

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples, Values, in_chunks
from ..examples.gathered import Gathered
from ..keras_fixes.operations import Tensor, ops, take_for_each
from ..sources.rows import Rows, Wanted
from .collection import Fields
from .output import Columns
from .text import Text
from .text_masks import text_mask
from .token_classes import TokenClasses
from .tokenized import are_ids


class NextToken(TokenClasses):
    """It predicts the token after a text's last one."""

    def __init__(
        self, of: str, length: int, one_hot: int = 0, logits: bool = False
    ) -> None:
        self.of, self.positions, self.one_hot, self.logits = (
            of,
            (length,),
            one_hot,
            logits,
        )

    @property
    def text(self) -> Text:
        field = self.peers[self.of]
        assert isinstance(field, Text)
        return field

    def wanted(self, rows: Rows) -> Wanted:
        return self.text.wanted(rows)

    def read(self, rows: Rows) -> Values:
        texts: Values = self.text.read(rows)
        return texts

    def as_array(self, values: Values) -> Values:
        def read(texts: np.ndarray) -> np.ndarray:
            return self.text.tokens(texts, self.text.length + 1)[:, 1:]

        if are_ids(values):
            return values
        return Gathered(values, read, self.positions, "int32").whole_if_small()

    def prediction(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        ids = inputs[self.of] if isinstance(inputs, dict) else inputs
        last = ops.sum(ops.cast(text_mask(ids), "int32"), 1, keepdims=True) - 1
        scores = take_for_each(outputs, last, 1)[:, 0]
        return ops.softmax(scores) if self.logits else scores

    def about(self) -> dict[str, str | list[str]]:
        return {
            "about": f"Of the token after the last, by its id in {self.of}.tokenizer.json."
        }

    def real_tokens(self, probabilities: np.ndarray) -> np.ndarray:
        """Without padding, the unknown token, and ids that no token has."""
        shares = np.array(
            probabilities[..., : self.text.tokenizer().get_vocab_size()], float
        )
        if not self.text.source:
            shares[..., :2] = 0
        return shares

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        shares = self.real_tokens(predictions)
        if content == "probability":
            return {heading: shares.max(1)}
        if content == "class_index":
            return {heading: shares.argmax(1)}
        tokens = [self.text.tokenizer().decode([int(id)]) for id in shares.argmax(1)]
        return {heading: np.array(tokens, object)}


def in_pieces(examples: Examples, fields: Fields) -> Examples:
    """A text file's stretches, as consecutive pieces of the input's length."""
    text = fields.input
    assert isinstance(text, Text)
    encode = text.tokenizer().encode_batch
    parts = [
        np.array(found.ids, "int32")
        for chunk in in_chunks(examples.x)
        for found in encode(["".join(chunk)], add_special_tokens=False)
    ]
    if len(ids := np.concatenate(parts)) < 2:
        raise ScriptError(f"{examples.source} has too little text.")
    padding = (0, -(len(ids) - 1) % text.length)
    x, y = (
        np.pad(part, padding, constant_values=-1).reshape(-1, text.length)
        for part in (ids[:-1], ids[1:])
    )
    return Examples(
        examples.source, {text.name: text.padded(x)}, {fields.output.name: y}
    )
