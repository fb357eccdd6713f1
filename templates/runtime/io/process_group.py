"""The processes that train one model together on JAX. Most often there is only one."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..errors import ScriptError


class ProcessGroup:
    """Every process must make the same calls to it, in the same order."""

    def __init__(self) -> None:
        self.index, self.size = 0, 1
        # Takes this process's value, and gives that of each.
        self.gather: Callable[[Any], list[Any]] = lambda value: [value]

    def divide(
        self, work: Callable[[Any], Iterable[Any]], items: Sequence[Any]
    ) -> list[Any]:
        """What `work(items)` gives, where each process takes one stretch of them."""
        first, end = (
            len(items) * at // self.size for at in (self.index, self.index + 1)
        )
        try:
            results: list[Any] | str = list(work(items[first:end]))
        except ScriptError as error:  # which the others must hear of
            results = str(error)
        parts = self.gather(results)
        for part in parts:
            if isinstance(part, str):
                raise ScriptError(part)
        return [result for part in parts for result in part]

    def require_agreement(self, facts: dict[str, Any], advice: str) -> None:
        first, *others = self.gather(facts)
        for index, other in enumerate(others, 1):
            if differing := [name for name in first if first[name] != other.get(name)]:
                raise ScriptError(
                    f"Processes 0 and {index} differ in {', '.join(differing)}: {advice}."
                )


PROCESSES = ProcessGroup()
