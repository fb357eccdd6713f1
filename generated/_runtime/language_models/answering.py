"""A trained language model, as infer.py and other programs use it."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import keras
import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples
from ..fields.tokenized import are_ids
from ..flags import USUAL_LENGTH
from ..loading.batches import EvalBatches
from ..loading.fed_examples import feeder_of
from ..names import shortened
from ..predict.predictor import Predictor
from ..predict.trained import Trained
from .chat import Chat, naming_row
from .decoder import decoder_of
from .generation import PromptColumns, Sampling, TokenWriter, columns_for
from .messages import messages_of
from .token_fields import LanguageFields, TokenInput


class AnswerPredictor(Predictor):
    """For a chat it predicts answers, and for a text the shares of the next token."""

    def __init__(self, trained: "TrainedLanguageModel", examples: Examples) -> None:
        batches = EvalBatches(examples, trained.fields, trained.size)
        super().__init__(trained.backend, trained.model, trained.compiled, batches)
        self.trained = trained
        self.answers = functools.cache(self.find_answers)

    def place(self, at: int) -> str:
        return f"{self.examples.source}, {self.examples.place(at)}"

    def prompts(self) -> list[list[int]]:
        text, values = self.trained.text, np.asarray(self.examples.x)
        if are_ids(values):
            return [row[row >= 0].tolist() for row in values]
        return naming_row(self.place, lambda value: text.prompt_ids([value])[0], values)

    def find_answers(self, sampling: Sampling) -> list[str]:
        return self.trained.continuations(self.prompts(), sampling, self.place)

    def next_shares(self) -> Iterator[np.ndarray]:
        trained, text, prompts = self.trained, self.trained.text, self.prompts()
        if cut := sum(len(ids) > text.length for ids in prompts):
            whose = f"of {len(prompts):,} texts of {text.name!r}"
            tell(
                f"{self.examples.source}: {cut:,} {whose} were cut to {text.length} tokens."
            )
        # After an end token comes the start of a text.
        prompts = [ids[: text.length] or [text.lexicon.end] for ids in prompts]
        for start in range(0, len(prompts), size := min(trained.size, len(prompts))):
            logits = trained.writer.next_logits(
                prompts[start : start + size], size, text.length
            )
            yield np.asarray(keras.ops.softmax(logits))

    @functools.cached_property
    def predictions(self) -> dict[str, np.ndarray]:
        name = self.fields.output.name
        if not isinstance(self.trained.text, Chat):
            return {name: np.concatenate(list(self.next_shares()))}
        return {name: np.array(self.answers(self.trained.asked_sampling()), object)}


class TrainedLanguageModel(Trained):
    has_both_sizes = True  # as generation sizes its batches itself

    @property
    def text(self) -> TokenInput:
        assert isinstance(self.fields, LanguageFields)
        return self.fields.text

    @functools.cached_property
    def writer(self) -> TokenWriter:
        """It never writes an id that has no token, or a learned tokenizer's unknown token."""
        ids = np.arange(decoder_of(self.model).plan.vocabulary)
        is_allowed = (ids < self.text.lexicon.size) & (
            (ids != 1) | bool(self.text.source)
        )
        return TokenWriter(self.backend, self.model, is_allowed)

    def on(self, examples: Examples, size: int | None = None) -> Predictor:
        if feeder := feeder_of(examples):
            examples = feeder.whole()
        if self.latest is None or self.latest.examples is not examples:
            self.latest = AnswerPredictor(self, examples)
        return self.latest

    def output_specs(self) -> list[keras.KerasTensor]:
        return [keras.KerasTensor((None, decoder_of(self.model).plan.vocabulary))]

    def joined_by(self, members: Sequence[Trained], folder: str) -> NoReturn:
        raise ScriptError("Language models can't be averaged: name one run.")

    def sampling(
        self,
        length: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
    ) -> Sampling:
        """By default a chat gets its likeliest answer, of up to the input's length."""
        is_chat = isinstance(self.text, Chat)
        if temperature is None:
            temperature = float(not is_chat or top_k is not None or top_p is not None)
        if length is None:
            length = self.text.length if is_chat else USUAL_LENGTH
        return Sampling(length, temperature, top_k, top_p)

    def asked_sampling(self) -> Sampling:
        flags = self.run.flags
        return self.sampling(flags.length, flags.temperature, flags.top_k, flags.top_p)

    def written(
        self,
        prompts: list[list[int]],
        sampling: Sampling,
        columns: PromptColumns,
        first: int,
    ) -> list[list[int]]:
        """Of one batch. When a text has filled the model's positions, it goes on from its last half."""
        text, longest = self.text, decoder_of(self.model).plan.longest
        dice = [np.random.RandomState([0, first + at]) for at in range(len(prompts))]
        added: list[list[int]] = [[] for _ in prompts]
        size = len(prompts) if first == 0 else self.size
        seen, limits = prompts, [sampling.length] * len(prompts)
        while any(limits):
            limits = [
                min(own, longest + 1 - len(ids))
                for own, ids in zip(limits, seen, strict=True)
            ]
            more = self.writer.write(
                seen, size, columns, limits, text.stops, sampling, dice
            )
            added = [own + new for own, new in zip(added, more, strict=True)]
            if isinstance(text, Chat):
                break
            limits = [
                0 if own[-1] in text.stops else sampling.length - len(own)
                for own in added
            ]
            seen = [
                (ids + own)[-longest // 2 :]
                for ids, own in zip(prompts, added, strict=True)
            ]
            columns = columns_for(seen)
        return added

    def continuations(
        self, prompts: list[list[int]], sampling: Sampling, place: Callable[[int], str]
    ) -> list[str]:
        text, longest = self.text, decoder_of(self.model).plan.longest
        is_chat = isinstance(text, Chat)
        for at, ids in enumerate(prompts):
            if not ids or (is_chat and len(ids) > longest):
                problem = (
                    f"a prompt must have 1 to {longest:,} tokens, not {len(ids):,}"
                )
                raise ScriptError(f"{place(at)}: {problem}.")
        prompts = [ids[-longest:] for ids in prompts]
        columns = columns_for(prompts)
        found: list[str] = []
        unended: list[int] = []
        for first in range(0, len(prompts), self.size):
            some = prompts[first : first + self.size]
            for ids, added in zip(
                some, self.written(some, sampling, columns, first), strict=True
            ):
                has_ended = bool(added) and added[-1] in text.stops
                unended += [] if has_ended else [len(found)]
                found.append(text.text_added(ids, added[: len(added) - has_ended]))
        if unended and is_chat:
            cut = f"{len(unended):,} of {len(found):,} answers had not ended, and were cut"
            tell(
                f"{cut} at {sampling.length} tokens or the model's limit, first for {place(unended[0])}."
            )
        return found

    def generate(self, prompts: str | Sequence[object], **sampling: Any) -> list[str]:
        """What the model adds to each prompt. For a chat, one is a user's text or a list of messages.

        `sampling` is `length`, `temperature`, `top_k` and `top_p`.
        """

        def ids_of(prompt: object) -> list[int]:
            if isinstance(self.text, Chat):
                asked = (
                    [{"role": "user", "content": prompt}]
                    if isinstance(prompt, str)
                    else prompt
                )
                prompt = json.dumps(messages_of(asked), default=str)
            elif not isinstance(prompt, str):
                raise ScriptError(f"{shortened(prompt)} is no text")
            [ids] = self.text.prompt_ids([prompt])
            if not self.text.source and 1 in ids:
                tell(f"Warning: {ids.count(1)} of the prompt's tokens are not known.")
            return ids

        place = "prompt {}".format
        found = naming_row(
            place, ids_of, [prompts] if isinstance(prompts, str) else prompts
        )
        return self.continuations(found, self.sampling(**sampling), place)


def print_answer(trained: Trained) -> None:
    """A text is printed with its prompt."""
    assert isinstance(trained, TrainedLanguageModel)
    prompt = trained.run.flags.prompt or ""
    [added] = trained.generate(prompt, **vars(trained.asked_sampling()))
    print(added if isinstance(trained.text, Chat) else prompt + added)
