"""The values that a model or its loss can take."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..keras_fixes.operations import Tensor
from .examples import Examples, Values

VALUES_AT_ONCE = 2**22


@dataclasses.dataclass(frozen=True)
class Limit:
    why: str  # completes "..., but"
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    warns: bool = False  # where a few such values do little harm
    reaches: float = -math.inf  # what the highest value must be at least

    def check(
        self,
        examples: Examples,
        values: Values,
        prepare: Callable[[np.ndarray], Tensor] = np.asarray,
    ) -> None:
        if not isinstance(values, np.ndarray):  # image files, for which a few must do
            values = np.asarray(values[:32])
        chunk_size = max(VALUES_AT_ONCE // values[:1].size, 1)
        highest = -math.inf
        for start in range(0, len(values), chunk_size):
            chunk = np.asarray(prepare(values[start : start + chunk_size]))
            chunk = chunk.reshape(len(chunk), -1)
            highest = max(highest, chunk.max())
            slack = 0 if self.whole else 1e-6
            wrong = (chunk < self.low - slack) | (chunk > self.high + slack)
            if self.whole:
                wrong |= chunk % 1 != 0
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                where = f"{examples.source}, {examples.place(start + row)}"
                problem = f"{where} gives {chunk[row, column]:.9g}, but {self.why}."
                if not self.warns:
                    raise ScriptError(problem)
                return tell(f"Warning: {problem}")
        if highest < self.reaches and not examples.is_a_part:
            raise ScriptError(
                f"{examples.source} gives no value above {highest:.3g}, but {self.why}."
            )
