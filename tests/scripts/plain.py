"""Ways into a plain script, which has no hooks."""

import contextlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.scripts.project import BACKEND


def each_loop(test):
    """On each backend, those that it has."""
    loops = ["fit", "custom"] if BACKEND == "tensorflow" else ["fit"]
    return pytest.mark.both_backends(pytest.mark.parametrize("loop", loops)(test))


@contextlib.contextmanager
def dying_at_row(number):
    """The script dies just before it writes that row of its history, and so before that row's checkpoint."""
    rows = []

    def or_die(write):
        def write_or_die(path, content, **options):
            rows.extend([content] * (path.name == "history.json"))
            if len(rows) == number:
                raise InterruptedError
            return write(path, content, **options)

        return write_or_die

    writers = {"write_text": or_die(Path.write_text), "write_bytes": or_die(Path.write_bytes)}
    with mock.patch.multiple(Path, **writers), contextlib.suppress(InterruptedError):
        yield
        raise AssertionError(f"the run ended before row {number}")


def stored_weights(job, name="model.keras", run=None):
    (model := job.script.build_model()).load_weights(Path(run or job.run, name))
    return model.get_weights()


def fitted_batches(job, count, *flags):
    """The first batches that the script gives to Keras's `fit`, as NumPy's, and its validation data."""
    found = []

    def take(model, batches, **options):
        batches = batches.as_numpy_iterator() if hasattr(batches, "as_numpy_iterator") else batches
        found.extend([[tuple(map(np.asarray, next(batches))) for _ in range(count)], options.get("validation_data")])
        raise InterruptedError

    with mock.patch("keras.Model.fit", take), contextlib.suppress(InterruptedError):
        job.train(*flags)
    return found
