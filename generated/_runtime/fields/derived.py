"""An input that is made from another field."""

from ..examples.data_profile import DataProfile
from ..examples.examples import Examples
from ..sources.rows import Rows, Wanted
from .input import Input


class Derived(Input):
    """A whole number for each position of the field `of`. It reads no column itself."""

    is_derived = True

    def __init__(self, of: str, length: int) -> None:
        super().__init__((length,), dtype="int32")
        self.of = of

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted()

    def profile(self, training: Examples) -> DataProfile:
        return {}
