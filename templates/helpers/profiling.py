"""Finding out whether training waits on its input."""

import time
from collections.abc import Callable
from typing import Any

import tensorflow as tf


def profiled(
    train_steps: Callable[[Any, int], None],
    trace: Any,
    wait: Callable[[], Any],
    batches: tf.data.Dataset,
) -> Callable[[Any, int], None]:
    """Trace one early call, and compare its pace with that of the input alone."""
    done = 0

    def run_steps(iterator: Any, count: int) -> None:
        nonlocal done
        if done == 0:  # the first step compiles
            train_steps(iterator, 1)
            done, count = 1, count - 1
        if done > 1 or not count:
            return train_steps(iterator, count)
        with trace():
            began = time.perf_counter()
            train_steps(iterator, count)
            wait()
            step, done = (time.perf_counter() - began) / count, 2
        clock = batches.take(21).map(lambda *_: tf.timestamp())
        first, *_, last = clock.as_numpy_iterator()
        verdict = "waits" if (last - first) / 20 > 0.7 * step else "does not wait"
        pace = f"a step takes {step * 1e3:.2f} ms, and a batch alone {(last - first) * 50:.2f} ms"
        print(f"Profile: {pace}. Training {verdict} on its input.")

    return run_steps
