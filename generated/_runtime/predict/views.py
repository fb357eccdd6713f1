"""Predicting on mirrored and turned images too."""

import dataclasses
from collections.abc import Callable, Sequence

from ..keras_fixes.operations import Tensor, ops

# Each view, and what undoes it.
TURNS: dict[str, tuple[Callable[[Tensor], Tensor], ...]] = {
    "flip_horizontal": (lambda x: ops.flip(x, 2),) * 2,
    "flip_vertical": (lambda x: ops.flip(x, 1),) * 2,
    "rotate_90": (
        lambda x: ops.flip(ops.swapaxes(x, 1, 2), 1),
        lambda x: ops.swapaxes(ops.flip(x, 1), 1, 2),
    ),
}


@dataclasses.dataclass(frozen=True)
class Views:
    names: Sequence[str]
    inputs: Sequence[str]  # the images
    outputs: Sequence[str] = ()  # those that lie on them, and are turned back

    def __call__(
        self, predict: Callable[[Tensor], dict[str, Tensor]], x: Tensor
    ) -> dict[str, Tensor]:
        """The mean of the plain prediction and each view's."""
        totals = predict(x)
        for turn, undo in (TURNS[name] for name in self.names):
            turned = (
                x | {name: turn(x[name]) for name in self.inputs}
                if isinstance(x, dict)
                else turn(x)
            )
            for name, own in predict(turned).items():
                totals[name] += undo(own) if name in self.outputs else own
        return {name: total / (1 + len(self.names)) for name, total in totals.items()}
