"""The functions that build the model, in each of its styles."""

import ast
import re
from collections import Counter
from dataclasses import replace

from ..code import Noted, assign, call, comments, expression, list_of, literal, one_or_dict, statement, unless
from ..frozen import frozen
from ..kinds.future import window_scale_of
from ..kinds.past import is_by_window
from ..plan import expressions as e
from ..plan import model as m
from ..plan.fields import InputField
from .rendering import Template
from .script import PARAMS, Function, Script

_X = e.Local("x")
_FLOAT32 = (("dtype", e.Literal("float32")),)
_KERAS_MODEL = expression("keras.Model")
_HOLDS_LAYERS = re.compile(r"Bidirectional|TimeDistributed|(Head|Query)Attention|\.RNN|ConvLSTM|SpectralNorm|Pipeline")


@frozen
class _LayerList(Template):
    path = "model/layer_list.j2"
    parameters: ast.arguments
    decorator: ast.expr | None
    first: ast.expr
    layers: list[Noted]


@frozen
class _Subclass(Template):
    path = "model/subclass.j2"
    base: ast.expr
    parameters: ast.arguments
    assignments: list[ast.stmt]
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


def statements(script: Script, body: tuple[m.Statement, ...]) -> list[ast.stmt]:
    def inside(lines: tuple[m.Statement, ...]) -> list[ast.stmt]:
        return statements(script, lines) or [ast.Pass()]

    printer, found = script.print, []
    for line in body:
        found += comments(line.comments)
        match line:
            case m.Assign():
                found.append(_assignment(script, line))
            case m.Unpack():
                targets: list[ast.expr] = [ast.Name(printer.local(name)) for name in line.targets]
                found.append(ast.Assign([ast.Tuple(targets)], printer(line.value)))
            case m.Repeat():
                found.append(ast.For(ast.Name("_"), call("range", printer(line.count)), inside(line.body), []))
            case m.For():
                names: list[ast.expr] = [ast.Name(printer.local(name)) for name in line.names]
                target = ast.Tuple(names) if len(names) > 1 else names[0]
                found.append(ast.For(target, printer(line.items), inside(line.body), []))
            case m.If():
                found.append(ast.If(printer(line.condition), inside(line.body), statements(script, line.otherwise)))
    return found


def _block(script: Script, block: m.Block) -> Function:
    printer, body = script.print, statements(script, block.body)
    if script.plan.program.style == "sequential":
        first, returns = ast.arg("model", expression("keras.Sequential")), literal(None)
    else:
        first, body = ast.arg("x", expression("keras.KerasTensor")), [*body, ast.Return(printer(block.result))]
        returns = expression("keras.KerasTensor" if block.result == _X else "Any")
    names = [first, *[ast.arg(PARAMS.id, ast.Name("Params"))] * (block.name in printer.late_blocks)]
    names += [ast.arg(printer.network(name).id, _KERAS_MODEL) for name in printer.networks_in(block)]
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


def _may_freeze_inner_layers(program: m.Program) -> bool:
    return any(
        "trainable" in dict(part.arguments.named)
        for part in e.walk(program)
        if isinstance(part, e.UserCall) or (isinstance(part, e.KerasCall) and _HOLDS_LAYERS.search(part.path))
    )


def _add_builder(script: Script, name: str, body: list[ast.stmt], policy: ast.expr | None = None) -> None:
    if name == "build_model" and _may_freeze_inner_layers(script.plan.program):
        *body, last = body
        assert isinstance(last, ast.Return)
        body = [*body, ast.Return(call("frozen_throughout", last.value))]
    script.add("Model", Function(ast.Name(name), script.parameters(name, "", body), _KERAS_MODEL, body, policy))


def _builder_name(script: Script, network: str) -> str:
    return script.print.rename(f"build_{network}.network")


def _add_network(script: Script, code: m.Function, network: m.Network) -> None:
    printer, names = script.print, [ast.Name(script.print.local(name)) for name in code.inputs]
    tensors = [
        call("keras.Input", literal(shape), dtype=unless("float32", dtype))
        for shape, dtype in zip(network.graph.input_shapes, network.dtypes, strict=True)
    ]
    if len(names) == 1:
        used = {part.name for part in e.walk(code) if isinstance(part, e.Local)}
        kept = [ast.Name(printer.local(name)) for name in dict.fromkeys([*code.inputs, "x"]) if name in used]
        body: list[ast.stmt] = [ast.Assign([ast.Name("inputs"), *kept], tensors[0])]
    else:
        body = [
            *(ast.Assign([name], tensor) for name, tensor in zip(names, tensors, strict=True)),
            assign("inputs", list_of(names)),
        ]
    made = call("keras.Model", ast.Name("inputs"), printer(code.result), name=literal(code.name))
    if network.texts:
        texts = [expression(f"inputs[{at}]" if names[1:] else "inputs") for at in network.texts]
        made = call("skipping_padding", made, list_of(texts))
    body += [*statements(script, code.body), ast.Return(made)]
    name, inner = _builder_name(script, code.name), (printer.network(each).id for each in printer.networks_in(code))
    parameters = script.parameters(name, ", ".join(f"{each}: keras.Model" for each in inner), body)
    script.add("Model", Function(ast.Name(name), parameters, _KERAS_MODEL, body, comments=comments(code.comments)))


def _built_networks(script: Script) -> list[ast.stmt]:
    printer = script.print
    return [
        ast.Assign(
            [printer.network(code.name)],
            script.call(_builder_name(script, code.name), *map(printer.network, printer.networks_in(code))),
        )
        for code in script.plan.program.networks
    ]


def _inputs(script: Script, body: tuple[m.Statement, ...]) -> list[ast.stmt]:
    fields, fed = script.plan.inputs, script.plan.fed_inputs
    used = {part.name for part in e.walk(body) if isinstance(part, e.Local)}
    used |= {field.name for field in fed if fields[1:]}
    names = {field.name: ast.Name(script.print.local(field.name)) for field in fields if field.name in used - {"x"}}
    if len(fields) == 1:
        targets: list[ast.expr] = [ast.Name("inputs"), *names.values()]
        return [ast.Assign(targets + [ast.Name("x")] * (not names or "x" in used), _keras_input(fields[0]))]
    lines: list[ast.stmt] = [
        ast.Assign([names[field.name]], _keras_input(field)) for field in fields if field.name in names
    ]
    pairs = [(field.part_of or "", field.name) for field in fed if field.kind == "segments"]
    lines += [ast.Expr(call("with_segments", names[pair], names[own])) for pair, own in pairs if pair in names]
    own = [field.name for field in fields if not field.part_of]
    if len(own) == 1 and own[0] in names and "x" in used:
        lines.append(assign("x", names[own[0]]))
    return [*lines, assign("inputs", one_or_dict({field.name: names[field.name] for field in fed}, len(fed)))]


def _functional(script: Script, body: tuple[m.Statement, ...]) -> list[ast.stmt]:
    fields, lines, outputs = script.plan.fed_inputs, statements(script, body), ast.Name("x")
    match lines[-1]:
        case ast.Assign([ast.Name("x")], ast.Dict() as by_name):
            outputs, lines[-1] = ast.Name("outputs"), assign("outputs", by_name)
    model = expression("keras.Model(inputs, outputs)", outputs=outputs)
    if texts := [literal(field.name) for field in fields if field.kind in ("text", "previous")]:
        tensors = (expression("inputs" if len(fields) == 1 else "inputs[name]", name=name) for name in texts)
        model = call("skipping_padding", model, list_of(tensors))
    if pasts := [field.name for field in fields if is_by_window(field.declared)]:
        scales = {output.name: own for output in script.plan.outputs if (own := window_scale_of(output, fields))}
        model = call("scaled_by_window", model, literal(pasts), literal(scales))
    if networks := [script.print.network(code.name) for code in script.plan.program.networks]:
        model = call("with_networks", model, *networks)
    return [*_built_networks(script), *_inputs(script, body), *lines, ast.Return(model)]


def _add_sequential(script: Script, body: tuple[m.Statement, ...], policy: ast.expr | None) -> None:
    first = _keras_input(script.plan.fed_inputs[0])
    if script.plan.program.is_chain and not _may_freeze_inner_layers(script.plan.program):
        layers = [Noted(script.print(layer), comments(notes)) for layer, notes in _chain(body)]
        parameters = script.parameters("build_model", "", [layer.code for layer in layers])
        script.add("Model", _LayerList(parameters, policy, first, layers))
    else:
        start = statement("model = keras.Sequential([first])", first=first)
        _add_builder(script, "build_model", [start, *statements(script, body), statement("return model")], policy)


def _add_subclass(script: Script, body: tuple[m.Statement, ...], policy: ast.expr | None) -> None:
    if script.plan.program.is_chain:
        chain, assignments = _chain(body), []
        names = _attributes([layer for layer, _ in chain])
        for name, (layer, notes) in zip(names, chain, strict=True):
            assignments += [*comments(notes), assign(f"self.{name.id}", script.print(layer))]
    else:
        _add_builder(script, "build_layers", _functional(script, body))
        assignments = [assign("self.network", script.call("build_layers"))]
    parameters = script.parameters("Network", "self, **kwargs: Any", assignments)
    script.add(
        "Model", _Subclass(expression(script.model_base), parameters, assignments, script.takes_params("Network"))
    )
    inputs = {field.name: _keras_input(field) for field in script.plan.fed_inputs}
    building = statement("(model := made)(given)", made=script.call("Network"), given=one_or_dict(inputs, len(inputs)))
    _add_builder(script, "build_model", [building, statement("return model")], policy)


def _add_decoder(script: Script) -> None:
    plan = script.plan
    [text], [line] = plan.inputs, plan.program.body
    [layer] = (part for part in e.walk(line) if isinstance(part, e.HelperCall))
    options = {
        "precision": unless("float32", plan.strategy.precision),
        "recompute": unless(False, plan.strategy.recompute),
    }
    named = {name: script.print(value) for name, value in layer.arguments.named}
    if "source" in named:
        made = call(layer.name, named.pop("source"), **named, **options, weights=unless(True, script.downloads))
    else:
        made = call(
            layer.name, literal(text.declared and text.declared.size), literal(text.shape[0]), **named, **options
        )
    body = [assign("ids", _keras_input(text)), *comments(line.comments), assign("network", made)]
    _add_builder(script, "build_model", [*body, statement("return keras.Model(ids, network(ids))")])


def add_model(script: Script) -> None:
    if script.plan.is_language_model:
        return _add_decoder(script)
    program, precision = script.plan.program, script.plan.strategy.precision
    outputs = [output.name for output in script.plan.outputs]
    body = program.body if precision == "float32" else _with_float32_heads(program.body, outputs)
    policy = None if precision == "float32" else call("dtype_policy", literal(precision))
    for block in program.blocks:
        script.add("Model", _block(script, block))
    for code, network in zip(program.networks, script.plan.graph.networks, strict=True):
        _add_network(script, code, network)
    if program.style == "functional":
        _add_builder(script, "build_model", _functional(script, body), policy)
    elif program.style == "sequential":
        _add_sequential(script, body, policy)
    else:
        _add_subclass(script, body, policy)


def custom_objects(script: Script) -> ast.expr | None:
    """What lets Keras load the user's classes."""
    keys: dict[str, ast.expr | None] = {}
    values: dict[str, ast.expr] = {}
    for made in (part for part in e.walk(script.plan.program) if isinstance(part, e.UserCall)):
        name = script.print.user_name(made)
        # A function's model may hold any class of its file.
        key, value = (made.name, name) if made.is_class else (f"{made.module}.py", call("vars", name.value))
        keys[key], values[key] = literal(key) if made.is_class else None, value
    return ast.Dict(list(keys.values()), list(values.values())) if keys else None
