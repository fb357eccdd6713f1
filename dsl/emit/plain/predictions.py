"""The lines of infer.py that write `outputs` as a table."""

import ast

from ...code import assign, call, expression, literal, statement
from ...plan.plan import Plan
from ..rendering import Line
from .report import class_names, guessed_classes
from .script import PlainScript, macro

_Column = tuple[ast.expr | None, ast.expr]  # a key and a value of a dict; with no key, a dict of several


def _class_column(plan: Plan, content: str) -> ast.expr:
    output, guesses = plan.outputs[0], guessed_classes(plan)
    has_names = content == "class_name" and bool(plan.dataset.class_names or output.names_from)
    names = class_names(plan) if has_names else expression("np.arange(CLASSES).astype(str)")
    if output.kind == "labels":
        joint = literal(";" if has_names and any(" " in name for name in output.names or ()) else " ")
        pattern = "as_text([joint.join(np.compress(row, names)) for row in guesses])"
        return expression(pattern, joint=joint, names=names, guesses=guesses)
    return expression("as_text(np.take(names, guesses))", names=names, guesses=guesses) if has_names else guesses


def _column(plan: Plan, heading: str, content: str, ids: ast.expr, chances: ast.expr) -> _Column:
    key, prefix = literal(heading), literal(f"{heading}_" if heading[-1:].isalnum() else heading)
    match content:
        case "id":
            return key, ids
        case "error":
            return key, expression("((outputs - y) ** 2).reshape(len(y), -1).mean(1)")
        case "value" if plan.outputs[0].shape == (1,):
            return key, expression("outputs[:, 0]")
        case "value":
            pattern = "{prefix + str(at): column for at, column in enumerate(outputs.reshape(len(x), -1).T)}"
            return None, expression(pattern, prefix=prefix)
        case "probabilities":
            pattern = "{prefix + name: column for name, column in zip(names, chances.T, strict=True)}"
            return None, expression(pattern, prefix=prefix, names=class_names(plan), chances=chances)
        case "probability":
            return key, expression("chances.max(1)", chances=chances)
        case "positive_probability":
            return key, expression("chances[:, 1]", chances=chances)
    return key, _class_column(plan, content)


def _chances(plan: Plan) -> ast.expr:
    """Each class's probability."""
    output = plan.outputs[0]
    activation = "softmax" if output.kind == "label" else "sigmoid"
    activated = f"np.array(keras.ops.{activation}(outputs))" if output.logits else "outputs"
    return expression(f"np.abs([1, 0] - {activated})" if output.kind == "binary_label" else activated)


def writing(script: PlainScript, *, has_ids: bool) -> list[Line]:
    plan = script.plan
    ids = expression("as_text(ids)" if plan.dataset.source.is_streamed else "ids" if has_ids else "range(len(x))")
    (first_key, first), *others = (_column(plan, *column, ids, _chances(plan)) for column in plan.infer.columns)
    lines: list[Line] = []
    lines.append(
        assign(
            "columns",
            ast.Dict([first_key, *(key for key, _ in others[:1])], [first, *(values for _, values in others[:1])]),
        )
    )
    for key, values in others[1:]:
        lines.append(
            statement("columns[key] = values" if key else "columns |= values", key=key or values, values=values)
        )
    path = expression('folder / "predictions.csv"')
    if plan.infer.output and isinstance(plan.infer.output.value, str):
        path = call("Path", script.settings.named("OUTPUT", plan.infer.output))
    return [*lines, macro("infer.write_predictions", path=path)]
