"""The objects that `compile` takes: the optimizer with its schedule, the loss and the metrics."""

import ast
from collections.abc import Iterable, Sequence

from ..code import call, dict_of, expression, list_of, literal, one_or_dict, unless
from ..plan import expressions as e
from ..plan.settings import Metric, Patience, Phase, Schedule, Update
from .script import Script


def _constructed(script: Script, expr: e.Expr, wrapper: str) -> ast.expr:
    """A user's plain function goes inside a Keras object."""
    if isinstance(expr, e.UserCall) and not expr.is_class:
        made = script.print.call(expression(wrapper), expr.arguments)
        made.args.append(script.print.user_name(expr))
        return made
    return script.print(expr)


def loss_code(script: Script, phase: Phase) -> ast.expr:
    pairs = zip(script.plan.outputs, phase.losses, strict=True)
    losses = {output.name: _constructed(script, loss.expr, "FunctionLoss") for output, loss in pairs}
    return one_or_dict(losses, len(losses))


def loss_weights_code(script: Script) -> ast.expr | None:
    outputs = script.plan.outputs
    weights = {each.name: script.print(each.weight.expr) if each.weight else literal(1) for each in outputs}
    return one_or_dict(weights, len(outputs)) if any(output.weight for output in outputs) else None


def _metric_list(script: Script, metrics: Iterable[Metric]) -> ast.List:
    return list_of(_constructed(script, metric.make.expr, "keras.metrics.MeanMetricWrapper") for metric in metrics)


def _by_output(script: Script, metrics: Sequence[Metric]) -> dict[str, ast.List]:
    names = [output.name for output in script.plan.outputs]
    return {name: _metric_list(script, (metric for metric in metrics if metric.output == name)) for name in names}


def metrics_code(script: Script, metrics: Sequence[Metric]) -> ast.expr:
    """As `compile` takes them."""
    lists = _by_output(script, metrics)
    return one_or_dict({name: own for name, own in lists.items() if own.elts}, len(lists))


def metric_items(script: Script, metrics: Sequence[Metric], *, with_losses: bool = True) -> list[ast.expr]:
    """For one list."""
    if len(script.plan.outputs) == 1:
        return _metric_list(script, metrics).elts
    return [ast.Starred(call("of_outputs", dict_of(_by_output(script, metrics)), losses=unless(True, with_losses)))]


def patience_code(script: Script, patience: Patience) -> ast.expr:
    delta = script.print(patience.min_delta.expr) if patience.min_delta else None
    name, goal = literal(patience.monitor.name), literal(patience.monitor.goal)
    return call("Patience", script.settings.steps(patience.wait), name, goal, min_delta=delta)


def decay_code(script: Script, schedule: Schedule, steps: ast.expr) -> ast.expr:
    factor = script.print(schedule.factor.expr) if schedule.factor else None
    if schedule.call and isinstance(own := schedule.call.expr, e.UserCall):
        if own.is_class:
            return call("own_decay", script.print(own))
        return call("own_decay", script.print.bound(own), steps if schedule.takes_steps else None)
    if schedule.patience:
        return call("Plateau", factor, patience_code(script, schedule.patience))
    if schedule.every:
        return call("exponential", factor=factor, every=script.settings.steps(schedule.every))
    if schedule.kind == "drops":
        return call("drops", after=list_of(map(script.settings.steps, schedule.after)), factor=factor)
    return call(schedule.kind, steps)


def schedule_code(script: Script, schedule: Schedule, rate: ast.expr, decay: ast.expr) -> ast.expr:
    gives_the_rate = schedule.call and getattr(schedule.call.expr, "is_class", False)
    return call(
        "Schedule",
        literal(1.0) if gives_the_rate else rate,
        decay,
        warmup=script.settings.steps(schedule.warmup) if schedule.warmup else None,
        hold=script.settings.steps(schedule.hold) if schedule.hold else None,
        floor=script.print(schedule.floor.expr) if schedule.floor else None,
        stepped=script.settings.per_epoch if schedule.stepped == "epoch" else None,
    )


def optimizer_code(script: Script, owner: Phase | Update, prefix: str, rate: ast.expr, is_scheduled: bool) -> ast.expr:
    """Its numbers become settings, so that editing one changes one line."""
    expr = owner.optimizer.expr
    assert isinstance(expr, e.KerasCall | e.UserCall)
    is_whole = isinstance(owner.learning_rate.value, int) and not is_scheduled  # which Keras refuses
    named: dict[str, ast.expr] = {}
    for name, value in expr.arguments.named:
        if name != "learning_rate":
            is_number = isinstance(value, e.Literal) and type(value.value) in (float, int)
            setting = e.Value(None, value)
            named[name] = script.settings.named(prefix + name.upper(), setting) if is_number else script.print(value)
    kind = script.print.user_name(expr) if isinstance(expr, e.UserCall) else expression(f"keras.{expr.path}")
    named = {"learning_rate": call("float", rate) if is_whole else rate, **named}
    made = ast.Call(kind, [], [ast.keyword(name, value) for name, value in named.items()])
    scales_loss = script.plan.strategy.precision == "mixed_float16"
    return call("keras.optimizers.LossScaleOptimizer", made) if scales_loss else made
