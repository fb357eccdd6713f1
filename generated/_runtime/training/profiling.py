"""Finding out whether training waits on its input."""

import os
import time

from ..backends.interface import Steps
from ..loading.loader import Loader
from .state import RunState
from .sums import results


def print_pace(step: float, batch: float) -> None:
    pace = f"a step takes {step * 1e3:.2f} ms, a batch alone {batch * 1e3:.2f} ms"
    verdict = "waits" if batch > 0.7 * step else "does not wait"
    print(f"Profile: {pace}. Training {verdict} on its input.")


def profiled(train_steps: Steps, run: RunState) -> Steps:
    """Trace one early call, and compare its pace with that of the input alone."""
    is_compiled = is_traced = False

    def run_steps(loader: Loader, count: int) -> None:
        nonlocal is_compiled, is_traced
        if not is_compiled:
            train_steps(loader, 1)
            is_compiled, count = True, count - 1
        if is_traced or not count:
            return train_steps(loader, count)
        with run.backend.trace(os.path.join(run.folder, "tensorboard")):
            began = time.perf_counter()
            train_steps(loader, count)
            results(run.phase.metrics)  # waits for the device
            seconds, is_traced = time.perf_counter() - began, True
        print_pace(seconds / count, loader.seconds_per_batch())

    return run_steps
