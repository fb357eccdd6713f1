"""Shared networks. The first application builds one, and the others must agree with it."""

from dataclasses import replace
from typing import Any

from ...catalog import expects as kinds
from ...catalog import hub
from ...catalog.records import REQUIRED, UNKNOWN, Applied, Map, Parameter
from ...catalog.rules import parts
from ...diagnostics import Label, Span
from ...plan import expressions as e
from ...plan.model import SHARED, WHOLE_MODEL, Graph, Network
from ...syntax import tree
from ..values import calls, codes
from ..values.constants import Built
from ..values.loader import first_line
from ..values.values import Flow, Val, require, require_fixed, show, unknown
from .graph import GraphBuilder
from .scope import BodyScope

_DTYPES = {"int": "int32", "bool": "bool"}
_GIVE_IDS = "give it the text's ids, and put the `Embedding` inside it"
_RANGES = {"sigmoid": (0.0, 1.0), "tanh": (-1.0, 1.0)}


def inputs_of(definition: tree.Network) -> dict[str, Span]:
    return {each.name: each.span for each in definition.inputs} or {"x": definition.name.span}


def flows_in(value: Any) -> list[Flow] | None:
    """Of a tensor, or a flat list or map of two or more."""
    if isinstance(value, Map) and not all(isinstance(key, str) for key, _ in value):
        return None
    if not isinstance(value, tuple):
        return [value] if isinstance(value, Flow) else None
    flows = [each for each in (dict(value).values() if isinstance(value, Map) else value) if isinstance(each, Flow)]
    return flows if 1 < len(flows) == len(value) else None


def _build(scope: BodyScope, definition: tree.Network, given: dict[str, Flow], span: Span) -> Built | None:
    report, name, builder = scope.report, definition.name.name, GraphBuilder(scope.report)
    starts = {
        key: replace(flow, node=-1 - at, output=0, segments="out of reach" if flow.segments else None)
        for at, (key, flow) in enumerate(given.items())
    }
    failures = report.failures
    report.calls.append(Label(span, f"{name}({', '.join(str(flow.shape) for flow in given.values())})"))
    result = scope.of_network(definition, starts, builder).run_to_result(definition.name.span)
    report.calls.pop()
    ends = flows_in(result.value)
    if report.failures > failures or not (result.is_known and builder.is_whole):
        return None
    if not ends or any(end.node < 0 for end in ends):
        message = f"`{name}` must give a tensor that it has computed, or a list or a map of two or more"
        report.add(codes.TENSOR, message, first_line(result.span))
        return None
    graph = builder.finish(tuple(flow.shape or () for flow in given.values()), ends)
    used = {source for node in graph.nodes for source in node.inputs}
    for at, (key, where) in enumerate(inputs_of(definition).items()):
        if -1 - at not in used:
            report.add(codes.TENSOR, f"`{key}` never reaches the result of `{name}`", where, "use it, or remove it")
    dtypes = tuple(_DTYPES.get(flow.dtype or "", "float32") for flow in given.values())
    texts = tuple(at for at, flow in enumerate(given.values()) if flow.along_text and flow.ids)
    return Built(Network(name, graph, dtypes, texts), given, result.value, builder.widening(ends[0]), span)


def _range(tensor: Flow) -> tuple[float, ...] | None:
    known = tensor.pixels if isinstance(tensor.pixels, tuple) else _RANGES.get(tensor.activation or "")
    return known and tuple(round(end, 1) for end in known)


def _agrees(scope: BodyScope, built: Built, before: Flow, val: Val) -> bool:
    """Whether a later application gives the network what its first did."""
    report, name, now = scope.report, built.network.name, val.value
    related = (Label(built.span, "it is defined here" if name == WHOLE_MODEL else "it is first applied here"),)
    is_same_tokenizer = before.tokenizer and now.tokenizer and hub.is_same_tokenizer(before.tokenizer, now.tokenizer)
    if now.shape not in (None, before.shape):
        report.add(
            codes.SHAPE, f"`{name}` takes {before.shape}, but here it gets {now.shape}", val.span, related=related
        )
    elif None not in (before.dtype, now.dtype) and (before.dtype == "float") != (now.dtype == "float"):
        message = f"`{name}` gets fractions in one place, and whole numbers in another"
        report.add(codes.TENSOR, message, val.span, "use `ops.cast`", related=related)
    elif before.ids and now.ids and before.ids != now.ids and not is_same_tokenizer:
        message = (
            f"`{name}` would take the ids of `{now.ids[0]}` for those of `{before.ids[0]}`, but each learns its own"
        )
        hint = "give both texts one `tokenizer=`" * before.along_text
        report.add(codes.IDS, message, val.span, hint, related=related)
    else:
        ranges = _range(before), _range(now)
        if ranges[0] and ranges[1] and ranges[0] != ranges[1] and (before.pixels or now.pixels):
            message = "`{}` gets values from {:g} to {:g} in one place, and from {:g} to {:g} here"
            message = message.format(name, *ranges[0], *ranges[1])
            report.add(codes.DOUBTFUL, message, val.span, "scale one to match the other", related=related)
        return True
    return False


def _are_fit(scope: BodyScope, name: str, given: dict[str, Val], is_first: bool) -> bool:
    for val in given.values():
        if not isinstance(flow := val.value, Flow) or flow.other_axes is not None:
            message = f"`{name}` takes tensors that have the batch first" + f", not {show(flow)}" * (
                not isinstance(flow, Flow)
            )
            scope.report.add(codes.TENSOR, message, val.span)
            return False
        if flow.shape is None and is_first:
            if not scope.report.failures:
                message = f"`{name}` is first applied here, to a tensor whose shape is not known"
                scope.report.add(
                    codes.SHAPE,
                    message,
                    val.span,
                    "state it with `Reshape(...)`, or in `python(...)` with `output_shape=`",
                )
            return False
        if flow.along_text and not flow.ids and scope.graph and scope.graph.in_objective:
            scope.report.add(
                codes.DOUBTFUL, f"`{name}` can't tell this text's padding from the rest", val.span, _GIVE_IDS
            )
    return True


def _mixes_padding(builder: GraphBuilder, network: Graph, given: list[Flow], ends: list[Flow]) -> bool:
    """Whether it joins the positions of a text that it has no mask for."""
    is_blind = any(each.along_text and not each.ids for each in given)
    attends = any("Attention" in node.layer.path or "Bidirectional" in node.layer.path for node in network.nodes)
    has_mask = any(each.ids or builder.is_mask(each.node) for each in given)
    return is_blind and not has_mask and (attends or not all(end.along_text for end in ends))


def _applied(
    scope: BodyScope, definition: tree.Network | None, given: dict[str, Val], others: dict[str, Any], span: Span
) -> Any:
    name, known = definition.name.name if definition else WHOLE_MODEL, scope.top.networks
    if not _are_fit(scope, name, given, definition is not None and name not in known):
        return UNKNOWN
    flows = {key: val.value for key, val in given.items()}
    if definition and name not in known:
        known[name] = None
        first = _build(scope, definition, flows, span)
        del known[name]  # so that it comes after the networks that it applies
        known[name] = first
    built = known[name] if definition else scope.top.model
    if built is None and not scope.report.failures:
        scope.report.add(
            codes.CYCLE, f"`{name}` applies itself", span, "a `block` can recurse, with new weights each time"
        )
    if not (scope.graph and built and all(_agrees(scope, built, built.given[key], val) for key, val in given.items())):
        return UNKNOWN
    graph, ends = built.network.graph, flows_in(built.result) or []
    if scope.graph.in_objective and _mixes_padding(scope.graph, graph, list(flows.values()), ends):
        scope.graph.counts_padding(f"`{name}`", span, _GIVE_IDS)
    traits = {trait for node in graph.nodes for trait in node.traits} - {"no_gradient", "batch_norm"}
    applied = Applied(tuple(end.shape for end in ends), 0, 0, graph.total("flops"))
    index = scope.graph.record(
        Val(e.Made(SHARED + name), e.Shared(name), span), list(flows.values()), applied, traits, others, span
    )
    scope.graph.layers[index] = built.widening
    results = [replace(end, node=index, output=at) for at, end in enumerate(ends)]
    if isinstance(built.result, Map):
        return Map(zip(dict(built.result), results, strict=True))
    return type(built.result)(results) if isinstance(built.result, tuple) else results[0]


def apply_network(scope: BodyScope, definition: tree.Network | None, node: tree.Call, *, is_bare: bool = False) -> Val:
    """With no definition, it is the whole model. A line such as `encoder()` applies it to `x`."""
    name, model = definition.name.name if definition else WHOLE_MODEL, scope.top.model
    names = list(inputs_of(definition) if definition else model.given if model else ())
    if is_bare and len(names) == 1 and all(each.name and each.name.name == "training" for each in node.arguments):
        node = replace(node, arguments=(tree.Argument(node.span, None, tree.Name(node.span, "x")), *node.arguments))
    parameters = [*(Parameter(each, REQUIRED) for each in names), Parameter("training", None, False)]
    bound, _, fits = calls.bind(scope, node, name, parameters)
    if not fits:
        return unknown(node.span, e.Shared(name))
    given, options = {key: bound[key] for key in names}, {key: val for key, val in bound.items() if key not in names}
    for val in options.values():
        require_fixed(scope.report, val, "`training`")
        fits &= require(scope.report, val, kinds.FLAG | kinds.NONE, "`training`")
    tensors: e.Expr = e.ListOf(tuple(val.expr for val in given.values()))
    if definition is None:
        tensors = e.MapOf(tuple((e.Literal(key), val.expr) for key, val in given.items()))
    named = tuple((key, val.expr) for key, val in options.items())
    result = unknown(
        node.span, e.Apply(e.Shared(name), e.Arguments((tensors if names[1:] else given[names[0]].expr,), named))
    )
    if scope.graph and fits and not any(part is UNKNOWN for val in given.values() for part in parts(val.value)):
        result.value = _applied(scope, definition, given, {key: val.value for key, val in options.items()}, node.span)
    return result
