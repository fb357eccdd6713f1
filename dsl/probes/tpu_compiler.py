"""Compiles a script's training step for a TPU that isn't there.

The calls are private to JAX and TensorFlow and can crash, so `verify` runs this as a
process of its own: `python -m tpugen.probes.tpu_compiler JOB.json`. Each line of standard
input is a batch size for one chip, and is answered by a line of JSON.
"""

import functools
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import jax
import keras
import numpy as np
import tensorflow as tf
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jax.experimental import topologies
from jaxlib.mlir import ir

from ..templates.runtime.backend.interface import Batch
from ..templates.runtime.backend.jax_backend import stateless
from ..templates.runtime.keras_private import all_layers
from .accelerators import keras_as_on
from .scripts import load, rehearse

# About ten times quicker than the default, and overstates memory.
_EFFORT = {"exec_time_optimization_effort": -1.0}
Layout = list[tuple[tuple[int, ...], str]]  # the shape and type of each part of a batch


def _compile_tensorflow(step: Any, batch: Layout, device: Any) -> Any:
    def step_of_parts(*parts: Any) -> None:
        step(Batch(*parts))

    specs = [tf.TensorSpec(*part) for part in batch]  # real tensors would hide dynamic shapes
    text = tf.function(step_of_parts, jit_compile=True).experimental_get_compiler_ir(*specs)(stage="stablehlo")
    options = compiler.get_compile_options(1, 1, env_options_overrides=_EFFORT)
    with mlir.make_ir_context():
        module = ir.Module.parse(text.replace("mhlo.copy ", "stablehlo.convert "))
        return device.client.compile(module, xla_client.DeviceList((device,)), options)


def _compile_jax(step: Any, variables: list[Any], batch: Layout, device: Any) -> Any:
    on_chip = functools.partial(jax.ShapeDtypeStruct, sharding=jax.sharding.SingleDeviceSharding(device))
    values = [on_chip(variable.shape, variable.dtype) for variable in variables]
    lowered = stateless(step, variables).lower(values, tuple(on_chip(*part) for part in batch))
    return lowered.compile(_EFFORT).runtime_executable()


class Steps:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self._script = job, load(Path(job["script"]))
        self._device = topologies.get_topology_desc(job["topology"], "tpu").devices[0]
        self._is_jax = keras.backend.backend() == "jax"
        self.layers: list[Any] = []

    def _made_up_splits(self) -> list[Any]:
        """One batch or more, with every class."""
        classes, count = self._job["classes"], max(self._job["classes"], self._job["batch_size"])
        examples = self._script.Examples("made-up data", np.zeros(count), np.arange(count) % classes)
        return [examples] * self._job["splits"]

    def measure(self, size: int) -> dict[str, float]:
        """The most that any phase needs."""
        script, memory, flops = self._script, [], []
        batch = [((size, *shape), dtype) for shape, dtype in self._job["batch"]]

        def compile_phase(loop: Any, step: Any) -> None:
            self.layers = all_layers(loop.model)[1:]
            if self._is_jax:
                executable = _compile_jax(step, loop.variables(), batch, self._device)
            else:
                executable = _compile_tensorflow(step, batch, self._device)
            memory.append(executable.get_compiled_memory_stats().peak_memory_in_bytes)
            flops.append(executable.cost_analysis()["flops"])

        # One chip's share. The variables themselves stay on this CPU.
        if self._is_jax:
            backend = script.Jax(jax.devices("cpu")[:1], "tpu")
        else:
            backend = script.TensorFlow(tf.distribute.get_strategy(), "tpu")
        with keras_as_on("tpu", [self._device]):
            rehearse(script, backend, script.make_fields(), self._made_up_splits(), compile_phase)
        return {"bytes": max(memory), "flops": max(flops)}


def _explain(error: Exception, layers: list[Any]) -> dict[str, Any]:
    text = " ".join(str(error).split())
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
    steps = Steps(json.loads(Path(sys.argv[1]).read_text()))
    for line in sys.stdin:
        try:
            answer: dict[str, Any] = steps.measure(int(line))
        except Exception as error:  # the compilers raise many kinds
            answer = _explain(error, steps.layers)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
