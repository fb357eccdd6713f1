"""The audit of a language model's data: what is scored, how long it is, and what is padding."""

import contextlib
import io
import itertools
from typing import Any

import numpy as np

from .audit import Audit, is_a_sample, size_of

_SHOWN_TEXTS, _SHOWN_TOKENS = 3, 400


def _texts_in(ids: Any, targets: Any) -> list[tuple[Any, Any]]:
    """Each text of a row: its ids up to its last target, and which of them are scored."""
    found = []
    starts = [0, *np.flatnonzero(ids < -1), int(np.sum(ids != -1))]
    for start, end in itertools.pairwise(starts):
        own = np.append(np.where(ids < 0, -2 - ids, ids)[start:end], targets[end - 1])
        found.append((own, np.append(False, targets[start:end] >= 0)))
    return found


class TokenAudit(Audit):
    def _reading_with(self, fields: Any) -> Any:
        return fields

    def _fields_for(self, script: Any) -> Any:
        """Each script has classes of its own, and a chat tells its cells' numbers by their class."""
        (fields := script.make_fields()).restore(self._fields.learned)
        return fields

    def run(self) -> None:
        splits = self._load()
        if "train" not in splits:  # so there is no tokenizer
            return
        for name, examples in splits.items():
            self.facts.append(f"{name}: {size_of(examples)}")
            if name != "train":
                self._repeats(name, splits)
            if examples.targets or name != "test":
                with self._noting_refusal():
                    self._count(examples, shows=name == "train")
        self.is_sampled = any(map(is_a_sample, splits.values()))

    def _repeats(self, name: str, splits: dict[str, Any]) -> None:
        if self._data.source.kind == "text_file":
            return
        seen, ids = set(np.asarray(splits["train"].x)), splits[name].all_ids()
        if shared := [key for key, text in zip(ids, np.asarray(splits[name].x), strict=True) if text in seen]:
            self.problems.append(
                f"{len(shared)} {name} examples have the input of a training example, such as {shared[0]}"
            )

    def _count(self, examples: Any, shows: bool) -> None:
        with contextlib.redirect_stdout(said := io.StringIO()):
            arrays = self._fields.as_arrays(examples, ()).values()
        length = self._fields.text.length
        ids, targets = (np.reshape(own, (-1, length)) for own in arrays)
        texts = [text for row in zip(ids, targets, strict=True) for text in _texts_in(*row)]
        sizes = [len(own) - 1 for own, _ in texts]
        self.facts += [
            f"  {sum(sizes):,} tokens, {np.sum(targets >= 0):,} scored",
            f"  {len(texts):,} sequences of {min(sizes)} to {max(sizes)} tokens, half of them up to {np.median(sizes):.0f}",
            f"  {len(ids):,} rows of {length}, of which {np.mean(ids == -1):.0%} is padding",
            *(f"  {line}" for line in said.getvalue().splitlines() or ["none was cut"]),
        ]
        if shows:
            self.facts.append("  some of them, with what is scored in [[ ]]:")
            chosen = np.unique(np.linspace(0, len(texts) - 1, _SHOWN_TEXTS).astype(int))
            self.facts += [f"    {self._marked(*texts[at])!r}" for at in chosen]

    def _marked(self, ids: Any, are_scored: Any) -> str:
        decode, parts = self._fields.text.lexicon.tokenizer.decode, []
        pairs = zip(ids[:_SHOWN_TOKENS].tolist(), are_scored, strict=False)
        for is_scored, group in itertools.groupby(pairs, lambda pair: pair[1]):
            text = decode([id for id, _ in group], skip_special_tokens=False)
            parts.append(f"[[{text}]]" if is_scored else text)
        return "".join(parts) + "..." * (len(ids) > _SHOWN_TOKENS)
