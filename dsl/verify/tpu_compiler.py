"""Compiles a script's training step for a TPU that isn't there.

The calls are private to JAX and TensorFlow and can crash, so `verify` runs this as a
process of its own: `python -m tpugen.verify.tpu_compiler JOB.json`. Each line of standard
input is a batch size for one chip, and is answered by a line of JSON.
"""

import importlib
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from jax.experimental import topologies

from ..scripts import load, rehearse
from ..templates.runtime.keras_fixes.branches import keras_as_on
from ..templates.runtime.keras_fixes.private import all_layers

# About ten times quicker than the default, and overstates memory.
_EFFORT = {"exec_time_optimization_effort": -1.0}


def chips_of(topology: str) -> list[Any]:
    """One device for each chip, where a chip's two cores are listed apart."""
    devices = topologies.get_topology_desc(topology, "tpu").devices
    return [each for each in devices if not getattr(each, "core_on_chip", 0)]


class Steps:
    def __init__(self, job: dict[str, Any], devices: Sequence[Any]) -> None:
        self._job: dict[str, Any] = job | {"options": _EFFORT}
        self._script = load(Path(job["script"]))
        self._devices = devices[: job["chips"]]
        self._backend = importlib.import_module(f".tpu_step_{keras.backend.backend()}", __package__)
        self.layers: list[Any] = []

    def _made_up(self, count: int) -> Any:
        """Examples as the readers give them, with every class. The inputs take no memory."""

        def filled(shape: list[int], dtype: str, value: Any) -> Any:
            return np.broadcast_to(np.array(value, dtype), (count, *shape))

        def labels(shape: list[int], dtype: str, classes: int) -> Any:
            each = np.arange(count, dtype=dtype) % classes
            return np.broadcast_to(each.reshape(-1, *[1] * len(shape)), (count, *shape))

        job = self._job
        inputs = {name: filled(*raw) for name, raw in job["inputs"].items()}
        targets = {name: (labels if raw[1] == "int32" else filled)(*raw) for name, raw in job["targets"].items()}
        weights = filled([], "float32", 1) if job["weighs_rows"] else None
        return self._script.Examples("made-up data", inputs, targets, weights=weights)

    def measure(self, size: int) -> dict[str, float]:
        """The most that any phase needs on one chip."""
        script, job, found = self._script, self._job, []

        def compile_phase(loop: Any, step: Any) -> None:
            self.layers = all_layers(loop.model)[1:]
            executable = self._backend.compile_step(loop, step, job, self._devices, size)
            memory, costs = executable.get_compiled_memory_stats(), executable.cost_analysis()
            found.append((memory.peak_memory_in_bytes, costs["flops"], costs.get("optimal_seconds", 0)))

        fields = script.make_fields()
        for field in fields.inputs.values():
            if getattr(field, "has_patterns", False):  # which only a real table's header can fill
                field.learned["columns"] = [f"column {at}" for at in range(field.shape[0])]
        fields.learn(self._made_up(2))
        splits = [self._made_up(max(job["classes"], job["batch_size"]))] * job["splits"]
        backend = self._backend.make_backend(script, job, self._devices)
        with keras_as_on("tpu", self._devices), self._backend.while_building():
            rehearse(script, backend, fields, splits, compile_phase)
        return dict(zip(("bytes", "flops", "seconds"), map(max, zip(*found, strict=True)), strict=True))


def _explain(error: Exception, layers: list[Any]) -> dict[str, Any]:
    text = " ".join(str(error).rpartition("ScriptError: ")[2].split())
    if "RESOURCE_EXHAUSTED" in text or "would exceed memory" in text:
        return {"bytes": None}
    operation = re.search(r"on XLA_\w+: (\w+)|(\w+) \(No registered", text)
    node = re.search(r"\{\{node ([^}]*)\}\}", text)
    scopes = node[1].split("/") if node else []
    blamed = [type(layer).__name__ for layer in layers if {layer.name, f"{layer.name}_1"} & set(scopes)]
    return {
        "error": f"`{operation[1] or operation[2]}` has no TPU kernel" if operation else text[:400],
        "layers": blamed,
    }


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the libraries print is not an answer
    job = json.loads(Path(sys.argv[1]).read_text())
    steps = Steps(job, chips_of(job["topology"]))
    for line in sys.stdin:
        try:
            answer: dict[str, Any] = steps.measure(int(line))
        except Exception as error:  # the compilers raise many kinds
            answer = _explain(error, steps.layers)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
