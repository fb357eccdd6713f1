"""From the `model` section and the blocks to a Program and a Graph."""

from dataclasses import dataclass, replace
from typing import Any

from ..catalog.records import UNKNOWN
from ..diagnostics import Span
from ..plan import expressions as e
from ..plan import model as m
from ..syntax import tree
from . import codes
from .bodies import Body
from .constants import TopLevel, refuse_layer
from .expressions import evaluate
from .graph import GraphBuilder
from .loader import Section, check_not_reserved, first_line
from .report import Report, suggest
from .values import Flow, Val, unknown

_STYLES = ("functional", "sequential", "subclass")


@dataclass(frozen=True)
class Model:
    program: m.Program
    graph: m.Graph
    output: Flow
    head: Val  # the last layer that sets the width
    is_whole: bool  # false if a mistake hid some layers


def _walk_once(top: TopLevel, body: tuple[tree.Statement, ...], given: dict[str, Val]) -> tuple[m.Statement, ...]:
    scope = Body(top, body, given, None)
    statements = scope.run()
    for name, span in scope.defined_at.items():
        if name not in scope.read and not scope.in_doubt and not name.startswith("_"):
            top.unused_locals.append((name, span))
    return statements


def check_blocks(top: TopLevel) -> dict[str, m.Block]:
    """A block's call of itself does not count as a use."""
    blocks = {}
    for name, node in top.spec.definitions.items():
        if isinstance(node, tree.Block):
            was_used = name in top.used
            given = {each.name.name: unknown(each.name.span) for each in node.parameters}
            body = _walk_once(top, node.body, {**given, "x": unknown(node.name.span)})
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


def _check_sequential(report: Report, program: m.Program, where: Span) -> None:
    x = e.Local("x")
    for statement in e.walk((program.blocks, program.body)):
        if not isinstance(statement, m.Assign):
            continue
        value, uses = statement.value, list(e.walk(statement.value))
        if statement.target == "x":
            is_layer = isinstance(value, e.Apply) and value.arguments == e.Arguments((x,))
            fits = (is_layer or (isinstance(value, e.BlockCall) and value.tensor == x)) and uses.count(x) == 1
        else:
            fits = x not in uses
        if not fits:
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


def build_model(
    top: TopLevel, section: Section, blocks: dict[str, m.Block], start: Flow | None, builder: GraphBuilder
) -> Model | None:
    """With no `start` the input is in doubt, and only what needs no shape is checked."""
    report, where = top.report, section.span
    body = _walk_once(top, section.body, {"x": unknown(where)})
    program = m.Program(_style(report, section.label), _reachable(body, blocks), body)
    if program.style == "sequential" and section.label and not report.failures:
        _check_sequential(report, program, section.label.span)
    scope = Body(top, section.body, {"x": Val(start or UNKNOWN, e.Local("x"), where)}, builder)
    scope.run()
    end = scope.locals["x"]
    if start is None:
        return None
    if not end.is_known:
        end = replace(end, value=builder.stand_in(where))
    if not isinstance(end.value, Flow):
        report.add(
            codes.TENSOR,
            "a model has one output, but `x` ends as several",
            first_line(end.span),
            "pick one: `x = x[0]`",
        )
        return None
    if end.value.node < 0:
        report.add(codes.MISSING, "the model has no layers", where, "add one, such as `Dense(classes)`")
        return None
    head = end.value.node
    while (
        not {"units", "filters", "classes"} & builder.layers[head].arguments.keys()
        and builder.nodes[head].inputs[0] >= 0
    ):
        head = builder.nodes[head].inputs[0]
    return Model(program, builder.finish(start, end.value), end.value, builder.layers[head], builder.is_whole)
