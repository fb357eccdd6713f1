"""The output `span`: a stretch of a text, or of the last of two."""

import json
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..fields.output import Columns
from ..fields.tokenized import are_ids
from ..fields.whole_output import DevicePass, text_column
from ..names import shortened
from ..sources.arrays import cell_text
from ..sources.listed_cells import is_list, listed_in, record_in
from ..sources.rows import Rows, Wanted
from .in_text import InText

SPAN_KEYS = ("answer_start", "text")  # as Hugging Face's SQuAD has them


def last_texts(values: Values) -> np.ndarray:
    texts = np.asarray(values)
    return texts.reshape(len(texts), -1)[:, -1]


def spans_in(stored: str) -> list[tuple[int, str]]:
    return [(start, text) for start, text in json.loads(stored)]


def checked_span(start: object, answer: str, text: str) -> tuple[int, str]:
    """Without the spaces around it. Raises a ValueError that says why it is none."""
    if not (offset := cell_text(start).removesuffix(".0")).isdecimal():
        raise ValueError(f"the start {shortened(offset)} is no offset from 0")
    if not answer.strip():
        raise ValueError("the span is empty")
    first = int(offset) + len(answer) - len(answer.lstrip())
    if not text.startswith(answer := answer.strip(), first):
        there = shortened(text[first : first + len(answer)])
        found = f"; it is at {text.find(answer)}" if answer in text else ""
        raise ValueError(
            f"the text has {there} at {first}, not {shortened(answer)}{found}"
        )
    return first, answer


class Span(InText):
    """Examples hold each row's spans as JSON. The first is trained on, and any is right."""

    def __init__(self, start: str, text: str, of: str) -> None:
        self.start, self.column, self.of = start, text, of

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(list(dict.fromkeys([self.start, str(self.column)])))

    def listed(
        self, start: object, cell: object, exact: str
    ) -> list[tuple[object, str]]:
        """A cell holds one, a list of them, or a record of both lists."""
        cell = record_in(cell) if self.start == self.column else cell
        if isinstance(cell, Mapping) and cell.keys() >= set(SPAN_KEYS):
            start, cell = (cell[key] for key in SPAN_KEYS)
        elif self.start == self.column:
            raise ValueError(f"this is no record with the keys {list(SPAN_KEYS)}")
        if (starts := listed_in(start)) is None:
            return [
                (
                    start,
                    (
                        cell
                        if isinstance(cell, str) and self.start == self.column
                        else exact
                    ),
                )
            ]
        if len(starts) != len(answers := listed_in(cell) or []) or not answers:
            raise ValueError("it needs one start for each span, and one span or more")
        return list(zip(starts, map(str, answers), strict=True))

    def read(self, rows: Rows) -> Values:
        column, found = str(self.column), []
        starts, cells = (np.asarray(rows.cells(name)) for name in (self.start, column))
        are_nested = any(is_list(own) or isinstance(own, Mapping) for own in cells)
        exact = list(map(cell_text, cells)) if are_nested else rows.exact_texts(column)
        for row, text in enumerate(last_texts(self.text.read(rows))):
            try:
                listed = self.listed(starts[row], cells[row], exact[row])
                found.append(json.dumps([checked_span(*own, text) for own in listed]))
            except ValueError as error:
                raise ScriptError(f"{rows.place(row, column)}: {error}.") from None
        return np.array(found, object)

    def encode(self, examples: Examples) -> Values:
        return examples.y

    def refuse_cut(self, examples: Examples, row: int, answer: str) -> NoReturn:
        problem = f"the span {shortened(answer)} is cut off, as {self.of!r} has only {self.text.length} tokens"
        place = f"{examples.source}, {examples.place(row)}"
        raise ScriptError(
            f"{place}: {problem}: raise its `length`, or shorten the text."
        )

    def for_batches(self, examples: Examples) -> Values:
        """The positions of a span's first token and last, and those of its text."""
        if are_ids(examples.y):
            return examples.y
        targets, stored = np.zeros((len(examples), 4), "int32"), np.asarray(examples.y)
        for row, texts in enumerate(self.text.encodable(np.asarray(examples.x))):
            placed, (start, answer) = self.places.place(texts), spans_in(stored[row])[0]
            ends = placed.token_at(np.array([start, start + len(answer) - 1]))
            count = len(placed.ends)
            if ends[0] == count or (ends[1] == count and not placed.is_whole):
                self.refuse_cut(examples, row, answer)
            targets[row] = placed.first + np.minimum([*ends, 0, count], count - 1)
        return targets

    def check(self, examples: Examples) -> None:
        self.for_batches(examples)

    def predicted_by(self, run: DevicePass, examples: Examples) -> np.ndarray:
        """Each row's likeliest stretch that does not end before it starts, and its probability."""
        scores, given = run(examples), examples.inputs[self.of]
        found = np.full((len(scores), 2), ("", 0.0), object)
        for row, texts in enumerate(self.text.encodable(np.asarray(given))):
            placed = self.places.place(texts)
            own = scores[row, placed.first : placed.first + len(placed.ends)]
            if len(own):
                firsts, lasts = (own - np.logaddexp.reduce(own)).T
                last = int(np.argmax(np.maximum.accumulate(firsts) + lasts))
                first = int(np.argmax(firsts[: last + 1]))
                text = texts if isinstance(texts, str) else texts[-1]
                stretch = text[placed.starts[first] : placed.ends[last]].strip()
                found[row] = stretch, np.exp(firsts[first] + lasts[last])
        return found

    def about(self) -> dict[str, str | list[str]]:
        return {"about": "For each token, its scores as the first and as the last."}

    def columns(self, heading: str, content: str, predictions: np.ndarray) -> Columns:
        return {heading: text_column(predictions, content)}

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return [""] * len(targets)
