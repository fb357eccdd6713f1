import functools
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from click.testing import CliRunner

from tpugen.cli import main

# With either of these set, a script would look for a TPU over the network.
os.environ.pop("TPU_NAME", None)
os.environ.pop("COLAB_TPU_ADDR", None)
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# Tests run side by side, and threads that spin for a busy core slow all of them.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# As a script with convolutions does; most tests import TensorFlow before any script.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ["JAX_PLATFORMS"] = "cpu"
# Scripts keep JAX's compilations there.
if "PYTEST_XDIST_WORKER" not in os.environ:
    os.environ["XDG_CACHE_HOME"] = (_caches := tempfile.TemporaryDirectory()).name


@functools.cache
def commit_number():
    """From the commit's hash, so that the same commit always runs the same cases."""
    found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=Path(__file__).parent, capture_output=True, check=False)
    return int(found.stdout.strip() or b"0", 16)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks what `make test` has no time for."""
    cases = defaultdict(list)
    for item in items:
        if item.get_closest_marker("full_on_jax") and os.environ.get("KERAS_BACKEND") == "jax":
            item.add_marker("full")
        if (marker := item.get_closest_marker("ci_takes")) and not item.get_closest_marker("full"):
            cases[marker.kwargs.get("among", item.function)].append(item)
    for group in cases.values():
        marker = group[0].get_closest_marker("ci_takes")
        [count], first = marker.args, commit_number() if marker.kwargs.get("rotating") else 0
        for item in set(group) - {group[(first + at * len(group) // count) % len(group)] for at in range(count)}:
            item.add_marker("full")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `tpugen` in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
