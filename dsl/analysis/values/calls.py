"""Calls of Keras's classes and of the language's words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...catalog import arguments, signatures, spellings
from ...catalog.applications import preprocess_scaling
from ...catalog.expects import one_of
from ...catalog.hub import HUB, PRETRAINED
from ...catalog.records import REQUIRED, UNKNOWN, Entry, Parameter, Quantity, Tensor
from ...catalog.rules import parts
from ...catalog.slots import OBJECT_KINDS, OBJECTIVE
from ...diagnostics import Fix, Span
from ...kinds import KINDS
from ...language.words import WORDS
from ...plan import expressions as e
from ...plan.model import SHARED
from ...syntax import tree
from . import codes
from .expressions import Scope, evaluate, holding
from .report import Report, suggest
from .values import Val, blame, constant, require, require_fixed, show, unknown

_RUNTIME_CALLS = {
    "language_model": "load_language_model",
    "decoder": "new_decoder",
    "dpo": "Dpo",
    "detector": "Detector",
}
# ImageNet's mean and deviation, as Keras's "torch" scaling has them.
_TORCH_MEAN, _TORCH_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def bind(
    scope: Scope,
    node: tree.Call,
    name: str,
    parameters: Sequence[Parameter],
    kind_of: Callable[[str], str | None] = lambda _: None,
) -> tuple[dict[str, Val], e.Arguments, bool]:
    """Evaluate a call's arguments: by parameter, as written, and whether they all fit."""
    report, failures = scope.report, scope.report.failures
    known = [each.name for each in parameters]
    positions = [each.name for each in parameters if each.positional]
    bound: dict[str, Val] = {}
    positional: list[e.Expr] = []
    named: list[tuple[str, e.Expr]] = []
    fits = True
    for index, argument in enumerate(node.arguments):
        target = argument.name.name if argument.name else positions[index] if index < len(positions) else ""
        val = evaluate(scope, argument.value, kind_of(target))
        failures = report.failures
        if argument.name is None and named:
            report.add(
                codes.ARGUMENT_COUNT, "an argument with no name can't follow a named one", argument.span, "name it"
            )
        elif not target:
            report.add(
                codes.ARGUMENT_COUNT, f"`{name}` takes at most {len(positions)} unnamed arguments", argument.span
            )
        elif argument.name and target not in known:
            _unknown_argument(report, name, argument.name, known)
        elif target in bound:
            report.add(codes.ARGUMENT_COUNT, f"`{target}` is given twice", argument.span, "remove one")
        bound[target] = val
        fits &= report.failures == failures
        if argument.name:
            named.append((target, val.expr))
        else:
            positional.append(val.expr)
    missing = [each.name for each in parameters if each.default is REQUIRED and each.name not in bound]
    if fits and missing:
        report.add(codes.ARGUMENT_COUNT, f"`{name}` needs `{'` and `'.join(missing)}`", node.span)
    return bound, e.Arguments(tuple(positional), tuple(named)), fits and not missing


def _unknown_argument(report: Report, callee: str, name: tree.Name, known: list[str]) -> None:
    hint, fix = suggest(name.name, known, name.span)
    renamed = [each for each in spellings.ARGUMENTS.get(name.name, ()) if each in known]
    if renamed:
        hint, fix = f"Keras calls it `{renamed[0]}`", Fix(f"write `{renamed[0]}`", name.span, renamed[0])
    elif name.name in spellings.NEEDLESS and callee[0].isupper():
        hint, fix = spellings.NEEDLESS[name.name], None
    elif not hint:
        hint = f"it takes {', '.join(known[:12])}" if known else "it takes no arguments"
    report.add(codes.UNKNOWN_ARGUMENT, f"`{callee}` has no argument `{name.name}`", name.span, hint, fix=fix)


def _is_ours(path: str) -> bool:
    return path in WORDS or path.startswith((SHARED, OBJECTIVE))


def is_data(report: Report, val: Val, what: str) -> bool:
    """Tensors, quantities and the language's words can't be handed to Python code."""
    for part in parts(val.value):
        if isinstance(part, Tensor | Quantity) or (isinstance(part, e.Made) and _is_ours(part.path)):
            blame(report, codes.WRONG_VALUE, f"{what} can't be {show(part)}", val)
            return False
    return True


def keras_call(scope: Scope, node: tree.Call, entry: Entry) -> Val:
    report = scope.report
    if entry.refusal:
        report.add(codes.UNUSABLE, f"a spec can't use `{entry.name}`", node.callee.span, entry.refusal)
        return discard(scope, node)
    bound, written, fits = bind(scope, node, entry.name, entry.parameters, arguments.object_kind)
    values = {}
    for name, val in bound.items():
        if entry.parameter(name):
            what = f"`{name}` of `{entry.name}`"
            is_valid = require(report, val, arguments.expects(entry, name), what) and is_data(report, val, what)
            values[name] = val.value if is_valid else UNKNOWN
            if not arguments.is_tunable(entry, name):
                require_fixed(report, val, what)
    if entry.kind in ("application", "optimizer"):  # emit adds to these, so all are named
        written = e.Arguments(named=tuple((name, val.expr) for name, val in bound.items()))
    expr = e.Application(entry.name, written.named) if entry.kind == "application" else e.KerasCall(entry.path, written)
    value = signatures.make(entry, values) if fits else UNKNOWN
    return holding(report, Val(value, expr, node.span, arguments=bound), list(bound.values()))


def derived_call(path: str, span: Span, **given: object) -> Val:
    """A Keras object that the compiler chose."""
    entry = signatures.entry_at(path)
    made = signatures.make(entry, given) if entry else e.Made(path, tuple(sorted(given.items())))
    kept = e.Arguments(named=tuple((name, constant(value, span).expr) for name, value in made.arguments))
    return Val(made, e.KerasCall(path, kept) if entry else e.HelperCall(path, kept), span)


def _naming_a_field(node: tree.Call, word: str) -> tree.Call:
    """A field is no value, so its name becomes a string; or for `detector`, its size."""
    naming = KINDS[word].naming if word in KINDS else ("classes", ()) if word == "detector" else None
    slots, arguments = list(WORDS[word].slots), list(node.arguments)
    for at, argument in enumerate(arguments):
        slot, value = [argument.name.name] if argument.name else slots[at : at + 1], argument.value
        if naming and slot == [naming[0]] and isinstance(value, tree.Name):
            size = tree.Attribute(value.span, value, tree.Name(value.span, "size"))
            arguments[at] = replace(argument, value=size if word == "detector" else tree.String(value.span, value.name))
    return replace(node, arguments=tuple(arguments))


def _pretrained(report: Report, bound: dict[str, Val], written: e.Arguments, span: Span) -> Val:
    made = e.Made(PRETRAINED, tuple(sorted((name, val.value) for name, val in bound.items() if val.value is not None)))
    taps, shapes = (bound[name].value if name in bound else None for name in ("taps", "output_shape"))
    if shapes and (isinstance(shapes[0], tuple) != bool(taps) or (taps and len(shapes) != len(taps))):
        blame(
            report, codes.WRONG_VALUE, "`output_shape` is one shape, or with `taps` one for each", bound["output_shape"]
        )
        return unknown(span)
    if made.get("revision") and not bound["source"].value.startswith(HUB):
        blame(report, codes.NO_EFFECT, f"`revision` has no effect: only an {HUB} model has one", bound["revision"])
    return Val(made, e.Pretrained(written), span, arguments=bound)


def _runtime_call(name: str, bound: dict[str, Val], span: Span) -> Val:
    given = {each: val for each, val in bound.items() if val.value is not None}
    stated = ((each, val.value) for each, val in given.items() if val.value != WORDS[name].slots[each].default)
    written = e.Arguments(named=tuple((each, val.expr) for each, val in given.items()))
    return Val(e.Made(name, tuple(sorted(stated))), e.HelperCall(_RUNTIME_CALLS[name], written), span, arguments=bound)


def word_call(scope: Scope, node: tree.Call, name: str) -> Val:
    slots = WORDS[name].slots
    if open_slot := WORDS[name].any_name:
        slots = {each.name.name: open_slot for each in node.arguments if each.name}
        if not slots or any(each.name is None for each in node.arguments):
            hint = 'write `paired(image="photos", mask="masks")`'
            scope.report.add(codes.ARGUMENT_COUNT, f"each folder of `{name}` needs a column's name", node.span, hint)
            return discard(scope, node)
    node = _naming_a_field(node, name)
    parameters = [Parameter(each, slot.default) for each, slot in slots.items()]
    bound, written, fits = bind(scope, node, name, parameters, OBJECT_KINDS.get)
    for each in slots.keys() & bound.keys():
        what = f"`{each}` of `{name}`"
        fits &= require(scope.report, bound[each], slots[each].expects, what)
        if not slots[each].tunable:
            require_fixed(scope.report, bound[each], what)
    if not fits:
        return unknown(node.span)
    if name == "position_embedding":
        return derived_call("PositionEmbedding", node.span)
    if name == "preprocess_input":
        return _preprocess_input(scope.report, bound["application"], node.span)
    if name == PRETRAINED:
        return _pretrained(scope.report, bound, written, node.span)
    if name in _RUNTIME_CALLS:
        return _runtime_call(name, bound, node.span)
    value = e.Made(name, tuple((each, val.value) for each, val in bound.items()))
    return holding(scope.report, Val(value, e.Literal(None), node.span, arguments=bound), list(bound.values()))


def word_argument(word: Val, name: str) -> Val:
    """As written, else the default."""
    return word.arguments.get(name) or constant(WORDS[word.value.path].slots[name].default, word.span)


def _preprocess_input(report: Report, application: Val, span: Span) -> Val:
    names = replace(one_of(*signatures.names("application")), words="the name of a Keras application")
    if not require(report, application, names, "the argument of `preprocess_input`"):
        return unknown(span)
    if any(isinstance(part, e.Local) for part in e.walk(application.expr)):
        report.add(codes.WRONG_VALUE, "`preprocess_input` needs a string or a top-level constant", application.span)
    scaling = preprocess_scaling(application.value)
    if scaling == "torch":
        mean = tuple(round(255 * each, 6) for each in _TORCH_MEAN)
        variance = tuple(round((255 * each) ** 2, 6) for each in _TORCH_DEVIATION)
        layer = derived_call("layers.Normalization", span, mean=mean, variance=variance)
    elif scaling == "symmetric":
        layer = derived_call("layers.Rescaling", span, scale=1 / 127.5, offset=-1)
    else:
        layer = derived_call("layers.Identity" if scaling == "raw" else "CaffeScaling", span)
    layer.arguments = {"scaling": constant(scaling, span)}
    return layer


def discard(scope: Scope, node: tree.Call) -> Val:
    """The call is wrong, but its arguments may hold mistakes and uses of their own."""
    for argument in node.arguments:
        evaluate(scope, argument.value)
    return unknown(node.span)
