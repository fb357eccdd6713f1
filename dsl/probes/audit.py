"""Reads all of a spec's data with its own script's readers, and looks for what would mislead."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..plan.plan import Plan
from ..plan.settings import Source, Split
from .scripts import built, for_reading, load

_SHOWN = 20
_LOPSIDED = 10  # the largest class, as a multiple of the smallest
_GIVES_AWAY = 0.98  # of the error that guessing would make, removed by one column


def _some(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_SHOWN])) + f" and {len(items) - _SHOWN} more" * (len(items) > _SHOWN)


def _tells_rows_apart(x: Any, different_rows: int) -> bool:
    """Whether one column is so fine that two rows would not be equal by chance."""
    return any(len(np.unique(column)) > max(0.8 * different_rows, 20) for column in x.T)


class _LenientFields:
    """Stands in for a script's fields. Where they stop at the first wrong label, it notes them all."""

    def __init__(self, fields: Any, has_classes: bool, problems: list[str]) -> None:
        self._fields, self._has_classes, self._problems = fields, has_classes, problems
        self.class_names: Sequence[str] = ()

    def learn(self, training: Any) -> None:
        """Learning would stop at a damaged image."""

    def encode(self, examples: Any) -> Any:
        if examples.y is None or not self._has_classes:
            return self._fields.encode(examples)
        output, labels = self._fields.output, examples.y
        examples.y = output.indices(examples)
        self.class_names = output.names
        if wrong := [f"{examples.place(row)} ({str(labels[row])[:40]})" for row in np.flatnonzero(examples.y < 0)]:
            problem = f"{len(wrong)} labels are not among the {len(output.names)} classes"
            self._problems.append(f"{examples.source}: {problem}: {_some(wrong)}")
        return examples


class Audit:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._data = plan, plan.dataset
        self._names: Sequence[str] = ()
        self.facts: list[str] = []
        self.problems: list[str] = []

    def run(self) -> None:
        splits = self._load()
        digests = {name: self._digests(examples) for name, examples in splits.items()}
        for name, examples in splits.items():
            self.facts.append(f"{name}: {len(examples):,} examples")
            if examples.y is not None and self._plan.output.is_one_class:
                self._balance(name, examples.y)
            if name != "train" and "train" in splits:
                self._duplicates(name, splits, digests)
        if "train" in splits and len(self._data.shape) == 1:
            self._columns(splits["train"])

    def _duplicates(self, name: str, splits: dict[str, Any], digests: dict[str, list[bytes | None]]) -> None:
        training, ids = splits["train"], splits[name].all_ids()
        seen = set(digests["train"]) - {None}
        shared = [key for key, digest in zip(ids, digests[name], strict=True) if digest in seen]
        if shared and self._data.source.kind == "csv" and not _tells_rows_apart(training.x, len(seen)):
            # Two passengers may well be alike in all of a few coarse columns.
            self.facts.append(f"  {len(shared)} have the same inputs as a training row, which may be chance")
            known = set(zip(training.all_ids(), digests["train"], strict=True)) if self._data.source["id"].value else ()
            shared = [key for key, digest in zip(ids, digests[name], strict=True) if (key, digest) in known]
        if shared:
            self.problems.append(f"{len(shared)} {name} examples are duplicates of training examples: {_some(shared)}")

    def _load(self) -> dict[str, Any]:
        """Each source has a script of its own, so that one that fails hides nothing of the others."""
        data, splits = self._data, {}
        plan = for_reading(self._plan)
        is_split = isinstance(data.validation, Split)
        with built(plan if is_split else replace(plan, dataset=replace(data, validation=None))) as folder:
            script = load(folder / "train.py")
        fields = _LenientFields(script.make_fields(), self._plan.output.is_one_class, self.problems)
        with self._noting_refusal():
            loaded = script.load_data(fields)
            splits = {"train": loaded[0], "validation": loaded[1]} if is_split else {"train": loaded}
        for name in ("validation", "test"):
            if isinstance(getattr(data, name), Source):
                with built(replace(plan, infer=replace(plan.infer, on=cast(Any, name)))) as folder:
                    script = load(folder / "infer.py")
                with self._noting_refusal():
                    splits[name] = script.load_examples(fields)
        self._names = fields.class_names
        return splits

    @contextlib.contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        try:
            yield
        except SystemExit as refusal:
            self.problems.append(str(refusal))

    def _digests(self, examples: Any) -> list[bytes | None]:
        def digest(row: int) -> bytes | str:
            try:
                return hashlib.blake2b(np.asarray(examples.x[row : row + 1]).tobytes(), digest_size=12).digest()
            except SystemExit as refusal:
                return str(refusal)

        with ThreadPoolExecutor() as threads:
            each_row = map if isinstance(examples.x, np.ndarray) else threads.map
            found = list(each_row(digest, range(len(examples))))
        self.problems += [each for each in found if isinstance(each, str)]
        return [each if isinstance(each, bytes) else None for each in found]

    def _balance(self, name: str, labels: Any) -> None:
        counts = np.bincount(labels[labels >= 0], minlength=len(self._names))
        self.facts.append(
            "  " + _some([f"{each}: {count:,}" for each, count in zip(self._names, counts, strict=False)])
        )
        if absent := [each for each, count in zip(self._names, counts, strict=False) if not count]:
            self.problems.append(f"{name} has no example of {_some(absent)}")
        elif (
            name == "train"
            and counts.max() > _LOPSIDED * counts.min()
            and not any(each.class_weights for each in self._plan.phases)
        ):
            ratio = f"{counts.max():,} of {self._names[int(counts.argmax())]} to {counts.min():,} of {self._names[int(counts.argmin())]}"
            self.problems.append(f'the classes are imbalanced, {ratio}; consider class_weights = "balanced"')

    def _columns(self, examples: Any) -> None:
        source, x = self._data.source, examples.x
        has_target = examples.y is not None and not self._plan.output.is_the_input
        widths = {f"feature {index}": 1 for index in range(x.shape[1])}
        if source.kind == "csv":
            widths = dict.fromkeys(source["numbers"].value, 1) | {
                name: len(values) for name, values in source["categories"].value
            }
        for (name, width), end in zip(widths.items(), np.cumsum(list(widths.values())), strict=True):
            column = x[:, end - width : end]
            if len(np.unique(column[~np.isnan(column).any(1)], axis=0)) <= 1:
                self.problems.append(f"the column {name!r} is constant")
            elif has_target and len(x) >= 20 and self._explained(column, examples.y) >= _GIVES_AWAY:
                self.problems.append(
                    f"the column {name!r} gives the target away: alone, it predicts it almost perfectly"
                )

    def _explained(self, column: Any, y: Any) -> float:
        rows = np.random.RandomState(0).permutation(len(y))[:5000]
        column, y, folds = column[rows], y[rows], KFold(4)
        if not self._plan.output.is_one_class:
            return float(cross_val_score(DecisionTreeRegressor(random_state=0), column, y, cv=folds).mean())
        accuracy = cross_val_score(DecisionTreeClassifier(random_state=0), column, y, cv=folds).mean()
        guessing = np.unique(y, return_counts=True)[1].max() / len(y)
        return float((accuracy - guessing) / max(1 - guessing, 1e-9))
