"""Compiles a script's training step for a TPU that isn't there.

The calls are private to JAX and TensorFlow and can crash, so `verify` runs this as a
process of its own: `python -m tpugen.probes.tpu_compiler JOB.json`. Each line of standard
input is a batch size for one chip, and is answered by a line of JSON.
"""

import contextlib
import functools
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jax.experimental import topologies
from jaxlib.mlir import ir

from .scripts import load

# About ten times quicker than the default, and overstates memory.
_EFFORT = {"exec_time_optimization_effort": -1.0}
Compile = Callable[[list[tuple[tuple[int, ...], str]]], Any]


def _tensorflow_compiler(script: Any, step: Any, device: Any) -> Compile:
    tf = script.tf
    function = tf.function(lambda *batch: step(batch), jit_compile=True)

    def compile_for(batch: list[tuple[tuple[int, ...], str]]) -> Any:
        specs = tuple(tf.TensorSpec(*each) for each in batch)  # real tensors would hide dynamic shapes
        text = function.experimental_get_compiler_ir(*specs)(stage="stablehlo")
        options = compiler.get_compile_options(1, 1, env_options_overrides=_EFFORT)
        with mlir.make_ir_context():
            module = ir.Module.parse(text.replace("mhlo.copy ", "stablehlo.convert "))
            return device.client.compile(module, xla_client.DeviceList((device,)), options)

    return compile_for


def _jax_compiler(script: Any, step: Any, owners: list[Any], device: Any) -> Compile:
    variables = [variable for owner in owners for variable in owner.variables]
    on_chip = functools.partial(jax.ShapeDtypeStruct, sharding=jax.sharding.SingleDeviceSharding(device))

    def compile_for(batch: list[tuple[tuple[int, ...], str]]) -> Any:
        values = [on_chip(each.shape, each.dtype) for each in variables]
        lowered = script.stateless(step, variables).lower(values, tuple(on_chip(*each) for each in batch))
        return lowered.compile(_EFFORT).runtime_executable()

    return compile_for


def _without_downloads(keras: Any) -> None:
    def untrained(build: Any, **options: Any) -> Any:
        return build(**options | {"weights": None})

    for name in filter(lambda each: each[0].isupper(), dir(keras.applications)):
        setattr(keras.applications, name, functools.partial(untrained, getattr(keras.applications, name)))


class Steps:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self._script = job, load(Path(job["script"]))
        self._device = topologies.get_topology_desc(job["topology"], "tpu").devices[0]
        _without_downloads(self._script.keras)
        self.model = self._script.build_model()

    def _batch(self, size: int) -> list[tuple[tuple[int, ...], str]]:
        return [((size, *shape), dtype) for shape, dtype in self._job["batch"]]

    def _compiler(self, phase: Any) -> Compile:
        script, model, metrics = self._script, self.model, phase.make_metrics()
        if hasattr(decay := getattr(getattr(phase, "schedule", None), "decay", None), "attach"):
            decay.attach(phase.optimizer)  # type: ignore[union-attr]
        phase.optimizer.build(model.trainable_variables)
        if hasattr(script, "build_metrics"):
            script.build_metrics(metrics, model, [[script.tf.zeros(*each) for each in self._batch(2)]])
        if hasattr(script, "make_train_step"):
            step = script.make_train_step(model, phase, metrics)
        else:
            model.compile(phase.optimizer, phase.loss, metrics=metrics[1:])
            step = model.train_step
        if hasattr(script, "stateless"):
            return _jax_compiler(script, step, [model, phase.optimizer, *metrics], self._device)
        return _tensorflow_compiler(script, step, self._device)

    def measure(self, size: int) -> dict[str, float]:
        """The most that any phase needs."""
        script, found = self._script, []
        one_of_each = [script.Examples("", *[np.arange(script.CLASSES)] * 2)] if self._job["balanced"] else []
        for phase in script.make_phases(100, *one_of_each):
            frozen = (
                script.frozen(self.model, phase.freeze, phase.freeze_batch_norm)
                if hasattr(phase, "freeze")
                else contextlib.nullcontext()
            )
            with frozen:
                executable = self._compiler(phase)(self._batch(size))
            found.append(
                (executable.get_compiled_memory_stats().peak_memory_in_bytes, executable.cost_analysis()["flops"])
            )
        return {"bytes": max(each for each, _ in found), "flops": max(each for _, each in found)}


def _explain(error: Exception, model: Any) -> dict[str, Any]:
    text = " ".join(str(error).split())
    if "RESOURCE_EXHAUSTED" in text or "would exceed memory" in text:
        return {"bytes": None}
    operation = re.search(r"on XLA_\w+: (\w+)|(\w+) \(No registered", text)
    node = re.search(r"\{\{node ([^}]*)\}\}", text)
    scopes = node[1].split("/") if node else []
    blamed = [
        type(each).__name__ for each in model._flatten_layers(False) if {each.name, f"{each.name}_1"} & set(scopes)
    ]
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
            answer = _explain(error, steps.model)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
