"""Applies a layer to tensors."""

from dataclasses import replace

from ...catalog import expects as kinds
from ...catalog import signatures
from ...catalog.records import REQUIRED, UNKNOWN, Parameter, Tensor
from ...diagnostics import Span
from ...plan import expressions as e
from ...syntax import tree
from ..values import calls, codes
from ..values.constants import is_layer
from ..values.values import Flow, Val, require, require_fixed, show, unknown
from . import tensor_calls
from .scope import BodyScope

ONE_INPUT = (Parameter("inputs", REQUIRED),)
NOT_APPLIED = "add the tensor, as in `Dense(4)(x)`"


def apply_to_arguments(scope: BodyScope, layer: Val, node: tree.Call) -> Val:
    path = layer.expr.path if isinstance(layer.expr, e.KerasCall) else ""
    entry = signatures.entry_at(path)
    if entry and entry.kind == "loss":
        return tensor_calls.apply_loss(scope, layer, node)
    if isinstance(layer.expr, e.Apply | e.Shared) or path.startswith("ops."):
        scope.report.add(
            codes.TENSOR,
            "this is a tensor already, so it can't be applied",
            layer.span,
            "remove one pair of brackets",
        )
    if layer.value is UNKNOWN and entry is None:
        return calls.discard(scope, node)
    parameters = (
        entry.call_parameters if entry and entry.call_parameters else (*ONE_INPUT, Parameter("training", None, False))
    )
    bound, written, fits = calls.bind(scope, node, entry.name if entry else "the layer", parameters)
    if not fits:
        return unknown(node.span)
    inputs = bound.pop(parameters[0].name)
    for name, val in bound.items():
        require_fixed(scope.report, val, f"`{name}`")
        if name == "training" or name.startswith(("use_", "return_")):
            require(scope.report, val, kinds.FLAG | kinds.NONE, f"`{name}`")
        elif val.value is not None and not _is_tensors(scope, val):
            inputs = unknown(inputs.span)
    return apply_layer(scope, layer, inputs, bound, written, node.span)


def _is_tensors(scope: BodyScope, val: Val) -> bool:
    leaves = val.value if isinstance(val.value, tuple) and val.value else (val.value,)
    if all(isinstance(each, Flow) and each.other_axes is None for each in leaves):
        return True
    if val.is_known:
        hint = NOT_APPLIED if any(map(is_layer, leaves)) else ""
        are_tensors = all(isinstance(each, Tensor) for each in leaves)
        wanted = "tensors that have the batch first" if are_tensors else f"tensors, not to {show(val.value)}"
        scope.report.add(codes.TENSOR, f"a layer is applied to {wanted}", val.span, hint)
    return False


def apply_layer(
    scope: BodyScope, layer: Val, inputs: Val, options: dict[str, Val], written: e.Arguments, span: Span
) -> Val:
    result = unknown(span, e.Apply(layer.expr, written))
    is_function = isinstance(layer.expr, e.UserCall) and not layer.expr.is_class
    lacking = scope.top.user_code.lacking(layer.value) if is_function and layer.is_known else []
    if layer.value is not UNKNOWN and (lacking or not is_layer(layer.value)):
        hint = (
            f"it needs `{lacking[0]}`, but a function here takes no tensor, and returns a `keras.Model`"
            if lacking
            else ""
        )
        scope.report.add(codes.TENSOR, f"{show(layer.value)} is not a layer", layer.span, hint)
    elif scope.graph:
        if not _is_tensors(scope, inputs):
            inputs = replace(inputs, value=scope.graph.stand_in(span))
        if all(each.is_known for each in (layer, *options.values())):
            result.value = scope.graph.add(layer, inputs, options, span)
    return result
