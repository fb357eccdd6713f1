"""From the `model` section and the blocks to a Program and a Graph."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..catalog.records import UNKNOWN, Map
from ..catalog.rules import parts
from ..diagnostics import Span
from ..plan import expressions as e
from ..plan import model as m
from ..plan.fields import UNNAMED_INPUT, UNNAMED_OUTPUT
from ..syntax import tree
from . import codes
from .bodies import Body
from .constants import TopLevel, refuse_layer
from .expressions import evaluate, items_of
from .graph import GraphBuilder
from .loader import Section, check_not_reserved, first_line
from .report import Report, suggest
from .values import Flow, Val, show, unknown

_STYLES = ("functional", "sequential", "subclass")


@dataclass(frozen=True)
class Head:
    """Where one output comes from."""

    tensor: Flow
    last: m.Node
    widening: Val  # the last layer that sets the width


@dataclass(frozen=True)
class Model:
    program: m.Program
    graph: m.Graph
    heads: tuple[Head, ...]
    is_whole: bool  # false if a mistake hid some layers


def _note_unused(top: TopLevel, scope: Body) -> None:
    for name, span in scope.defined_at.items():
        if name not in scope.read and not scope.in_doubt and not name.startswith("_"):
            top.unused_locals.append((name, span))


def check_blocks(top: TopLevel) -> dict[str, m.Block]:
    """A block's call of itself does not count as a use."""
    blocks = {}
    for name, node in top.spec.definitions.items():
        if isinstance(node, tree.Block):
            was_used = name in top.used
            given = {each.name.name: unknown(each.name.span) for each in node.parameters}
            scope = Body(top, node.body, {**given, "x": unknown(node.name.span)}, None)
            body = scope.run()
            _note_unused(top, scope)
            blocks[name] = m.Block(name, _parameters(top, node), body, node.comments.all)
            if not was_used:
                top.used.discard(name)
    return blocks


def _parameters(top: TopLevel, block: tree.Block) -> tuple[tuple[str, e.Expr | None], ...]:
    found: dict[str, e.Expr | None] = {}
    for parameter in block.parameters:
        name, default = parameter.name, None
        check_not_reserved(top.report, name)
        if name.name == "x":
            top.report.add(codes.RESERVED, "a block is given `x` already", name.span, "remove this parameter")
        elif name.name in found:
            top.report.add(codes.DEFINED_TWICE, f"`{name.name}` is a parameter twice", name.span)
        if parameter.default is not None:
            val = refuse_layer(top.report, evaluate(top, parameter.default), "apply the layer inside the block")
            if val.params:
                top.report.add(
                    codes.PARAM, "a default can't depend on a param", val.span, "pass it where the block is called"
                )
            default = val.expr
        elif any(each is not None for each in found.values()):
            top.report.add(codes.ARGUMENT_COUNT, "a parameter with no default can't follow one that has one", name.span)
        found[name.name] = default
    return tuple(found.items())


def _reachable(body: tuple[m.Statement, ...], blocks: dict[str, m.Block]) -> tuple[m.Block, ...]:
    reached: set[str] = set()
    pending = [body]
    while pending:
        called = {part.name for part in e.walk(pending.pop()) if isinstance(part, e.BlockCall)} - reached
        reached |= called
        pending += [blocks[name].body for name in called]
    return tuple(block for name, block in blocks.items() if name in reached)


def _check_sequential(report: Report, program: m.Program, where: Span, inputs: list[str]) -> None:
    x = e.Local("x")
    names_an_input = any(isinstance(part, e.Local) and part.name in inputs for part in e.walk(program.body))
    pieces = list(e.walk((program.blocks, program.body)))
    if program.has_text or any(isinstance(part, e.Pretrained) for part in pieces):
        message = "a sequential model can't take text or hold `pretrained(...)`"
        report.add(codes.STYLE, message, where, "remove `sequential`")
    for statement in pieces:
        if not isinstance(statement, m.Assign):
            continue
        value, uses = statement.value, list(e.walk(statement.value))
        if statement.target == "x":
            is_layer = isinstance(value, e.Apply) and value.arguments == e.Arguments((x,))
            fits = (is_layer or (isinstance(value, e.BlockCall) and value.tensor == x)) and uses.count(x) == 1
        else:
            fits = x not in uses
        if not fits or names_an_input:
            hint = "remove `sequential`: the default style can branch"
            report.add(
                codes.STYLE, "a sequential model is one chain of layers, with no other tensor than `x`", where, hint
            )


def _style(report: Report, label: tree.Name | None) -> Any:
    if label is None or label.name in _STYLES:
        return label.name if label else "functional"
    hint, fix = suggest(label.name, _STYLES, label.span)
    message = f"there is no model style `{label.name}`"
    report.add(codes.STYLE, message, label.span, hint or f"the styles are {', '.join(_STYLES)}", fix=fix)
    return "functional"


def _picked(val: Val, outputs: list[str]) -> e.Expr:
    """A model with one output gives a tensor, though `return` may name it."""
    if len(outputs) > 1 or not isinstance(val.value, Map):
        return val.expr
    if isinstance(val.expr, e.MapOf) and len(val.expr.items) == 1:
        return val.expr.items[0][1]
    return e.Index(val.expr, e.Literal(outputs[0]))


def _ends(report: Report, result: Val, outputs: list[str]) -> list[Val] | None:
    """What the model gives for each output."""
    if result.value is UNKNOWN:
        return [result] * len(outputs)
    if not isinstance(result.value, Map) or outputs == [UNNAMED_OUTPUT]:
        if len(outputs) == 1:
            return [result]
        pairs = ", ".join(f'"{name}": ...' for name in outputs)
        message = f"there are {len(outputs)} outputs, but the model does not return them by name"
        report.add(codes.FIELD, message, first_line(result.span), f"end it with `return {{{pairs}}}`")
        return None
    given = dict(zip((key for key, _ in result.value), items_of(result), strict=True))
    absent = [name for name in outputs if name not in given]
    if strays := [key for key in given if key not in outputs]:
        hint, _ = suggest(str(strays[0]), absent, result.span, '"')
        message = f"there is no output {show(strays[0])}"
        report.add(codes.FIELD, message, given[strays[0]].span, hint or f"the outputs are {', '.join(outputs)}")
    elif absent:
        message = f"the model does not return the output `{absent[0]}`"
        report.add(codes.FIELD, message, first_line(result.span), f'add `"{absent[0]}": ...`, or remove the output')
    return None if strays or absent else [given[name] for name in outputs]


def _head(report: Report, end: Val, builder: GraphBuilder, where: Span) -> Head | None:
    tensor = end.value if end.is_known else builder.stand_in(where)
    if not isinstance(tensor, Flow):
        is_several = any(isinstance(part, Flow) for part in parts(tensor))
        message = "a model has one output, but `x` ends as several" if is_several else "an output must be a tensor"
        report.add(codes.TENSOR, message, first_line(end.span), "pick one: `x = x[0]`" * is_several)
        return None
    if tensor.node < 0:
        report.add(codes.MISSING, "the model has no layers", where, "add one, such as `Dense(classes)`")
        return None
    at = tensor.node
    while (
        not {"units", "filters", "classes"} & builder.layers[at].arguments.keys() and builder.nodes[at].inputs[0] >= 0
    ):
        at = builder.nodes[at].inputs[0]
    return Head(tensor, builder.nodes[tensor.node], builder.layers[at])


def _check_inputs_are_used(top: TopLevel, graph: m.Graph, inputs: list[str]) -> None:
    used = {source for node in graph.nodes for source in node.inputs}
    for index, name in enumerate(inputs):
        if -1 - index not in used:
            span, hint = top.spec.definitions[name].name.span, "join it to the rest, or remove it"
            top.report.add(codes.FIELD, f"the input `{name}` never reaches an output", span, hint)


def _given(top: TopLevel, starts: Mapping[str, Any], where: Span) -> dict[str, Val]:
    """The tensors that a model starts with."""
    named = {name: top.spec.definitions[name].name.span for name in starts if name != UNNAMED_INPUT}
    given = {name: Val(starts[name], e.Local(name), span) for name, span in named.items()}
    return given | ({"x": Val(next(iter(starts.values())), e.Local("x"), where)} if len(starts) == 1 else {})


def build_model(
    top: TopLevel,
    section: Section,
    blocks: dict[str, m.Block],
    starts: Mapping[str, Any],
    outputs: list[str],
    builder: GraphBuilder,
) -> Model | None:
    """`starts` has each input's tensor. Where one is unknown, only what needs no shape is checked."""
    report, where, lines = top.report, section.span, section.body
    returned = lines[-1] if lines and isinstance(lines[-1], tree.Return) else None
    lines = lines[:-1] if returned else lines

    scope = Body(top, lines, _given(top, dict.fromkeys(starts, UNKNOWN), where), None)
    body, written = scope.run(), returned and scope.returned(returned)
    scope.read.update(starts)
    _note_unused(top, scope)

    for name in starts.keys() - {UNNAMED_INPUT}:
        builder.reserve(name, top.spec.definitions[name].name.span)
    scope = Body(top, lines, _given(top, starts, where), builder)
    scope.run()
    result = scope.returned(returned) if returned else scope.locals.get("x") or scope.running_tensor(where)
    expr = _picked(replace(result, expr=written.expr if written else e.Local("x")), outputs)
    if expr != e.Local("x"):
        body = (*body, m.Assign("x", expr, returned.comments.all if returned else ()))
    has_text = any(getattr(start, "tokenizer", None) is not None for start in starts.values())
    program = m.Program(_style(report, section.label), _reachable(body, blocks), body, has_text)
    if program.style == "sequential" and section.label and not report.failures:
        _check_sequential(report, program, section.label.span, list(starts))
    ends = None if UNKNOWN in starts.values() else _ends(report, result, outputs)
    heads = [head for end in ends or () if (head := _head(report, end, builder, where))]
    if len(heads) < len(outputs):
        return None
    graph = builder.finish(tuple(start.shape for start in starts.values()), [head.tensor for head in heads])
    if builder.is_whole:
        _check_inputs_are_used(top, graph, list(starts))
    return Model(program, graph, tuple(heads), builder.is_whole)
