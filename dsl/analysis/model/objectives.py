"""The spec's objectives: what each one sees, gives and reaches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...catalog.records import BATCH, UNKNOWN, Map, spelled
from ...catalog.rules import parts
from ...catalog.slots import OBJECTIVE
from ...plan import expressions as e
from ...plan.fields import UNNAMED_INPUT, OutputField
from ...plan.model import WHOLE_MODEL, Function
from ...plan.settings import Objective
from ...syntax import tree
from ..values import codes
from ..values.constants import TopLevel
from ..values.expressions import items_of
from ..values.loader import first_line, names_in
from ..values.report import suggest
from ..values.settings import Settings
from ..values.values import Flow, Val, show
from .bodies import Body
from .graph import GraphBuilder
from .model import note_unused

_HELPERS = ("random_normal", "random_uniform", "all_examples")  # which a Python objective may ask for too


def _is_network(top: TopLevel, name: str) -> bool:
    return name == WHOLE_MODEL or isinstance(top.spec.definitions.get(name), tree.Network)


def is_objective(top: TopLevel, loss: Val) -> bool:
    """A Python function is one if it asks for a network or the model by name."""
    path = getattr(loss.value, "path", "")
    if ":" not in path:
        return path.startswith(OBJECTIVE)
    return any(_is_network(top, name) for name in top.user_code.lacking(loss.value))


def has_objective(top: TopLevel, training: Sequence[Settings]) -> bool:
    is_defined = any(isinstance(each, tree.Objective) for each in top.spec.definitions.values())
    return is_defined or any("updates" in each.section.settings or is_objective(top, each["loss"]) for each in training)


def names_in_objectives(top: TopLevel, training: Sequence[Settings]) -> set[str]:
    bodies = tuple(each.body for each in top.spec.definitions.values() if isinstance(each, tree.Objective))
    stated = tuple(each.value(name) for each in training for name in ("loss", "updates"))
    calls = [part for part in parts(stated) if isinstance(part, e.Made) and ":" in part.path]
    return {each.name for each in names_in(bodies)} | {name for made in calls for name in top.user_code.lacking(made)}


class Objectives:
    """Each is worked out when a phase first names it, as that builds the networks that it applies."""

    def __init__(self, top: TopLevel, inputs: Mapping[str, Any], outputs: Sequence[OutputField]) -> None:
        self._top, self._report = top, top.report
        self._tensors = dict(inputs)
        for output in (output for output in outputs if output.has_labels):
            dtype = "int" if output.dtype == "int32" else "float"
            self._tensors[output.name] = Flow(output.shape, -1 - len(self._tensors), activation=None, dtype=dtype)
        self._found: dict[str, Objective | None] = {}
        definitions = [each for each in top.spec.definitions.values() if isinstance(each, tree.Objective)]
        self._code = {each.name.name: self._checked(each) for each in definitions}

    @property
    def are_any(self) -> bool:
        return bool(self._code)

    def _scope(self, node: tree.Objective, graph: GraphBuilder | None) -> Body:
        spans = {name: self._top.span_of(name) for name in self._tensors}
        given = {
            name: Val(flow if graph else UNKNOWN, e.Local(name), spans[name]) for name, flow in self._tensors.items()
        }
        return Body(self._top, node.body, given, graph, is_objective=True)

    def _is_named_form(self, val: Val | tree.Name) -> bool:
        if UNNAMED_INPUT in self._tensors:
            hint = "write `input NAME = ...` and `output NAME = ...` in place of `task` and `shape`"
            self._report.add(codes.OBJECTIVE, "an objective sees inputs and targets by their names", val.span, hint)
        return UNNAMED_INPUT not in self._tensors

    def _checked(self, node: tree.Objective) -> Function | None:
        if not self._is_named_form(node.name):
            return None
        scope = self._scope(node, None)
        body, result = scope.run(), scope.result(node.name.span)
        if not scope.returns and not scope.in_doubt:
            self._report.add(codes.OBJECTIVE, f"`{node.name.name}` does not `return` a term", node.name.span)
        mentioned = {part.name for part in e.walk((body, result.expr)) if isinstance(part, e.Local)}
        scope.read.update(self._tensors)
        note_unused(self._top, scope)
        read = tuple(name for name in self._tensors if name in mentioned)
        return Function(node.name.name, read, body, result.expr, node.comments.all) if scope.returns else None

    def named(self, val: Val) -> Objective | None:
        path = val.value.path
        if ":" in path:
            return self._of_python(val) if self._is_named_form(val) else None
        if (name := path.removeprefix(OBJECTIVE)) not in self._found:
            node, code = self._top.spec.definitions[name], self._code[name]
            assert isinstance(node, tree.Objective)
            self._found[name] = self._traced(node, code) if code else None
        return self._found[name]

    def _is_term(self, term: Val) -> bool:
        flow, span = term.value, first_line(term.span)
        if not isinstance(flow, Flow):
            self._report.add(
                codes.OBJECTIVE, f"a term must be a tensor, not {show(flow)}", span, "name several in a map"
            )
        elif flow.dtype in ("int", "bool"):
            self._report.add(codes.OBJECTIVE, "a term must hold fractions", span, 'write `ops.cast(..., "float32")`')
        elif flow.axes and BATCH in flow.axes[1:]:
            self._report.add(codes.OBJECTIVE, f"a term has the batch first, but this is {spelled(flow.axes)}", span)
        else:
            return True
        return False

    def _traced(self, node: tree.Objective, code: Function) -> Objective | None:
        builder = GraphBuilder(self._report, in_objective=True)
        result = self._scope(node, builder).run_to_result(node.name.span)
        names = [key for key, _ in result.value] if isinstance(result.value, Map) else []
        terms = items_of(result) if names else (result,)
        if not (result.is_known and builder.is_whole and all(map(self._is_term, terms))):
            return None
        if not all(isinstance(name, str) and name for name in names):
            self._report.add(codes.OBJECTIVE, "a term's name is a string", first_line(result.span))
            return None
        for term in (term for term in terms if term.value.along_text):
            builder.counts_padding("the mean of a term", first_line(term.span))
        if builder.padding_faults:
            fault = e.Literal(f"In the objective `{code.name}`, {builder.padding_faults[0]}")
            code = replace(code, result=e.HelperCall("counting_padding", e.Arguments((code.result, fault))))
        shapes = tuple(flow.shape for flow in self._tensors.values())
        graph = builder.finish(shapes, [term.value for term in terms])
        reaches = dict.fromkeys(each.network for each in graph.reached() if each.network)
        return Objective(code.name, tuple(map(str, names)), tuple(reaches), code, graph)

    def _of_python(self, val: Val) -> Objective | None:
        top, name = self._top, val.value.path.partition(":")[2]
        wanted = top.user_code.lacking(val.value)
        known = [
            *self._tensors,
            *_HELPERS,
            WHOLE_MODEL,
            *(each for each in top.spec.definitions if _is_network(top, each)),
        ]
        top.used.update(wanted)
        if isinstance(val.expr, e.UserCall) and val.expr.is_class:
            self._report.add(codes.PYTHON, "an objective is a function, not a class", val.span)
        elif stray := next((each for each in wanted if each not in known), None):
            hint = suggest(stray, known, val.span)[0] or f"it can ask for {', '.join(known)}"
            self._report.add(codes.PYTHON, f"`{name}` asks for `{stray}`, which the spec does not have", val.span, hint)
        else:
            reaches = tuple(each for each in wanted if _is_network(top, each))
            return Objective(name, top.user_code.returned_keys(val.value), reaches, call=val.setting())
        return None
