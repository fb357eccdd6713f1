"""A run's record, and what it does about the run that its folder already holds."""

import json
import math
from collections.abc import Sequence

import numpy as np

from ..errors import ScriptError
from ..examples.examples import checksum
from ..examples.likeness import sample_of_views
from ..examples.remembered import sample_of_rows
from ..flags import TrainingFlags
from ..io.files import path_exists
from ..io.ledger import ledger_of, write_texts
from ..io.process_group import PROCESSES
from ..loading.fed_examples import COUNTS_FILE, Feeder, feeder_of
from ..model.divided import whole_value
from ..model.origins import origins_in
from ..runs.best_file import BEST_FILE
from ..runs.checkpoints import Checkpoint, prefix_of
from ..runs.folder import (
    SPEC_FOLDER,
    earlier_versions,
    is_finished,
    move_dead_run,
    require_own_run,
    require_same,
    require_same_contents,
    require_same_start,
    spec_copy,
    stored_weights,
    versions_in_use,
)
from ..runs.identity import require_own
from ..runs.record import RECORD_FORMAT, Record, read_record, write_record
from ..runs.shard_list import LIST_FILE, Listing, naming_changed_shards
from ..runs.weights_metadata import record_of_weights
from .resuming import bring_weights, newest_checkpoint
from .starting_weights import (
    facts_of_data,
    require_unseen_by_pretrained,
    starting_weights,
)
from .state import Listener, RunState

FINISHED_ADVICE = "Pass --fresh to move it aside and train again."


class AlreadyFinished(Exception):
    """Leaves the script's `train` function, as there is nothing to train."""


def resumed_record(flags: TrainingFlags) -> Record:
    """That of the run which this one continues, if anything depends on it."""
    folders = None if flags.fresh or flags.smoke else flags.out, flags.resume_from
    for folder in filter(None, folders):
        record = read_record(folder)
        if record and (record["finished"] or stored_weights(folder)):
            return record
    return {}


def record_before(flags: TrainingFlags) -> Record:
    """That of the run whose weights this one will go on from, if there is one."""
    record = resumed_record(flags)
    if not (record or flags.fresh or flags.smoke or flags.init_from):
        # A run that starts again keeps its order of classes, but not its ids.
        found = read_record(flags.out)
        record = {} if "fields" in found.get("learned", {}) else found
    return (
        record_of_weights(flags.init_from) if flags.init_from and not record else record
    )


def new_record(run: RunState, steps: int) -> Record:
    """What run.json holds."""
    size, params = run.batches.size, run.flags.params
    examples = checksum(*(split.examples for split in run.splits))
    fingerprint: dict[str, object] = dict(run.spec.fingerprint)
    fingerprint |= {"global batch": size, "examples": examples}
    for name in run.spec.decisive_params:
        fingerprint[f"param {name}"] = params[name]
    trainable = sum(math.prod(weight.shape) for weight in run.model.trainable_weights)
    optional = {"params": dict(params), "learned": run.fields.learned}
    optional["pretrained"] = origins_in(run.model)
    sample = sample_of_rows(run.batches.examples)
    data = facts_of_data(run, examples, sample)
    require_unseen_by_pretrained(run, data)
    return {
        "format": RECORD_FORMAT,
        "finished": False,
        "spec": f"{SPEC_FOLDER}/{next(iter(run.spec.files))}",
        "weights": run.spec.weights,
        "made": {},  # exports and plots, each with the file that it follows from
        "settings": {
            "seed": run.seed,
            "batch_size": size,
            "steps_per_epoch": run.batches.per_epoch,
            "steps": steps,
        },
        "parameters": {"total": run.model.count_params(), "trainable": trainable},
        "versions": versions_in_use(run.spec),
        "device": run.backend.device,
        "replicas": run.backend.replicas,
        "epoch_seconds": [],
        "fingerprint": fingerprint,
        "init_from": starting_weights(run, data, bool(resumed_record(run.flags))),
        "data": run.fields.profile(run.batches.examples) | data,
        **{key: value for key, value in optional.items() if value},
        **({} if run.flags.fold is None else {"fold": run.flags.fold}),
        "trained_rows": sample,
        "trained_views": sample_of_views(run.batches.examples),
    }


def read_data_ahead(run: RunState, caches: bool = True) -> None:
    for split in run.splits:
        if not (run.flags.smoke and split is run.batches):
            split.examples.read_ahead(caches and split.cache)
    contents = [split.examples.contents for split in run.splits]
    if any(contents):
        run.record["data"]["contents"] = contents
    feeders = ((feeder_of(split.examples), split.examples) for split in run.splits)
    if facts := [feeder.facts(sample) for feeder, sample in feeders if feeder]:
        run.record["data"]["shards"] = facts
    run.record["account"] = run.account


def require_one_start(folder: str, old: Record, checkpoint: Checkpoint | None) -> None:
    found = {
        "whether the run is finished": bool(old.get("finished")),
        "the newest checkpoint": checkpoint and checkpoint.state["step"],
    }
    PROCESSES.require_agreement(
        found,
        f"all must see the same {folder}, so put it in a bucket or on a shared disk, or copy it to each host",
    )


def require_one_job(run: RunState) -> None:
    """Processes that differ would each take steps of its own, and nothing would show it."""
    if PROCESSES.size == 1:
        return
    facts = (
        run.record["fingerprint"]
        | run.record["settings"]
        | {"params": run.flags.params}
    )
    facts |= {
        "--fresh": run.flags.fresh,
        "--smoke": run.flags.smoke,
        "--resume-from": bool(run.flags.resume_from),
    }
    facts["spec"] = list(run.spec.files.values())
    PROCESSES.require_agreement(facts, "give all the same scripts, flags and data")
    sizes = PROCESSES.gather(
        [np.abs(whole_value(weight)).sum(dtype=float) for weight in run.model.weights]
    )
    if not np.allclose(sizes, sizes[0], rtol=1e-5):  # kinds of CPU round differently
        raise ScriptError(
            "The processes start from different weights: give all the same --init-from."
        )


def feeders_of(run: RunState) -> list[Feeder]:
    return list(filter(None, (feeder_of(split.examples) for split in run.splits)))


def shards_read(run: RunState) -> list[Listing]:
    return [listing for feeder in feeders_of(run) for listing in feeder.listings]


def require_same_data(run: RunState, folder: str, old: Record) -> None:
    with naming_changed_shards(folder, shards_read(run)):
        require_same_contents(folder, old, run.record, run.flags.trust_shards)


def write_first_files(
    run: RunState, listeners: Sequence[Listener], is_resumed: bool
) -> None:
    """Nothing is written, and nothing trained, if any file of the user's is in the way."""
    ledger, texts = ledger_of(run.folder), spec_copy(run.spec)
    for field in run.fields.all.values():
        texts |= field.files()
    if counts := {
        key: entry
        for feeder in feeders_of(run)
        for key, entry in feeder.counts().items()
    }:
        texts[COUNTS_FILE] = json.dumps(counts)
    if listings := shards_read(run):
        texts[LIST_FILE] = json.dumps(listings)
    later = [name for listener in listeners for name in listener.files]
    later += filter(None, [run.spec.weights])
    # The best weights that a run goes on from have checks of their own.
    ledger.require_free(
        name for name in later if not (is_resumed and name == BEST_FILE)
    )
    write_texts(run.folder, texts)
    write_record(run.folder, run.record)
    ledger.moves_aside = True


def note_chosen_weights(run: RunState, folder: str) -> None:
    """`infer.weights` may have been changed since the run finished."""
    name, record = run.spec.weights, run.earlier_record
    if name and name != record.get("weights") and path_exists(f"{folder}/{name}"):
        record["weights"] = name
        write_record(folder, record)
        print(f"Its model is now {name}.")


def find_start(run: RunState, listeners: Sequence[Listener]) -> Checkpoint | None:
    """Check the data and write run.json, unless what is stored must be left as it is."""
    flags, record = run.flags, run.record
    require_one_job(run)
    # Other workers write to a temporary folder, and read the chief's.
    source = run.folder if flags.smoke or flags.fresh else flags.out
    resumes = any(listener.resumes for listener in listeners)
    other = None if flags.smoke else flags.resume_from
    if other and not resumes:
        raise ScriptError(
            "--resume-from needs `checkpoints` in the spec's `save` section."
        )
    old = run.earlier_record = read_record(source)
    with naming_changed_shards(source, shards_read(run)):
        holds_weights = require_own_run(source, old, record, run.spec)
    checkpoint = newest_checkpoint(source) if resumes else None
    require_one_start(source, old, checkpoint)
    if old.get("finished"):
        require_same_start(source, old, record)
    if is_finished(source, old, record, can_extend=bool(checkpoint)):
        read_data_ahead(run, caches=False)
        require_same_data(run, source, old)
        print(f"The run in {source} is finished. {FINISHED_ADVICE}")
        if run.backend.is_chief:
            note_chosen_weights(run, source)
        for listener in listeners if run.backend.is_chief else ():
            listener.catch_up(run)
        run.backend.on_any_worker(False)  # the others wait for the chief
        raise AlreadyFinished
    has_begun = holds_weights or (old and path_exists(f"{source}/tensorboard"))
    is_dead = has_begun and not checkpoint and source == run.folder
    if other and not checkpoint:
        source, checkpoint, old = other, newest_checkpoint(other), read_record(other)
        require_one_start(source, old, checkpoint)
        if not checkpoint:
            raise ScriptError(f"{other} has no checkpoint to resume from.")
        stored = run.spec.as_today(checkpoint.state["fingerprint"])
        with naming_changed_shards(other, shards_read(run)):
            require_same(other, stored, record["fingerprint"])
    read_data_ahead(run)
    if checkpoint:
        require_same_data(run, source, old)
        if source == other or not old.get("finished"):
            require_same_start(source, old, record)
        prefix = prefix_of(f"{source}/checkpoints", checkpoint.state["step"])
        require_own(prefix, checkpoint.state, record, run.spec)
        if earlier := earlier_versions(old, record):
            record["earlier_versions"] = earlier
    if is_dead:
        move_dead_run(run.folder)
    write_first_files(run, listeners, is_resumed=bool(checkpoint))
    if checkpoint:
        bring_weights(source, run.folder)
    return checkpoint
