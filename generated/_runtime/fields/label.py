"""One class for each example, by its name or its index."""

import collections
import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import UNNAMED, Examples, Values, sample_of
from ..keras_fixes.operations import Tensor, ops
from ..names import Case, finder_of, fold, name_key, shortened, spelling
from ..sources.rows import Rows
from .one_class import OneClass, numbered
from .output import log_of, missing_labels, refuse_label
from .spellings import some_groups, tell_of_spellings


def spellings_of(labels: np.ndarray, case: Case = "join") -> dict[str, list[str]]:
    """Each class's spellings, the commonest first, in an order that ignores letter case."""
    found = collections.defaultdict(list)
    counts = collections.Counter(map(str, labels.ravel().tolist()))
    for label, _ in counts.most_common():
        found[name_key(label, case)].append(label.strip())
    return {key: found[key] for key in sorted(found, key=lambda key: (fold(key), key))}


def find_classes(
    examples: Examples, count: int, always_names: bool, case: Case = "join"
) -> list[str]:
    """Whole numbers are indices; other labels are names, in sorted order."""
    if (y := np.asarray(examples.y)).dtype.kind in "biuf":
        return numbered(count)
    found = spellings_of(y, case)
    are_whole = all(name.removesuffix(".000").isdecimal() for name in found)
    if are_whole and not always_names:
        return numbered(count)
    names = [spellings[0] for spellings in found.values()]
    if len(found) != count:
        problem = f"has {len(found)} classes, not {count}: {shortened(names, 400)}"
        if joined := [sorted(set(own)) for own in found.values() if len(set(own)) > 1]:
            problem += f". List them in `classes` to keep {some_groups(joined)} apart"
        raise ScriptError(f"{examples.source} {problem}.")
    return names


def in_safe_order(
    examples: Examples, names: list[str], has_bare_weights: bool, case: Case
) -> list[str]:
    """Weights that name no classes are from Keras or tpugen 0.1, which put capitals first."""
    if names == numbered(len(names)):
        return names
    spellings = spellings_of(np.asarray(examples.y), case)
    by_capitals = sorted(names, key=lambda name: min(spellings[name_key(name, case)]))
    if by_capitals == names:
        return names
    if has_bare_weights:
        names, why = (
            by_capitals,
            "as in Keras and tpugen 0.1, since the weights name none",
        )
    else:
        why = f"where Keras and tpugen 0.1 have {shortened(by_capitals)}"
    tell(
        f"Warning: the classes are in the order {shortened(names)}, {why}. "
        "List them in `classes` to choose the order."
    )
    return names


def class_finder(names: Sequence[str], case: Case) -> Callable[[object], int]:
    """A class goes by its name, or by its index where no name is a number. Else it is -1."""
    has_numbers = any(name_key(name, case).isdigit() for name in names)
    indices = [] if has_numbers else numbered(len(names))
    find = finder_of([*names, *indices], case, name_key)

    @functools.cache
    def index_of(label: object) -> int:
        return index % len(names) if (index := find(label)) >= 0 else -1

    return index_of


def flags_in(labels: np.ndarray, count: int) -> np.ndarray | None:
    """As a table, if every label is a list of `count` 0s and 1s such as "1;0;1"; or None."""
    rows = []
    for label in labels.tolist():
        words = [
            fold(word) for word in re.split(r"[;|,\s]+", str(label).strip("[]() "))
        ]
        if len(words) != count or not {"0", "1"}.issuperset(words):
            return None
        rows.append([word == "1" for word in words])
    return np.array(rows, "int32")


def class_indices(examples: Examples, names: Sequence[str], case: Case) -> np.ndarray:
    """Each example's class, or -1 where its label is none of them."""
    y = np.asarray(examples.y)
    y = y.astype(int) if y.dtype == bool else y
    is_wide = y.shape[1:] == (len(names),)
    if is_wide and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        return np.asarray(y.argmax(1), "int32")
    if y.size != len(y):
        refuse_label(examples, 0, "is not one class")
    find, labels = class_finder(names, case), y.ravel().tolist()

    @functools.cache
    def index_of(label: object) -> int:
        name = name_key(label, case)
        as_number = name.removesuffix(".000").lstrip("0") or name[:1]
        return find(label) if find(label) >= 0 else find(as_number)

    if y.dtype.kind in "OU":
        known = [label for label in set(labels) if index_of(label) >= 0]
        advice = "list each in `classes` to keep them apart"
        tell_of_spellings(f"{examples.source}: the label", known, index_of, advice)
    return np.fromiter(map(index_of, labels), "int32", len(labels))


def balanced_weights(examples: Examples, classes: int) -> np.ndarray:
    labels = sample_of(examples.y).ravel()
    if labels.dtype == object:  # each text's tags
        labels = np.array(" ".join(labels).split())
    labels = labels.astype(int)
    counts = np.bincount(labels[labels >= 0], minlength=classes)
    return np.asarray(counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1)))


def stored_labels(rows: Rows, column: str) -> np.ndarray:
    """Numbers stay as they are, since they may be indices or flags."""
    cells = np.asarray(rows.cells(column))
    return cells if cells.dtype.kind in "biuf" else rows.texts(column)


class Label(OneClass):
    """`classes` is their names, or a count.

    With a count, `names_from` says where the training data has their names: in its
    "labels", which may also be indices, or in its "folders". With None they are numbered.
    """

    def __init__(
        self,
        classes: int | Sequence[str],
        names_from: str | None = None,
        one_hot: bool = False,
        logits: bool = False,
        column: str = "label",
        skips: bool = False,
        ignore: str | int | None = None,  # a label that counts for nothing
        case: Case = "join",
    ) -> None:
        super().__init__(classes, one_hot, logits, column)
        self.stated_case, self.names_from = case, names_from
        self.skips_gaps, self.ignore = skips, ignore
        self.skips = skips or ignore is not None

    def read(self, rows: Rows) -> Values:
        self.learn_type(rows)
        y = stored_labels(rows, self.column)
        if not (self.skips_gaps or self.names_from == "folders"):
            remedy = (
                "remove the row" if self.name in UNNAMED else 'state missing="skip"'
            )
            advice = f"list it in `classes` if it is one, or {remedy}"
            is_gap = self.is_gap(y) & ~self.is_ignored(y)
            rows.refuse(self.column, is_gap, f"is no label; {advice}")
        return y

    def is_gap(self, y: np.ndarray) -> np.ndarray:
        return missing_labels(y, self.stated, self.case)

    def is_ignored(self, y: np.ndarray) -> np.ndarray:
        if self.ignore is None or y.size != len(y):
            return np.zeros(len(y), bool)
        # A class that is listed as it is spelled is not the ignored one.
        others = [name for name in self.stated if name != str(self.ignore)]
        exact, key = set(map(spelling, others)), name_key(self.ignore, self.case)
        return np.array(
            [
                name_key(label, self.case) == key
                and (self.reads_as_stored or spelling(label) not in exact)
                for label in y.ravel()
            ]
        )

    def lacking(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(self.is_gap(y) | self.is_ignored(y))

    def split(self, targets: Tensor) -> tuple[Tensor, Tensor | None]:
        if self.one_hot and self.skips:  # where a gap has no 1
            return ops.relu(targets), ops.relu(ops.max(targets, -1))
        return super().split(targets)

    @property
    def names(self) -> list[str]:
        return list(self.learned["classes"]) if self.names_from else self.stated

    def lessons(self) -> list[str]:
        return ["classes"] if self.names_from else []

    def indices(self, examples: Examples) -> np.ndarray:
        y = np.asarray(examples.y)
        if examples.has_indices:
            return y
        if y.dtype.kind in "OU" and self.names_from != "folders":
            flags = flags_in(y, len(self.stated))
            if flags is not None and (flags.sum(1) == 1).all() and ";" in y[0]:
                examples.y = flags
        if self.names_from and "classes" not in self.learned:
            found = find_classes(
                examples, len(self.stated), self.names_from == "folders", self.case
            )
            # Stored weights keep the order that they were trained with.
            before = self.remembered.get("classes", [])
            key = functools.partial(name_key, case=self.case)
            is_same = sorted(map(key, before)) == sorted(map(key, found))
            self.learned["classes"] = (
                before
                if is_same
                else in_safe_order(examples, found, self.has_bare_weights, self.case)
            )
        return class_indices(examples, self.names, self.case)

    def encode(self, examples: Examples) -> np.ndarray:
        indices = self.indices(examples)
        if indices.min() < 0:
            listed = ", ".join(self.names[:20]) + ", ..." * (len(self.names) > 20)
            problem = f"is not one of the classes: {listed}"
            refuse_label(examples, indices.argmin(), problem)
        return indices


class BinaryLabel(Label):
    """One of two classes, from a model with one output: the second class's share."""

    def targets(self, y: Tensor) -> Tensor:
        return ops.cast(y[..., None], "float32")

    def blank_targets(self, output_shape: Sequence[int]) -> np.ndarray:
        return np.zeros(output_shape, "float32")

    def activate(self, outputs: Tensor) -> Tensor:
        return ops.sigmoid(outputs) if self.logits else outputs

    def prediction(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        second = self.activate(outputs)
        return ops.concatenate([1 - second, second], -1)

    def share(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Taken from 1, the first class's probability would round to 0."""
        second = self.activate(outputs)
        first = self.activate(-outputs) if self.logits else 1 - second
        return ops.concatenate([first, second], -1)

    def outputs_for(self, mean: Tensor) -> Tensor:
        first, second = mean[..., :1], mean[..., 1:]
        return log_of(second) - log_of(first) if self.logits else second

    def titles(self, targets: np.ndarray) -> Sequence[object]:
        return list(np.take(self.names, targets[:, 0] > 0.5))
