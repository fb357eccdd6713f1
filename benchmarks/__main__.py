"""Prints the table of docs/project/performance.md. Name rows, such as `mlp_epoch`, to run only those."""

import os
import subprocess
import sys
import tempfile

from .measure import ROOT

ROWS = {
    "processes": ("start_up", "scaling", "whole_job"),
    "backends": ("jax_epoch", "jax_whole_job", "cnn_step", "jax_photos"),
    "language_models": ("lora_tuning", "generation", "sql_scores", "e2e_scores"),
    "encoders": ("entity_scores", "pair_scores"),
    "translation": ("translation",),
    "memory_estimates": ("memory_estimates", "gpu_memory"),
    "gpu": ("gpu_epochs", "gpu_decoder"),
    "pipelines": ("augmentation", "photos"),
    "plain": ("plain_epoch", "plain_pipeline"),
    "shards": ("shard_photos", "shard_growth", "shard_resume"),
    "service": ("service_row", "predict_row", "table_job", "service_load"),
    "step_memory": ("step_memory",),
    "tables": ("table_reading", "parquet_reading", "table_growth"),
    "training": ("mlp_epoch", "network_steps", "checkpoints"),
}
RUN_ONLY_BY_NAME = (
    "sql_scores",
    "e2e_scores",
    "entity_scores",
    "pair_scores",
    "service_load",
    "memory_estimates",
)  # each takes up to an hour
ON_A_GPU = ("gpu_epochs", "gpu_decoder", "gpu_memory")  # which are also run only by name
KNOWN = {row: module for module, rows in ROWS.items() for row in rows}

if "TPUGEN_DATA" not in os.environ:
    sys.exit("Set TPUGEN_DATA to a folder that holds mnist.npz and cifar10.npz.")
if unknown := [row for row in sys.argv[1:] if row not in KNOWN]:
    sys.exit(f"There is no row {unknown[0]!r}; the rows are {', '.join(KNOWN)}.")
os.environ |= {"TPUGEN_DATA": os.path.abspath(os.environ["TPUGEN_DATA"]), "PYTHONPATH": str(ROOT)}
os.environ["JAX_ALONE"] = os.path.abspath(os.environ.get("JAX_ALONE", ROOT / ".venv-jax"))
print("| work | ratio | median | spread | median figures |\n|---|---|---|---|---|", flush=True)
for row in sys.argv[1:] or [row for row in KNOWN if row not in RUN_ONLY_BY_NAME + ON_A_GPU]:
    # So that the baselines have the same kernels.
    kernels = {"TF_ENABLE_ONEDNN_OPTS": "1"} if row == "network_steps" else {}
    # A process for each row, so that none inherits another's threads or memory.
    with tempfile.TemporaryDirectory() as scratch:
        python = sys.executable
        kernels |= {"KERAS_BACKEND": "jax"} if row == "step_memory" else {}
        if KNOWN[row] in ("language_models", "encoders"):
            python = os.path.abspath(os.path.join(os.environ.get("ORACLE", ROOT / ".venv-oracle"), "bin/python"))
        kernels |= {"HF_HOME": os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))}
        kernels |= {"KERAS_BACKEND": "jax"} if KNOWN[row] == "language_models" else {}
        kernels |= {"KERAS_BACKEND": "jax", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if row in ON_A_GPU else {}
        command = [python, "-c", f"from benchmarks.{KNOWN[row]} import {row}; {row}()"]
        subprocess.run(command, cwd=scratch, env=os.environ | kernels | {"XDG_CACHE_HOME": scratch}, check=True)
