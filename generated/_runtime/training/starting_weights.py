"""Whose weights a run starts from, and whether they saw its held-out rows."""

import dataclasses
import json
import re
import zlib

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples, checksum
from ..examples.likeness import are_too_alike
from ..examples.remembered import (
    SHORT_ROWS,
    SHORT_SAMPLE,
    by_groups,
    by_ids,
    by_inputs,
    by_targets,
    row_checksums,
    rows_among,
    sample_of_rows,
    was_trained_on,
)
from ..model.divided import whole_value
from ..model.origins import origins_in
from ..runs.identity import MAY_LEAK, checksum_of_values, samples_behind
from ..runs.record import Record
from ..runs.weights_metadata import (
    all_samples_behind,
    record_of_weights,
    records_behind,
)
from .state import RunState


def input_names(run: RunState) -> list[str]:
    """A table's columns, in the order in which a row's checksum has them."""
    training, fields = run.batches.examples, run.fields.inputs.items()
    columns = (
        field.order(training.of(name)).get("columns", [field.column])
        for name, field in fields
    )
    return [str(column) for own in columns for column in own]


def checksum_of_targets(run: RunState) -> int | None:
    """Of the training and held-out rows together, in any order. It outlasts an edit of the inputs."""
    parts = [by_targets(split.examples) for split in run.splits]
    if not all(part.targets for part in parts):
        return None
    return sum(int(row_checksums(part).sum(dtype="uint64")) for part in parts)


def marks_of(held_out: Examples) -> list[int]:
    """If one of these stays, so do the rows, whatever was done to their inputs or their targets."""
    named = by_ids(held_out) or dataclasses.replace(
        held_out, inputs={"place": held_out.all_ids()}
    )
    views = [named] if by_targets(held_out).targets else []
    return [
        zlib.crc32(row_checksums(view).data) for view in (by_inputs(held_out), *views)
    ]


def facts_of_data(run: RunState, examples: int, sample: str) -> Record:
    """What tells a later run whether it has the same data, split in the same way."""
    training = run.batches.examples
    facts = {
        "checksum": examples,
        "source": training.source,
        "sample": sample[:SHORT_SAMPLE],
    }
    facts["targets"] = checksum_of_targets(run)
    if named := by_ids(training):
        facts["id_sample"] = sample_of_rows(named, SHORT_ROWS)
    if training.groups is not None:
        facts["group_sample"] = sample_of_rows(by_groups(training), SHORT_ROWS)
    if training.rows is not None:
        facts["input_sample"] = sample_of_rows(by_inputs(training), SHORT_ROWS)
        facts["input_columns"] = input_names(run)
    for split in run.splits:
        if split is not run.batches:
            facts["validation"] = checksum(split.examples)
            facts["validation_sample"] = sample_of_rows(split.examples, SHORT_ROWS)
            facts["held_out"] = marks_of(split.examples)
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
        is_seen = bool(samples) and any(
            was_trained_on(own, samples, slack)
            for own in run.fields.known_forms(held_out)
        )
        plain = (own for own in records_behind(record) if "trained_on" in own)
        if is_seen or any(was_seen_by_plain_run(run, held_out, own) for own in plain):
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
            path = origin.get("run") or re.sub(r" \([\d, ]*\)$", "", key)
            if not is_same_split(data, record := record_of_weights(path)):
                require_unseen(run, path, record)


def doubt_about(
    run: RunState, held_out: Examples, data: Record, record: Record
) -> str | None:
    """What suggests that it had another split of these rows, though no sample proves that."""
    origin, training = record.get("data", {}), run.batches.examples
    if set(origin.get("held_out", ())) & set(data["held_out"]):
        return None
    if (
        held_out.groups is not None
        and "group_sample" in origin
        and rows_among(by_groups(held_out), [origin["group_sample"]])
    ):
        return "it had rows of their groups"
    named = by_ids(held_out) if "id_sample" in origin else None
    if named and was_trained_on(named, [origin["id_sample"]]):
        return "it had rows with their ids and targets"
    if "input_sample" in origin and training.rows is not None:
        before, now = origin["input_columns"], input_names(run)
        if before != now and set(before) & set(now):
            return "it read other columns, so the rows can't be compared"
        # Coarse inputs also match by chance, which only the views can allow for.
        has_views = "trained_views" in record and not held_out.are_streamed
        if was_trained_on(by_inputs(held_out), [origin["input_sample"]]) and (
            not has_views or doubt_by_likeness(held_out, training, record)
        ):
            return "it had rows with their inputs"
    if "sample" in origin and rows_among(training, [origin["sample"]]):
        # So a held-out row would have been known as well, unless it was edited.
        return doubt_by_likeness(held_out, training, record)
    if not named and data["targets"] and origin.get("targets") == data["targets"]:
        return "its data had exactly these targets"
    is_kept = held_out.are_streamed if "trained_on" in record else bool(origin)
    is_same_file = (
        origin.get("source", training.source) == training.source == held_out.source
    )
    if is_kept and is_same_file and not named:
        return f"{training.source} has changed since, or is split in another way"
    return doubt_by_likeness(held_out, training, record)


def doubt_by_likeness(
    held_out: Examples, training: Examples, record: Record
) -> str | None:
    samples = filter(None, (own.get("trained_views") for own in records_behind(record)))
    if any(are_too_alike(held_out, training, sample) for sample in samples):
        return "it had rows that share most of their cells or words"
    return None


def scaling_in(learned: Record) -> list[object]:
    fields = learned.get("fields", {"": learned}).values()
    return [
        own[key] for own in fields for key in ("mean", "knots", "year") if key in own
    ]


def starting_weights(run: RunState, data: Record, is_resumed: bool) -> Record | None:
    if not (path := run.flags.init_from):
        return None
    record = record_of_weights(path)
    may_leak = bool((record.get("init_from") or {}).get("may_leak"))
    if not is_same_split(data, record):
        require_unseen(run, path, record)
        for held_out in held_out_of(run):
            doubt = doubt_about(run, held_out, data, record)
            if doubt and not (run.flags.trust_held_out or is_resumed):
                raise ScriptError(
                    f"{path} may have been trained on rows that this run holds out: {doubt}. "
                    "Hold out a file that it never saw, or pass --trust-held-out if these rows are new to it."
                )
            may_leak |= bool(doubt)
            if not doubt and held_out.source == run.batches.examples.source:
                tell(
                    f"Found no sign that {path} was trained on the held-out rows. If this data is "
                    "a much edited copy of its own, it was, and the figures are too good."
                )
    if may_leak:
        print(MAY_LEAK.format(path))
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
    weights = checksum_of_values(map(whole_value, run.model.weights))
    return {
        "path": path,
        "checksum": weights,
        "may_leak": may_leak,
        "samples": samples_behind(record),
    }
