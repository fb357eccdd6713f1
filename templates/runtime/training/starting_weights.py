"""`--init-from`: whose weights a run starts from, and whether they saw its held-out rows."""

import os
from collections.abc import Sequence

from ..errors import ScriptError
from ..examples.examples import Examples, checksum
from ..examples.remembered import found_among, sample_of_rows
from ..io.files import reading
from ..runs.checkpoints import checkpoint_prefix, names_checkpoint
from ..runs.identity import MAY_LEAK, checksum_of_values
from ..runs.record import Record, read_record
from ..runs.weights_metadata import read_weights_metadata
from .state import RunState


def record_of_weights(path: str) -> Record:
    """Their own, or else that of the run that they lie in."""
    if not names_checkpoint(path):
        with reading(path) as local:
            if local.endswith((".keras", ".h5")) and (
                own := read_weights_metadata(local)
            ):
                return own
    return read_record(
        os.path.dirname(checkpoint_prefix(path)).removesuffix("checkpoints")
    )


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


def starting_weights(run: RunState, data: Record) -> Record | None:
    """Weights that an earlier release stored have no sample, so of those it can only warn."""
    if not (path := run.flags.init_from):
        return None
    record = record_of_weights(path)
    origin, before = record.get("data", {}), record.get("init_from") or {}
    samples = [*before.get("samples", ()), *filter(None, [origin.get("sample")])]
    may_leak = bool(before.get("may_leak"))
    is_same_split = any(
        origin.get(key) == data.get(key, "") for key in ("checksum", "validation")
    )
    for split in () if is_same_split or not origin else run.splits:
        if split is run.batches:
            continue
        if was_trained_on(split.examples, samples, data["sample"]):
            raise ScriptError(
                f"{path} was trained on rows that this run holds out, whose figures would be too "
                "good. Hold out rows that it never saw, or train without --init-from."
            )
        sources = {
            origin.get("source", data["source"]),
            data["source"],
            split.examples.source,
        }
        may_leak |= len(sources) == 1 and "sample" not in origin
    if may_leak:
        print(MAY_LEAK.format(path))
    weights = checksum_of_values(run.model.get_weights())
    return {
        "path": path,
        "checksum": weights,
        "may_leak": may_leak,
        "samples": list(dict.fromkeys(samples)),
    }
