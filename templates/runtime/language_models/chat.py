"""The input `chat`, and its `next_token`.

An example's input is all but its last answer, and its target is that answer. Both are JSON.
"""

import datetime
import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..fields.output import Columns, Output
from ..fields.tokenized import are_ids
from ..names import counted
from ..sources.listed_cells import is_list
from ..sources.rows import Rows, Wanted
from ..sources.table import TableRows
from ..sources.tables.parquet import ParquetTable
from ..sources.text_file import read_text
from .chat_template import ChatTemplate
from .lexicon import TEMPLATE_FILE
from .messages import Message, is_answer, messages_of
from .packing import TokenRows, Tokens, fitted_groups, rows_of_groups
from .token_fields import TokenInput

OfRow = TypeVar("OfRow")


def naming_row(
    place: Callable[[int], str], read: Callable[[Any], OfRow], rows: Iterable[object]
) -> list[OfRow]:
    found: list[OfRow] = []
    try:
        for row in rows:
            found.append(read(row))
    except ScriptError as problem:
        raise ScriptError(
            f"{place(len(found))}: {str(problem).rstrip('.')}."
        ) from problem
    return found


def json_cells(values: Iterable[object]) -> np.ndarray:
    """Nothing is an empty cell."""
    cells = (
        json.dumps(own, ensure_ascii=False, default=str) if own else ""
        for own in values
    )
    return np.fromiter(cells, object)


def turns_in(rows: Rows, column: str, role: str | None = None) -> list[list[Message]]:
    """With a `role`, a cell may be a text, which is one message of that role."""
    cells = np.asarray(rows.cells(column))
    are_texts = [not (is_list(own) or isinstance(own, Mapping)) for own in cells]
    if role and any(are_texts):
        cells = np.where(
            are_texts, rows.exact_texts(column), np.fromiter(cells, object)
        )

    has_fillers = isinstance(rows, TableRows) and isinstance(
        rows.tables[0], ParquetTable
    )

    def turns(cell: object) -> list[Message]:
        if role and isinstance(cell, Mapping) and not cell.keys() & {"role", "from"}:
            raise ScriptError(
                "it is a record, not text; to learn JSON, store its text as a string"
            )
        if role and isinstance(cell, Mapping):
            cell = [cell]
        elif role and not is_list(cell):
            return [{"role": role, "content": cell}]
        return messages_of(cell, has_fillers)

    return naming_row(lambda at: rows.place(at, column), turns, cells)


class Chat(TokenInput):
    """`column` has messages. With `answer`, it has each row's prompt."""

    answers = True

    def __init__(
        self,
        column: str,
        length: int,
        answer: str | None = None,
        system: str | None = None,
        template: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(column, length, **options)
        self.system, self.stated_template = system, template
        self.answer_columns = [answer] if answer else []

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted([self.column, *filter(None, [self.system])])

    def read(self, rows: Rows) -> Values:
        chats = turns_in(rows, self.column, "user" if self.answer_columns else None)
        if not self.answer_columns:
            chats = [
                own[:-1] if own[1:] and is_answer(own[-1]) else own for own in chats
            ]
        if self.system:
            texts = rows.exact_texts(self.system)
            pairs = list(zip(chats, texts, strict=True))
            twice = [bool(text) and chat[0]["role"] == "system" for chat, text in pairs]
            rows.refuse(
                self.system, twice, "is for a chat that has a system message already"
            )
            chats = [
                [{"role": "system", "content": text}] * bool(text) + chat
                for chat, text in pairs
            ]
        return json_cells(chats)

    def last_answers(self, rows: Rows) -> list[list[Message]]:
        """For each row, a message for each column of answers. None where it only asks."""
        if not self.answer_columns:
            chats = turns_in(rows, self.column)
            return [own[-1:] if own[1:] and is_answer(own[-1]) else [] for own in chats]
        columns = [
            turns_in(rows, column, "assistant") for column in self.answer_columns
        ]
        prompts = turns_in(rows, self.column, "user")
        for column, cells in zip(self.answer_columns, columns, strict=True):
            for at, (prompt, (*before, last)) in enumerate(
                zip(prompts, cells, strict=True)
            ):
                if not is_answer(last) or before not in (
                    [],
                    prompt,
                ):  # some files repeat the prompt
                    advice = f"put all messages before the answer in {self.column!r}"
                    raise ScriptError(
                        f"{rows.place(at, column)}: this is not one answer to its prompt: {advice}."
                    )
        return [[own[-1] for own in row] for row in zip(*columns, strict=True)]

    def learn(self, training: Examples) -> None:
        super().learn(training)
        self.learned.setdefault("today", datetime.date.today().isoformat())
        if are_ids(training.x) or not (text := self.stated_template):
            return
        text = text if "{{" in text or "{%" in text else read_text(text)
        files = self.learned["tokenizer_files"]
        if self.is_trained and files.get(TEMPLATE_FILE) != text:
            problem = (
                f"The chat template of {self.name!r} has changed since this run began"
            )
            raise ScriptError(f"{problem}: restore it, or train again with --fresh.")
        self.learned["tokenizer_files"] = files | {TEMPLATE_FILE: text}

    @functools.cached_property
    def template(self) -> ChatTemplate:
        return ChatTemplate(self.lexicon, self.learned["today"])

    @property
    def stops(self) -> list[int]:
        return self.template.stops

    def prompt_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.template.prompt_ids(json.loads(text)) for text in texts]

    def text_added(self, prompt: Sequence[int], added: Sequence[int]) -> str:
        return super().text_added(prompt, added).removeprefix(self.template.answer_lead)

    def sequences(self, prompt: list[Message], answers: list[Message]) -> list[Tokens]:
        whole = prompt + answers
        if sum(map(is_answer, whole)) > self.length:
            raise ScriptError(
                f"its answers are more than `length={self.length}` tokens"
            )
        return list(self.template.sequences(whole))

    def tokenized(self, examples: Examples) -> list[list[Tokens]]:
        """Each example's sequences. None is cut, as its answer or its end would be lost."""
        answers = (
            np.asarray(examples.y) if examples.targets else np.full(len(examples), "")
        )
        _ = self.template  # now, as its own faults are no row's

        def place(at: int) -> str:
            return f"{examples.source}, {examples.place(at)}"

        found = naming_row(
            place,
            lambda row: self.sequences(json.loads(row[0]), json.loads(row[1] or "[]")),
            zip(np.asarray(examples.x), answers, strict=True),
        )
        sizes = np.array([max(own.size for own in row) for row in found])
        if len(long := np.flatnonzero(sizes > self.length)):
            problem = (
                f"the answer does not fit, as the chat takes {sizes[long[0]]:,} tokens"
            )
            others = f"{counted(len(long), 'row')} of {len(sizes):,} need more than {self.length}"
            advice = f"set `length={sizes.max()}`, or leave those out"
            raise ScriptError(f"{place(long[0])}: {problem}. {others}: {advice}.")
        return found

    def token_rows(self, examples: Examples) -> TokenRows:
        texts = [own for row in self.tokenized(examples) for own in row]
        groups = (
            fitted_groups(texts, self.length)
            if self.packs
            else [[own] for own in texts]
        )
        return rows_of_groups(groups, self.length)


class Answer(Output):
    """It predicts a whole answer, as text."""

    def __init__(self, of: str, length: int) -> None:
        self.of, self.positions = of, (length,)

    @property
    def chat(self) -> Chat:
        field = self.peers[self.of]
        assert isinstance(field, Chat)
        return field

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(self.chat.answer_columns or [self.chat.column])

    def read(self, rows: Rows) -> Values:
        return json_cells(self.chat.last_answers(rows))

    def encode(self, examples: Examples) -> Values:
        return examples.y

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        return {heading: predictions}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return [""] * len(targets)
