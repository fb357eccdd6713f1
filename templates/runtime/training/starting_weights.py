"""Whose weights a run starts from, and whether they saw its held-out rows."""

import json
import re
import zlib

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples, checksum
from ..examples.remembered import (
    SHORT_ROWS,
    SHORT_SAMPLE,
    by_ids,
    by_inputs,
    matches_in,
    sample_of_rows,
    was_trained_on,
)
from ..model.origins import origins_in
from ..runs.identity import MAY_LEAK, checksum_of_values, samples_behind
from ..runs.record import Record
from ..runs.weights_metadata import all_samples_behind, record_of_weights
from .state import RunState


def input_names(run: RunState) -> list[str]:
    """A table's columns, in the order in which a row's checksum has them."""
    training, fields = run.batches.examples, run.fields.inputs.items()
    columns = (
        field.order(training.of(name)).get("columns", [field.column])
        for name, field in fields
    )
    return [str(column) for own in columns for column in own]


def facts_of_data(run: RunState, examples: int, sample: str) -> Record:
    """What tells a later run whether it has the same data, split in the same way."""
    training = run.batches.examples
    facts = {
        "checksum": examples,
        "source": training.source,
        "sample": sample[:SHORT_SAMPLE],
    }
    if named := by_ids(training):
        facts["id_sample"] = sample_of_rows(named, SHORT_ROWS)
    if training.rows is not None:
        facts["input_sample"] = sample_of_rows(by_inputs(training), SHORT_ROWS)
        facts["input_columns"] = input_names(run)
    for split in run.splits:
        if split is not run.batches:
            facts["validation"] = checksum(split.examples)
            if split.examples.origin:  # all that a fold was cut from
                facts["whole"] = checksum(split.examples.origin[0])
    return facts


def held_out_of(run: RunState) -> list[Examples]:
    return [split.examples for split in run.splits if split is not run.batches]


def was_seen_by_plain_run(run: RunState, held_out: Examples, record: Record) -> bool:
    """A plain script keeps the checksums of its inputs' exact bytes."""
    theirs, training = (
        {zlib.crc32(row.tobytes()) for row in x} if isinstance(x, np.ndarray) else set()
        for examples in (held_out, run.batches.examples)
        for x in list(examples.inputs.values())[:1]
    )
    return len((theirs - training).intersection(record["trained_on"])) > 1


def require_unseen(run: RunState, path: str, record: Record) -> None:
    samples = all_samples_behind(record)
    for held_out in held_out_of(run):
        # Published test sets often share a few rows with their training sets.
        slack = 0.005 * (held_out.source != run.batches.examples.source)
        is_seen = bool(samples) and was_trained_on(held_out, samples, slack)
        if is_seen or (
            "trained_on" in record and was_seen_by_plain_run(run, held_out, record)
        ):
            raise ScriptError(
                f"{path} was trained on rows that this run holds out, whose figures would be "
                "too good. Hold out rows that it never saw, or start from other weights."
            )


def is_same_split(data: Record, record: Record) -> bool:
    origin = record.get("data", {})
    return any(
        origin.get(key) == data.get(key, "") for key in ("checksum", "validation")
    )


def require_unseen_by_pretrained(run: RunState, data: Record) -> None:
    for key, origin in origins_in(run.model).items():
        if "samples" in origin:  # so it is a run, or a Keras file
            path = re.sub(r" \([\d, ]*\)$", "", key)
            if not is_same_split(data, record := record_of_weights(path)):
                require_unseen(run, path, record)


def is_unclear(run: RunState, held_out: Examples, record: Record) -> bool:
    """Whether it may have had another split of these rows, though no sample shows that."""
    origin, training = record.get("data", {}), run.batches.examples
    named = by_ids(held_out) if "id_sample" in origin else None
    if named and was_trained_on(named, [origin["id_sample"]]):
        return True
    if "input_sample" in origin and training.rows is not None:
        before, now = origin["input_columns"], input_names(run)
        is_incomparable = before != now and bool(set(before) & set(now))
        if is_incomparable or was_trained_on(
            by_inputs(held_out), [origin["input_sample"]]
        ):
            return True
    if not origin.get("source", training.source) == training.source == held_out.source:
        return False
    if "sample" in origin:  # every row may have been edited since
        return not matches_in(training, [origin["sample"]])[0].rows
    return held_out.are_streamed if "trained_on" in record else bool(origin)


def scaling_in(learned: Record) -> list[object]:
    fields = learned.get("fields", {"": learned}).values()
    return [
        own[key] for own in fields for key in ("mean", "knots", "year") if key in own
    ]


def starting_weights(run: RunState, data: Record) -> Record | None:
    """Where an earlier run kept no sample that compares with these rows, it can only warn."""
    if not (path := run.flags.init_from):
        return None
    record = record_of_weights(path)
    may_leak = bool((record.get("init_from") or {}).get("may_leak"))
    if not is_same_split(data, record):
        require_unseen(run, path, record)
        may_leak |= any(
            is_unclear(run, held_out, record) for held_out in held_out_of(run)
        )
    if may_leak:
        print(MAY_LEAK.format(path))
    elif "data" in record and held_out_of(run) and not is_same_split(data, record):
        tell(
            f"{path} saw no exact copy of the held-out rows, as far as its sample shows. An edited one would not be known."
        )
    model = run.spec.as_today(record.get("fingerprint", {})).get("model")
    if model not in (None, run.spec.fingerprint["model"]):
        tell(
            f"{path} was trained in another model. Its weights fit, but may get other inputs here, and predict otherwise at first."
        )
    before = scaling_in(record.get("learned", {}))
    if before and before != scaling_in(json.loads(json.dumps(run.fields.learned))):
        tell(
            f"The scaling is learned anew from this data, so at first the model predicts otherwise than {path}."
        )
    weights = checksum_of_values(run.model.get_weights())
    return {
        "path": path,
        "checksum": weights,
        "may_leak": may_leak,
        "samples": samples_behind(record),
    }
