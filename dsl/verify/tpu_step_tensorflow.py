"""One chip's share of a TensorFlow script's step, for the TPU compiler."""

import contextlib
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jaxlib.mlir import ir

from ..templates.runtime.backends.tensorflow.loader import pipeline_of
from ..templates.runtime.loading.recipe import Batch

while_building = contextlib.nullcontext


def make_backend(script: Any, job: dict[str, Any], devices: Sequence[Any]) -> Any:
    """The variables themselves stay on this CPU."""
    return script.TensorFlow(tf.distribute.get_strategy(), "tpu")


def compile_step(loop: Any, step: Any, job: dict[str, Any], devices: Sequence[Any], size: int) -> Any:
    batch = pipeline_of(loop.recipe()).element_spec

    def step_of_parts(*parts: Any) -> None:
        step(Batch(*tf.nest.pack_sequence_as(batch, parts)))

    # Real tensors would hide dynamic shapes.
    specs = [tf.TensorSpec((size, *part.shape[1:]), part.dtype) for part in tf.nest.flatten(batch)]
    text = tf.function(step_of_parts, jit_compile=True).experimental_get_compiler_ir(*specs)(stage="stablehlo")
    options = compiler.get_compile_options(1, 1, env_options_overrides=job["options"])
    with mlir.make_ir_context():
        module = ir.Module.parse(text.replace("mhlo.copy ", "stablehlo.convert "))
        return devices[0].client.compile(module, xla_client.DeviceList((devices[0],)), options)
