"""`tpugen init --from`: tells what kind of data a path holds."""

import contextlib
import copy
import glob
import io
import os
import zipfile
from types import ModuleType

import numpy as np

from .. import api
from ..scripts import built, for_reading, for_sampling, load
from ..templates.runtime.errors import ScriptError
from ..templates.runtime.examples.examples import Examples
from ..templates.runtime.io.files import NUMBER_RANGE, is_local
from ..templates.runtime.names import fold, shortened
from ..templates.runtime.shards.listing import list_shards
from ..templates.runtime.sources.tables.formats import holds_parquet
from ..templates.runtime.sources.tfrecord_index import holds_records
from .draft_spec import spec_text
from .drafts import SPLIT, Draft
from .guess_arrays import draft_from_npz
from .guess_chats import chat_spec
from .guess_folders import draft_from_folder
from .guess_layouts import draft_from_layout
from .guess_listing import listing_in
from .guess_lists import draft_from_lists
from .guess_masks import draft_from_masks, training_pair
from .guess_prose import draft_from_prose, is_prose_file
from .guess_records import draft_from_records, find_shards
from .guess_series import draft_from_series
from .guess_shards import add_missed_classes, draft_from_shards
from .guess_submission import Submission
from .guess_table import draft_from_table
from .shard_splits import streamed_splits


def _require(path: str) -> None:
    if not is_local(path) or NUMBER_RANGE.search(path):
        list_shards(path)
    elif not os.path.exists(path) and not glob.glob(path, recursive=True):
        raise ScriptError(f"{path} does not exist.")
    if os.path.isfile(path) and not os.path.getsize(path):
        raise ScriptError(f"{path} is empty.")


def _draft(path: str, target: str | None, test: str | None, sample: str | None, time: str | None) -> Draft:
    may_have_lists = is_local(path) and not (time or sample)
    if may_have_lists and (found := draft_from_layout(path, target, test) or draft_from_lists(path, target, test)):
        return found
    # A series and a submission need all of their rows.
    if not (time or sample) and (splits := streamed_splits(path)):
        return draft_from_shards(splits, target, test)
    if not is_local(path) or NUMBER_RANGE.search(path):
        if time or sample:
            raise ScriptError(f"--time and --sample-submission need a table on this machine, which {path} is not.")
        raise ScriptError(f"{path} holds no Parquet, JSON Lines, TFRecord or tar shards; copy other data to a disk.")
    is_folder = os.path.isdir(path) and not holds_parquet(path)
    if is_prose_file(path):
        if target or test or sample or time:
            raise ScriptError(f"{path} looks like prose, not a table, so it goes with no other option.")
        return draft_from_prose(path)
    if time:
        if is_folder or path.lower().endswith(".npz") or holds_records(path):
            raise ScriptError(f"--time needs a table, which {path} is not.")
        if test or sample:
            raise ScriptError("--test and --sample-submission have no use with --time: the latest rows are held out.")
        return draft_from_series(path, time, target)
    pair = training_pair(path) if is_folder else None
    # A table beside masks is only about them, unless --target asks for one of its columns.
    may_list_photos = is_folder and (target or not (pair and pair.has_masks))
    if path.lower().endswith(".npz") and zipfile.is_zipfile(path):
        if test or sample:
            raise ScriptError("--test and --sample-submission have no use with an npz, whose rows have no ids.")
        return draft_from_npz(path, target)
    if shards := find_shards(path) if is_folder else {"train": path} if holds_records(path) else {}:
        draft = draft_from_records(shards, target, test)
    elif table := (may_list_photos and listing_in(path)) if is_folder else path:
        if others := [each for each in (test, sample) if each and os.path.isdir(each) and not holds_parquet(each)]:
            raise ScriptError(f"{others[0]} is a folder, but {table} needs a table to go with it.")
        return draft_from_table(table, target, test, sample)
    elif pair:
        if sample:
            raise ScriptError("--sample-submission has no use with masks, which are predicted as PNG files.")
        draft = draft_from_masks(path, pair, target, test)
    else:
        draft = draft_from_folder(path, target, test)
    if sample:
        Submission(sample).fit(draft)
    return draft


def _trial_text(draft: Draft, file: str) -> str:
    """With the usual split, as much of the shards would be read to find a small one's rows."""
    trial = copy.deepcopy(draft)
    if trial.is_streamed and str(trial.validation).startswith("split("):
        trial.validation = SPLIT
    return spec_text(trial, file)


def _scripts(text: str, with_test: bool) -> tuple[ModuleType, ModuleType | None]:
    """train.py and infer.py."""
    analysis = api.check(text=text)
    for problem in analysis.diagnostics:
        if problem.severity != "note":
            raise ScriptError(f"No spec could be written for this data: {problem.message}.")
    with built(for_sampling(for_reading(api.plan_of(analysis)))) as folder:
        return load(folder / "train.py"), load(folder / "infer.py") if with_test else None


def _sampled_labels(text: str) -> list[object]:
    """Those of the scripts' own samples, which have other rows than ours."""
    script, labels = _scripts(text, with_test=False)[0], []

    def note(examples: Examples) -> Examples:
        labels.extend(np.ravel(examples.y).tolist())
        return examples

    fields = script.make_fields()
    fields.encode, fields.learn = note, lambda _: None
    with contextlib.redirect_stdout(io.StringIO()):
        script.load_data(fields)
    return labels


def _prove(text: str, with_test: bool) -> set[str]:
    """Read the data as the spec's own scripts will, so that what `init` writes runs. Gives the test rows' ids."""
    script, infer = _scripts(text, with_test)
    with contextlib.redirect_stdout(io.StringIO()):  # its remarks have been made already
        splits = script.load_data(fields := script.make_fields())
        tests = [infer.load_examples(fields)] if infer else []
        for examples in [*(splits if isinstance(splits, tuple) else [splits]), *tests]:
            examples.read_ahead(cache=False)
    return {fold(name) for examples in tests for name in examples.all_ids()}


def guess_spec(
    file: str, path: str, target: str | None, test: str | None, sample: str | None, time: str | None
) -> tuple[str, list[str]]:
    """The text of a spec named `file`, and what was guessed. Raises ScriptError, as the scripts' readers do."""
    for given in filter(None, (path, test, sample)):
        _require(given)
    if not (sample or time or is_prose_file(path)) and (found := chat_spec(path.replace(os.sep, "/"), target, test)):
        return found
    draft = _draft(path.replace(os.sep, "/"), target, test and test.replace(os.sep, "/"), sample, time)
    if draft.is_streamed and draft.targets[0].largest_class:
        add_missed_classes(draft, _sampled_labels(_trial_text(draft, file)))
    ids = _prove(_trial_text(draft, file), with_test=bool(test or sample))
    if sample and (odd := ids ^ draft.submitted_ids):
        raise ScriptError(f"{sample} does not fit the test data: only one has the id {shortened(min(odd))}.")
    return spec_text(draft, file), draft.guesses
