"""What inputs and outputs have in common."""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

from ..examples.examples import Examples, Values
from ..names import Case
from ..sources.rows import Rows, Wanted
from .learned import Learned


class Field:
    """Its methods get examples as it alone sees them. `Fields` sets these four."""

    name: str
    peers: "Mapping[str, Field]"  # all of the model's, by name
    learned: Learned
    remembered: Learned  # by an earlier run, whose weights this one goes on from
    has_bare_weights = False  # given by the user, with no record of what they learned
    is_trained = False  # whether it resumes or predicts with a stored run
    reads_as_stored = False  # and whether that run had the first rules of reading
    stated_case: Case = "join"
    column: str | Sequence[str] = ""  # its name in the source, or a list of names

    @property
    def case(self) -> Case:
        is_ignored = self.reads_as_stored and self.stated_case == "join"
        return "ignore" if is_ignored else self.stated_case

    def reading(self, column: str | Sequence[str]) -> Self:
        """The same field, for a source that has another name for its column."""
        field = copy.copy(self)
        field.column = column
        return field

    def wanted(self, rows: Rows) -> Wanted:
        """The columns that it reads. It is asked before `rows` is open, and after."""
        raise NotImplementedError

    def read(self, rows: Rows) -> Values:
        """Its raw values. Nothing is learned yet, as validation rows are among them."""
        raise NotImplementedError

    def view(self, examples: Examples) -> Examples:
        """As it sees them: its own values, and those of a field that it lies on."""
        return examples.of(self.name)

    def lessons(self) -> list[str]:
        """What must be learned before it can work."""
        return []

    def learn(self, training: Examples) -> None:
        """Learn what is not known yet."""

    def check(self, examples: Examples) -> None:
        """Stop at a value that the model or its loss can't take."""

    def check_later(self, part: Examples) -> None:
        """Of a stream's rows beyond the sample, which `check` has had."""

    def files(self) -> dict[str, str]:
        """What it keeps in the run folder for other programs, by the file's name."""
        return {}

    def as_array(self, values: Values) -> Values:
        """From what examples hold to what batches are cut from, on the host."""
        return values

    def for_batches(self, examples: Examples) -> Values:
        """As `as_array`, where that takes more than its own values."""
        return self.as_array((examples.inputs | examples.targets)[self.name])
