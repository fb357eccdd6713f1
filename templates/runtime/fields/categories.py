"""The inputs `category` and `one_hot`."""

import collections
import functools
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from ..account import tell
from ..examples.data_profile import DataProfile
from ..examples.examples import Examples, Values
from ..keras_fixes.operations import Tensor, ops
from ..names import Case, category_key, counted, means_missing, shortened
from ..sources.rows import Rows, Wanted
from .input import Input, Port
from .spellings import KEEPING_CASE, tell_of_missing_words, tell_of_spellings


def commonest(texts: np.ndarray, kept: Sequence[str], case: Case) -> list[str]:
    """Each in its commonest spelling, after those that stored weights know already."""
    counts: collections.Counter[str] = collections.Counter()
    spelled: dict[str, str] = {}
    for text, count in collections.Counter(texts).most_common():
        if not means_missing(text, case):
            counts[name := category_key(text, case)] += count
            spelled.setdefault(name, text)
    new = counts.keys() - {category_key(value, case) for value in kept}
    names = sorted(new, key=lambda name: (-counts[name], name.casefold(), name))
    return [*kept, *(spelled[name] for name in names)]


class OneHot(Input):
    """For each column, a 0 or a 1 for each of its most frequent values."""

    def __init__(self, sizes: Mapping[str, int], case: Case = "join") -> None:
        super().__init__((sum(sizes.values()),))
        self.rooms = dict(sizes)  # how many values each column may have
        self.stated_case = case

    def wanted(self, rows: Rows) -> Wanted:
        known = self.learned.get("values", {})
        listed = [(column, value) for column in known for value in known[column]]
        return Wanted(list(self.rooms), listed=listed)

    def read(self, rows: Rows) -> np.ndarray:
        key = functools.partial(category_key, case=self.case)
        for column in self.rooms:
            where, texts = f"{rows.source}: {column!r}", rows.distinct(column).distinct
            gaps = {text for text in texts if means_missing(text, self.case)}
            tell_of_missing_words(where, gaps)
            tell_of_spellings(where, set(texts) - gaps, key, KEEPING_CASE)
        return np.column_stack([rows.texts(column) for column in self.rooms])

    def lessons(self) -> list[str]:
        return ["values"]

    def learn(self, training: Examples) -> None:
        if "values" in self.learned:
            return
        before, kept = self.remembered.get("values", {}), {}
        for (column, room), texts in zip(
            self.rooms.items(), np.asarray(training.x).T, strict=True
        ):
            values = commonest(texts, before.get(column, []), self.case)
            kept[column] = values[:room]
            if rare := values[room:]:
                lack = f"{column!r} has no room for {counted(len(rare), 'rarer value')}"
                such = f"such as {shortened(rare[0])}, which count as missing"
                tell(f"{training.source}: {lack}, {such}.")
        self.learned["values"] = kept

    def ids_of(self, column: str, texts: Iterable[str]) -> dict[str, int]:
        """For each different text. 0 is missing, rare or unseen."""
        key = functools.partial(category_key, case=self.case)
        if not hasattr(self, "known"):
            self.known = {
                name: {key(value): id for id, value in enumerate(values, 1)}
                for name, values in self.learned["values"].items()
            }
        known = self.known[column]
        return {text: known.get(key(text), 0) for text in dict.fromkeys(texts)}

    def as_array(self, values: Values) -> np.ndarray:
        values = np.asarray(values)
        ids = np.empty(values.shape, "int32")
        for at, column in enumerate(self.rooms):
            id_of = self.ids_of(column, values[:, at])
            ids[:, at] = np.fromiter(map(id_of.__getitem__, values[:, at]), "int32")
        return ids

    def prepare(self, x: Tensor) -> Tensor:
        rooms = list(self.rooms.values())
        columns = np.repeat(np.arange(len(rooms), dtype="int32"), rooms)
        ids = np.concatenate([np.arange(1, room + 1, dtype="int32") for room in rooms])
        return ops.cast(ops.equal(ops.take(x, columns, 1), ids), "float32")

    def profile(self, training: Examples) -> DataProfile:
        return {"columns": list(self.rooms)}

    def order(self, examples: Examples) -> dict[str, list[str]]:
        return {"columns": list(self.rooms)}

    def check_new(self, examples: Examples, profile: DataProfile) -> None:
        for column, texts in zip(self.rooms, np.asarray(examples.x).T, strict=True):
            ids = self.ids_of(column, texts)
            if all(ids.values()):
                continue
            unknown = [
                text
                for text, id in ids.items()
                if not id and not means_missing(text, self.case)
            ]
            if count := sum(map(set(unknown).__contains__, texts)):
                cells = f"{count} of {len(texts)} cells of {column!r}"
                such = f"rare or unseen in training, such as {shortened(unknown[0])}"
                tell(f"{examples.source}: {cells} are {such}.")
            gaps = {text for text, id in ids.items() if not id} - set(unknown)
            if count := sum(map(gaps.__contains__, texts)):
                tell(
                    f"{examples.source}: {count} of {len(texts)} cells of {column!r} are missing."
                )
            has_none = self.ids_of(column, ["None"])["None"]
            if has_none and (count := np.sum(texts == "")):
                cells = f"{count} cells of {column!r} are missing, and so not the category 'None'"
                tell(
                    f"Warning: {examples.source}: {cells}; pandas reads that word as a gap."
                )

    def ports(self, training: Examples) -> list[Port]:
        about = "Text, even where it is a number. Anything else than `values` counts as missing."
        ports = []
        for column, texts in zip(self.rooms, np.asarray(training.x).T, strict=True):
            values = self.learned["values"][column]
            plain = [category_key(value, self.case) for value in values]
            decimals = [f"{name}.0" for name in plain if name.lstrip("-").isdecimal()]
            forms = (str.upper, str.title, str.capitalize)
            cased = [form(name) for form in forms for name in plain]
            others = [*values, *plain, *decimals, *cased]
            others += [unicodedata.normalize("NFD", name) for name in others]
            others += [f"{name}0" for name in decimals]
            others += [name.replace(".", ",") for name in others]
            found = self.ids_of(column, [*others, *texts])
            ids = {text: id for text, id in found.items() if id}
            ports.append(Port(column, texts, about, ids, self.case))
        return ports

    def joined(
        self, ports: list[Tensor], stack: Callable[[list[Tensor], int], Tensor]
    ) -> Tensor:
        return stack(ports, 1)


class Category(OneHot):
    """One column, as an id."""

    def __init__(self, column: str, size: int, case: Case = "join") -> None:
        super().__init__({column: size - 1}, case)
        self.shape, self.dtype = (), "int32"

    def prepare(self, x: Tensor) -> Tensor:
        return x[:, 0]
