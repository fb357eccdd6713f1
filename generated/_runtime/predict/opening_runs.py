"""From run folders to the trained model that `load` returns."""

import os
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..flags import InferenceFlags, Params
from ..runs.record import Spec
from .chosen_runs import runs_to_average
from .stored_run import StoredRun
from .trained import Trained

PathName: TypeAlias = str | os.PathLike[str]


def opening_runs(
    spec: Spec, folder: str, params: Params | None = None, folds: int = 0
) -> Callable[[Callable[[StoredRun], Trained]], Callable[..., Trained]]:
    """Lets `load` take a run's folder, as a program gives it, or the script's flags."""

    def decorate(load_run: Callable[[StoredRun], Trained]) -> Callable[..., Trained]:
        def load_all(flags: InferenceFlags) -> Trained:
            trained = load_joined(flags)
            if trained.threshold:
                trained.threshold.settle(trained)
            return trained

        def load_joined(flags: InferenceFlags) -> Trained:
            runs = [
                StoredRun(own, spec, params) for own in runs_to_average(flags, folds)
            ]
            first = load_run(runs[0])
            if flags.weights and folds:
                # The folder's own oof.csv and report are those of all its folds.
                return first.joined_by(
                    [first], os.path.join(flags.run, "other-weights")
                )
            if len(runs) == 1:
                return first
            for run in runs[1:]:
                run.backend = first.backend
            home = os.path.join(flags.run, "ensemble") if flags.more_runs else flags.run
            return first.joined_by([first, *map(load_run, runs[1:])], home)

        def load(
            run: PathName | Sequence[PathName] | InferenceFlags = folder,
            weights: PathName | None = None,
            device: str = "auto",
        ) -> Trained:
            """The model of a run folder, a list of them, or a weights file, on one device."""
            if isinstance(run, InferenceFlags):
                return load_all(run)
            first, *others = map(str, run if isinstance(run, list | tuple) else [run])
            flags = InferenceFlags(
                run=first,
                more_runs=tuple(others),
                weights=str(weights) if weights else None,
                device=device,
                replicas=1,
            )
            return load_all(flags)

        return load

    return decorate
