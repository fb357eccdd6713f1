"""Whether a plan's training step compiles for a TPU, and fits in it."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..kinds import KINDS
from ..plan.durations import global_batch
from ..plan.fields import OutputField
from ..plan.plan import Plan
from ..scripts import built
from .tpu_types import Tpu

# Without these, libtpu asks the cloud's metadata server about itself.
_OFFLINE = {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "ENABLE_RUNTIME_UPTIME_TELEMETRY": "0",
    "NO_GCE_CHECK": "true",
    "JAX_PLATFORMS": "cpu",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    "CUDA_VISIBLE_DEVICES": "",
}
Measure = Callable[[int], dict[str, Any]]


class CompilerCrashed(Exception):
    pass


def _raw_target(field: OutputField) -> tuple[tuple[int, ...], str, object]:
    """One example's shape and type as the readers give it, and a value to fill it with, or the number of classes."""
    if field.word == "future" and field.shape and field.names:
        return (field.shape[0], len(field.names)), "float32", 1
    if field.is_one_class:
        return field.positions, "int32", field.classes
    return (1,) if field.shape is None else field.shape, "uint8" if field.kind == "image" else "float32", 1


def job_of(plan: Plan, tpu: Tpu, chips: int, folder: Path) -> dict[str, Any]:
    """What the compiler's process must know. TensorFlow's step is that of one chip."""
    topology, compiled_for = tpu.slice_for(chips if plan.strategy.backend == "jax" else 1)
    inputs = {field.name: KINDS[field.kind].raw_input(field) for field in plan.inputs}
    targets = {field.name: _raw_target(field) for field in plan.outputs if field.has_labels}
    if plan.is_language_model:  # whose targets are ids like its input's
        targets = {plan.outputs[0].name: inputs[plan.inputs[0].name]}
    return {
        "script": str(folder / "train.py"),
        "topology": topology,
        "chips": compiled_for,
        "sharding": plan.strategy.sharding,
        "inputs": inputs,
        "targets": targets,
        "weighs_rows": plan.dataset.weights is not None,
        "batch_size": global_batch(plan.dataset.batch, chips),
        "classes": max(1 if field.positions else field.classes or 1 for field in plan.outputs),
        "splits": 2 if plan.dataset.validation else 1,
    }


@contextlib.contextmanager
def compiler(plan: Plan, tpu: Tpu, chips: int) -> Iterator[Measure]:
    """Gives a function from one chip's batch size to what its step needs."""
    with built(plan) as folder, open(folder / "log", "w+", errors="replace") as log:
        (folder / "job.json").write_text(json.dumps(job_of(plan, tpu, chips, folder)))
        command = [sys.executable, "-m", f"{__package__}.tpu_compiler", str(folder / "job.json")]
        variables = os.environ | _OFFLINE | {"TPU_LOG_DIR": str(folder), "KERAS_BACKEND": plan.strategy.backend}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, env=variables
        ) as process:

            def measure(size: int) -> dict[str, Any]:
                assert process.stdin and process.stdout
                print(size, file=process.stdin, flush=True)
                if not (answer := process.stdout.readline()):
                    log.seek(0)
                    raise CompilerCrashed(log.read().strip()[-600:])
                return dict(json.loads(answer))

            try:
                yield measure
            finally:
                process.kill()


def largest_batch(measure: Measure, tpu: Tpu, size: int, answer: dict[str, Any]) -> int:
    """For one chip, to within 5%, starting from one size and its answer. 0 if none fits."""
    fits, fails = 0, None
    while True:
        if tpu.holds(answer):
            fits = size
        else:
            fails = size
        if fails is not None and fails - fits <= max(fits // 20, 1):
            return fits
        # Memory grows about in proportion to the batch, which gives a good first bound.
        size = (fits + fails) // 2 if fails else max(int(size * tpu.memory / answer["bytes"]), size * 21 // 20 + 1)
        answer = measure(size)
