"""`tpugen init --from`: tells what kind of data a path holds."""

import contextlib
import glob
import io
import os
import zipfile

from .. import api
from ..scripts import built, for_reading, load
from ..templates.runtime.errors import ScriptError
from ..templates.runtime.names import fold, shortened
from ..templates.runtime.sources.tables.formats import holds_parquet
from ..templates.runtime.sources.tfrecord_index import holds_records
from .draft_spec import spec_text
from .drafts import Draft
from .guess_arrays import draft_from_npz
from .guess_folders import draft_from_folder
from .guess_listing import listing_in
from .guess_masks import draft_from_masks, training_pair
from .guess_prose import draft_from_prose, is_prose_file
from .guess_records import draft_from_records, find_shards
from .guess_series import draft_from_series
from .guess_submission import Submission
from .guess_table import draft_from_table


def _require(path: str) -> None:
    if not os.path.exists(path) and not glob.glob(path):
        raise ScriptError(f"{path} does not exist.")
    if os.path.isfile(path) and not os.path.getsize(path):
        raise ScriptError(f"{path} is empty.")


def _draft(path: str, target: str | None, test: str | None, sample: str | None, time: str | None) -> Draft:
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


def _prove(text: str, with_test: bool) -> set[str]:
    """Read the data as the spec's own scripts will, so that what `init` writes runs. Gives the test rows' ids."""
    analysis = api.check(text=text)
    for problem in analysis.diagnostics:
        if problem.severity != "note":
            raise ScriptError(f"No spec could be written for this data: {problem.message}.")
    with built(for_reading(api.plan_of(analysis))) as folder:
        script = load(folder / "train.py")
        infer = load(folder / "infer.py") if with_test else None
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
    draft = _draft(path.replace(os.sep, "/"), target, test and test.replace(os.sep, "/"), sample, time)
    ids = _prove(text := spec_text(draft, file), with_test=bool(test or sample))
    if sample and (odd := ids ^ draft.submitted_ids):
        raise ScriptError(f"{sample} does not fit the test data: only one has the id {shortened(min(odd))}.")
    return text, draft.guesses
