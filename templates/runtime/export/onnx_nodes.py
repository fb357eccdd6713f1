"""Writing the nodes of an ONNX graph, and running one."""

from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from ..errors import ScriptError


def onnx_type(dtype: np.dtype | str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class OnnxNodes:
    """Each method gives the name of its node's tensor."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []

    def add(
        self, kind: str, *given: str | np.ndarray, name: str = "", **attributes: object
    ) -> str:
        inputs = [
            (
                own
                if isinstance(own, str)
                else self.add("Constant", value=numpy_helper.from_array(own))
            )
            for own in given
        ]
        name = name or f"{self.prefix}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))  # type: ignore[arg-type]
        return name

    def cast(self, tensor: str, dtype: np.dtype | str, name: str = "") -> str:
        return self.add("Cast", tensor, name=name, to=onnx_type(dtype))

    def stack(self, tensors: list[str], axis: int) -> str:
        widened = [self.add("Unsqueeze", own, np.array([axis])) for own in tensors]
        return self.add("Concat", *widened, axis=axis)


def run_onnx(model: onnx.ModelProto, feeds: Sequence[np.ndarray]) -> list[np.ndarray]:
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        names = [port.name for port in session.get_inputs()]
        return list(session.run(None, dict(zip(names, feeds, strict=True))))
    except Exception as error:  # whose kinds share no base
        raise ScriptError(
            f"onnxruntime can't run this model: {str(error)[-400:]}"
        ) from error
