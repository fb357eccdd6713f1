"""Drafts the tuning of a language model from chats, from prompts with answers, or from preferences."""

import contextlib
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import api
from ..scripts import built, for_reading, for_sampling, load
from ..templates.runtime.errors import ScriptError
from ..templates.runtime.io.files import is_folder
from ..templates.runtime.names import fold
from ..templates.runtime.shards.formats.choice import format_of
from ..templates.runtime.shards.listing import list_shards
from .drafts import call, quoted, section
from .shard_sample import ShardSample
from .shard_splits import streamed_splits

MODEL = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"
_LONGEST, _SHORTEST = 8192, 256
_CHATS = ("messages", "conversations", "conversation", "chat")
_PROMPTS, _ANSWERS = ("prompt", "question", "instruction"), ("answer", "completion", "response", "output")


class _Columns(NamedTuple):
    word: str
    arguments: dict[str, str]
    guess: str


def _among(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    return next((name for own in wanted for name in names if fold(name) == own), None)


def _names_in(pattern: str) -> list[str]:
    format = format_of(list_shards(pattern))
    return format.column_names() if format else []


def _columns(pattern: str, target: str | None) -> _Columns | None:
    """By their names, and then by some cells. Answers that repeat or are short are classes."""
    names = _names_in(pattern)
    chat, prompt, answer = (_among(names, wanted) for wanted in (_CHATS, _PROMPTS, _ANSWERS))
    chosen, rejected, system = (_among(names, [name]) for name in ("chosen", "rejected", "system"))
    more = {"system": system} if system else {}
    if prompt and chosen and rejected and not target:
        guess = f"It learns to favour {chosen!r} over {rejected!r} as the answer to {prompt!r}."
        return _Columns("preference", {"prompt": prompt, "chosen": chosen, "rejected": rejected, **more}, guess)
    column = chat or (answer if prompt else None)
    if not column or fold(target or column) != fold(column):
        return None
    cells = ShardSample(pattern, share=0.02).table([column]).cells(column)
    if chat:
        holds_messages = not isinstance(cells[0], str) and any(isinstance(own, dict) for own in np.ravel(cells[0]))
        return (
            _Columns("chat", {"column": chat, **more}, f"It learns the assistant's turns in {chat!r}.")
            if holds_messages
            else None
        )
    texts = [own for own in cells if isinstance(own, str)]
    if len(set(texts)) < len(cells) / 2 or np.mean([len(own.split()) for own in texts]) < 3:
        return None
    if _among(names, ["input", "context"]):
        raise ScriptError(f"{pattern} has both {prompt!r} and an input or a context: join them into one column.")
    return _Columns(
        "chat", {"prompt": str(prompt), "answer": column, **more}, f"It learns to answer {prompt!r} with {column!r}."
    )


def _text(sources: dict[str, str], columns: _Columns, length: int) -> str:
    is_chat = columns.word == "chat"
    stated = [quoted(own) if name == "column" else f"{name}={quoted(own)}" for name, own in columns.arguments.items()]
    arguments = ", ".join([*stated, f"length={length}", "tokenizer=base", *["pack=true"] * is_chat])
    train = [
        "length = 2 epochs",
        f"optimizer = AdamW(learning_rate={'1e-3' if is_chat else '1e-4'})",
        "schedule = linear()",
    ]
    lines = [
        f"# {columns.guess}",
        "",
        "# A small model, which a laptop can tune. Name any Llama, Qwen, Gemma or GPT-2 here.",
        f"let base = {quoted(MODEL)}",
        *section(
            "dataset", [*(f"{name} = {own}" for name, own in sources.items()), "batch = 8", 'last_batch = "keep"']
        ),
        f"input talk = {columns.word}({arguments})",
        *["output reply = next_token(talk)"] * is_chat,
        *section("model", ["language_model(base, lora=8)"]),
        *section("train", train + ["loss = dpo(beta=0.1)"] * (not is_chat)),
        *section("save", ['best = lowest("val_loss")', "checkpoints = every(10 minutes)", 'export = ["transformers"]']),
        *section("infer", ['report = ["loss", "perplexity", "exact_match", "chrf"]']) * is_chat,
    ]
    return "\n".join([*lines, ""])


def _most_tokens(text: str) -> int:
    """As the spec's own script reads the data."""
    with built(for_sampling(for_reading(api.plan_of(api.check(text=text))))) as folder:
        script = load(folder / "train.py")
    with contextlib.redirect_stdout(io.StringIO()):
        splits = script.load_data(fields := script.make_fields())
    return int(max(own.size for split in splits for row in fields.text.tokenized(split) for own in row))


def chat_spec(path: str, target: str | None, test: str | None) -> tuple[str, list[str]] | None:
    """None unless JSON Lines or Parquet files hold such data. It fetches the model's tokenizer."""
    splits = streamed_splits(path)
    if (not splits and is_folder(path)) or not (columns := _columns(splits.get("train", path), target)):
        return None
    word, held = "shards" if splits else "table", splits.get("validation")
    by = f", by={quoted(columns.arguments['prompt'])}" if "prompt" in columns.arguments else ""
    sources = {
        "source": call(word, splits.get("train", path)),
        "validation": call(word, held) if held else f"split(0.1{by})",
    }
    if test := test or splits.get("test"):
        sources["test"] = call(word, test)
    most = _most_tokens(_text(sources, columns, _LONGEST))
    length = min(max(1 << most.bit_length(), _SHORTEST), _LONGEST)
    guesses = [f"{path} is for a language model. {columns.guess}", f"The longest takes {most:,} tokens of {MODEL}."]
    others = set(_names_in(splits.get("train", path))) - set(columns.arguments.values())
    guesses += [f"Left out: {', '.join(sorted(others))}."] * bool(others)
    return _text(sources, columns, length), guesses
