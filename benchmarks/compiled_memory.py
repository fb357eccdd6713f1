"""XLA's own account of a spec's compiled step on JAX, with the compiler of JAX's default device.

`python -m benchmarks.compiled_memory SPEC CHIPS NAME FILE` adds it to the file, as a line of JSON.
"""

import contextlib
import importlib
import io
import json
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

import tpugen
from tpugen.plan.durations import global_batch
from tpugen.scripts import built, load, rehearse
from tpugen.verify import tpu_step_jax

_MADE_UP = importlib.import_module("tests.scripts.made_up")  # which has no annotations
_QUICK = {"options": {"xla_backend_optimization_level": 0}}  # which spares only the making of machine code


def _bytes_on_a_chip(variables: list[Any], layout: Any) -> int:
    shapes = (layout.of_weight(each.shape).shard_shape(tuple(each.shape)) for each in variables)
    return sum(math.prod(shape) * np.dtype(each.dtype).itemsize for shape, each in zip(shapes, variables, strict=True))


def account_of(spec: str, chips: int = 1) -> dict[str, int]:
    """Of one chip, in the phase that needs most. It writes made-up data in the current folder."""
    plan = tpugen.api.plan_of(tpugen.check(spec))
    size, found = global_batch(plan.dataset.batch, chips) // chips, []
    devices = jax.devices()[:chips]
    kind, job = ("gpu", {"options": {}}) if devices[0].platform == "gpu" else ("tpu", _QUICK)
    small = _MADE_UP.on_a_small_batch(spec, "jax")
    _MADE_UP.write_data_for(small)

    def measure(loop: Any, step: Any) -> None:
        layout, held = loop.backend.layout, loop.variables()
        optimizers = [update.optimizer for update in loop.updates]
        of_optimizers = [each for own in optimizers for each in own.variables if each.shape]
        others = {id(each) for own in optimizers for each in own.variables}
        weights = [each for each in held if id(each) not in others and "seed_generator_state" not in each.path]
        memory = tpu_step_jax.compile_step(loop, step, job, devices, size).get_compiled_memory_stats()
        results = memory.output_size_in_bytes - memory.alias_size_in_bytes
        found.append(
            {
                "weights_bytes": _bytes_on_a_chip(weights, layout),
                "optimizer_bytes": _bytes_on_a_chip(of_optimizers, layout),
                "peak_bytes": memory.argument_size_in_bytes + results + memory.temp_size_in_bytes,
            }
        )

    with built(small) as folder, contextlib.redirect_stdout(io.StringIO()), tpu_step_jax.while_building(large=2):
        script = load(folder / "train.py")
        fields, backend = script.make_fields(), script.Jax(devices, kind, plan.strategy.sharding)
        splits = script.load_data(fields, *[0] * bool(plan.dataset.folds))
        backend.replicas = 1  # the small batch need not divide
        rehearse(script, backend, fields, splits if isinstance(splits, tuple) else (splits,), measure)
    return max(found, key=lambda each: each["peak_bytes"])


def main(spec: str, chips: str, name: str, output: str) -> None:
    os.environ["TPUGEN_DATA"] = "."
    jax.config.update("jax_num_cpu_devices", int(chips))
    spec = os.path.abspath(spec)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        account = account_of(spec, int(chips))
    with Path(output).open("a") as file:
        print(json.dumps({name: account}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
