import os
import tempfile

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


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `tpugen` in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
