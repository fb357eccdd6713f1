"""What a column is, whether or not it is in memory."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Indexed(Protocol):
    """An array, a list, or what reads each cell as it is asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> object: ...
