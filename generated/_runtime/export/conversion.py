"""Turning a model into an ONNX graph, which to_onnx.py does on TensorFlow."""

import os
from collections.abc import Callable, Iterator, Mapping
from unittest import mock

import keras
import numpy as np
import onnx
import tf2onnx.convert
import tf2onnx.optimizer

from ..backends.interface import Backend
from ..errors import ScriptError
from ..fields.collection import Fields
from ..flags import InferenceFlags, Params
from ..keras_fixes.layers import fix_layers, without_cudnn
from ..keras_fixes.operations import Tensor
from ..keras_fixes.tensors import framework
from ..predict.stored_run import StoredRun
from ..runs.record import Spec, has_first_rules
from .onnx_files import (
    CONVERTED_FILE,
    ONNX_DOMAINS,
    RAW_SAMPLE_FILE,
    WEIGHTS_TO_CONVERT,
)
from .onnx_nodes import OnnxNodes, run_onnx
from .unnamed import require_agreement


def lacking_operations(graph: onnx.GraphProto) -> Iterator[str]:
    """tf2onnx leaves those of TensorFlow's that it does not know."""
    for node in graph.node:
        if not onnx.defs.has(node.op_type, node.domain):
            yield node.op_type
        for attribute in node.attribute:
            yield from lacking_operations(attribute.g)


def with_what_tf2onnx_leaves(
    graph: onnx.GraphProto, captured: Mapping[str, np.ndarray]
) -> None:
    """Those are GELU's and a spectrogram's operations, and the constants that layers made beforehand.

    ONNX has no complex numbers, but a last axis for their two parts.
    """
    nodes = OnnxNodes("added")
    for name in captured.keys() & {port.name for port in graph.input}:
        nodes.add("Identity", captured[name], name=name)
    inputs = [port for port in graph.input if port.name not in captured]
    for node in graph.node:
        if node.op_type == "RFFT":
            samples = nodes.add("Unsqueeze", node.input[0], np.array([-1]))
            length = nodes.add("Squeeze", node.input[1])
            nodes.add("DFT", samples, length, name=node.output[0], axis=-2, onesided=1)
        elif node.op_type in ("Real", "Imag"):
            part = np.array(int(node.op_type == "Imag"))
            nodes.add("Gather", node.input[0], part, name=node.output[0], axis=-1)
        elif node.op_type == "Erfc":
            nodes.add(
                "Sub",
                np.array(1, "float32"),
                nodes.add("Erf", node.input[0]),
                name=node.output[0],
            )
        else:
            nodes.nodes.append(node)
    graph.CopyFrom(
        onnx.helper.make_graph(
            nodes.nodes, graph.name, inputs, graph.output, graph.initializer
        )
    )


def as_onnx(
    forward: Callable[..., Tensor], specs: list[Tensor], model: keras.Model
) -> onnx.ModelProto:
    # It would try every order of an einsum's axes, which may take hours. onnxruntime has einsum itself.
    einsum = mock.patch.object(
        tf2onnx.optimizer.EinsumOptimizer, "optimize", return_value=None
    )
    converted: onnx.ModelProto
    with without_cudnn(model), einsum:
        function = framework.function(forward, autograph=False)
        converted, _ = tf2onnx.convert.from_function(function, specs, ONNX_DOMAINS[""])
    captures = function.get_concrete_function(*specs).graph.captures
    captured = {
        inner.name: np.asarray(outer)
        for outer, inner in captures
        if outer.dtype != framework.resource
    }
    with_what_tf2onnx_leaves(converted.graph, captured)
    if lacking := sorted(set(lacking_operations(converted.graph))):
        raise ScriptError(f"ONNX lacks this model's {', '.join(lacking)}.")
    return converted


def run_to_convert(folder: str, spec: Spec, params: Params | None = None) -> StoredRun:
    weights = os.path.join(folder, WEIGHTS_TO_CONVERT)
    return StoredRun(
        InferenceFlags(run=folder, weights=weights, device="cpu", replicas=1),
        spec,
        params,
    )


def convert_to_onnx(
    run: StoredRun, backend: Backend, model: keras.Model, fields: Fields
) -> None:
    """The graph goes from each input's raw batch to each output's predictions."""
    run.teach(fields)
    folder, fields = run.folder, fields.for_model()
    fix_layers(
        model,
        fields.blank_inputs(1),
        backend.device,
        False,
        has_first_rules(run.metadata),
    )
    with np.load(os.path.join(folder, RAW_SAMPLE_FILE)) as file:
        sample = list(file.values())
    specs = [
        framework.TensorSpec((None, *own.shape[1:]), own.dtype, f"raw/{at}")
        for at, own in enumerate(sample)
    ]

    def forward(*raw: Tensor) -> list[Tensor]:
        inputs = fields.prepare(dict(zip(fields.inputs, raw, strict=True)))
        return list(fields.predictions(inputs, model(inputs, training=False)).values())

    converted = as_onnx(forward, specs, model)
    both = run_onnx(converted, sample), forward(*map(framework.constant, sample))
    for output, got, wanted in zip(fields.outputs.values(), *both, strict=True):
        if got.dtype.kind == "f":
            require_agreement(
                "onnx",
                output.steady_part(got),
                output.steady_part(np.asarray(wanted)),
                1e-4,
            )
    onnx.save(converted, os.path.join(folder, CONVERTED_FILE))
