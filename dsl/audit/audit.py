"""Reads a spec's data with its own script's readers, and looks for what would mislead. Shards are sampled."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..plan.fields import OutputField
from ..plan.plan import Plan
from ..plan.settings import Source, Split
from ..scripts import built, for_reading, for_sampling, is_script_error, load
from ..templates.runtime.names import counted, fold

_SHOWN = 20
_LOPSIDED = 10  # the largest class, as a multiple of the smallest
_GIVES_AWAY = 0.98  # of the error that guessing would make, removed by one column


def _some(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_SHOWN])) + f" and {len(items) - _SHOWN} more" * (len(items) > _SHOWN)


def _tells_rows_apart(columns: Iterable[Any], different_rows: int) -> bool:
    """Whether one column is so fine that two rows would not be equal by chance."""
    return any(len(np.unique(column)) > max(0.8 * different_rows, 20) for part in columns for column in part.T)


def _as_codes(texts: Any) -> Any:
    return np.unique([fold(text) for text in texts], return_inverse=True)[1][:, None].astype(float)


def _row_bytes(values: Any, row: int) -> bytes:
    cells = np.asarray(values[row : row + 1])
    return repr(cells.tolist()).encode() if cells.dtype == object else cells.tobytes()


def is_a_sample(examples: Any) -> bool:
    """Each script has classes of its own, so `feeder_of` would not know these examples."""
    feeder = getattr(examples, "feeder", None)
    return feeder is not None and not (feeder.is_counted and feeder.count() == len(examples))


def size_of(examples: Any) -> str:
    if not (feeder := getattr(examples, "feeder", None)):
        return f"{len(examples):,} examples"
    size = f"{'about ' * (not feeder.is_counted)}{feeder.count():,} examples"
    if files := feeder.facts(examples)["files"]:
        size += f"{', some of them' * (len(feeder.of_shards) < len(feeder.supplies))} in {counted(files, 'file')}"
    return size + f"; what follows is of a sample of {len(examples):,}" * is_a_sample(examples)


class _LenientFields:
    """Stands in for a script's fields. Where they stop at the first wrong label, it notes them all."""

    def __init__(self, fields: Any, labels: Sequence[str], problems: list[str], cuts_text: bool) -> None:
        self._fields, self._labels, self._problems, self._cuts_text = fields, labels, problems, cuts_text

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fields, name)

    def learn(self, training: Any) -> None:
        """Only what a text file is cut with, as more would stop at a damaged image."""
        if self._cuts_text:
            self._fields.learn(training)

    def encode(self, examples: Any) -> Any:
        for name in examples.targets:
            output, own = self.outputs[name], examples.of(name)
            examples.targets[name] = (
                self._indices(output, own) if name in self._labels else output.encode_with_gaps(own)
            )
        return examples

    def _indices(self, output: Any, examples: Any) -> Any:
        labels, indices = examples.y, np.full(len(examples), -1, "int32")
        has_one = ~output.lacking(labels) if output.skips else np.ones(len(examples), bool)
        indices[has_one] = output.indices(examples.take(has_one))
        wrong = [f"{examples.place(row)} ({str(labels[row])[:40]})" for row in np.flatnonzero(has_one & (indices < 0))]
        if wrong:
            problem = f"{len(wrong)} labels are not among the {len(output.names)} classes"
            self._problems.append(f"{examples.source}: {problem}: {_some(wrong)}")
        return indices


class Audit:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._data = plan, plan.dataset
        self._labels = [output.name for output in plan.outputs if output.is_one_class and not output.positions]
        self.facts: list[str] = []
        self.problems: list[str] = []
        self.is_sampled = False

    def run(self) -> None:
        splits = self._load()
        digests = {name: self._digests(examples) for name, examples in splits.items()}
        for name, examples in splits.items():
            self.facts.append(f"{name}: {size_of(examples)}")
            for output in (output for output in self._labels if output in examples.targets):
                self._balance(name, output, examples.targets[output], is_a_sample(examples))
            if name != "train" and "train" in splits:
                self._duplicates(name, splits, digests)
        if "train" in splits:
            self._check_columns(splits["train"])
        self.is_sampled = any(map(is_a_sample, splits.values()))

    def _duplicates(self, name: str, splits: dict[str, Any], digests: dict[str, list[bytes | None]]) -> None:
        training, ids = splits["train"], splits[name].all_ids()
        seen = set(digests["train"]) - {None}
        shared = [key for key, digest in zip(ids, digests[name], strict=True) if digest in seen]
        kinds, source = {field.kind for field in self._plan.inputs}, self._data.source
        is_table = source.kind == "csv" or kinds <= {"numbers", "category", "one_hot", "date"}
        if shared and is_table and not _tells_rows_apart(self._columns(training).values(), len(seen)):
            # Two passengers may well be alike in all of a few coarse columns.
            self.facts.append(f"  {len(shared)} have the same inputs as a training row, which may be chance")
            has_ids = (column := source.get("id")) and column.value
            known = set(zip(training.all_ids(), digests["train"], strict=True)) if has_ids else ()
            shared = [key for key, digest in zip(ids, digests[name], strict=True) if (key, digest) in known]
        if shared:
            self.problems.append(f"{len(shared)} {name} examples are duplicates of training examples: {_some(shared)}")

    def _reading_with(self, fields: Any) -> Any:
        return _LenientFields(fields, self._labels, self.problems, self._data.source.kind == "text_file")

    def _fields_for(self, script: Any) -> Any:
        """For the script of a held-out source."""
        return self._fields

    def _load(self) -> dict[str, Any]:
        """Each source has a script of its own, so that one that fails hides nothing of the others."""
        data, splits = self._data, {}
        plan = for_sampling(for_reading(self._plan))
        plan = replace(plan, infer=replace(plan.infer, on=None, also_on_validation=False))
        is_split = isinstance(data.validation, Split)
        with built(plan if is_split else replace(plan, dataset=replace(data, validation=None))) as folder:
            script = load(folder / "train.py")
        fields = self._fields = self._reading_with(script.make_fields())
        with self._noting_refusal():
            loaded = script.load_data(fields)
            splits = {"train": loaded[0], "validation": loaded[1]} if is_split else {"train": loaded}
        for name in ("validation", "test"):
            if isinstance(getattr(data, name), Source) or (name == "test" and data.test):
                with built(replace(plan, infer=replace(plan.infer, on=cast(Any, name)))) as folder:
                    script = load(folder / "infer.py")
                with self._noting_refusal():
                    splits[name] = script.load_examples(self._fields_for(script))
        return splits

    @contextlib.contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        try:
            yield
        except ValueError as refusal:
            if not is_script_error(refusal):
                raise
            self.problems.append(str(refusal))

    def _digests(self, examples: Any) -> list[bytes | None]:
        def digest(row: int) -> bytes | str:
            try:
                for target in streamed_targets:
                    _row_bytes(target, row)
                whole = b"".join(_row_bytes(values, row) for values in examples.inputs.values())
                return hashlib.blake2b(whole, digest_size=12).digest()
            except ValueError as refusal:
                if not is_script_error(refusal):
                    raise
                return str(refusal)

        streamed_targets = [values for values in examples.targets.values() if not isinstance(values, np.ndarray)]
        with ThreadPoolExecutor() as threads:
            each_row = (
                map if all(isinstance(values, np.ndarray) for values in examples.inputs.values()) else threads.map
            )
            found = list(each_row(digest, range(len(examples))))
        self.problems += [each for each in found if isinstance(each, str)]
        return [each if isinstance(each, bytes) else None for each in found]

    def _balance(self, split: str, output: str, labels: Any, is_sampled: bool) -> None:
        names, is_only = self._fields.outputs[output].names, len(self._plan.outputs) == 1
        counts, prefix = np.bincount(labels[labels >= 0], minlength=len(names)), "" if is_only else f"{output}: "
        self.facts.append(
            f"  {prefix}" + _some([f"{name}: {count:,}" for name, count in zip(names, counts, strict=False)])
        )
        is_weighed = self._data.weights or any(each.class_weights for each in self._plan.phases)
        absent = [name for name, count in zip(names, counts, strict=False) if not count]
        if is_sampled:  # of stretches of rows, which in sorted shards say little of the balance
            self.facts += [f"  {prefix}not in the sample, though other rows may have them: {_some(absent)}"] * bool(
                absent
            )
        elif absent:
            self.problems.append(f"{prefix}{split} has no example of {_some(absent)}")
        elif split == "train" and counts.max() > _LOPSIDED * counts.min() and not is_weighed:
            ratio = f"{counts.max():,} of {names[int(counts.argmax())]} to {counts.min():,} of {names[int(counts.argmin())]}"
            remedy = 'class_weights = "balanced"' if is_only else "row weights"
            self.problems.append(f"{prefix}the classes are imbalanced, {ratio}; consider {remedy}")

    def _columns(self, examples: Any) -> dict[str, Any]:
        """Each column of a table or a vector, as a matrix of numbers."""
        found: dict[str, Any] = {}
        source = self._data.source
        for field in self._plan.inputs:
            x, reader = examples.inputs[field.name], self._fields.inputs[field.name]
            if field.kind in ("category", "one_hot"):
                codes = {name: _as_codes(texts) for name, texts in zip(reader.rooms, x.T, strict=True)}
                found = codes | found
            elif field.kind == "date":
                found[reader.column] = x
            elif field.kind in ("numbers", "array") and len(field.shape) == 1 and isinstance(x, np.ndarray):
                prefix = f"{field.name} " * bool(field.declared)
                names = (
                    reader.names if field.kind == "numbers" else [f"{prefix}feature {at}" for at in range(x.shape[1])]
                )
                widths = dict.fromkeys(source["numbers"].value if source.kind == "csv" else names, 1)
                widths |= {name: len(values) for name, values in getattr(reader, "categories", {}).items()}
                found |= dict(zip(widths, np.split(x, np.cumsum(list(widths.values()))[:-1], 1), strict=True))
        return found

    def _check_columns(self, examples: Any) -> None:
        outputs = [
            each for each in self._plan.outputs if each.kind in ("number", "labels") or each.name in self._labels
        ]
        outputs = [each for each in outputs if each.word != "future"]
        columns, problems = self._columns(examples), len(self.problems)
        where = " in the sample" * is_a_sample(examples)
        for name, column in columns.items():
            if len(np.unique(column[~np.isnan(column).any(1)], axis=0)) <= 1:
                (self.facts if where else self.problems).append(f"the column {name!r} is constant{where}")
                continue
            for output in outputs:
                if _explained(column, examples.targets[output.name], output) >= _GIVES_AWAY:
                    target = f"the target {output.name!r}" if len(self._plan.outputs) > 1 else "the target"
                    self.problems.append(
                        f"the column {name!r} gives {target} away: alone, it predicts it almost perfectly{where}"
                    )

        for output in (each for each in outputs if each.kind == "number" and len(self.problems) == problems):
            if terms := _terms_of(columns, examples.targets[output.name][:, 0]):
                self.problems.append(
                    f"the columns {_some(list(map(repr, terms)))} give the target away: it is a sum of them{where}"
                )


def _terms_of(columns: dict[str, Any], y: Any) -> list[str]:
    """A few columns of which the target is exactly a weighted sum."""
    plain = {name: column[:5000, 0] for name, column in columns.items() if column.shape[1] == 1}
    if not 1 < len(plain) <= 200:
        return []
    table = np.column_stack([*plain.values(), y[:5000]]).astype(float)
    table = table[~np.isnan(table).any(1)]
    if len(table) < 5 * len(plain) or not table[:, -1].std():
        return []
    scaled = (table - table.mean(0)) / np.maximum(table.std(0), 1e-30)
    weights = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1], rcond=None)[0]
    is_exact = np.std(scaled[:, :-1] @ weights - scaled[:, -1]) < 1e-4
    return [name for name, weight in zip(plain, weights, strict=True) if is_exact and abs(weight) > 1e-3]


def _explained(column: Any, y: Any, output: OutputField) -> float:
    first = y.reshape(len(y), -1)[:, 0]
    known = np.flatnonzero(first >= 0 if output.classes else ~np.isnan(first))
    if len(known) < 20:
        return 0.0
    rows = np.random.RandomState(0).permutation(known)[:5000]
    column, y, folds = column[rows], y[rows], KFold(4)
    if not output.is_one_class:
        return float(cross_val_score(DecisionTreeRegressor(random_state=0), column, y, cv=folds).mean())
    accuracy = cross_val_score(DecisionTreeClassifier(random_state=0), column, y, cv=folds).mean()
    guessing = np.unique(y, return_counts=True)[1].max() / len(y)
    return float((accuracy - guessing) / max(1 - guessing, 1e-9))
