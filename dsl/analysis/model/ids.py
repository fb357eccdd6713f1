"""Whether a layer takes the ids of a category or a text as ids."""

from __future__ import annotations

import re

from ...catalog import hub
from ...catalog.hub import PRETRAINED
from ...plan.model import DECODERS
from ..values import codes
from ..values.report import Report
from ..values.values import Flow, Val, blame, show

KEEPS_IDS = re.compile(r"layers\.(Identity|Flatten|Reshape|RepeatVector|Concatenate)")
# Layers that take ids, each with the argument that says how many.
_TAKE_IDS = {"Embedding": "input_dim", "CategoryEncoding": "num_tokens", "Hashing": "", "HashedCrossing": ""}


def reads_ids_rightly(report: Report, layer: Val, sources: list[Flow]) -> bool:
    made, held = layer.value, [each.ids for each in sources if each.ids]
    if made.path == PRETRAINED:
        return _suits_pretrained(report, layer, sources)
    if not held or ":" in made.path or made.path in ("TextMask", *DECODERS):
        return True
    (name, size), kind = max(held, key=lambda each: each[1]), made.path.removeprefix("layers.")
    if kind not in _TAKE_IDS and not (KEEPS_IDS.fullmatch(made.path) and len(held) == len(sources)):
        hint = f"apply `Embedding({name}.size, 8)` to them first, or make the input `one_hot`"
        report.add(codes.IDS, f"{show(made)} would take the ids of `{name}` for amounts", layer.span, hint)
        return False
    room = made.get(count := _TAKE_IDS.get(kind, ""))
    if isinstance(room, int) and room < size:
        message = f"{show(made)} has room for {room:,} ids, but `{name}` has {size:,}"
        blame(report, codes.IDS, message, layer.arguments[count], f"write `{name}.size`")
    return True


def _suits_pretrained(report: Report, layer: Val, sources: list[Flow]) -> bool:
    source, tokenizer = layer.value.get("source"), sources[0].tokenizer
    if sources[0].segments == "out of reach":
        message = f"inside a shared network, {show(source)} would not get the pair's segments"
        report.add(codes.IDS, message, layer.span, "apply it in `model` or in a block")
        return False
    if tokenizer is None and (sources[0].ids or "vocabulary" in hub.facts_of(source)):
        message = f"{show(source)} is given something else than a `text` input"
    elif tokenizer is not None and not (tokenizer and hub.is_same_tokenizer(tokenizer, source)):
        message = f"{show(source)} is given the ids of another tokenizer than its own"
    else:
        return True
    report.add(codes.IDS, message, layer.span, f"give the text `tokenizer={show(source)}`")
    return False
