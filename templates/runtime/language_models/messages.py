"""From the cells of a chat, in either of the usual forms, to its messages."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from ..errors import ScriptError, failing_as
from ..names import shortened
from ..sources.tables.json_lines import json_object
from ..sources.tables.tidying import Numeral

Message: TypeAlias = dict[str, Any]  # JSON, with a "role" and a "content"
ROLES = ("system", "user", "assistant", "tool")
SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}


def as_json(cell: object, has_fillers: bool) -> object:
    """Parquet gives arrays for lists, and as fillers a null for each key that only other rows have."""
    if isinstance(cell, Numeral):
        return json_object(cell)
    if isinstance(cell, Mapping):
        kept = (key for key, own in cell.items() if own is not None or not has_fillers)
        return {key: as_json(cell[key], has_fillers) for key in kept}
    if isinstance(cell, list | tuple | np.ndarray):
        return [as_json(own, has_fillers) for own in cell]
    return cell.item() if isinstance(cell, np.generic) else cell


def content_of(content: object) -> str:
    """It may be a list of parts."""
    if isinstance(content, bool):
        return json.dumps(content)
    if isinstance(content, str | int | float):
        return str(content)
    parts = content if isinstance(content, list) else [{}]
    if not all(
        isinstance(own, dict) and isinstance(own.get("text"), str) for own in parts
    ):
        raise ScriptError(f"a message's content must be text, not {shortened(content)}")
    return "".join(part["text"] for part in parts)


def message_of(stored: object) -> Message:
    if isinstance(stored, dict):
        stored = {key: own for key, own in stored.items() if own is not None}
    keys = stored.keys() if isinstance(stored, dict) else set()
    if not (
        isinstance(stored, dict)
        and keys & {"role", "from"}
        and keys & {"content", "value", "tool_calls"}
    ):
        raise ScriptError(
            f'{shortened(stored)} is no message with a "role" and a "content"'
        )
    role = str(stored.get("role", stored.get("from"))).strip()
    if (known := SHAREGPT_ROLES.get(role.lower(), role.lower())) not in ROLES:
        raise ScriptError(f"the role {role!r} is none of {', '.join(ROLES)}")
    if (weight := stored.get("weight", 1)) not in (0, 1):
        raise ScriptError(f"a message's weight must be 0 or 1, not {shortened(weight)}")
    content = content_of(stored.get("content", stored.get("value", "")))
    others = {
        key: own
        for key, own in stored.items()
        if key not in ("role", "content", "from", "value")
    }
    return {"role": known, "content": content} | others


def messages_of(cell: object, has_fillers: bool = False) -> list[Message]:
    """A CSV file's cell holds them as JSON."""
    if isinstance(cell, str):
        with failing_as(f"{shortened(cell)} is no JSON list of messages"):
            cell, has_fillers = json.loads(cell), False
    if not isinstance(listed := as_json(cell, has_fillers), list) or not listed:
        raise ScriptError(f"{shortened(listed)} is no list of messages")
    return list(map(message_of, listed))


def is_answer(message: Message) -> bool:
    return bool(message["role"] == "assistant")


def is_scored_answer(message: Message) -> bool:
    """A "weight" of 0 keeps an answer as context only."""
    return is_answer(message) and message.get("weight") != 0
