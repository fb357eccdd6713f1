"""The functions that build the model, in each of its styles."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, replace

from ..plan import expressions as e
from ..plan import model as m
from ..plan.fields import InputField
from .code import Noted, assign, call, comments, dict_of, expression, list_of, literal, one_or_dict, statement, unless
from .rendering import Template
from .script import PARAMS, Function, Script

_X = e.Local("x")
_FLOAT32 = (("dtype", e.Literal("float32")),)
_KERAS_MODEL = expression("keras.Model")


@dataclass(frozen=True)
class _LayerList(Template):
    path = "model/layer_list.j2"
    parameters: ast.arguments
    decorator: ast.expr | None
    first: ast.expr
    layers: list[Noted]


@dataclass(frozen=True)
class _Subclass(Template):
    path = "model/subclass.j2"
    parameters: ast.arguments
    assignments: list[ast.stmt]
    attributes: list[ast.Name]
    takes_params: bool


def _in_float32(tensor: e.Expr) -> e.Expr | None:
    """The same layer with that type, where it is a plain one."""
    match tensor:
        case e.Apply(e.KerasCall(path, arguments), inputs) if not path.endswith(("Distributed", "directional")):
            named = tuple(pair for pair in arguments.named if pair[0] != "dtype") + _FLOAT32
            return e.Apply(e.KerasCall(path, replace(arguments, named=named)), inputs)
    return None


def _cast(tensor: e.Expr) -> e.Expr:
    layer = e.KerasCall("layers.Activation", e.Arguments((e.Literal("linear"),), _FLOAT32))
    return e.Apply(layer, e.Arguments((tensor,)))


def _with_float32_heads(body: tuple[m.Statement, ...], outputs: list[str]) -> tuple[m.Statement, ...]:
    """A loss computed from 16-bit outputs is unstable."""
    match body[-1]:
        case m.Assign("x", e.MapOf(pairs), notes) if len(outputs) > 1:
            heads = tuple((key, _in_float32(tensor) or _cast(tensor)) for key, tensor in pairs)
            return (*body[:-1], m.Assign("x", e.MapOf(heads), notes))
        case m.Assign("x", tensor, notes) if head := _in_float32(tensor):
            return (*body[:-1], m.Assign("x", head, notes))
    heads = tuple((e.Literal(name), _cast(e.Index(_X, e.Literal(name)))) for name in outputs)
    return (*body, m.Assign("x", e.MapOf(heads) if len(outputs) > 1 else _cast(_X)))


def _keras_input(field: InputField) -> ast.expr:
    if not field.declared:
        return expression("keras.Input(SHAPE)")
    return call("keras.Input", literal(field.shape), dtype=unless("float32", field.dtype), name=literal(field.name))


def _assignment(script: Script, line: m.Assign) -> ast.stmt:
    printer, value = script.print, line.value
    if script.plan.program.style != "sequential" or line.target != "x":
        return assign(printer.local(line.target), printer(value))
    if isinstance(value, e.BlockCall):
        return ast.Expr(printer.block_call(value, ast.Name("model")))
    assert isinstance(value, e.Apply)
    if isinstance(value.layer, e.Application):
        shape = expression("model.output_shape[1:] if model.layers else SHAPE")
        return ast.Expr(call("model.add", printer.application(value.layer, shape)))
    return ast.Expr(call("model.add", printer(value.layer)))


def _statements(script: Script, body: tuple[m.Statement, ...]) -> list[ast.stmt]:
    def inside(lines: tuple[m.Statement, ...]) -> list[ast.stmt]:
        return _statements(script, lines) or [ast.Pass()]

    printer, found = script.print, []
    for line in body:
        found += comments(line.comments)
        match line:
            case m.Assign():
                found.append(_assignment(script, line))
            case m.Repeat():
                found.append(ast.For(ast.Name("_"), call("range", printer(line.count)), inside(line.body), []))
            case m.For():
                names: list[ast.expr] = [ast.Name(printer.local(name)) for name in line.names]
                target = ast.Tuple(names) if len(names) > 1 else names[0]
                found.append(ast.For(target, printer(line.items), inside(line.body), []))
            case m.If():
                found.append(ast.If(printer(line.condition), inside(line.body), _statements(script, line.otherwise)))
    return found


def _block(script: Script, block: m.Block) -> Function:
    printer, body = script.print, _statements(script, block.body)
    if script.plan.program.style == "sequential":
        first, returns = ast.arg("model", expression("keras.Sequential")), literal(None)
    else:
        returns = expression("keras.KerasTensor")
        first, body = ast.arg("x", returns), [*body, statement("return x")]
    names = [first, *[ast.arg(PARAMS.id, ast.Name("Params"))] * (block.name in printer.late_blocks)]
    names += [ast.arg(printer.local(name), ast.Name("Any")) for name, _ in block.parameters]
    defaults = [printer(default) for _, default in block.parameters if default is not None]
    parameters = ast.arguments([], names, None, [], [], None, defaults)
    name = ast.Name(printer.rename(block.name))
    return Function(name, parameters, returns, body or [ast.Pass()], comments=comments(block.comments))


def _attributes(layers: list[e.Expr]) -> list[ast.Name]:
    """A weights file names each layer by its attribute, so these must never change."""
    seen: Counter[str] = Counter()
    names = []
    for layer in layers:
        kind = layer.path.partition(".")[2] if isinstance(layer, e.KerasCall) else "Layer"
        seen[kind] += 1
        names.append(ast.Name(f"{re.sub(r'(?<=[a-z])(?=[A-Z][a-z])', '_', kind).lower()}_{seen[kind]}"))
    return names


def _chain(body: tuple[m.Statement, ...]) -> list[tuple[e.Expr, m.Comments]]:
    lines = [line for line in body if isinstance(line, m.Assign)]
    return [(line.value.layer, line.comments) for line in lines if isinstance(line.value, e.Apply)]


def _add_builder(script: Script, name: str, body: list[ast.stmt], policy: ast.expr | None = None) -> None:
    script.add("Model", Function(ast.Name(name), script.parameters(name, "", body), _KERAS_MODEL, body, policy))


def _functional(script: Script, body: tuple[m.Statement, ...]) -> list[ast.stmt]:
    fields, lines = script.plan.inputs, _statements(script, body)
    used = {part.name for part in e.walk(body) if isinstance(part, e.Local)}
    names = {field.name: ast.Name(script.print.local(field.name)) for field in fields if field.name in used - {"x"}}
    if len(fields) == 1:
        targets: list[ast.expr] = [ast.Name("inputs"), *names.values()]
        targets += [ast.Name("x")] * (not names or "x" in used)
        start: list[ast.stmt] = [ast.Assign(targets, _keras_input(fields[0]))]
    else:
        start = [ast.Assign([names[field.name]], _keras_input(field)) for field in fields]
        start.append(assign("inputs", dict_of(names)))
    outputs = ast.Name("x")
    match lines[-1]:
        case ast.Assign([ast.Name("x")], ast.Dict() as by_name):
            outputs, lines[-1] = ast.Name("outputs"), assign("outputs", by_name)
    model = expression("keras.Model(inputs, outputs)", outputs=outputs)
    if texts := [literal(field.name) for field in fields if field.kind == "text"]:
        tensors = (expression("inputs" if len(fields) == 1 else "inputs[name]", name=name) for name in texts)
        model = call("skipping_padding", model, list_of(tensors))
    return [*start, *lines, ast.Return(model)]


def _add_sequential(script: Script, body: tuple[m.Statement, ...], policy: ast.expr | None) -> None:
    first = _keras_input(script.plan.inputs[0])
    if script.plan.program.is_chain:
        layers = [Noted(script.print(layer), comments(notes)) for layer, notes in _chain(body)]
        parameters = script.parameters("build_model", "", [layer.code for layer in layers])
        script.add("Model", _LayerList(parameters, policy, first, layers))
    else:
        start = statement("model = keras.Sequential([first])", first=first)
        _add_builder(script, "build_model", [start, *_statements(script, body), statement("return model")], policy)


def _add_subclass(script: Script, body: tuple[m.Statement, ...], policy: ast.expr | None) -> None:
    if script.plan.program.is_chain:
        chain, assignments = _chain(body), []
        names = _attributes([layer for layer, _ in chain])
        for name, (layer, notes) in zip(names, chain, strict=True):
            assignments += [*comments(notes), assign(f"self.{name.id}", script.print(layer))]
    else:
        _add_builder(script, "build_layers", _functional(script, body))
        names, assignments = [ast.Name("network")], [assign("self.network", script.call("build_layers"))]
    parameters = script.parameters("Network", "self, **kwargs: Any", assignments)
    script.add("Model", _Subclass(parameters, assignments, names, script.takes_params("Network")))
    inputs = {field.name: _keras_input(field) for field in script.plan.inputs}
    building = [assign("model", script.call("Network")), ast.Expr(call("model", one_or_dict(inputs, len(inputs))))]
    _add_builder(script, "build_model", [*building, statement("return model")], policy)


def add_model(script: Script) -> None:
    program, precision = script.plan.program, script.plan.strategy.precision
    outputs = [output.name for output in script.plan.outputs]
    body = program.body if precision == "float32" else _with_float32_heads(program.body, outputs)
    policy = None if precision == "float32" else call("dtype_policy", literal(precision))
    for block in program.blocks:
        script.add("Model", _block(script, block))
    if program.style == "functional":
        _add_builder(script, "build_model", _functional(script, body), policy)
    elif program.style == "sequential":
        _add_sequential(script, body, policy)
    else:
        _add_subclass(script, body, policy)


def custom_objects(script: Script) -> ast.expr | None:
    """What lets Keras load the user's classes."""
    calls = {part.name: part for part in e.walk(script.plan.program) if isinstance(part, e.UserCall)}
    classes = [script.print.user_name(made) for made in calls.values()]
    return ast.Dict([literal(name) for name in calls], classes) if calls else None
