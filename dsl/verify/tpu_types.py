"""The TPU slices that can be rented."""

import math
import re
from typing import Any, NamedTuple

GIB = 2**30
_FLAT = ("2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16")
_SOLID = ("2x2x1", "2x2x2", "2x2x4", "2x4x4", "4x4x4", "4x4x8", "4x8x8", "8x8x8", "8x8x16", "8x16x16", "16x16x16")
# Its slices' shapes, a chip's memory in GiB, and how many of a type's number make a chip.
_GENERATIONS = {"v4": (_SOLID, 32, 2), "v5e": (_FLAT, 16, 1), "v5p": (_SOLID, 95, 2), "v6e": (_FLAT, 32, 1)}


class Tpu(NamedTuple):
    generation: str
    memory: int
    chips: int

    @classmethod
    def named(cls, name: str) -> "Tpu":
        found = re.fullmatch(r"(v\d\w?)-([1-9]\d{0,4})", name.replace("v5litepod", "v5e"))
        if not found or found[1] not in _GENERATIONS or int(found[2]) % _GENERATIONS[found[1]][2]:
            raise ValueError(f"{name!r} is not a TPU type such as v4-8, v5e-8, v5p-8 or v6e-8")
        _, memory, cores = _GENERATIONS[found[1]]
        return cls(found[1], memory * GIB, int(found[2]) // cores)

    def slice_for(self, chips: int) -> tuple[str, int]:
        """The smallest topology with that many chips, or else the largest; and how many of them it has."""
        sizes = {shape: math.prod(map(int, shape.split("x"))) for shape in _GENERATIONS[self.generation][0]}
        shape = next((shape for shape, size in sizes.items() if size >= chips), [*sizes][-1])
        return f"{self.generation}:{shape}", min(chips, sizes[shape])

    def holds(self, answer: dict[str, Any]) -> bool:
        return answer.get("bytes") is not None and answer["bytes"] <= self.memory
