"""Whose weights a run starts from, and whether they saw its held-out rows."""

import re
import zlib
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples, Streamed, checksum
from ..examples.remembered import found_among, sample_of_rows
from ..model.origins import origins_in
from ..runs.identity import MAY_LEAK, checksum_of_values, samples_behind
from ..runs.record import Record
from ..runs.weights_metadata import record_of_weights
from .state import RunState


def was_trained_on(held_out: Examples, samples: Sequence[str], own_sample: str) -> bool:
    """Rows repeat by chance too, about as often as among this run's own training rows."""
    own, *earlier = found_among(held_out, [own_sample, *samples])
    return any(found.sum() > 2 * own.mean() * len(found) + 2 for found in earlier)


def facts_of_data(run: RunState, examples: int) -> Record:
    """What tells a later run whether it has the same data, split in the same way."""
    training = run.batches.examples
    facts = {
        "checksum": examples,
        "source": training.source,
        "sample": sample_of_rows(training),
    }
    for split in run.splits:
        if split is not run.batches:
            facts["validation"] = checksum(split.examples)
            if split.examples.origin:  # all that a fold was cut from
                facts["whole"] = checksum(split.examples.origin[0])
    return facts


def held_out_of(run: RunState) -> list[Examples]:
    return [split.examples for split in run.splits if split is not run.batches]


def refuse_seen(path: str) -> NoReturn:
    raise ScriptError(
        f"{path} was trained on rows that this run holds out, whose figures would be "
        "too good. Hold out rows that it never saw, or start from other weights."
    )


def require_unseen_by_pretrained(run: RunState, data: Record) -> None:
    for source, origin in origins_in(run.model).items():
        for held_out in held_out_of(run) if origin.get("samples") else ():
            if was_trained_on(held_out, origin["samples"], data["sample"]):
                refuse_seen(re.sub(r" \([\d, ]*\)$", "", source))


def was_seen_by_plain_run(run: RunState, held_out: Examples, record: Record) -> bool:
    """A plain script keeps the checksums of its inputs' exact bytes."""
    theirs, training = (
        {zlib.crc32(row.tobytes()) for row in x} if isinstance(x, np.ndarray) else set()
        for examples in (held_out, run.batches.examples)
        for x in list(examples.inputs.values())[:1]
    )
    return len((theirs - training).intersection(record["trained_on"])) > 1


def is_unclear(run: RunState, held_out: Examples, record: Record) -> bool:
    """Whether it may have had another split of these rows, though no sample shows that."""
    origin, training = record.get("data", {}), run.batches.examples
    if not origin.get("source", training.source) == training.source == held_out.source:
        return False
    if "sample" in origin:  # every row may have been edited since
        return not found_among(training, [origin["sample"]])[0].any()
    are_files = any(isinstance(values, Streamed) for values in held_out.inputs.values())
    return are_files if "trained_on" in record else bool(origin)


def starting_weights(run: RunState, data: Record) -> Record | None:
    """Where an earlier run kept no sample that compares with these rows, it can only warn."""
    if not (path := run.flags.init_from):
        return None
    record = record_of_weights(path)
    origin, samples = record.get("data", {}), samples_behind(record)
    may_leak = bool((record.get("init_from") or {}).get("may_leak"))
    is_same_split = any(
        origin.get(key) == data.get(key, "") for key in ("checksum", "validation")
    )
    for held_out in () if is_same_split else held_out_of(run):
        if samples and was_trained_on(held_out, samples, data["sample"]):
            refuse_seen(path)
        if "trained_on" in record and was_seen_by_plain_run(run, held_out, record):
            refuse_seen(path)
        may_leak |= is_unclear(run, held_out, record)
    if may_leak:
        print(MAY_LEAK.format(path))
    weights = checksum_of_values(run.model.get_weights())
    return {"path": path, "checksum": weights, "may_leak": may_leak, "samples": samples}
