"""Operators, indices and `ops` on tensors, each of which is a node of the graph."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

from ...catalog.expects import is_number, is_whole
from ...catalog.op_rules import apply_op
from ...catalog.op_rules.call import MixesExamples, OpCall
from ...catalog.op_rules.elementwise import ACTIVATIONS, FLAT
from ...catalog.op_rules.products import PRODUCTS
from ...catalog.op_rules.reducing import ALONG, REDUCING
from ...catalog.op_rules.reshaping import INDEXING, REARRANGING
from ...catalog.ops import OPS, op_entry
from ...catalog.records import UNKNOWN, Applied, Map, Refused, Tensor, spelled
from ...catalog.rules import parts
from ...diagnostics import Span
from ...plan.expressions import OPERATORS, Literal, Made
from ..values import codes
from ..values.report import Report
from ..values.values import Fixed, Flow, ListValue, Val, blame
from .graph import GraphBuilder

_INSTEAD = {"//": "floor_divide", "%": "mod", "not": "logical_not"}
_MIXING = {*REDUCING.split(), *ALONG.split()} - {"cumsum", "cumprod", "flip", "roll"}
_UNMASKABLE = ("median", "sort")  # a model's script keeps padding out of the others


def _as_hashed(value: Any) -> Any:
    """An argument as a node holds it."""
    if isinstance(value, Tensor):
        return value.made if isinstance(value, Fixed) else "tensor"
    return tuple(map(_as_hashed, value)) if isinstance(value, tuple) and not isinstance(value, Map) else value


def _pixels(name: str, values: list[Any]) -> tuple[float, float] | str | None:
    """The range that is left after rearranging, or after arithmetic with a number."""
    flows = [each for each in values if isinstance(each, Flow)]
    if len(flows) != 1 or name in REARRANGING:
        return flows[0].pixels if len(flows) == 1 else None
    match name, values, flows[0].pixels:
        case "add", [_, int(n) | float(n)] | [int(n) | float(n), _], (low, high):
            return low + n, high + n
        case "subtract", [_, int(n) | float(n)], (low, high):
            return low - n, high - n
        case "multiply", [_, int(n) | float(n)] | [int(n) | float(n), _], (low, high) if n > 0:
            return low * n, high * n
        case "divide", [_, int(n) | float(n)], (low, high) if n > 0:
            return low / n, high / n
    return None


def _activation(name: str, sources: list[Flow]) -> str | None:
    before = {each.activation for each in sources}
    if name in (*ACTIVATIONS.split(), "softmax", "log_softmax"):
        return name
    if name in (*REARRANGING, "split", "unstack"):
        return before.pop()
    if name in ("add", "subtract") and not before & {"softmax", "sigmoid"}:
        return "linear" if "linear" in before else None
    keeps_logits = name in ("multiply", "negative", "sum", "mean", "concatenate", "stack", *PRODUCTS)
    return "linear" if before == {"linear"} and (keeps_logits or (name == "divide" and not sources[1:])) else None


def _work(name: str, sources: list[Flow], result: Tensor) -> int | None:
    if name not in PRODUCTS or result.other_axes:  # the second is not work for one example
        return 0
    first = sources[0].shape
    return (
        2 * prod(result.shape) * first[-1]
        if name == "matmul" and len(sources) == 2 and first and result.shape
        else None
    )


class Arithmetic:
    def __init__(self, report: Report, graph: GraphBuilder) -> None:
        self._report, self._graph = report, graph

    def operator(self, symbol: str, operands: list[Val], span: Span) -> Any:
        name = OPERATORS.get(symbol) if len(operands) == 2 else {"-": "negative"}.get(symbol)
        if not all(each.is_known for each in operands):
            return UNKNOWN
        if name is None:
            hint = f"use `ops.{_INSTEAD[symbol]}`" if symbol in _INSTEAD else "remove it"
            self._report.add(codes.ARITHMETIC, f"`{symbol}` does not work on a tensor", span, hint)
        elif symbol == "/" and is_number(operands[1].value) and not operands[1].value:
            self._report.add(codes.ARITHMETIC, "this divides by zero", span)
        elif ids := next(filter(None, (getattr(each.value, "ids", None) for each in operands)), None):
            message = f"`{symbol}` would take the ids of `{ids[0]}` for amounts"
            self._report.add(codes.IDS, message, span, "apply an `Embedding` first")
        else:
            tensors = [each.value for each in operands if isinstance(each.value, Tensor)]
            is_unusual = self._graph.in_objective and any(each.dtype != "float" for each in tensors)
            if is_unusual or any(isinstance(each, Fixed) for each in tensors):
                self._report.as_functions.add(span)
            return self.op(name, dict(zip(("x1", "x2") if operands[1:] else "x", operands, strict=True)), span)
        return UNKNOWN

    def indexed(self, tensor: Val, key: list[Any], span: Span) -> Any:
        plain: list[Any] = []
        for part in key:
            bounds = (part.start, part.stop, part.step) if isinstance(part, slice) else (part,)
            if part is not ... and (bounds[2:] == (0,) or not all(each is None or is_whole(each) for each in bounds)):
                message = "a tensor's index takes whole numbers, slices, `none` and `...`"
                self._report.add(codes.WRONG_VALUE, message, span, "to index by a tensor, use `ops.take_along_axis`")
                return UNKNOWN
            plain.append("..." if part is ... else bounds if isinstance(part, slice) else part)
        return self.op(INDEXING, {"x": tensor, "key": Val(tuple(plain), Literal(None), span)}, span)

    def op(self, name: str, given: Mapping[str, Val], span: Span) -> Any:
        """Gives a tensor, or a list of them."""
        entry = op_entry(name)
        defaults = {each.name: each.default for each in entry.parameters} if entry else {}
        values = defaults | {key: val.value for key, val in given.items()}
        stated = ((key, _as_hashed(value)) for key, value in values.items() if value != defaults.get(key, UNKNOWN))
        made, sources = Made(OPS + name, tuple(stated)), [
            each for each in parts(tuple(values.values())) if isinstance(each, Flow)
        ]
        try:
            result = apply_op(name, values)
        except Refused as refusal:
            self._refuse(refusal, given, span)
            return UNKNOWN
        if result is None:
            hint = "later shapes are not checked, nor whether it mixes a batch's examples"
            self._report.add(codes.UNKNOWN_SHAPE, f"the shape after `ops.{name}` is not known", span, hint)
        results = result if isinstance(result, list) else [result or Tensor(None, dtype=None)]
        self._report.spend(span, len(results))
        if not sources:
            found: list[Any] = [
                Fixed(
                    None, dtype=each.dtype, other_axes=each.axes, made=Made(made.path, (*made.arguments, ("part", at)))
                )
                for at, each in enumerate(results)
            ]
        elif results[0].other_axes is not None and not self._graph.in_objective:
            message = f"this gives {spelled(results[0].other_axes)}, but in a model the batch must stay the first axis"
            self._report.add(codes.SHAPE, message, span)
            return UNKNOWN
        else:
            lacks_mask = self._graph.in_objective or name in _UNMASKABLE
            if lacks_mask and self._sums_over_text(name, values) and not sources[0].ids:
                self._graph.counts_padding(f"`ops.{name}`", span)
            found = self._record(made, values, sources, results, result is not None, span)
        return ListValue(found) if isinstance(result, list) else found[0]

    def _refuse(self, refusal: Refused, given: Mapping[str, Val], span: Span) -> None:
        if isinstance(refusal, MixesExamples):
            hint = "axis 0 is the batch; name another, as in `axis=1`"
            if self._graph.in_objective:
                hint += ". A term is averaged for you, and `all_examples(...)` gives the whole batch"
            self._report.add(codes.MIXES_EXAMPLES, refusal.message, span, hint)
        elif culprit := given.get(refusal.argument or ""):
            blame(self._report, codes.SHAPE, refusal.message, replace(culprit, origin=None), refusal.hint)
        else:
            self._report.add(codes.SHAPE, refusal.message, span, refusal.hint)

    def _sums_over_text(self, name: str, values: dict[str, Any]) -> bool:
        x = values.get("x")
        if not (name in _MIXING and isinstance(x, Flow) and x.along_text and x.shape):
            return False
        return 1 in OpCall(name, values).places("axis", len(x.shape) + 1)

    def _record(
        self, made: Made, values: dict[str, Any], sources: list[Flow], results: list[Tensor], has_rule: bool, span: Span
    ) -> list[Flow]:
        name, first = made.path.removeprefix(OPS), sources[0]
        traits = ["no_gradient"] * (name in FLAT or results[0].dtype in ("int", "bool")) + ["no_xla"] * (not has_rule)
        applied = Applied(
            tuple(each.shape for each in results), 0, 0, _work(name, sources, results[0]) if has_rule else None
        )
        index = self._graph.record(Val(made, Literal(None), span), sources, applied, traits, {}, span)
        is_masked = name in ("multiply", "where") and any(self._graph.is_mask(each.node) for each in sources)
        is_masked |= self._sums_over_text(name, values) and name in REDUCING.split()
        is_masked |= name == INDEXING and any(map(is_whole, values["key"][1:2])) and values["key"][0] != "..."
        return [
            Flow(
                each.shape,
                index,
                at,
                _pixels(name, list(values.values())),
                _activation(name, sources),
                (first.scaled_at if name in REARRANGING else span) if first.pixels else None,
                first.ids if name in REARRANGING else None,
                along_text=not is_masked
                and any(source.along_text and (source.shape or ())[:1] == (each.shape or ())[:1] for source in sources),
                dtype=each.dtype,
                other_axes=each.other_axes,
            )
            for at, each in enumerate(results)
        ]
