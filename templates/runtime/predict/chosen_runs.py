"""Which run folders a script predicts with, and whether they may be averaged."""

import dataclasses
import itertools
import os
from collections.abc import Sequence

from ..errors import ScriptError
from ..flags import InferenceFlags
from ..runs.record import Record, fold_folder, read_record


def are_equally_long(settings: Sequence[Record]) -> bool:
    """Phases last steps or epochs. So a larger fold has no fewer steps, and no more epochs."""
    lengths = [(own["steps_per_epoch"], own["steps"]) for own in settings]
    return all(
        steps <= more_steps and steps * larger >= more_steps * smaller
        for (smaller, steps), (larger, more_steps) in itertools.pairwise(
            sorted(lengths)
        )
    )


def require_alike(folds: Sequence[str]) -> None:
    """Folds are trained apart, and one may have had other flags, data or another spec."""
    if len(folds) < 2:
        return
    records = {fold: read_record(fold) for fold in folds}
    made_with = {
        fold: record["fingerprint"]
        | {f"param {name}": value for name, value in record.get("params", {}).items()}
        | {"examples": record.get("data", {}).get("whole")}
        for fold, record in records.items()
        if record
    }
    for number, fold in enumerate(folds):
        if (found := records[fold].get("fold", number)) != number:
            raise ScriptError(f"{fold} holds fold {found}: put the right one there.")
    if not are_equally_long([records[fold]["settings"] for fold in made_with]):
        problem = f"The folds of {os.path.dirname(folds[0])} differ in their length"
        raise ScriptError(f"{problem}: train them alike, or name some with --run.")
    for (one, first), (other, second) in itertools.pairwise(made_with.items()):
        if parts := [
            key
            for key in first | second
            if first.get(key) != second.get(key)
            and not (key == "examples" and None in (first[key], second[key]))
        ]:
            raise ScriptError(
                f"{one} and {other} differ in: {', '.join(parts)}. Train one of them "
                "again with --fresh --fold K, or name those to average with --run."
            )


def require_no_more_folds(run: str, folds: int) -> None:
    """A further one may also be left from an earlier spec, whose split was another."""
    first, further = (read_record(fold_folder(run, at)) for at in (0, folds))
    if (
        first
        and further
        and first["fingerprint"].get("data") == further["fingerprint"].get("data")
    ):
        problem = f"{run} was trained with more than the spec's {folds} folds"
        raise ScriptError(
            f"{problem}: restore their number, train again with --fresh, or name some with --run."
        )


def runs_to_average(flags: InferenceFlags, folds: int) -> list[InferenceFlags]:
    """Flags for each run that was given, or for each of its folds."""
    folders: list[str] = []
    for run in (flags.run, *flags.more_runs):
        is_one = flags.weights or not folds or read_record(run)
        homes = [run] if is_one else [fold_folder(run, fold) for fold in range(folds)]
        require_alike(homes)
        if not is_one:
            require_no_more_folds(run, folds)
        folders += homes
    if folders[1:]:
        if len(set(map(os.path.realpath, folders))) < len(folders):
            raise ScriptError("A run is given twice, and would count twice.")
        for folder in folders:
            if not read_record(folder).get("finished"):
                raise ScriptError(
                    f"There is no finished run in {folder}: train it, or name the others with --run."
                )
    return [dataclasses.replace(flags, run=folder, more_runs=()) for folder in folders]
