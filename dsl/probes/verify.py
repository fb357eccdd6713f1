"""Whether a plan's training step compiles for a TPU, and fits in it."""

import contextlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..plan.plan import Plan
from .scripts import built

GIB = 2**30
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
# A small slice's shape, a chip's memory, and how many of a type's number make a chip.
_GENERATIONS = {"v4": ("2x2x1", 32, 2), "v5e": ("2x2", 16, 1), "v5p": ("2x2x1", 95, 2), "v6e": ("2x2", 32, 1)}
Measure = Callable[[int], dict[str, Any]]


class CompilerCrashed(Exception):
    pass


class Tpu(NamedTuple):
    topology: str
    memory: int
    chips: int

    @classmethod
    def named(cls, name: str) -> "Tpu":
        found = re.fullmatch(r"(v\d\w?)-([1-9]\d{0,4})", name.replace("v5litepod", "v5e"))
        if not found or found[1] not in _GENERATIONS or int(found[2]) % _GENERATIONS[found[1]][2]:
            raise ValueError(f"{name!r} is not a TPU type such as v4-8, v5e-8, v5p-8 or v6e-8")
        shape, memory, cores = _GENERATIONS[found[1]]
        return cls(f"{found[1]}:{shape}", memory * GIB, int(found[2]) // cores)

    def holds(self, answer: dict[str, Any]) -> bool:
        return answer.get("bytes") is not None and answer["bytes"] <= self.memory


def _batch_layout(plan: Plan) -> list[tuple[tuple[int, ...], str]]:
    target_shape = (1,) if plan.output.shape is None else plan.output.shape
    weights = [((), "float32")] * (plan.dataset.last_batch == "keep")
    return [(plan.input.shape, plan.input.dtype), (target_shape, plan.output.dtype), *weights]


@contextlib.contextmanager
def compiler(plan: Plan, tpu: Tpu) -> Iterator[Measure]:
    """Gives a function from one chip's batch size to what its step needs."""
    with built(plan) as folder, open(folder / "log", "w+", errors="replace") as log:
        job = {
            "script": str(folder / "train.py"),
            "topology": tpu.topology,
            "batch": _batch_layout(plan),
            "batch_size": plan.dataset.batch.size.value,
            "classes": plan.output.classes or 1,
            "splits": 2 if plan.dataset.validation else 1,
        }
        (folder / "job.json").write_text(json.dumps(job))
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
