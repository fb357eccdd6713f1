"""Drafts a spec from word lists with a tag for each word."""

import math
from collections.abc import Mapping

import numpy as np

from ..kinds.tags import ENTITY_TAG
from ..templates.runtime.errors import ScriptError
from ..templates.runtime.names import fold, shortened
from ..templates.runtime.sources.arrays import cell_text
from ..templates.runtime.sources.listed_cells import listed_in
from ..templates.runtime.sources.tables.columns import Table
from .draft_models import cosine_training, epochs_for
from .draft_pretrained import MINILM
from .drafts import Draft, Recipe, call, quoted, section
from .guess_texts import text_input

_JUDGED_ROWS, _MOST_TAGS, _BATCH, _MOST_TOKENS = 200, 500, 32, 512
_LEAST_FITTING = 0.9  # of the rows; reading names any other


def _lists(table: Table, column: str, rows: slice = slice(None)) -> list[list[str]]:
    return [list(map(cell_text, listed_in(cell) or ())) for cell in table.cells(column)[rows]]


def tagged_columns(table: Table, target: str | None) -> tuple[str, str] | None:
    """Of words and of their tags: lists of one length in each row, which differs among the rows."""
    listed = {name: _lists(table, name, slice(_JUDGED_ROWS)) for name in table.names if name}
    sizes = {name: np.array(list(map(len, own))) for name, own in listed.items()}
    kinds = {name: {item for cell in own for item in cell} for name, own in listed.items()}
    texts = [name for name, own in kinds.items() if len(set(sizes[name])) > 1 and any(map(str.isalpha, own))]
    if not (words := max(texts, key=lambda name: len(kinds[name]), default=None)):
        return None
    tags = [
        name
        for name, own in kinds.items()
        if 1 < len(own) < min(len(kinds[words]), _MOST_TAGS) and np.mean(sizes[name] == sizes[words]) > _LEAST_FITTING
    ]
    if target:
        return next(((words, name) for name in tags if fold(name) == fold(target)), None)
    if tags[1:]:
        raise ScriptError(f"{table.path} has tags in the columns {shortened(tags, 400)}: name one with --target.")
    return (words, tags[0]) if tags else None


def draft_from_tags(draft: Draft, tables: Mapping[str, Table], words: str, tags: str) -> Draft:
    """The classes are those of every split, as one that training lacks is still to be scored."""
    labelled = (table for table in tables.values() if tags in table.names)
    names = sorted({tag for table in labelled for cell in _lists(table, tags) for tag in cell})
    are_entities = all(map(ENTITY_TAG.fullmatch, names))
    names.sort(key=lambda name: (name != "O", name[2:], name) if are_entities else ())
    classes = max(map(int, names)) + 1 if all(map(str.isdecimal, names)) else names
    draft.guesses.append(f"{tags!r} has one of {len(names)} tags for each word of {words!r}.")
    if isinstance(classes, int):
        draft.guesses.append('They are indices: list their names in `classes`, which "entity_f1" needs.')
    text = text_input(words, list(map(" ".join, _lists(tables["train"], words))), draft.guesses)
    figure = "entity_f1" if are_entities else "accuracy"
    statements = [
        f"input words = {call('text', words, length=text.length, vocabulary=text.vocabulary)}",
        f"output kinds = tags({quoted(tags)}, of=words, classes={quoted(classes)}, metrics={quoted([figure])})",
    ]
    model = ["Embedding(words.size, 64)", "Dropout(0.3)", "Bidirectional(GRU(64, return_sequences=true))"]
    head = "Dense(kinds.size)"
    # A word may be several of its tokens.
    field = call("text", words, length=min(8 * math.ceil(text.length * 1.25 / 8), _MOST_TOKENS), tokenizer=MINILM)
    tuning = ["length = 4 epochs", "optimizer = AdamW(learning_rate=2e-4)", "schedule = linear()"]
    pretrained = [
        f"input words = {field}",
        *section("model", [f"pretrained({quoted(MINILM)})", head]),
        *section("train", tuning),
    ]
    train = cosine_training(epochs_for(draft.count, _BATCH, 1000, 5), 0.01)
    draft.recipe = Recipe(statements, [*model, head], train, _BATCH, best=figure, pretrained=pretrained)
    return draft
