"""Finding out whether training waits on its input."""

import os
import time
from typing import Any

import tensorflow as tf

from .aliases import Steps
from .scores import results


def profiled(train_steps: Steps, run: Any, trace: Any) -> Steps:
    """Trace one early call, and compare its pace with that of the input alone."""
    done = 0

    def run_steps(iterator: Any, count: int) -> None:
        nonlocal done
        if done == 0:  # the first step compiles
            train_steps(iterator, 1)
            done, count = 1, count - 1
        if done > 1 or not count:
            return train_steps(iterator, count)
        with trace(os.path.join(run.folder, "tensorboard")):
            began = time.perf_counter()
            train_steps(iterator, count)
            results(run.metrics)  # waits for the device
            step, done = (time.perf_counter() - began) / count, 2
        first, *_, last = run.batches().take(21).map(lambda *_: tf.timestamp())
        batch = float(last - first) / 20
        pace = f"a step takes {step * 1e3:.2f} ms, a batch alone {batch * 1e3:.2f} ms"
        verdict = "waits" if batch > 0.7 * step else "does not wait"
        print(f"Profile: {pace}. Training {verdict} on its input.")

    return run_steps
