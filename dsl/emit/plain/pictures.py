"""The pictures that `log` asks for."""

import ast

from ...code import expression, literal
from ..rendering import Line
from .data import classes_in, decoded
from .facts import history_names
from .script import PlainScript, macro

_PREVIEWED = 25


def viewable(script: PlainScript, images: ast.expr) -> ast.expr:
    script.define("Data", macro("data.viewable", has_two_channels=script.plan.inputs[0].shape[2:] == (2,)))
    return script.call("viewable", images)


def sample_images(script: PlainScript, step: ast.expr) -> ast.expr:
    """Gives their rows, and the images."""
    plan, board = script.plan, script.plan.log.tensorboard
    pixels = expression("x[rows]") if plan.dataset.cache else decoded(plan, expression("x[rows]"))
    if plan.augment:
        pixels = script.call("augment", pixels, ast.Name("step"))
    count = max(_PREVIEWED, board.images if board else 0)
    script.define("Data", macro("data.sample_images", count=literal(count), images=viewable(script, pixels)))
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
    return [script.replacing(literal("preview.png"), script.call("draw_preview", *map(ast.Name, ("x", "y", "path"))))]


def curves(script: PlainScript, history: ast.expr) -> list[Line]:
    names = [name for name in history_names(script.plan) if not name.startswith("val_")]
    return [
        macro("training.curves", width=literal(5 * len(names)), names=literal(names), history=history),
        script.replacing(literal("curves.png"), 'panels["loss"].figure.savefig(path)'),
    ] * script.plan.log.curves
