"""The fragment that lists the phases, and the objects that each is made of."""

from collections.abc import Iterable

from ..plan import expressions as e
from ..plan.plan import Plan
from ..plan.settings import Metric, Patience, Phase, Schedule
from .code import Code, call, comments, fill, joined, literal, unparse
from .printer import dotted
from .script import Script

_FIELDS = {
    "name": 'name: str = ""',
    "schedule": "schedule: Schedule | None = None",
    "class_weights": "class_weights: Any = None",
    "patience": "patience: Patience | None = None",
    "freeze": "freeze: Sequence[str] = ()",
    "freeze_batch_norm": "freeze_batch_norm: bool = False",
    "callbacks": "callbacks: Sequence[keras.callbacks.Callback] = ()",
    "loop": "loop: Any = None",
}


def freezes(plan: Plan) -> bool:
    return any(each.freeze or each.batch_norm == "frozen" for each in plan.phases)


def mixes_loops(plan: Plan) -> bool:
    return len({each.loop for each in plan.phases}) > 1


def _constructed(script: Script, expr: e.Expr, wrapper: str) -> Code:
    """A user's plain function goes inside a Keras object."""
    if isinstance(expr, e.UserCall) and not expr.is_class:
        node = script.print.call(dotted(wrapper), expr.arguments)
        node.args.append(script.print.user_name(expr))
        return unparse(node)
    return script.print(expr)


def loss_code(script: Script, phase: Phase) -> Code:
    return _constructed(script, phase.loss.expr, "FunctionLoss")


def metrics_code(script: Script, metrics: Iterable[Metric], *, with_loss: bool = True) -> list[Code]:
    made = [_constructed(script, each.make.expr, "keras.metrics.MeanMetricWrapper") for each in metrics]
    return [Code('keras.metrics.Mean(name="loss")')] * with_loss + made


def _patience(script: Script, patience: Patience) -> Code:
    delta = script.print(patience.min_delta.expr) if patience.min_delta else None
    return call(
        "Patience",
        script.steps(patience.wait),
        literal(patience.monitor.name),
        literal(patience.monitor.goal),
        min_delta=delta,
    )


def _schedule(script: Script, schedule: Schedule, rate: Code, steps: Code) -> Code:
    by = script.print(schedule.factor.expr) if schedule.factor else literal(None)
    if schedule.patience:
        decay = call("Plateau", by, _patience(script, schedule.patience))
    elif schedule.every:
        decay = call("exponential", factor=by, every=script.steps(schedule.every))
    elif schedule.kind == "drops":
        decay = call("drops", after=fill("[{}]", joined(map(script.steps, schedule.after))), factor=by)
    else:
        decay = call(schedule.kind, steps)
    return call(
        "Schedule",
        rate,
        decay,
        warmup=script.steps(schedule.warmup) if schedule.warmup else None,
        hold=script.steps(schedule.hold) if schedule.hold else None,
        floor=script.print(schedule.floor.expr) if schedule.floor else None,
        stepped=Code("epoch") if schedule.stepped == "epoch" else None,
    )


def _optimizer(script: Script, phase: Phase, prefix: str, rate: Code) -> Code:
    """Its numbers become settings, so that editing one changes one line."""
    expr = phase.optimizer.expr
    assert isinstance(expr, e.KerasCall)
    is_whole = isinstance(phase.learning_rate.value, int) and not phase.schedule  # which Keras refuses
    named = {"learning_rate": call("float", rate) if is_whole else rate}
    for name, value in expr.arguments.named:
        is_number = (
            isinstance(value, e.Literal) and isinstance(value.value, float | int) and not isinstance(value.value, bool)
        )
        if name != "learning_rate":
            named[name] = (
                script.setting(prefix + name.upper(), e.Value(None, value)) if is_number else script.print(value)
            )
    made = call(f"keras.{expr.path}", **named)
    return (
        call("keras.optimizers.LossScaleOptimizer", made) if script.plan.strategy.precision == "mixed_float16" else made
    )


def _class_weights(script: Script, phase: Phase) -> Code | None:
    if phase.class_weights == "balanced":
        return Code("balanced_weights(train, CLASSES)")
    return script.print(phase.class_weights.expr) if isinstance(phase.class_weights, e.Value) else None


def add_phases(script: Script) -> None:
    plan, is_several = script.plan, len(script.plan.phases) > 1
    preludes, phases = [], []
    used = {"freeze", "freeze_batch_norm"} if freezes(plan) else set()
    for number, phase in enumerate(plan.phases, 1):
        prefix = f"{phase.name}_".upper() if is_several else ""
        steps, rate = script.steps(phase.length, prefix), script.setting(f"{prefix}LEARNING_RATE", phase.learning_rate)
        schedule = Code(f"schedule_{number}" if is_several else "schedule") if phase.schedule else None
        if phase.schedule and schedule:
            preludes.append(fill("{} = {}", schedule, _schedule(script, phase.schedule, rate, steps)))
        optional = {
            "name": literal(phase.name) if is_several else None,
            "schedule": schedule,
            "class_weights": _class_weights(script, phase),
            "patience": phase.early_stopping and _patience(script, phase.early_stopping),
            "freeze": literal(list(phase.freeze)) if phase.freeze else None,
            "freeze_batch_norm": literal(True) if phase.batch_norm == "frozen" else None,
            "callbacks": (
                fill("[{}]", joined(script.print(each.expr) for each in phase.callbacks)) if phase.callbacks else None
            ),
            "loop": Code(f"run_{phase.loop}") if mixes_loops(plan) else None,
        }
        used.update(name for name, code in optional.items() if code)
        phases.append(
            [
                fill("steps={},", steps),
                *comments(phase.optimizer.comments),
                fill("optimizer={},", _optimizer(script, phase, prefix, schedule or rate)),
                *comments(phase.loss.comments),
                fill("loss={},", loss_code(script, phase)),
                fill("make_metrics=lambda: [{}],", joined(metrics_code(script, phase.metrics))),
                *(fill(f"{name}={{}},", code) for name, code in optional.items() if code),
            ]
        )
    fields = [Code(text) for name, text in _FIELDS.items() if name in used]
    script.add(
        "Training", "training/phases", fields=fields, preludes=preludes, phases=phases, balanced=is_balanced(plan)
    )


def is_balanced(plan: Plan) -> bool:
    return any(each.class_weights == "balanced" for each in plan.phases)
