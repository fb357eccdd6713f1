"""Whose weights these are. A record, a weights file and a checkpoint all say it alike."""

import zlib
from collections.abc import Iterable

import numpy as np

from ..errors import ScriptError
from .record import Record, Spec

MAY_LEAK = (
    "Warning: the script could not show that the starting weights, {}, are new to this data. "
    "They may have seen its held-out rows, whose figures are then too good."
)


def identity_of(stored: Record, spec: Spec) -> dict[str, object]:
    """What decides a run's weights at each step. Earlier releases stored less of it."""
    identity = spec.as_today(stored.get("fingerprint", {}))
    if contents := stored.get("data", {}).get("contents"):
        identity["the images"] = contents
    if "init_from" in stored:
        identity["--init-from"] = (stored["init_from"] or {}).get("checksum")
    return identity


def require_own(path: str, stored: Record, run: Record, spec: Spec) -> None:
    """Stop if what lies in a run's folder was made by another run."""
    theirs, ours = identity_of(stored, spec), identity_of(run, spec)
    if parts := [
        part for part in theirs if theirs[part] != ours.get(part, theirs[part])
    ]:
        raise ScriptError(
            f"{path} is of another run, which differs in: {', '.join(parts)}. "
            "Move it away, or use it with --weights or --init-from."
        )


def checksum_of_values(values: Iterable[np.ndarray]) -> int:
    total = 0
    for value in values:
        content = np.ascontiguousarray(value).reshape(-1).view("uint8")
        total = zlib.crc32(content.data, total)
    return total


def samples_behind(record: Record) -> list[str]:
    """Of the rows that a run was trained on, and those of every run that it grew from."""
    starts = [record.get("init_from") or {}, *record.get("pretrained", {}).values()]
    earlier = [sample for start in starts for sample in start.get("samples", ())]
    return list(
        dict.fromkeys(filter(None, [*earlier, record.get("data", {}).get("sample")]))
    )
