"""Reads all of a spec's data with its own script's readers, and looks for what would mislead."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..plan.plan import Plan
from ..plan.settings import Source, Split
from .scripts import built, load

_SHOWN = 20
_LOPSIDED = 10  # the largest class, as a multiple of the smallest
_GIVES_AWAY = 0.98  # of the error that guessing would make, removed by one column


def _some(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_SHOWN])) + f" and {len(items) - _SHOWN} more" * (len(items) > _SHOWN)


def _ids(examples: Any) -> Any:
    return np.arange(len(examples)) if examples.ids is None else examples.ids


class Audit:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._data = plan, plan.dataset
        self._names: Sequence[str] = self._data.class_names or [str(each) for each in range(self._data.classes or 0)]
        self.facts: list[str] = []
        self.problems: list[str] = []

    def run(self) -> None:
        splits = self._load()
        digests = {name: self._digests(examples) for name, examples in splits.items()}
        for name, examples in splits.items():
            self.facts.append(f"{name}: {len(examples):,} examples")
            if examples.y is not None and self._data.task in ("classification", "binary"):
                self._balance(name, examples.y)
            if name != "train" and "train" in splits:
                seen = set(digests["train"]) - {None}
                if shared := [key for key, digest in zip(_ids(examples), digests[name], strict=True) if digest in seen]:
                    self.problems.append(
                        f"{len(shared)} {name} examples are duplicates of training examples: {_some(shared)}"
                    )
        if "train" in splits and len(self._data.shape) == 1:
            self._columns(splits["train"])

    def _load(self) -> dict[str, Any]:
        data, splits = self._data, {}
        # Only the readers are wanted, and TensorFlow's are the same as JAX's.
        plan = replace(self._plan, strategy=replace(self._plan.strategy, backend="tensorflow"))
        with built(plan) as folder:
            train = load(folder / "train.py")
        with built(replace(plan, infer=replace(plan.infer, on="test" if data.test else None))) as folder:
            infer = load(folder / "infer.py")
        infer.learned = getattr(train, "learned", {})
        for script in (train, infer):
            self._tolerate_labels(script)
        loaders = {
            "train": train,
            "validation": isinstance(data.validation, Source) and train,
            "test": data.test and infer,
        }
        for name, script in loaders.items():
            try:
                if script:
                    splits[name] = script.load_split(name)
                if name == "train" and isinstance(data.validation, Split):
                    train.load_split = splits.get
                    train.mean_and_deviation = lambda *_: {}  # it would stop at a damaged image
                    splits["train"], splits["validation"] = train.load_data()
            except SystemExit as refusal:
                self.problems.append(str(refusal))
        return splits

    def _tolerate_labels(self, script: Any) -> None:
        """Where training stops at the first wrong label, note them all and carry on."""
        strict = getattr(script, "class_indices", None)

        def class_indices(examples: Any, names: Sequence[str]) -> Any:
            self._names = names
            if examples.y.size != len(examples):
                return strict(examples, names)  # type: ignore[misc]
            known = script.index_of_names(names)
            labels = examples.y.ravel().astype(int if examples.y.dtype == bool else examples.y.dtype)
            indices = np.array([known.get(script.fold(each), -1) for each in labels])
            places = [f"row {each}" for each in examples.rows] if hasattr(examples, "rows") else _ids(examples)
            if wrong := [f"{places[row]} ({labels[row]})" for row in np.flatnonzero(indices < 0)]:
                self.problems.append(
                    f"{examples.source}: {len(wrong)} labels are not among the {len(names)} classes: {_some(wrong)}"
                )
            return indices

        script.class_indices = class_indices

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
        widths = {f"feature {index}": 1 for index in range(x.shape[1])}
        if source.kind == "csv":
            widths = dict.fromkeys(source["numbers"].value, 1) | {
                name: len(values) for name, values in source["categories"].value
            }
        for (name, width), end in zip(widths.items(), np.cumsum(list(widths.values())), strict=True):
            column = x[:, end - width : end]
            if len(np.unique(column[~np.isnan(column).any(1)], axis=0)) <= 1:
                self.problems.append(f"the column {name!r} is constant")
            elif examples.y is not None and len(x) >= 20 and self._explained(column, examples.y) >= _GIVES_AWAY:
                self.problems.append(
                    f"the column {name!r} gives the target away: alone, it predicts it almost perfectly"
                )

    def _explained(self, column: Any, y: Any) -> float:
        rows = np.random.RandomState(0).permutation(len(y))[:5000]
        column, y, folds = column[rows], y[rows], KFold(4)
        if self._data.task in ("regression", "multilabel"):
            return float(cross_val_score(DecisionTreeRegressor(random_state=0), column, y, cv=folds).mean())
        accuracy = cross_val_score(DecisionTreeClassifier(random_state=0), column, y, cv=folds).mean()
        guessing = np.unique(y, return_counts=True)[1].max() / len(y)
        return float((accuracy - guessing) / max(1 - guessing, 1e-9))
