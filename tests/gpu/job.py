"""A spec's scripts on JAX, each run as a process that may use the GPU."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tpugen
from tpugen.scripts import write_files

# TPUGEN_TEST_GPU names it as CUDA_VISIBLE_DEVICES would, which the other tests leave empty.
GPU = os.environ.get("TPUGEN_TEST_GPU")
needs_gpu = pytest.mark.skipif(not GPU, reason="this needs an NVIDIA GPU: run `make test-gpu`")


class GpuJob:
    def __init__(self, text, runtime="copy"):
        self.run = Path("runs/job")
        write_files(Path("job"), tpugen.build("job.tpuspec", text=text, runtime=runtime))

    def execute(self, script, *flags, on_gpu=True):
        """Gives what it printed. Tests share the GPU, so none may take its memory ahead."""
        variables = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        if on_gpu:
            variables["CUDA_VISIBLE_DEVICES"] = GPU
            del variables["JAX_PLATFORMS"]
        command = [sys.executable, f"job/{script}.py", *map(str, flags)]
        ended = subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with open("said.log", "a") as log:
            log.write(f"$ {' '.join(command[1:])}\n{ended.stdout}")
        assert ended.returncode == 0, ended.stdout
        assert script == "infer" or "cpu" in flags or re.search("Device: gpu|on GPU", ended.stdout), ended.stdout
        return ended.stdout

    def self_test(self):
        said = self.execute("train", "--self-test")
        print(said)
        return said

    def json(self, name, run=None):
        return json.loads(Path(run or self.run, f"{name}.json").read_text())
