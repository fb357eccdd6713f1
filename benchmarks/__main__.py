"""Prints the table of docs/performance.md. Name rows, such as `mlp_epoch`, to run only those."""

import contextlib
import os
import sys
import tempfile
from importlib import import_module

# Processes are measured first: a child's peak memory counts that of a parent with TensorFlow.
ROWS = {
    "compiler": ("start_up", "scaling", "whole_job", "backends"),
    "training": ("mlp_epoch", "augmentation", "photos", "network_steps", "checkpoints"),
}

if "TPUGEN_DATA" not in os.environ:
    raise SystemExit(
        "Set TPUGEN_DATA to a folder that holds mnist.npz and cifar10.npz."
    )
os.environ["TPUGEN_DATA"] = os.path.abspath(os.environ["TPUGEN_DATA"])
print("| work | ratio | median | spread | median figures |\n|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    for module, rows in ROWS.items():
        for row in rows:
            if row in (sys.argv[1:] or rows):
                getattr(import_module(f".{module}", __package__), row)()
