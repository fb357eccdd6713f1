"""The objects that `compile` takes: the optimizer with its schedule, the loss and the metrics."""

import ast
from collections.abc import Iterable

from ..plan import expressions as e
from ..plan.settings import Metric, Patience, Phase, Schedule
from .code import call, expression, list_of, literal
from .script import Script
from .settings import STEPS_PER_EPOCH


def _constructed(script: Script, expr: e.Expr, wrapper: str) -> ast.expr:
    """A user's plain function goes inside a Keras object."""
    if isinstance(expr, e.UserCall) and not expr.is_class:
        made = script.print.call(expression(wrapper), expr.arguments)
        made.args.append(script.print.user_name(expr))
        return made
    return script.print(expr)


def loss_code(script: Script, phase: Phase) -> ast.expr:
    return _constructed(script, phase.loss.expr, "FunctionLoss")


def metrics_code(script: Script, metrics: Iterable[Metric]) -> list[ast.expr]:
    return [_constructed(script, metric.make.expr, "keras.metrics.MeanMetricWrapper") for metric in metrics]


def patience_code(script: Script, patience: Patience) -> ast.expr:
    delta = script.print(patience.min_delta.expr) if patience.min_delta else None
    name, goal = literal(patience.monitor.name), literal(patience.monitor.goal)
    return call("Patience", script.settings.steps(patience.wait), name, goal, min_delta=delta)


def decay_code(script: Script, schedule: Schedule, steps: ast.expr) -> ast.expr:
    factor = script.print(schedule.factor.expr) if schedule.factor else None
    if schedule.patience:
        return call("Plateau", factor, patience_code(script, schedule.patience))
    if schedule.every:
        return call("exponential", factor=factor, every=script.settings.steps(schedule.every))
    if schedule.kind == "drops":
        return call("drops", after=list_of(map(script.settings.steps, schedule.after)), factor=factor)
    return call(schedule.kind, steps)


def schedule_code(script: Script, schedule: Schedule, rate: ast.expr, decay: ast.expr) -> ast.expr:
    return call(
        "Schedule",
        rate,
        decay,
        warmup=script.settings.steps(schedule.warmup) if schedule.warmup else None,
        hold=script.settings.steps(schedule.hold) if schedule.hold else None,
        floor=script.print(schedule.floor.expr) if schedule.floor else None,
        stepped=expression(STEPS_PER_EPOCH) if schedule.stepped == "epoch" else None,
    )


def optimizer_code(script: Script, phase: Phase, prefix: str, rate: ast.expr) -> ast.expr:
    """Its numbers become settings, so that editing one changes one line."""
    expr = phase.optimizer.expr
    assert isinstance(expr, e.KerasCall)
    is_whole = isinstance(phase.learning_rate.value, int) and not phase.schedule  # which Keras refuses
    named: dict[str, ast.expr] = {}
    for name, value in expr.arguments.named:
        if name != "learning_rate":
            is_number = isinstance(value, e.Literal) and type(value.value) in (float, int)
            setting = e.Value(None, value)
            named[name] = script.settings.named(prefix + name.upper(), setting) if is_number else script.print(value)
    made = call(f"keras.{expr.path}", learning_rate=call("float", rate) if is_whole else rate, **named)
    scales_loss = script.plan.strategy.precision == "mixed_float16"
    return call("keras.optimizers.LossScaleOptimizer", made) if scales_loss else made
