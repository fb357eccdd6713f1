"""What a checkpoint holds, and going on from one."""

import json
import os
from collections.abc import Iterator, Sequence

import keras
import numpy as np

from ..errors import ScriptError, failing_as
from ..io.files import file_checksum, files_below, list_folder, reading
from ..io.ledger import ledger_of
from ..model.divided import refill, whole_value
from ..model.layer_identity import order_of_weights, require_one_order
from ..model.layer_order import load_weights_in_order
from ..model.weights import require_finite_weights
from ..runs.checkpoints import (
    Checkpoint,
    checkpoint_prefix,
    names_checkpoint,
    prefix_of,
    read_checkpoint,
    saved_steps,
)
from ..runs.record import Spec
from .averages import moving_averages
from .state import RunState
from .sums import sums_of


def snapshot(
    run: RunState, encoded_history: Sequence[str]
) -> tuple[str, Iterator[np.ndarray]]:
    """The run's state as JSON, and its variables' values, which every worker must go through."""
    variables = run.variables()
    position = {id(variable): index for index, variable in enumerate(variables)}
    require_finite_weights(run.step, run.model)
    # What --weights and --init-from take: the model, as it would be validated.
    averages = moving_averages(run.model)
    weights = [
        position[id(averages.get(id(weight), weight))] for weight in run.model.weights
    ]
    state = {
        "step": run.step,
        "epoch_seconds": run.epoch_seconds,
        "index": run.phase.index,
        "start": run.phase.start,
        "fingerprint": run.record["fingerprint"],
        **{key: run.record[key] for key in ["init_from"] if key in run.record},
        "data": {"contents": run.record["data"].get("contents")},
        "metrics": sums_of(run.phase.metrics),
        "count": len(variables),
        "weights": weights,
        "layers": run.layers,
    }
    if run.batches.feed:
        state["bookmarks"] = run.batches.feed.bookmarks(run.step)
    # The rows come encoded, or each checkpoint of a long run would cost more.
    rows = ", ".join(encoded_history)
    return f'{{"rows": [{rows}], {json.dumps(state)[1:]}', map(whole_value, variables)


def assign_stored(
    variables: Sequence[keras.Variable], checkpoint: Checkpoint, places: Sequence[int]
) -> None:
    """`places` says which of its values each variable takes."""
    misfit = ScriptError("The checkpoint does not fit this model or optimizer.")
    if len(places) != len(variables):
        raise misfit
    for variable, place in zip(variables, places, strict=True):
        if (value := checkpoint.values[place]).shape != tuple(variable.shape):
            raise misfit
        refill(variable, value)


def restore(run: RunState, checkpoint: Checkpoint) -> None:
    state = checkpoint.state
    run.step, run.phase.start = state["step"], state.get("start", 0)
    if run.phase_step > run.phase.steps:
        problem = f"The run is at step {run.step}, beyond its length"
        raise ScriptError(f"{problem}: raise that, or pass --fresh.")
    assign_stored(run.variables(), checkpoint, range(len(checkpoint.values)))
    run.history, run.epoch_seconds = state["rows"], state["epoch_seconds"]
    run.phase.unfinished_sums = state["metrics"]
    print(f"Resuming from step {run.step}.")
    if feed := run.batches.feed:
        feed.restore(state["bookmarks"])
    is_random = (run.batches.shuffle and not feed) or run.batches.augment
    if checkpoint.backend != run.backend.name and is_random:
        made = {"jax": "NumPy and JAX", "tensorflow": "TensorFlow"}[checkpoint.backend]
        print(
            f"Its batches were drawn by {made}, so the data's order and augmentation change from here."
        )


def read_unless_damaged(prefix: str) -> Checkpoint | None:
    """A library's error may be the disk's. So the files are read by us, and by it again."""
    for is_last_try in (False, True):
        try:
            return read_checkpoint(prefix)
        except ScriptError:  # such as a missing library, which is no damage
            raise
        except (LookupError, RuntimeError, ValueError, OSError):
            folder, stem = os.path.split(prefix)
            for name in () if is_last_try else files_below(folder):
                if name.startswith((f"{stem}.", f"{stem}/")):
                    file_checksum(os.path.join(folder, name))
    return None


def newest_checkpoint(run_folder: str) -> Checkpoint | None:
    folder = os.path.join(run_folder, "checkpoints")
    for step in reversed(steps := saved_steps(folder)):
        if checkpoint := read_unless_damaged(prefix := prefix_of(folder, step)):
            if checkpoint.state["step"] != step:
                problem = f"{prefix} is damaged or renamed"
                raise ScriptError(f"{problem}, as it holds another step: move it away.")
            return checkpoint
        print(f"{prefix} is damaged; falling back to the one before.")
    if steps:
        raise ScriptError(
            f"Every checkpoint in {folder} is damaged; --fresh starts again."
        )
    return None


def bring_weights(source: str, folder: str) -> None:
    """Copy the best weights, and phases' starting points, that `folder` lacks."""
    for name in set(list_folder(source)) - set(list_folder(folder)):
        if name.endswith(".weights.h5"):
            with reading(os.path.join(source, name)) as local:
                ledger_of(folder).put({os.path.join(folder, name): local})


def load_checkpoint_weights(
    model: keras.Model, checkpoint: Checkpoint, spec: Spec | None = None
) -> None:
    """With a `spec`, the checkpoint may be of another model than that one's."""
    state, order = checkpoint.state, list(range(len(checkpoint.state["weights"])))
    if "layers" in state:
        order = order_of_weights(state["layers"], model, order)
    elif (
        spec
        and spec.as_today(state["fingerprint"])["model"] != spec.fingerprint["model"]
    ):
        require_one_order(model)
    assign_stored(model.weights, checkpoint, [state["weights"][at] for at in order])


def load_weights_or_checkpoint(
    model: keras.Model, path: str, advice: str = "", spec: Spec | None = None
) -> None:
    if not names_checkpoint(path):
        return load_weights_in_order(model, path, advice)
    with failing_as(f"Could not load {checkpoint_prefix(path)}"):
        load_checkpoint_weights(model, read_checkpoint(path), spec)
