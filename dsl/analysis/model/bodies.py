"""The statements of `model`, blocks, shared networks and objectives.

Each body is walked once with its locals unknown, which checks every branch and gives the
Program, and then run with real values, which gives the Graph.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...catalog import signatures
from ...catalog.records import REQUIRED, Map, Parameter, Tensor
from ...catalog.rules import parts
from ...catalog.slots import OBJECTIVE
from ...diagnostics import Label, Span
from ...language.words import TENSOR_WORDS
from ...plan import expressions as e
from ...plan import model as m
from ...syntax import tree
from ..values import calls, codes, limits
from ..values.constants import TopLevel, refuse_layer
from ..values.expressions import evaluate, items_of
from ..values.loader import check_not_reserved, first_line, names_in
from ..values.values import Flow, Val, show, unknown
from . import networks, tensor_calls
from .applying import NOT_APPLIED, ONE_INPUT, apply_layer, apply_to_arguments
from .control_flow import run_for, run_if, run_repeat
from .graph import GraphBuilder

if TYPE_CHECKING:
    from .arithmetic import Arithmetic


def _nested(body: tuple[tree.Statement, ...]) -> Iterator[tree.Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, tree.Repeat | tree.For | tree.If):
            yield from _nested(statement.body + getattr(statement, "otherwise", ()))


def _assigned(body: tuple[tree.Statement, ...]) -> list[tree.Name]:
    found: list[tree.Name] = []
    for statement in _nested(body):
        match statement:
            case tree.Assign(target=name) | tree.Let(name=name):
                found.append(name)
            case tree.For(names=names) | tree.Unpack(targets=names):
                found += names
    return found


class Body:
    """The scope of one run through a body. With no graph, values are unknown."""

    def __init__(
        self,
        top: TopLevel,
        body: tuple[tree.Statement, ...],
        given: dict[str, Val],
        graph: GraphBuilder | None,
        *,
        is_objective: bool = False,
    ) -> None:
        self.top, self.report, self.graph, self.is_objective = top, top.report, graph, is_objective
        self.locals, self._given, self._whole_body = dict(given), list(given), body
        self.returns = body[-1] if body and isinstance(body[-1], tree.Return) else None
        self._body = body[:-1] if self.returns else body
        self.defined_at = {name: val.span for name, val in given.items()}
        for name in _assigned(body):
            self.defined_at.setdefault(name.name, name.span)
        self.defined_at.setdefault("x", next(iter(given.values())).span)
        self.read = {"x"}
        self.in_doubt: set[str] = set()

    @property
    def tensors(self) -> Arithmetic | None:
        from .arithmetic import Arithmetic  # only a spec that has some pays for the import

        return Arithmetic(self.report, self.graph) if self.graph else None

    def name(self, node: tree.Name) -> Val:
        name = node.name
        if name not in self.defined_at:
            return unknown(node.span) if name in self.in_doubt else self._global(node)
        self.read.add(name)
        self.top.uses.setdefault(node.span, self.defined_at[name])
        if name in self.locals:
            val = self.locals[name]
            origin = None if name == "x" else val.origin or val.span
            return replace(val, expr=e.Local(name), span=node.span, origin=origin)
        if self.graph and not self.in_doubt and name == "x" and not self.is_objective:
            hint = "apply the first layer to one of them, as in `Dense(8)(facts)`, or write `x = facts`"
            self.report.add(codes.TENSOR, "with several inputs, `x` starts with no value", node.span, hint)
        elif self.graph and not self.in_doubt:
            related = (Label(self.defined_at[name], "it is set here, later or in a branch not taken"),)
            self.report.add(codes.UNKNOWN_NAME, f"`{name}` has no value yet", node.span, related=related)
        return unknown(node.span, e.Local(name))

    def _global(self, node: tree.Name) -> Val:
        val = self.top.name(node, self.defined_at)
        paths = [part.path for part in parts(val.value) if isinstance(part, e.Made)]
        if any(path.startswith((m.SHARED, OBJECTIVE)) for path in paths):
            hint = "apply a network by its own name, as in `encoder(x)`; `train` names an objective"
            self.report.add(codes.TENSOR, f"`{node.name}` is not a value here", node.span, hint)
            return unknown(node.span)
        return val

    def anchor(self, span: Span) -> Val:
        """Some tensor that has the batch."""
        if "x" in self._given:
            return self.running_tensor(span)
        if self.is_objective:
            return Val(Flow(None), e.Literal(None), span)
        named = {each.name for each in names_in(self._whole_body)}
        return self.name(tree.Name(span, next((name for name in self._given if name in named), self._given[0])))

    def _shape(self, node: tree.Attribute) -> Val:
        tensor = evaluate(self, node.owner)
        result = unknown(node.span, e.ShapeOf(tensor.expr))
        if isinstance(tensor.value, Tensor) and tensor.value.axes is not None:
            result.value = tuple(size if isinstance(size, int) else None for size in tensor.value.axes)
        elif isinstance(tensor.value, Tensor) and not self.report.failures:
            hint = "state it with `Reshape(...)`, or in `python(...)` with `output_shape=`"
            self.report.add(codes.SHAPE, "the shape of this tensor is not known", tensor.span, hint)
        elif tensor.is_known and not isinstance(tensor.value, Tensor):
            self.report.add(codes.TENSOR, f"only a tensor has a `shape`, not {show(tensor.value)}", node.span)
        return result

    def attribute(self, node: tree.Attribute) -> Val:
        owner = node.owner
        if node.name.name == "shape" and not self._op_name(node):
            return self._shape(node)
        part = self.top.parts.get((owner.name, node.name.name)) if isinstance(owner, tree.Name) else None
        if part and part in self.defined_at:
            return self.name(tree.Name(node.span, part))
        if not (node.name.name == "mask" and isinstance(owner, tree.Name) and owner.name in self.defined_at):
            return self.top.attribute(node)
        text = self.name(owner)
        result = unknown(node.span, e.HelperCall("text_mask", e.Arguments((text.expr,))))
        if self.graph and isinstance(text.value, Flow) and text.value.tokenizer is not None:
            result.value = self.graph.add(Val(e.Made("TextMask"), result.expr, node.span), text, {}, node.span)
        elif text.is_known:
            self.report.add(codes.FIELD, f"`{owner.name}` is not a text input, so it has no `mask`", node.span)
        return result

    def running_tensor(self, span: Span) -> Val:
        val = self.locals.get("x") or self.name(tree.Name(span, "x"))
        return replace(val, expr=e.Local("x"), span=span, origin=None)

    def _op_name(self, callee: tree.Expr) -> tree.Name | None:
        return None if "ops" in self.defined_at else self.top.op_name(callee)

    def _global_callee(self, node: tree.Expr) -> tree.Name | None:
        if isinstance(node, tree.Call) and isinstance(node.callee, tree.Name):
            return None if node.callee.name in self.defined_at else node.callee
        return None

    def _block(self, node: tree.Expr) -> tree.Block | None:
        found = self.top.called(name) if (name := self._global_callee(node)) else None
        return found if isinstance(found, tree.Block) else None

    def _tensor_call(self, node: tree.Call, *, is_bare: bool = False) -> Val | None:
        """One that gives a tensor without a second pair of brackets."""
        if op := self._op_name(node.callee):
            return tensor_calls.call_op(self, op, node)
        if (name := self._global_callee(node)) is None:
            return None
        found = self.top.called(name)
        if isinstance(found, tree.Network):
            return networks.apply_network(self, found, node, is_bare=is_bare)
        if found is None and name.name == m.WHOLE_MODEL and self.is_objective:
            return networks.apply_network(self, None, node)
        return tensor_calls.call_word(self, name.name, node) if found is None and name.name in TENSOR_WORDS else None

    def of_network(self, definition: tree.Network, tensors: dict[str, Any], graph: GraphBuilder | None) -> Body:
        """The scope of a shared network's own body."""
        self.report.spend(definition.name.span, sum(1 for _ in _nested(definition.body)))
        return network_scope(self.top, definition, tensors, graph)

    def call(self, node: tree.Call, kind: Any) -> Val:
        callee = node.callee
        if isinstance(callee, tree.Name) and callee.name in self.defined_at:
            self.read.add(callee.name)
            message = f"`{callee.name}` is a local name, so it can't be called"
            if self.graph and self.name(callee).is_known:
                self.report.add(
                    codes.TENSOR,
                    message,
                    callee.span,
                    "to use layers more than once, write a `block`, or a `shared` network",
                )
            return calls.discard(self, node)
        if block := self._block(node):
            hint = f"add the tensor, as in `{block.name.name}(...)(x)`"
            self.report.add(
                codes.TENSOR, f"`{block.name.name}` is a block that is not applied to a tensor", node.span, hint
            )
            return calls.discard(self, node)
        if val := self._tensor_call(node):
            return val
        if not isinstance(callee, tree.Call):
            return self.top.call(node, kind, self)
        if block := self._block(callee):
            bound, _, fits = calls.bind(self, node, block.name.name, ONE_INPUT)
            return self._call_block(block, callee, bound["inputs"] if fits else unknown(node.span))
        return apply_to_arguments(self, evaluate(self, callee, "layer"), node)

    def _call_block(self, block: tree.Block, node: tree.Call, tensor: Val) -> Val:
        name = block.name.name
        defaults = {each.name.name: each.default for each in block.parameters}
        parameters = [Parameter(each, REQUIRED if default is None else None) for each, default in defaults.items()]
        bound, written, fits = calls.bind(self, node, name, parameters)
        hint = "a block can't take a layer; apply the layer inside the block"
        bound = {each: refuse_layer(self.report, val, hint) for each, val in bound.items()}
        result = unknown(node.span, e.BlockCall(name, tensor.expr, written))
        if self.graph is None or not fits:
            return result
        if len(self.report.calls) >= limits.BLOCK_DEPTH:
            self.report.calls = self.report.calls[:1] + self.report.calls[-2:]
            message = f"`{name}` recurses deeper than the limit of {limits.BLOCK_DEPTH} calls"
            raise self.report.past_limit(message, node.span, "give the recursion an `if` that ends it")
        given = {each: bound.get(each) or evaluate(self.top, default) for each, default in defaults.items()}  # type: ignore[arg-type]
        shown = ", ".join(f"{each}={show(val.value)}" for each, val in given.items())
        self.report.calls.append(Label(node.span, f"{name}({shown})"))
        self.report.spend(node.span, sum(1 for _ in _nested(block.body)))
        returned = Body(self.top, block.body, {**given, "x": tensor}, self.graph).run_to_result(node.span)
        self.report.calls.pop()
        return replace(result, value=returned.value, params=returned.params, size=returned.size, depth=returned.depth)

    def result(self, span: Span) -> Val:
        """Once it has run: what it returns, or else `x`."""
        if self.returns:
            return refuse_layer(self.report, evaluate(self, self.returns.value), NOT_APPLIED)
        return replace(self.locals.get("x") or self.running_tensor(span), expr=e.Local("x"))

    def run_to_result(self, span: Span) -> Val:
        self.run()
        return self.result(span)

    def run(self) -> tuple[m.Statement, ...]:
        return self.statements(self._body)

    def statements(self, body: tuple[tree.Statement, ...]) -> tuple[m.Statement, ...]:
        return tuple(filter(None, [self._statement(each) for each in body]))

    def _statement(self, node: tree.Statement) -> m.Statement | None:
        match node:
            case tree.Bare(value=tree.Conditional() as choice):
                chosen, otherwise = ((tree.Bare(each.span, each),) for each in (choice.chosen, choice.otherwise))
                return run_if(self, tree.If(node.span, choice.condition, chosen, otherwise, node.comments))
            case tree.Bare():
                return self._assign("x", self._bare(node.value), node)
            case tree.Unpack():
                return self._unpack(node)
            case tree.Assign(target=name) | tree.Let(name=name, is_param=False):
                check_not_reserved(self.report, name)
                val = refuse_layer(self.report, evaluate(self, node.value), NOT_APPLIED)
                return self._assign(name.name, val, node)
            case tree.Repeat():
                return run_repeat(self, node)
            case tree.For():
                return run_for(self, node)
            case tree.If():
                return run_if(self, node)
            case tree.Broken():
                self.in_doubt.update(node.names, "x")
                self.top.spec.in_doubt.update(node.names)
            case tree.Return():
                hint = "in a loop or a condition, give the tensor a name"
                self.report.add(
                    codes.MISPLACED, "`return` is only the last line of a body", first_line(node.span), hint
                )
                self.in_doubt.add("x")
            case _:
                self.report.add(codes.MISPLACED, "this belongs at the top level of the file", first_line(node.span))
                self.top.spec.is_whole = False
        self.forget((node,))
        return None

    def _assign(self, name: str, val: Val, node: tree.Statement) -> m.Assign:
        if name == "x" and val.is_known and not any(isinstance(part, Flow) for part in parts(val.value)):
            self.report.add(codes.TENSOR, f"`x` must be a tensor, not {show(val.value)}", val.span)
            val = unknown(val.span)
        self.locals[name] = val if self.graph else replace(unknown(val.span), params=val.params)
        return m.Assign(name, val.expr, node.comments.all)

    def _unpack(self, node: tree.Unpack) -> m.Unpack:
        val, count = refuse_layer(self.report, evaluate(self, node.value), NOT_APPLIED), len(node.targets)
        items = [replace(unknown(val.span), params=val.params)] * count
        if isinstance(val.value, tuple) and not isinstance(val.value, Map) and len(val.value) == count:
            items = list(items_of(val))
        elif (
            isinstance(val.value, Flow)
            and val.value.axes is None
            and self.graph
            and val.value.node >= 0
            and "no_xla" in self.graph.nodes[val.value.node].traits
        ):
            # What has no rule may give several tensors.
            items = [replace(val, value=replace(val.value, output=at)) for at in range(count)]
        elif val.is_known:
            found = (
                f"there are {len(val.value)}"
                if isinstance(val.value, tuple) and not isinstance(val.value, Map)
                else f"this is {show(val.value)}"
            )
            self.report.add(codes.WRONG_VALUE, f"{count} names need a list of {count} values, but {found}", val.span)
        for name, item in zip(node.targets, items, strict=True):
            check_not_reserved(self.report, name)
            self._assign(name.name, item, node)
        return m.Unpack(tuple(name.name for name in node.targets), val.expr, node.comments.all)

    def _bare(self, node: tree.Expr) -> Val:
        if isinstance(node, tree.Call) and (tensor := self._tensor_call(node, is_bare=True)):
            return tensor
        if isinstance(node, tree.Call) and (block := self._block(node)):
            return self._call_block(block, node, self.running_tensor(node.span))
        failures = self.report.failures
        val = evaluate(self, node, "layer")
        is_applied = isinstance(val.expr, e.Apply | e.BlockCall) or getattr(val.expr, "name", "") == "example_loss"
        is_computed = isinstance(node, tree.Binary | tree.Unary | tree.Index) and not isinstance(val.value, e.Made)
        if is_applied or is_computed or self.report.failures > failures:
            return val if is_applied or is_computed else unknown(node.span)
        if not isinstance(node, tree.Call) and not isinstance(val.value, e.Made):
            if val.is_known or isinstance(val.expr, e.Local):
                self.report.add(
                    codes.TENSOR,
                    "this line is not a layer or a block",
                    node.span,
                    "to go on from a tensor, write `x = name`",
                )
            return unknown(node.span)
        entry = signatures.entry_at(val.expr.path) if isinstance(val.expr, e.KerasCall) else None
        if entry and [each.name for each in entry.call_parameters[:2]] == ["query", "value"]:
            self.report.add(
                codes.TENSOR, f"`{entry.name}` takes a query and a value", node.span, f"write `{entry.name}(...)(x, x)`"
            )
            return unknown(node.span)
        x = self.running_tensor(node.span)
        return apply_layer(self, val, x, {}, e.Arguments((x.expr,)), node.span)

    def forget(self, body: tuple[tree.Statement, ...]) -> None:
        """After a mistake, what this body would have set is unknown."""
        for name in ["x", *(each.name for each in _assigned(body))]:
            self.locals[name] = unknown(self.defined_at[name])


def network_scope(top: TopLevel, definition: tree.Network, tensors: dict[str, Any], graph: GraphBuilder | None) -> Body:
    """As in a model, a single input is `x` too."""
    given = {name: Val(tensors[name], e.Local(name), span) for name, span in networks.inputs_of(definition).items()}
    return Body(top, definition.body, given | ({"x": next(iter(given.values()))} if len(given) == 1 else {}), graph)
