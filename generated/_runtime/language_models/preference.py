"""The input `preference`: a prompt, with a chosen answer and a rejected one."""

import dataclasses
import json
from typing import Any

import numpy as np

from ..account import tell
from ..examples.examples import Examples
from ..names import counted
from .chat import Chat, json_cells
from .messages import Message
from .packing import TokenRows, Tokens, rows_of_groups


class Preference(Chat):
    def __init__(
        self, prompt: str, length: int, chosen: str, rejected: str, **options: Any
    ) -> None:
        super().__init__(prompt, length, **options)
        self.answer_columns = [chosen, rejected]

    def sequences(self, prompt: list[Message], answers: list[Message]) -> list[Tokens]:
        """Only these two answers are scored, whatever turns the prompt has."""
        found = (self.template.last_answer([*prompt, answer]) for answer in answers)
        return [
            Tokens(np.array(ids, "int32"), np.arange(len(ids)) >= start)
            for ids, start in found
        ]

    def as_chats(self, examples: Examples) -> list[Examples]:
        return [
            dataclasses.replace(
                examples,
                targets={
                    name: json_cells(json.loads(own)[:1] for own in np.asarray(pairs))
                },
            )
            for name, pairs in examples.targets.items()
        ]

    def token_rows(self, examples: Examples) -> TokenRows:
        pairs = self.tokenized(examples)
        if alike := sum(
            np.array_equal(first.ids, second.ids) for first, second in pairs
        ):
            problem = f"{counted(alike, 'row')} with two equal answers"
            tell(f"{examples.source} has {problem}, from which nothing is learned.")
        ids, targets = rows_of_groups(
            [[own] for pair in pairs for own in pair], self.length
        )
        return ids.reshape(-1, 2, self.length), targets.reshape(-1, 2, self.length)
