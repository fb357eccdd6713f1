"""Drafts a spec from a sample of shards."""

import contextlib
import io
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.fields.label import flags_in
from ..templates.runtime.fields.one_class import numbered
from ..templates.runtime.io.files import is_folder, is_local
from ..templates.runtime.names import category_key, fold, means_missing, shortened
from ..templates.runtime.shards.formats.tar import KEY_COLUMN
from ..templates.runtime.shards.shard_rows import NUMPY_FILE
from ..templates.runtime.sources.rows import Cells
from ..templates.runtime.sources.tables.columns import Table
from .drafts import SPLIT, Draft, Target, call
from .guess_columns import repeated_values, sample_of, spelling
from .guess_listing import listed_photos, photo_input, stored_photos
from .guess_records import ID_NAMES
from .guess_sounds import sound_input
from .guess_table import TARGET_NAMES, add_target, choose_columns, describe_inputs, id_column, pick_targets, shorten
from .guess_targets import add_flags, suits_classes
from .guess_texts import spread_over
from .shard_sample import ShardSample
from .shard_splits import shards_in

_CLASS_NAMES = ("cls", "label", "class", "labels")
_ABOUT_A_FILE = re.compile(
    r"(.*_)?(height|width|channels|format|colorspace|exif|sha256|md5|url|status|sampl(e|ing)_rate)"
)
_SPLITS = ((50_000, SPLIT), (200_000, "split(0.05)"), (2_000_000, "split(0.01)"))  # up to so many rows
_HELD_OUT_SHARE = 1 / 32  # of a sample's usual size, where only the columns matter
_MOST_INDICES = 100_000


def _last_word(column: str) -> str:
    """Of "image/class/label" or "json.label"."""
    return str(re.split(r"[./]", fold(column))[-1])


def _named(columns: Iterable[str], likely: Sequence[str]) -> str | None:
    by_word = {_last_word(column): column for column in sorted(columns, key=len, reverse=True)}
    return next((by_word[word] for word in likely if word in by_word), None)


def _array_shape(cells: Sequence[object]) -> tuple[int, ...] | None:
    """If all are numbers of one shape."""
    shapes = set()
    for cell in cells:
        if isinstance(cell, bytes) and cell.startswith(NUMPY_FILE):
            with contextlib.suppress(ValueError, EOFError):
                cell = np.load(io.BytesIO(cell))
        if not isinstance(cell, np.ndarray) or cell.dtype.kind not in "iuf" or not cell.size:
            return None
        shapes.add(cell.shape or (1,))
    return shapes.pop() if len(shapes) == 1 else None


def _add_files_and_arrays(draft: Draft, table: Table, columns: Sequence[str]) -> list[str]:
    """Gives the other columns, which hold plain values."""
    plain, unused = [], []
    draft.tensor = stored_photos(table)
    for name in columns:
        cells = list(spread_over(table.cells(name), 500))
        if draft.tensor and name == draft.tensor.column:
            draft.guesses.append(f"{name!r} holds images, which are read at {draft.tensor.shape}.")
        elif all(isinstance(cell, str) for cell in cells):
            plain.append(name)
        elif shape := _array_shape(cells):
            draft.columns.arrays[name] = shape
        elif not _add_sound(draft, name, cells):
            unused.append(name)
    if unused:
        draft.guesses.append(f"Left out, as they hold other bytes, records or lists: {shortened(unused, 400)}.")
    return plain


def _add_sound(draft: Draft, column: str, cells: Sequence[object]) -> bool:
    contents = (cell.get("bytes") if isinstance(cell, dict) else cell for cell in cells)
    if draft.tensor or draft.sound or not (files := [io.BytesIO(own) for own in contents if isinstance(own, bytes)]):
        return False
    try:
        draft.sound = sound = sound_input(files, column)
    except ScriptError:  # they are some other bytes
        return False
    draft.guesses.append(f"{column!r} holds sounds, read at {sound.rate} Hz and cut or padded to {sound.seconds:g} s.")
    return True


def _find_id(table: Table, columns: Sequence[str]) -> str | None:
    if key := id_column(table, columns):
        return key
    unique = [name for name in columns if len(table[name].distinct) == len(table)]
    # A sample of a column that counts the rows has gaps.
    numbers = table.stored_numbers(columns[0]) if unique[:1] == table.names[:1] else None
    counts = numbers is not None and len(columns) > 1 and not (numbers % 1).any() and (np.diff(numbers) > 0).all()
    return _named(unique, (*ID_NAMES, "key")) or (columns[0] if counts else None)


def _restates(column: Cells, label: Cells) -> bool:
    """As a class's name does its number."""
    pairs = set(zip(column.codes.tolist(), label.codes.tolist(), strict=True))
    return len(pairs) == len(column.distinct) and bool(repeated_values(column))


def _only_about_files(draft: Draft, table: Table, columns: Sequence[str], target: str) -> list[str]:
    """The columns that are no use beside a photo. The model for sounds takes nothing else."""
    if draft.sound:
        arrays, draft.columns.arrays = draft.columns.arrays, {}
        return [*columns, *arrays]
    if not draft.tensor:
        return []
    return [n for n in columns if _ABOUT_A_FILE.fullmatch(_last_word(n)) or _restates(table[n], table[target])]


def _are_indices(values: np.ndarray) -> bool:
    """Unlike years or codes, which lie far apart or far from 0."""
    distinct = np.unique(values)
    is_whole = len(distinct) > 1 and not (distinct % 1).any()
    return bool(is_whole and distinct[0] >= 0 and distinct[-1] < min(20 * len(distinct), _MOST_INDICES))


def _add_indices(draft: Draft, column: str, known: np.ndarray, gaps: int) -> None:
    counts = np.bincount(known.astype(int))
    task, classes = "binary" if len(counts) == 2 else "classification", numbered(len(counts))
    draft.targets.append(Target(column, task, classes, int(counts.max()), has_gaps=bool(gaps)))
    draft.guesses.append(f"The task is {task}, with {len(classes):,} classes, as the highest label is {classes[-1]}.")
    draft.guesses += [f'Some rows have no {column!r}; with missing="skip" they count for nothing.'] * bool(gaps)


def _add_label(draft: Draft, table: Table, column: str, values: np.ndarray | None, is_whole: bool) -> None:
    """`values` is None unless the column holds numbers."""
    if isinstance(first := table.cells(column)[0], np.ndarray | list):
        if (flags := flags_in(table.texts(column), max(len(first), 2))) is None:
            raise ScriptError(f"{column!r} holds lists. Write the spec by hand, with a `labels` output for classes.")
        add_flags(draft, column, flags)
        return
    known = np.array([]) if values is None else values[~np.isnan(values)]
    # Where all rows were seen, a few classes are better listed.
    if _are_indices(known) and (not is_whole if suits_classes(draft, known) else _last_word(column) in _CLASS_NAMES):
        _add_indices(draft, column, known, len(table) - len(known))
    else:
        add_target(draft, table, column, values, None)
    if draft.targets[0].classes and not is_whole:
        draft.guesses.append("The classes come from the sample: add any that it missed, and fit the head to them.")


def add_missed_classes(draft: Draft, labels: Iterable[object]) -> None:
    """Those that only the scripts' own samples have."""
    [target] = draft.targets
    case = "keep" if target.keeps_case else "join"
    known = {category_key(name, case) for name in target.classes}
    texts = {str(label).removesuffix(".0") for label in labels if label is not None}
    missed = {category_key(text, case): text for text in sorted(texts) if not means_missing(text, case)}
    if not (new := [text for key, text in missed.items() if key not in known]):
        return
    is_indexed = target.classes == numbered(len(target.classes))
    if is_indexed and all(text.isdecimal() and int(text) < _MOST_INDICES for text in new):
        new = list(map(str, range(len(target.classes), max(map(int, new)) + 1)))
    target.classes, target.task = target.classes + new, "classification"
    draft.guesses.append(f"More rows show {shortened(new)} too, which makes {len(target.classes):,} classes.")


def _held_out(pattern: str | None) -> Table | None:
    if not pattern:
        return None
    pattern = shards_in(pattern).get("train", pattern) if is_folder(pattern) else pattern
    sample = ShardSample(pattern, _HELD_OUT_SHARE)
    return sample.table(sample.names)


def _add_sources(draft: Draft, pattern: str, key: str | None, validation: Table | None, test: Table | None) -> None:
    target = draft.targets[0].column
    draft.source = call("shards", pattern, id=key)
    draft.validation = next((split for most, split in _SPLITS if draft.count <= most), "split(0.001)")
    if validation and spelling(validation, target):
        draft.validation = call("shards", validation.path)
        draft.guesses.append(f"It is validated on {validation.path}.")
    elif validation:
        draft.guesses.append(f"{validation.path} is not used, as it has no {target!r}.")
    has_labels = test and spelling(test, target) and "-1" not in draft.targets[0].classes
    if test and has_labels and list(test[target].distinct) == ["-1"]:
        draft.guesses.append(f"{test.path} is not used, as its labels are all -1. `--input` predicts its rows.")
    elif test:
        draft.test = call("shards", test.path)
        draft.guesses.append(f"It is tested on {test.path}.")


def draft_from_shards(patterns: Mapping[str, str], stated: str | None, test_path: str | None) -> Draft:
    sample = ShardSample(path := patterns["train"])
    validation, test = _held_out(patterns.get("validation")), _held_out(test_path or patterns.get("test"))
    # A tar's rows have their ids already, and the keys of its "json" are columns of their own.
    has_keys = KEY_COLUMN in sample.names
    names = [name for name in sample.names if not (has_keys and name in (KEY_COLUMN, "json"))]
    table, draft = sample.table(names), Draft("", sample.count, is_streamed=True)
    lacking = [name for name in names if test and not spelling(test, name)]
    if test and lacking == names:
        raise ScriptError(f"{test.path} has none of the columns of {path}.")
    texts = [name for name in names if table.holds_text(name)]
    if not texts:
        raise ScriptError(f"{path} has no column of labels or numbers to predict; it has {shortened(names, 2000)}.")
    named = (
        None
        if stated
        else _named([name for name in lacking if name in texts] or texts, ("cls", *TARGET_NAMES, "labels"))
    )
    [target], why = ([named], "by its name") if named else pick_targets(table, texts, stated, lacking, None)

    if absent := [name for name in lacking if name != target]:
        draft.guesses.append(f"Left out, as the test shards lack them: {', '.join(absent)}.")
    table = sample.table([name for name in names if name not in absent])
    plain = _add_files_and_arrays(draft, table, [name for name in table.names if name != target])
    cells = {name: own for name, own in sample_of(table).items() if name in (*plain, target)}
    if is_local(path) and not (draft.tensor or has_keys) and (photos := listed_photos(table, cells)):
        draft.tensor = photo_input(table, photos)
        draft.guesses.append(f"{photos.column!r} names images, which are read at {draft.tensor.shape}.")
        del cells[photos.column]
    others = [name for name in cells if name != target]
    key = None if has_keys or not others else _find_id(table, others)
    if idle := _only_about_files(draft, table, [name for name in others if name != key], target):
        draft.guesses.append(f"Left out, as they only go with the photo, the sound or the label: {', '.join(idle)}.")
    arrays, cells = draft.columns.arrays, {name: own for name, own in cells.items() if name not in idle}
    numbers, key = choose_columns(draft, table, cells, [target], key)
    draft.columns.arrays = arrays
    if not (draft.columns.names or draft.tensor or draft.sound):
        raise ScriptError(" ".join([f"{path} has nothing beside {target!r} to learn from.", *draft.guesses]))
    shorten(draft.columns, sample.names, {target, key})

    remarks = draft.guesses
    draft.guesses = [sample.summary(), f"The target is {target!r}, {why}. {describe_inputs(draft.columns)}"]
    _add_label(draft, table, target, numbers.get(target), sample.is_whole)
    draft.guesses += remarks
    _add_sources(draft, path, key, validation, test)
    return draft
