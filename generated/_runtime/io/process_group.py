"""The processes that train one model together on JAX. Most often there is only one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol, TypeVar

import numpy as np

from ..errors import ScriptError

Sent = TypeVar("Sent")
Stretches = TypeVar("Stretches", range, np.ndarray)


class Gather(Protocol):
    def __call__(self, value: Sent, /) -> list[Sent]:
        """Takes this process's value, and gives that of each."""


class ProcessGroup:
    """Every process must make the same calls to it, in the same order."""

    def __init__(self) -> None:
        self.index, self.size = 0, 1
        self.gather: Gather = lambda value: [value]

    def divide(
        self, work: Callable[[Stretches], Iterable[Sent]], items: Stretches
    ) -> list[Sent]:
        """What `work(items)` gives, where each process takes one stretch of them."""
        first, end = (
            len(items) * at // self.size for at in (self.index, self.index + 1)
        )
        try:
            results: list[Sent] | str = list(work(items[first:end]))
        except ScriptError as error:  # which the others must hear of
            results = str(error)
        of_all: list[Sent] = []
        for part in self.gather(results):
            if isinstance(part, str):
                raise ScriptError(part)
            of_all += part
        return of_all

    def require_agreement(self, facts: Mapping[str, object], advice: str) -> None:
        first, *others = self.gather(facts)
        for index, other in enumerate(others, 1):
            if differing := [name for name in first if first[name] != other.get(name)]:
                raise ScriptError(
                    f"Processes 0 and {index} differ in {', '.join(differing)}: {advice}."
                )


PROCESSES = ProcessGroup()
