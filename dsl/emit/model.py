"""The fragments that build the model, in each of its styles."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, replace

from ..plan import expressions as e
from ..plan import model as m
from ..plan.plan import Plan
from .code import Code, comments, fill, joined, literal, unparse
from .printer import dotted
from .script import Script

_X = e.Local("x")
_FLOAT32 = (("dtype", e.Literal("float32")),)


@dataclass(frozen=True)
class _Function:
    name: Code
    parameters: Code
    lines: list[Code]
    comments: list[Code]


def _with_float32_head(body: tuple[m.Statement, ...]) -> tuple[m.Statement, ...]:
    """A loss computed from 16-bit outputs is unstable."""
    match body[-1]:
        case m.Assign("x", e.Apply(e.KerasCall(path, arguments), inputs), notes) if not path.endswith(
            ("Distributed", "directional")
        ):
            named = tuple(each for each in arguments.named if each[0] != "dtype") + _FLOAT32
            return (
                *body[:-1],
                m.Assign("x", e.Apply(e.KerasCall(path, replace(arguments, named=named)), inputs), notes),
            )
    cast = e.KerasCall("layers.Activation", e.Arguments((e.Literal("linear"),), _FLOAT32))
    return (*body, m.Assign("x", e.Apply(cast, e.Arguments((_X,)))))


def _assignment(script: Script, statement: m.Assign) -> Code:
    printer, value = script.print, statement.value
    if script.plan.program.style != "sequential" or statement.target != "x":
        return fill("{} = {}", Code(printer.local(statement.target)), printer(value))
    if isinstance(value, e.BlockCall):
        return unparse(printer.block_call(value, ast.Name("model")))
    assert isinstance(value, e.Apply)
    if isinstance(value.layer, e.Application):
        shape = dotted("model.output_shape[1:] if model.layers else SHAPE")
        return fill("model.add({})", unparse(printer.application(value.layer, shape)))
    return fill("model.add({})", printer(value.layer))


def _lines(script: Script, body: tuple[m.Statement, ...]) -> list[Code]:
    def inside(statements: tuple[m.Statement, ...]) -> list[Code]:
        return [fill("    {}", line) for line in _lines(script, statements) or [Code("pass")]]

    printer, lines = script.print, []
    for statement in body:
        lines += comments(statement.comments)
        match statement:
            case m.Assign():
                lines.append(_assignment(script, statement))
            case m.Repeat():
                lines += [fill("for _ in range({}):", printer(statement.count)), *inside(statement.body)]
            case m.For():
                names = joined(Code(printer.local(each)) for each in statement.names)
                lines += [fill("for {} in {}:", names, printer(statement.items)), *inside(statement.body)]
            case m.If():
                lines += [fill("if {}:", printer(statement.condition)), *inside(statement.body)]
                match statement.otherwise:
                    case (m.If(comments=()),):
                        first, *rest = _lines(script, statement.otherwise)
                        lines += [fill("el{}", first), *rest]
                    case (_, *_):
                        lines += [Code("else:"), *inside(statement.otherwise)]
    return lines


def _function(script: Script, block: m.Block) -> _Function:
    printer, is_sequential = script.print, script.plan.program.style == "sequential"
    parameters = [Code("model: keras.Sequential" if is_sequential else "x: keras.KerasTensor")]
    for name, default in block.parameters:
        annotated = Code(f"{printer.local(name)}: Any")
        parameters.append(annotated if default is None else fill("{} = {}", annotated, printer(default)))
    lines = _lines(script, block.body) or [Code("pass")] * is_sequential
    return _Function(Code(printer.rename(block.name)), joined(parameters), lines, comments(block.comments))


def _chain(body: tuple[m.Statement, ...]) -> list[tuple[e.Expr, m.Comments]]:
    return [
        (each.value.layer, each.comments)
        for each in body
        if isinstance(each, m.Assign) and isinstance(each.value, e.Apply)
    ]


def _attributes(layers: list[e.Expr]) -> list[Code]:
    """A weights file names each layer by its attribute, so these must never change."""
    kinds = [each.path.partition(".")[2] if isinstance(each, e.KerasCall) else "Layer" for each in layers]
    seen: Counter[str] = Counter()
    names = []
    for kind in kinds:
        seen[kind] += 1
        names.append(Code(f"{re.sub(r'(?<=[a-z])(?=[A-Z][a-z])', '_', kind).lower()}_{seen[kind]}"))
    return names


def add_model(script: Script) -> None:
    plan, program = script.plan, script.plan.program
    is_mixed = plan.strategy.precision != "float32"
    body = _with_float32_head(program.body) if is_mixed else program.body
    policy = fill("@dtype_policy({})", literal(plan.strategy.precision)) if is_mixed else Code("")
    blocks = [_function(script, each) for each in program.blocks]
    script.add("Model", "model/functions", blocks=blocks, sequential=program.style == "sequential")
    chain = _chain(body) if program.is_chain else []
    if program.style == "functional":
        script.add("Model", "model/functional", function=Code("build_model"), policy=policy, lines=_lines(script, body))
    elif program.style == "sequential":
        listed = [line for layer, notes in chain for line in (*comments(notes), fill("{},", script.print(layer)))]
        script.add("Model", "model/sequential", policy=policy, chain=bool(chain), lines=listed or _lines(script, body))
    elif chain:
        names = _attributes([layer for layer, _ in chain])
        lines = [
            line
            for name, (layer, notes) in zip(names, chain, strict=True)
            for line in (*comments(notes), fill("self.{} = {}", name, script.print(layer)))
        ]
        # Each is given `training`: on JAX, Keras 3.13 does not hand it on from a subclass.
        script.add("Model", "model/subclass", policy=policy, lines=lines, attributes=names)
    else:
        script.add(
            "Model", "model/functional", function=Code("build_layers"), policy=Code(""), lines=_lines(script, body)
        )
        script.add(
            "Model",
            "model/subclass",
            policy=policy,
            lines=[Code("self.network = build_layers()")],
            attributes=[Code("network")],
        )


def custom_objects(script: Script) -> Code:
    """The argument that lets Keras load the user's classes, with its comma."""
    calls = {part.name: part for part in e.walk(script.plan.program) if isinstance(part, e.UserCall)}
    entries = [fill("{}: {}", literal(name), unparse(script.print.user_name(each))) for name, each in calls.items()]
    return fill(", custom_objects={{{}}}", joined(entries)) if entries else Code("")


def probabilities(plan: Plan, outputs: Code) -> Code:
    if not plan.logits:
        return outputs
    return fill("keras.ops.softmax({})" if plan.dataset.task == "classification" else "keras.ops.sigmoid({})", outputs)
