"""`tpugen init --from`: tells what kind of data a path holds."""

import contextlib
import glob
import io
import os
import zipfile

from .. import api
from ..templates.runtime.data import records
from ..templates.runtime.data.names import fold, shortened
from .draft_text import spec_text
from .drafts import Draft
from .guess_arrays import draft_from_npz
from .guess_images import draft_from_folder
from .guess_listing import listing_in
from .guess_records import draft_from_records, find_shards
from .guess_submission import Submission
from .guess_table import draft_from_table
from .scripts import built, for_reading, load


def _require(path: str) -> None:
    if not os.path.exists(path) and not glob.glob(path):
        raise SystemExit(f"{path} does not exist.")
    if os.path.isfile(path) and not os.path.getsize(path):
        raise SystemExit(f"{path} is empty.")


def _draft(path: str, target: str | None, test: str | None, sample: str | None) -> Draft:
    is_folder = os.path.isdir(path)
    if path.lower().endswith(".npz") and zipfile.is_zipfile(path):
        if test or sample:
            raise SystemExit("--test and --sample-submission have no use with an npz, whose rows have no ids.")
        return draft_from_npz(path, target)
    if shards := find_shards(path) if is_folder else {"train": path} if records.holds_records(path) else {}:
        draft = draft_from_records(shards, target, test)
    elif table := listing_in(path) if is_folder else path:
        if others := [each for each in (test, sample) if each and os.path.isdir(each)]:
            raise SystemExit(f"{others[0]} is a folder, but {table} needs a table to go with it.")
        return draft_from_table(table, target, test, sample)
    elif target:
        raise SystemExit("--target has no use with a folder of images: each folder is a class.")
    else:
        draft = draft_from_folder(path, test)
    if sample:
        Submission(sample).fit(draft)
    return draft


def _prove(text: str, with_test: bool) -> set[str]:
    """Read the data as the spec's own scripts will, so that what `init` writes runs. Gives the test rows' ids."""
    analysis = api.check(text=text)
    for problem in analysis.diagnostics:
        if problem.severity != "note":
            raise SystemExit(f"No spec could be written for this data: {problem.message}.")
    with built(for_reading(api.plan_of(analysis))) as folder:
        script = load(folder / "train.py")
        infer = load(folder / "infer.py") if with_test else None
    with contextlib.redirect_stdout(io.StringIO()):  # its remarks have been made already
        splits = script.load_data(fields := script.make_fields())
        tests = [infer.load_examples(fields)] if infer else []
        for examples in [*(splits if isinstance(splits, tuple) else [splits]), *tests]:
            examples.read_ahead(cache=False)
    return {fold(name) for examples in tests for name in examples.all_ids()}


def guess_spec(path: str, target: str | None, test: str | None, sample: str | None) -> tuple[str, list[str]]:
    """A spec's text and what was guessed. Raises SystemExit, as the scripts' readers do."""
    for given in filter(None, (path, test, sample)):
        _require(given)
    draft = _draft(path.replace(os.sep, "/"), target, test and test.replace(os.sep, "/"), sample)
    ids = _prove(text := spec_text(draft), with_test=bool(test or sample))
    if sample and (odd := ids ^ draft.submitted_ids):
        raise SystemExit(f"{sample} does not fit the test data: only one has the id {shortened(min(odd))}.")
    return text, draft.guesses
