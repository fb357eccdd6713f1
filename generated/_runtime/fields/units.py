"""Holding each file's per cent and currency signs to those of the training data."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import ScriptError
from ..examples.column_profile import column_ranges
from ..examples.data_profile import DataProfile
from ..examples.examples import Examples
from ..sources.rows import Rows


class Units:
    """Of one field's columns of numbers."""

    def __init__(self) -> None:
        self.first: dict[str, str] | None = None  # of the first rows that were read
        self.latest: dict[str, str] = {}

    def note(self, rows: Rows, columns: Sequence[str], is_training: bool) -> None:
        self.latest = {name: rows.units[name] for name in columns if name in rows.units}
        self.first = self.latest if self.first is None else self.first
        if is_training:
            self.require_signs(rows.source, self.first)

    def require_signs(self, source: str, trained: Mapping[str, str]) -> None:
        for name, unit in self.latest.items():
            if trained.get(name, unit) != unit:
                problem = f"{source}: {name!r} is in {unit}, but training's was in"
                raise ScriptError(f"{problem} {trained[name]}: convert it.")

    def check_new(
        self, examples: Examples, columns: Sequence[str], profile: DataProfile
    ) -> None:
        """12% is 0.12, so the sign may come and go where the numbers are such fractions."""
        if (trained := profile.get("units")) is None:
            return
        self.require_signs(examples.source, trained)
        if not (trained or self.latest):
            return
        for name, values in zip(columns, np.asarray(examples.x).T, strict=False):
            ends = [abs(end or 0) for end in column_ranges(profile).get(name, [0])]
            had, has = (units.get(name) == "%" for units in (trained, self.latest))
            if has and not had and max(ends) > 1:
                problem = (
                    f"is in %, but training's ran up to {max(ends):g} with no sign"
                )
            elif had and not has and (np.abs(values) > max(*ends, 1)).any():
                problem = (
                    "has no % sign, as training's had, and its numbers are no fractions"
                )
            else:
                continue
            raise ScriptError(
                f"{examples.source}: {name!r} {problem}. Write it as in training."
            )
