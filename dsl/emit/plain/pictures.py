"""The pictures that `log` asks for."""

import ast

from ...code import expression, literal
from ..rendering import Line
from .data import classes_in, decoded
from .facts import history_names
from .script import PlainScript, macro

_PREVIEWED = 25


def sample_images(script: PlainScript, step: ast.expr) -> ast.expr:
    """Gives their rows, and the images."""
    plan, board = script.plan, script.plan.log.tensorboard
    pixels = expression("x[rows]") if plan.dataset.cache else decoded(plan, expression("x[rows]"))
    if plan.augment:
        pixels = script.call("augment", pixels, ast.Name("step"))
    count = max(_PREVIEWED, board.images if board else 0)
    script.define("Data", macro("data.sample_images", count=literal(count), pixels=pixels))
    return script.call("sample_images", ast.Name("x"), step)


def preview(script: PlainScript) -> list[Line]:
    plan, title = script.plan, None
    if not plan.log.preview:
        return []
    if plan.outputs[0].is_one_class:
        names = (
            "CLASS_NAMES" if plan.dataset.class_names else 'learned["classes"]' if plan.outputs[0].names_from else None
        )
        title = expression(
            f"{names}[label]" if names else "label", label=expression("classes[row]", classes=classes_in(plan, "y"))
        )
    script.define("Training", macro("training.preview", sample=sample_images(script, literal(0)), title=title))
    return [ast.Expr(script.call("draw_preview", ast.Name("x"), ast.Name("y"), expression('out / "preview.png"')))]


def curves(script: PlainScript, history: ast.expr) -> list[Line]:
    names = [name for name in history_names(script.plan) if not name.startswith("val_")]
    return [
        macro("training.curves", width=literal(5 * len(names)), names=literal(names), history=history)
    ] * script.plan.log.curves
