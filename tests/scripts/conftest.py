import gc
import os
import socket
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

from tests.scripts.project import Project, tf
from tpugen.templates.runtime.io.hub_files import HubFolder

# What AutoGraph can't convert, such as `:=`, would only print a long warning.
os.environ["AUTOGRAPH_STRICT_CONVERSION"] = "1"
LOOK_UP = socket.getaddrinfo
PROXIES = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}


if keras.backend.backend() == "jax":
    import jax

    jax.config.update("jax_num_cpu_devices", 4)
    jax.devices()
else:
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 4)
    tf.config.list_logical_devices()


def pytest_collection_finish():
    gc.freeze()  # as a script does, so that no collection walks through the frameworks


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    look_up = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host not in ("localhost", "127.0.0.1", None):
            raise OSError(f"A test tried to reach {host}")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Builds a spec's text in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)  # or scripts think they are in a notebook
    yield Project
    keras.distribution.set_distribution(None)


@pytest.fixture
def real_data():
    """Gives the arrays of a dataset in TPUGEN_DATA."""

    def load(name):
        path = Path(os.environ.get("TPUGEN_DATA", ""), f"{name}.npz")
        if "TPUGEN_DATA" not in os.environ or not path.exists():
            pytest.skip(f"set TPUGEN_DATA to a folder that holds {name}.npz")
        return np.load(path)

    return load


@pytest.fixture
def hub(no_network, monkeypatch):
    """Lets a test fetch models by name, or skips it. Calling the result cuts the network again."""
    cut = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", LOOK_UP)
    for name, value in PROXIES.items():
        monkeypatch.setenv(name, value)
    try:
        HubFolder("hf://sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json")
    except ValueError as refusal:
        pytest.skip(str(refusal))

    def go_offline():
        monkeypatch.setattr(socket, "getaddrinfo", cut)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", None)

    return go_offline
