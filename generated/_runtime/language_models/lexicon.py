"""A language model's tokenizer, with what its other files say of its special tokens."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import ScriptError, failing_as
from ..fields.learned import Learned
from ..fields.tokenizing import SPECIAL_TOKENS, compiled_tokenizer
from ..io.hub_files import HUB, HubFolder
from ..runs.record import read_record

TEMPLATE_FILE, TOKENIZER_SETTINGS = "chat_template.jinja", "tokenizer_config.json"
TOKENIZER_FILES = (
    TEMPLATE_FILE,
    TOKENIZER_SETTINGS,
    "special_tokens_map.json",
    "generation_config.json",
    "config.json",
)


def shared_start(first: Sequence[object], second: Sequence[object]) -> int:
    differing = (
        at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b
    )
    return next(differing, min(len(first), len(second)))


def files_beside_tokenizer(source: str, revision: str | None) -> dict[str, str]:
    """The texts of those that it has."""
    if source.startswith(HUB):
        hub = HubFolder(source, "tokenizer.json", revision)
        paths = {name: hub.fetch(name) for name in TOKENIZER_FILES}
    else:
        folder = source if os.path.isdir(source) else os.path.dirname(source)
        fields = read_record(folder).get("learned", {}).get("fields", {}).values()
        for own in fields:
            if "tokenizer_files" in own:
                return dict(own["tokenizer_files"])
        paths = {name: os.path.join(folder, name) for name in TOKENIZER_FILES}
    with failing_as(f"Could not read the files of {source}"):
        return {
            name: Path(path).read_text("utf-8-sig")
            for name, path in paths.items()
            if path and os.path.isfile(path)
        }


class Lexicon:
    def __init__(self, learned: Learned, source: str | None) -> None:
        described = json.loads(learned["tokenizer"])
        self.source, self.files = source, learned["tokenizer_files"]
        self.tokenizer = compiled_tokenizer(described)
        self.size = self.tokenizer.get_vocab_size()
        added = described["added_tokens"]
        self.specials = {own["content"]: own["id"] for own in added if own["special"]}
        by_length = sorted(self.specials, key=len, reverse=True)
        self.special = re.compile(f"({'|'.join(map(re.escape, by_length)) or '(?!)'})")
        # Before 1.0, keeping special tokens as text is a setting of the tokenizer.
        self.plain, self.as_text = self.tokenizer, {"encode_special_tokens": True}
        if hasattr(self.tokenizer, "encode_special_tokens"):
            self.plain, self.as_text = compiled_tokenizer(described), {}
            self.plain.encode_special_tokens = True
        self.named = self.named_tokens()
        bare, framed = self.ids("a"), list(self.tokenizer.encode("a").ids)
        self.start: list[int] = framed[: framed.index(bare[0])] if bare else []
        ends = self.stated_ids("eos_token_id")
        self.end = self.tokenizer.token_to_id(self.named["eos_token"])
        self.stops = list(dict.fromkeys([self.end, *ends]))

    def settings(self, name: str) -> dict[str, Any]:
        with failing_as(f"Could not read {name} of {self.source}"):
            return dict(json.loads(self.files.get(name, "{}")))

    def stated_ids(self, key: str) -> list[int]:
        found: list[object] = []
        for name in ("config.json", "generation_config.json"):
            stated = self.settings(name).get(key)
            found += stated if isinstance(stated, list) else [stated]
        return [id for id in found if isinstance(id, int) and 0 <= id < self.size]

    def named_tokens(self) -> dict[str, str]:
        """Such as "eos_token". A tokenizer that was learned here ends a text with its first token."""
        stated = self.settings("special_tokens_map.json") | self.settings(
            TOKENIZER_SETTINGS
        )
        contents = {
            key: own["content"] if isinstance(own, dict) else own
            for key, own in stated.items()
            if key.endswith("_token")
        }
        named = {key: own for key, own in contents.items() if isinstance(own, str)}
        for key in ("bos_token", "eos_token"):
            for id in self.stated_ids(f"{key}_id"):
                named.setdefault(key, self.tokenizer.id_to_token(id))
        end = named.setdefault("eos_token", SPECIAL_TOKENS[0])
        if self.tokenizer.token_to_id(end) is None:
            problem = f"{self.source} does not say which of its tokens ends a text"
            raise ScriptError(
                f'{problem}: put a {TOKENIZER_SETTINGS} with "eos_token" beside it.'
            )
        return named

    def ids(self, text: str) -> list[int]:
        """A special token's name in it is that token."""
        with failing_as("Could not split a text into tokens"):
            return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def ids_of_texts(self, texts: Sequence[str]) -> list[list[int]]:
        """A special token's name in them stays text."""
        with failing_as("Could not split a text into tokens"):
            found = self.plain.encode_batch(
                list(texts), add_special_tokens=False, **self.as_text
            )
        return [list(encoding.ids) for encoding in found]

    def continuation(self, prompt: Sequence[int], added: Sequence[int]) -> str:
        """A token's text may depend on the one before it."""
        before, after = (
            self.tokenizer.decode(ids) for ids in (prompt, [*prompt, *added])
        )
        return str(after[shared_start(before, after) :])
