"""Giving a converted graph the raw inputs and the named results of export.json."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper

from ..fields.input import Input, Port
from ..fields.output import Output
from .named import ExportResult, Signature, free_name
from .onnx_files import ONNX_DOMAINS
from .onnx_nodes import OnnxNodes, onnx_type


def onnx_port(name: str, sample: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, onnx_type(sample.dtype), ["rows", *sample.shape[1:]]
    )


def onnx_names(signature: Signature) -> dict[str, str]:
    """Of each result. A graph has one set of names for its inputs and its outputs."""
    taken, found = [*signature.ports, *signature.planned], {}
    for key in signature.planned:
        found[key] = free_name(key, taken) if key in signature.ports else key
        taken.append(found[key])
    return found


class EdgeNodes(OnnxNodes):
    """Those before the model and after it."""

    def read(self, name: str, port: Port, dtype: str) -> str:
        """From what the export is given to what the port's input joins."""
        if port.ids is not None:
            # ONNX can't strip a text, and many files have a space after each comma.
            forms = ("{}", " {}", "{} ", " {} ")
            ids = {"": 0} | {
                form.format(text): id for form in forms for text, id in port.ids.items()
            }
            table = {
                "keys_strings": list(ids),
                "values_int64s": list(ids.values()),
                "default_int64": 0,
            }
            name = self.add("LabelEncoder", name, name="", domain="ai.onnx.ml", **table)
        elif port.offset:
            name = self.add("Sub", name, np.array(port.offset, "float64"))
        return self.cast(name, dtype)

    def with_lengths(self, ids: str, lengths: str, length: int) -> str:
        """As `with_lengths`, and with zeros after the tokens."""
        zero, one = np.array(0, "int32"), np.array(1, "int32")
        counts = self.stack([self.add("Min", lengths, np.array(length, "int32"))], 1)
        left = self.add("Sub", counts, np.arange(length, dtype="int32"))
        is_last_zero = self.add(
            "And", self.add("Equal", left, one), self.add("Equal", ids, zero)
        )
        kept = self.add("Where", self.add("Greater", left, zero), ids, zero)
        return self.add("Sub", kept, self.cast(is_last_zero, "int32"))

    def joined(self, field: Input, ports: list[str]) -> str:
        if field.learned.get("zero_is_token"):
            return self.with_lengths(ports[0], ports[1], field.shape[0])
        return str(field.joined(ports, self.stack))

    def result(
        self, values: str, output: Output, result: ExportResult, dtype: np.dtype
    ) -> str:
        def last_axis_at(place: int) -> str:
            return self.add("Gather", values, np.array(place), axis=-1)

        if output.origin.any():
            values = self.add(
                "Add", self.cast(values, dtype), output.origin.astype(dtype)
            )
        if result.form != "class":
            return last_axis_at(0) if result.form == "column" else values
        if output.threshold is None:
            top = self.add("ArgMax", values, axis=-1, keepdims=0)
        else:
            bound = np.array(output.least_second)
            top = self.cast(self.add("GreaterOrEqual", last_axis_at(1), bound), "int64")
        return self.add("Gather", np.array(output.classes(), object), top)


def with_signature(
    core: onnx.ModelProto,
    signature: Signature,
    dtypes: Sequence[str],
    wanted: Mapping[str, np.ndarray],
) -> onnx.ModelProto:
    """`dtypes` are those of the core's inputs, and `wanted` has a sample of each result."""
    nodes, fields, inner = EdgeNodes("edge"), signature.fields, core.graph
    for (name, field), raw, dtype in zip(
        fields.inputs.items(), inner.input, dtypes, strict=True
    ):
        ports = [nodes.read(key, port, dtype) for key, port in signature.uses[name]]
        nodes.add("Identity", nodes.joined(field, ports), name=raw.name)
    nodes.nodes += inner.node
    predictions = dict(zip(fields.outputs, inner.output, strict=True))
    names = onnx_names(signature)
    for key, result in signature.planned.items():
        output, values = fields.outputs[result.output], predictions[result.output].name
        nodes.add(
            "Identity",
            nodes.result(values, output, result, wanted[key].dtype),
            name=names[key],
        )
    graph = helper.make_graph(
        nodes.nodes,
        "model",
        [onnx_port(name, sample) for name, sample in signature.sample.items()],
        [onnx_port(names[key], sample) for key, sample in wanted.items()],
        inner.initializer,
    )
    versions = [helper.make_opsetid(*pair) for pair in ONNX_DOMAINS.items()]
    return helper.make_model(graph, opset_imports=versions, ir_version=core.ir_version)
